"""pace_controller's header, compiled with no ROS."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pace.actuator.servo import Limits, Servo, protect
from pace.errors import InputError
from pace.runtime.law import CompiledLaw

HERE = Path(__file__).parent
TICK = 0.0025


def make_law(drive="effort", joint=None, **settings):
    joint = {"kp": 20, "kd": 0.5, "lower": -1, "upper": 1, "effort_limit": 10, "velocity_limit": 20} | (joint or {})
    return CompiledLaw(
        {"joints": ["a"], "drive": drive, **settings, **{f"settings.a.{k}": v for k, v in joint.items()}}
    )


def prove(law):
    """Arms it on joints whose speed follows their torque. Returns the time at which it has become stiff."""
    position = velocity = np.zeros(len(law.joints))
    for cycle in range(1, 100_000):
        law.heartbeat(now := cycle * TICK)
        for name in law.joints:
            law.command(now, name, 0, 1, 1)
        out = law.update(now, position + 1e-6 * (cycle % 2), velocity)
        if out["kp"].all() and law.status[0] == "following":
            return now
        assert law.status[0] != "damping", law.status
        velocity = 0.8 * out["effort"]
        position = position + TICK * velocity
    raise AssertionError("it never became stiff")


class Bench:
    """One joint, whose readings the test makes up. An effort drive has had its sign proved, and has then been reset."""

    def __init__(self, position=0.0, **settings):
        self.law, self.position = make_law(**settings), position
        self.now = prove(self.law)
        self.law.stop()
        self.law.reset()
        self.run(TICK)

    def run(self, seconds, target=None, position=None, velocity=0.0, heartbeat=True, noise=1e-6):
        """`target` and `position` are numbers, or pairs to sweep between. Returns each cycle's outputs."""
        count, outputs = round(seconds / TICK), []
        positions = np.linspace(*np.broadcast_to(self.position if position is None else position, 2), count)
        for at, self.position in enumerate(positions):
            self.now += TICK
            if heartbeat is not None:
                self.law.heartbeat(self.now, heartbeat)
            if target is not None:
                self.law.command(self.now, "a", np.interp(at, [0, count], np.broadcast_to(target, 2)), 20, 0.5)
            outputs.append(self.law.update(self.now, self.position + noise * (at % 2), velocity))
        return {key: np.array([each[key][0] for each in outputs]) for key in outputs[0]}

    @property
    def fault(self):
        return self.law.status[1]


@pytest.mark.parametrize("drive", ["effort", "gains"])
def test_law_matches_the_python_one_to_1e_12(drive):
    random, count = np.random.default_rng(0), 64
    names = [f"j{number}" for number in range(count)]

    def sometimes(values):
        return np.where(random.random(count) < 0.3, np.inf, values)

    limits = Limits(
        lower=-sometimes(random.uniform(0.5, 1, count)),
        upper=sometimes(random.uniform(0.5, 1, count)),
        band=random.uniform(0.03, 0.3, count),
        effort=random.uniform(5, 80, count),
        no_load_speed=sometimes(random.uniform(10, 30, count)),
        stall_torque=random.uniform(50, 150, count),
    )
    stated = vars(limits) | {"effort_limit": limits.effort, "kp": np.ones(count), "kd": np.ones(count)}
    stated |= {"position_margin": np.full(count, 0.7), "tracking_limit": np.full(count, 100)}
    parameters = {f"settings.{name}.{key}": x[at] for key, x in stated.items() for at, name in enumerate(names)}
    law = CompiledLaw({"joints": names, "drive": drive, "ramp_time": 0, **parameters})
    began = prove(law)
    servo, protected, saturated = Servo({}, "command", limits, TICK), 0, 0
    rates = random.uniform(-32, 32, count)
    for now in began + TICK * np.arange(1, 300):
        phase = rates * (now - began)
        target, position, velocity = random.uniform(-2, 2, count), 1.1 * np.sin(phase), 1.1 * rates * np.cos(phase)
        kp, kd = random.uniform(0, 1, (2, count)) * [[100], [3]]
        law.heartbeat(now)
        for values in zip(names, target, kp, kd, strict=True):
            law.command(now, *values)
        out, expected = law.update(now, position, velocity), protect(target, position, limits)
        torque = servo.torque(expected, position, velocity, kp, kd)
        on_board = out["drive_kp"] * (out["drive_position"] - position) - out["drive_kd"] * velocity
        np.testing.assert_allclose([out["target"], out["effort"], on_board], [expected, torque, torque], 0, 1e-12)
        protected, saturated = protected + (expected != target).sum(), saturated + (abs(torque) == limits.effort).sum()
    assert min(protected, saturated) > 500


def run_sequences(folder, source, counts):
    """Compiles a program of seeded runs, and gives what it counted on each drive."""
    flags = ["-std=c++17", "-O2", f"-I{HERE.parents[1] / 'src/pace_controller/include'}", "-o", folder / "run"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, HERE / source], check=True)
    for drive, count in counts.items():
        done = subprocess.run([folder / "run", drive, str(count)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        yield drive, {name: int(times) for name, times in map(str.split, done.stdout.splitlines())}


def test_ten_thousand_fault_sequences_end_in_damping_and_bound_torque_travel_and_speed(tmp_path):
    for drive, seen in run_sequences(tmp_path, "fault_sequences.cpp", {"effort": 10_000, "gains": 10_000}):
        for fault in ("timeout", "nan", "frozen", "position", "emergency_stop", "bad_command"):
            assert seen[fault] > 100
        assert seen["direction"] > 100 if drive == "effort" else seen["direction"] == 0


def test_real_sensors_trip_nothing_and_wrong_ones_are_named_within_a_quarter_of_a_radian(tmp_path):
    for drive, seen in run_sequences(tmp_path, "sensor_sequences.cpp", {"effort": 2000, "gains": 500, "position": 500}):
        assert seen.pop("sound") >= 500 and set(seen.values()) == {200 if drive == "effort" else 0}


@pytest.mark.parametrize("drive", ["effort", "gains"])
def test_it_has_no_stiffness_until_it_is_armed_and_then_starts_with_no_jerk(drive):
    bench = Bench(0.4, drive=drive)
    waiting = bench.run(2, position=(0.4, 0.6))
    assert not waiting["drive_kp"].any() and not waiting["effort"].any() and bench.law.status[0] == "holding"
    out = bench.run(0.6, target=0.2)
    assert np.abs(np.diff(out["effort"], prepend=0)).max() < 0.15 and (out["target"][-1], out["kp"][-1]) == (0.2, 20)


def test_no_cycle_at_the_end_of_the_ramp_has_more_than_the_gain_that_was_asked_for():
    bench = Bench(drive="gains", ramp_time=0.5)
    begun = bench.run(0.49, target=0)["kp"] > 0
    times = bench.now - TICK * begun.sum() + 0.5 + np.linspace(-1e-5, 0, 500)
    gains = [bench.law.update(now, 1e-6 * (at % 2), 0)["drive_kp"][0] for at, now in enumerate(times)]
    assert 19.999 < min(gains) < max(gains) <= 20


def test_position_drive_is_sent_its_first_real_position_and_gives_way_if_it_is_dragged():
    law = make_law("position")
    sent = [law.update(TICK * at, read, 0)["drive_position"][0] for at, read in enumerate([0, 0.7, 0.68, 0.3])]
    assert sent == pytest.approx([np.nan, 0.7, 0.7, 0.4], nan_ok=True)


@pytest.mark.parametrize("drive", ["effort", "gains", "position"])
def test_zeros_before_the_first_real_state_are_never_pulled_toward(drive):
    bench = Bench(0.0, drive=drive)
    bench.law = make_law(drive)
    out = bench.run(1, target=0.0, noise=0)
    assert bench.fault == "frozen" and not out["effort"].any()
    assert np.isnan(out["drive_position"]).all() if drive == "position" else not out["drive_kp"].any()


@pytest.mark.parametrize("drive", ["gains", "position"])
def test_zeros_of_a_plugin_that_restarts_are_never_pulled_toward(drive):
    bench = Bench(0.6, drive=drive)
    bench.law = make_law(drive)
    bench.run(0.2)
    resting = bench.run(0.05, position=0.0, noise=0)
    armed = bench.run(1, target=0.6, position=0.0, noise=0)
    assert bench.fault == "frozen"
    for out in (resting, armed):
        assert (out["drive_kp"] * (out["drive_position"] - 0.6)) == pytest.approx(0, abs=0.01)


def test_silence_damps_within_the_timeout_and_a_cycle_until_reset():
    bench = Bench()
    bench.run(0.6, target=0.1)
    out = bench.run(0.2, velocity=0.1)
    assert np.count_nonzero(out["kp"]) in (39, 40) and out["effort"][-1] == pytest.approx(-0.05)
    assert not bench.run(0.2, target=0.1)["kp"].any() and bench.fault == "timeout"
    bench.law.reset()
    assert bench.run(0.1, position=0.3)["target"] == pytest.approx(0.3, 1e-5) and bench.law.status == (
        "holding",
        "",
        "",
    )


@pytest.mark.parametrize(("heartbeat", "seconds"), [(False, TICK), (None, 0.255)])
def test_pressed_or_silent_stop_damps_and_no_reset_clears_it(heartbeat, seconds):
    bench = Bench()
    bench.run(seconds, target=0.1, heartbeat=heartbeat)
    assert bench.fault == "emergency_stop"
    bench.law.reset()
    assert not bench.run(TICK, heartbeat=None)["kp"].any()


def test_command_with_no_heartbeat_ever_is_not_followed():
    law = make_law()
    law.update(0, 0, 0)
    law.command(0.001, "a", 0.5, 20, 0.5)
    assert law.status[1] == "emergency_stop"


@pytest.mark.parametrize(
    ("fault", "motion"),
    [
        ("position", {"target": 0.9, "position": (0, 1.11)}),
        ("speed", {"target": 0.0, "position": (0, -25.2), "velocity": -21}),
        ("velocity", {"target": 0.0, "position": (0, 0.9), "velocity": -0.75}),
        ("tracking", {"target": 0.9, "position": -0.2}),
        ("frozen", {"target": (0, 0.3), "noise": 0}),
        ("frozen", {"target": 0.0, "velocity": 1.0, "noise": 0}),
        ("nan", {"target": 0.0, "velocity": np.nan}),
    ],
)
def test_guard_trips_and_names_the_joint(fault, motion):
    bench = Bench()
    bench.run(0.6, target=0.0)
    bench.run(1.2, **motion)
    assert bench.law.status == ("damping", fault, "a")


def test_frozen_speed_is_not_damped_against():
    assert Bench().run(0.3, target=0.0, velocity=4.0, noise=0)["effort"][-1] == 0


def test_folded_joint_may_stay_and_move_inward_but_not_go_back_out():
    bench = Bench(-1.2)
    assert not bench.run(1, noise=0)["effort"].any()
    bench.run(1, target=(-1.2, -0.5), position=(-1.2, -0.5))
    assert bench.fault == ""
    bench.run(0.3, target=-0.9, position=(-0.5, -1.15))
    assert bench.fault == "position" and Bench(-1.5).fault == "position"


def test_normal_use_trips_nothing():
    bench = Bench()
    bench.run(0.1, target=0.0)
    bench.run(2, target=0.02, noise=0)  # at rest in friction, on a coarse encoder
    bench.run(0.5, target=(0, 1.8), position=(0, 0.97))
    parked = bench.run(2, target=(1.8, 5), position=0.99, noise=0)  # protection holds it against its stop
    bench.run(0.4, target=-0.9, position=(0.99, 0.5))  # a policy's large error
    bench.run(0.005, target=0.5, velocity=50)  # a touchdown
    bench.run(0.1, target=0.5)
    assert bench.fault == "" and parked["effort"][-1] == 10


def test_position_drive_that_is_let_go_stays_where_it_was_last_sent():
    bench = Bench(drive="position")
    bench.run(0.6, target=0.3, position=(0, 0.28))
    bench.law.command(bench.now, "a", 0, 0, 0)
    assert bench.run(0.05)["drive_position"] == pytest.approx(0.3)


def test_position_drive_holds_where_it_failed_and_gives_way_when_it_is_forced():
    bench = Bench(drive="position")
    bench.run(0.6, target=0.3, position=(0, 0.25))
    assert bench.run(0.5, position=(0.25, 0.25))["drive_position"][-1] == pytest.approx(0.25, abs=1e-5)
    assert bench.run(0.5, position=(0.25, 0.16))["drive_position"] == pytest.approx(0.25, abs=1e-5)
    assert bench.run(0.5, position=(0.16, -0.4))["drive_position"][-1] == pytest.approx(-0.3, abs=1e-5)
    assert bench.run(0.5, position=(-0.4, 1.3))["drive_position"][-1] == 1  # its upper limit


@pytest.mark.parametrize(("drive", "reported"), [("position", 53.0), ("position", np.nan), ("gains", np.nan)])
def test_speed_comes_from_the_positions_where_it_is_missing_or_from_a_servo(drive, reported):
    """Feetech's speed is a sign bit and a size. Read as one number, -3 rad/s is 53."""
    law, time = make_law(drive), TICK * np.arange(1, 400)
    speeds = []
    for now in time:
        law.heartbeat(now)
        law.command(now, "a", position := 0.5 * np.sin(6 * now), 20, 0.5)
        speeds.append(law.update(now, np.round([position], 4), [reported])["velocity"][0])
    assert law.status[:2] == ("following", "")
    assert speeds[10:] == pytest.approx(3 * np.cos(6 * (time[10:] - 0.008)), abs=0.03)


def test_speed_that_was_reported_and_then_is_no_number_is_a_fault():
    bench = Bench(drive="gains")
    bench.run(0.1, target=0, velocity=np.nan)
    assert bench.law.status[1] == "nan"


@pytest.mark.parametrize("joint", [{"effort_limit": np.inf}, {"kp": 0}, {"kd": np.nan}, {"lower": 2}])
def test_impossible_setting_is_refused_by_name(joint):
    with pytest.raises(InputError, match=f"settings.a.{next(iter(joint))}"):
        make_law(joint=joint)
