"""Commands and states on one clock. Each fit checks the delay, which a wrong clock would shift."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import read_recording
from support import bags, messes, truth
from support.cases import LEG
from support.recordings import assert_same, said, warnings


@pytest.fixture
def read(tmp_path):
    return lambda messages: read_recording(bags.write_mcap(tmp_path / "run.mcap", messages, chunk_size=2**20))


def transport(count, seed, mean=0.001):
    return np.random.default_rng(seed).uniform(0.2 * mean, 1.8 * mean, count)


def with_held_commands(leg, hold):
    """The leg again, under a target that changes at every `hold`-th step."""
    target, joints = np.repeat(leg.arrays["target"][::hold], hold, axis=0), leg.arrays["joints"]
    return leg.arrays | {"target": target, "position": truth.simulate(LEG, joints, target, 25, 0.6, leg.truth)}


def test_header_stamps_hide_transport_times(read, leg, assert_fits_like_its_twin):
    run = leg.arrays
    recording = read(bags.commands(run, late=0.001) + bags.states(run, late=0.006 + transport(2400, 0)))
    assert "header stamps" in said(recording, "clock") and not warnings(recording)
    assert_fits_like_its_twin(recording)


def test_arrival_times_serve_without_stamps_and_the_delay_shows_the_transport(read, leg, assert_fits_like_its_twin):
    commands = bags.commands(leg.arrays, late=transport(2400, 1), stamps=0)
    recording = read(commands + bags.states(leg.arrays, late=0.002 + transport(2400, 2)))
    assert "arrival times, because the commands have no stamps" in said(recording, "clock")
    assert_fits_like_its_twin(recording, later=0.002)
    np.testing.assert_allclose(np.diff(recording.commands.time), 0.0025, rtol=1e-3)


def test_states_that_arrive_in_bursts_keep_their_own_spacing(read, leg, assert_fits_like_its_twin):
    waits = (3 - np.arange(2400) % 4) * 0.00249
    recording = read(bags.commands(leg.arrays, stamps=0) + bags.states(leg.arrays, late=waits))
    assert_fits_like_its_twin(recording, later=waits.mean())
    assert_fits_like_its_twin(read(bags.commands(leg.arrays) + bags.states(leg.arrays, late=waits, stamps=0)))


def test_slow_commands_are_held_and_not_interpolated(read, leg, assert_fits_like_its_twin):
    run = with_held_commands(leg, 8)
    recording = read(bags.commands(run, build=bags.trajectory, rows=slice(None, None, 8)) + bags.states(run))
    assert_same(recording, run)
    assert_fits_like_its_twin(recording)


def test_commands_between_slow_states_still_act(pace, read, leg, assert_fits_like_its_twin):
    assert_fits_like_its_twin(read(bags.commands(leg.arrays) + bags.states(leg.arrays, rows=slice(None, None, 3))))
    assert pace("convert", "run.mcap", "twin.npz").status == 0
    assert_fits_like_its_twin(read_recording("twin.npz"))


def test_publishers_out_of_step_fit_together(read, leg, assert_fits_like_its_twin):
    even = bags.states(leg.arrays, rows=slice(0, None, 2), columns=[0, 1])
    odd = bags.states(leg.arrays, rows=slice(1, None, 2), columns=[2])
    assert_fits_like_its_twin(read(bags.commands(leg.arrays) + even + odd))


def test_two_publishers_of_commands_keep_their_own_phases(read, run):
    first = bags.commands(run | {"time": run["time"] - 0.0003}, columns=[0])
    second = bags.commands(run | {"time": run["time"] - 0.0011}, "/other_cmd", columns=[1, 2])
    commands = read(first + second + bags.states(run)).commands
    np.testing.assert_allclose(np.diff(commands.time)[:4], [0.0017, 0.0008] * 2, atol=1e-6)


def test_missing_commands_are_held_and_their_effect_on_the_delay_is_stated(read, leg, assert_fits_like_its_twin):
    recording = read(bags.commands(leg.arrays, rows=np.arange(2400) % 10 != 5) + bags.states(leg.arrays))
    assert "240 commands are missing" in said(recording, "skipped_commands")
    assert "about 0.25 ms too short" in said(recording, "skipped_commands")
    assert_fits_like_its_twin(recording, later=-0.00025)


def test_cycles_that_a_controllers_publisher_dropped_do_not_shift_the_fit(read, leg, assert_fits_like_its_twin):
    recording = read(bags.controller_states(messes.dropped_samples(leg.arrays), bags.trajectory_state))
    assert warnings(recording) == {"gap"}
    assert_fits_like_its_twin(recording)


@pytest.mark.parametrize("stamps", [None, 0], ids=["stamped states", "no stamps"])
def test_recorder_that_stalls_and_catches_up_loses_nothing(read, leg, assert_fits_like_its_twin, stamps):
    phase = leg.arrays["time"] % 1.5
    waits = np.where((phase > 1) & (phase < 1.12), 0.98 * (1.12 - phase), 0)
    commands = bags.commands(leg.arrays, stamps=0, late=waits + transport(2400, 1, 1e-5))
    recording = read(commands + bags.states(leg.arrays, stamps=stamps, late=waits + transport(2400, 2, 1e-5)))
    assert len(recording.time) == 2400 and not recording.restarts
    assert_fits_like_its_twin(recording)


def test_silence_of_the_commands_is_left_out(read, leg, assert_fits_like_its_twin):
    recording = read(bags.commands(messes.gap(leg.arrays)) + bags.states(leg.arrays))
    assert "commands fall silent" in said(recording, "gap")
    assert_fits_like_its_twin(recording)


def test_second_publisher_of_zeros_is_set_aside(read, leg, assert_fits_like_its_twin):
    zeros = leg.arrays | {"time": leg.arrays["time"] + 0.0011, "position": 0 * leg.arrays["position"]}
    recording = read(bags.commands(leg.arrays) + bags.states(leg.arrays) + bags.states(zeros, rows=slice(20, None, 40)))
    assert "spike" in warnings(recording)
    assert_fits_like_its_twin(recording)


def test_two_publishers_of_the_same_joints_are_named_as_the_cause(read, run):
    other = run | {"time": run["time"] + 0.001, "position": run["position"] + 0.2}
    with pytest.raises(InputError, match="two sources publish the same joints"):
        read(bags.commands(run) + bags.states(run) + bags.states(other))


def test_recorders_clock_set_back_spoils_nothing(tmp_path, leg, assert_fits_like_its_twin):
    run = messes.clock_reset(leg.arrays)
    messages = [each for pair in zip(bags.commands(run), bags.states(run), strict=True) for each in pair]
    assert_fits_like_its_twin(read_recording(bags.write_ros2(tmp_path / "bag", messages, order=list)))


def test_simulated_time_from_zero_keeps_its_stamps(read, run):
    stamps = np.arange(200) * 2_500_000
    slowly = run | {"time": run["time"] * 3}
    recording = read(bags.commands(slowly, stamps=stamps) + bags.states(slowly, stamps=stamps, late=0.004))
    assert "header stamps" in said(recording, "clock")
    assert_same(recording, run)


def test_unstamped_commands_follow_the_states_into_simulated_time(read, run):
    slowly = run | {"time": run["time"] * 3}
    recording = read(bags.commands(slowly, stamps=0) + bags.states(slowly, stamps=10**9 + np.arange(200) * 2_500_000))
    assert "simulated time" in said(recording, "clock")
    assert_same(recording, run)


STEPS = np.arange(200) * 2_500_000


@pytest.mark.parametrize(
    ("side", "stamps", "reason"),
    [
        ("states", 0, "the states have no stamps"),
        ("states", bags.EPOCH, "the states have stamps that stand still"),
        ("states", bags.EPOCH + STEPS // 10**8 * 10**8, "the states have stamps that stand still"),
        ("states", bags.EPOCH + STEPS % (3 * 10**8), "the states have stamps that run backward"),
        ("states", bags.EPOCH + STEPS + (STEPS > 3e8) * 10**10, "the states have stamps that jump"),
        ("states", (bags.EPOCH + STEPS) * (STEPS % 10**7 > 0), "the states lack some stamps"),
        ("commands", bags.EPOCH, "the commands have stamps that stand still"),
        ("commands", bags.EPOCH + STEPS + 3 * 10**9, "the commands are stamped by another clock, 3 s off"),
    ],
)
def test_unsound_stamps_give_way_to_arrival_times(read, run, side, stamps, reason):
    timing = {"states": {}, "commands": {}} | {side: {"stamps": stamps}}
    recording = read(bags.commands(run, **timing["commands"]) + bags.states(run, **timing["states"]))
    assert f"arrival times, because {reason}" in said(recording, "clock")
    assert_same(recording, run)


def test_stamps_are_kept_over_a_slow_link_because_the_motion_agrees_with_them(read, leg):
    run = messes.rows(leg.arrays, slice(800))
    recording = read(bags.commands(run) + bags.states(run, late=0.3))
    assert "header stamps" in said(recording, "clock") and "300 ms longer" in said(recording, "clock_offset")
    assert_same(recording, run)


def test_clocks_that_may_be_slightly_apart_are_reported(read, run):
    recording = read(bags.commands(run, stamps=bags.EPOCH + STEPS + 30_000_000) + bags.states(run))
    assert "30 ms" in said(recording, "clock_offset")


@pytest.mark.parametrize(("stamp", "sent"), [(0, 0.0), (bags.EPOCH, -1.0)], ids=["at once", "scheduled"])
def test_points_of_one_trajectory_act_when_they_are_due(read, run, stamp, sent):
    whole = bags.trajectory(stamp, run["joints"].tolist(), run["target"], after=run["time"])
    recording = read([bags.Message(bags.nanoseconds(sent), "/joint_trajectory", whole), *bags.states(run)])
    assert_same(recording, run)
    assert "controller_state" in said(recording, "trajectory")


def test_lone_points_with_a_time_to_reach_them_are_reported(read, run):
    commands = bags.commands(run, build=lambda *each: bags.trajectory(*each, after=[0.1]))
    assert "trajectory" in warnings(read(commands + bags.states(run)))


def test_states_before_the_first_command_are_left_out(read, run):
    assert_same(read(bags.commands(run, rows=slice(50, None)) + bags.states(run)), messes.rows(run, slice(50, None)))


def test_reference_that_is_nan_until_the_first_command_is_left_out(read, run):
    waiting = run | {"target": np.where(run["time"][:, None] < 0.1249, np.nan, run["target"])}
    assert_same(read(bags.controller_states(waiting, bags.dof_state)), messes.rows(run, slice(50, None)))


@pytest.mark.parametrize("shift", [-5, 5])
def test_commands_and_states_from_different_times_are_refused(read, run, shift):
    with pytest.raises(InputError, match="record both at the same time"):
        read(bags.commands(run | {"time": run["time"] + shift}) + bags.states(run))
