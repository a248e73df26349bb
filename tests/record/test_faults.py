"""A messy recording is reported, and gives the fit of its clean twin."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import make_recording, read_recording
from support import messes, truth
from support.cases import LEG
from support.recordings import said, warnings

REPORTED_AS = {
    "idle": [messes.idle_start, messes.idle_end, messes.unpowered_start],
    "gap": [messes.gap, messes.dropped_samples, messes.stray_first_and_last_stamp],
    "stale": [
        messes.zeros_before_the_first_reading,
        messes.stale_readings,
        messes.stale_rows,
        messes.readings_at_half_rate,
        messes.one_joint_at_half_rate,
        messes.frozen_readings,
        messes.frozen_rows,
        messes.frozen_joint,
        messes.frozen_to_the_end,
    ],
    "jitter": [
        messes.jitter,
        messes.jitter_past_neighbours,
        messes.jitter_and_dropped_samples,
        messes.stamps_in_whole_milliseconds,
    ],
    "coarse_stamps": [messes.stamps_in_hundredths],
    "backward_stamps": [messes.stray_stamps, messes.clock_reset, messes.swapped_rows, messes.newest_first],
    "duplicates": [messes.doubled_rows],
    "spike": [messes.spikes, messes.spike_of_three_samples, messes.spike_in_the_first_sample, messes.rows_of_zeros],
}


def made(run):
    return make_recording(run["time"], run["target"], run["position"], run["joints"])


@pytest.mark.parametrize(
    ("code", "mess"),
    [pytest.param(code, mess, id=mess.__name__) for code, each in REPORTED_AS.items() for mess in each],
)
def test_mess_is_reported_and_fits_like_its_clean_twin(leg, assert_fits_like_its_twin, code, mess):
    recording = read_recording(leg.variant("messy.npz", **mess(leg.arrays)))
    assert code in warnings(recording)
    assert_fits_like_its_twin(recording)


@pytest.mark.parametrize("count", [1e-9, 4e-4, 6e-3], ids=["exact", "14 bits", "10 bits"])
@pytest.mark.parametrize("every", [1, 8], ids=["400 Hz", "50 Hz"])
@pytest.mark.parametrize("signal", ["chirp", "slow sine", "steps"])
def test_clean_motion_has_no_fault_whatever_the_rate_and_the_encoder(leg, signal, every, count):
    time = leg.arrays["time"]
    target = {
        "chirp": leg.arrays["target"],
        "slow sine": 0.2 * np.sin(time)[:, None] + [0.1, 0.2, 0.3],
        "steps": np.repeat(np.random.default_rng(0).uniform(-0.6, 0.6, (12, 3)), 200, axis=0),
    }[signal]
    position = np.round(truth.simulate(LEG, leg.arrays["joints"], target, 25, 0.6, leg.truth) / count) * count
    recording = made(messes.rows(leg.arrays | {"target": target, "position": position}, slice(None, None, every)))
    assert not warnings(recording) and recording.trusted.mean() > 0.995


def test_exactly_the_stale_and_spiked_samples_are_set_aside(leg):
    for mess in (messes.stale_readings, messes.frozen_joint, messes.spikes):
        spoiled = mess(leg.arrays)
        np.testing.assert_array_equal(made(spoiled).trusted, (spoiled["position"] == leg.arrays["position"]).all(1))


def test_gap_is_reported_with_its_place_and_length(leg):
    assert "a gap at 2.697 s loses 0.5 s" in said(made(messes.gap(leg.arrays)), "gap")


def test_stamps_of_sampling_that_really_jitters_are_kept(leg):
    time = messes.jitter(leg.arrays)["time"]
    motion = np.sin(9 * time)[:, None]
    recording = make_recording(time, motion, motion)
    np.testing.assert_array_equal(recording.time, time)
    assert "kept" in said(recording, "jitter")


def test_evening_out_jitter_keeps_a_rate_that_drifts():
    time = np.cumsum(np.linspace(0.0024, 0.0026, 4000))
    stamps, motion = time + np.random.default_rng(0).uniform(-5e-4, 5e-4, 4000), np.sin(9 * time)[:, None]
    error = make_recording(stamps, motion, motion).time - time
    assert error[64:-64].std() < 6e-5 and np.abs(error).max() < 2e-3


def test_encoder_that_slips_is_reported_with_its_time(leg):
    position = leg.arrays["position"] + np.outer(leg.arrays["time"] >= 4, [0, 0.7, 0])
    recording = made(leg.arrays | {"position": position})
    assert "thigh jumps by 0.7" in said(recording, "jump") and "at 4.000 s" in said(recording, "jump")
    assert recording.restarts == (1600,)


def test_time_in_whole_seconds_is_refused(leg):
    with pytest.raises(InputError, match="number of digits"):
        made(leg.arrays | {"time": np.floor(leg.arrays["time"])})
