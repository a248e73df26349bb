"""A held-out run that is a copy of a fitted one validates nothing."""

import numpy as np
import pytest

from pace.fit.leaks import without_leaks
from pace.record import make_recording, read_recording, write_recording
from support.cases import codes

TIME = np.arange(3000) / 200
MOTION = 0.3 * np.sin(np.outer(TIME + 0.1 * TIME**2, [3, 4]))


def run(seed=0, rows=slice(None), saved=lambda angles: angles, held=False, count=1e-9):
    position = np.round((MOTION + 2e-4 * np.random.default_rng(seed).normal(size=MOTION.shape)) / count) * count
    time = TIME[rows] - TIME[rows][0]
    return make_recording(time, MOTION[rows], saved(position[rows]), ["a", "b"], holdout=np.full(len(time), held))


COPIES = {
    "whole": {},
    "trimmed": {"rows": slice(700, 1900)},
    "every third row": {"rows": slice(1, None, 3)},
    "float32": {"saved": lambda angles: angles.astype(np.float32)},
    "three decimals": {"saved": lambda angles: angles.round(3), "rows": slice(100, None)},
    "degrees to two decimals": {"saved": lambda angles: np.radians(np.degrees(angles).round(2))},
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("copy_is_held_out", [True, False])
def test_copy_is_found_however_it_was_cut_or_saved(copy, copy_is_held_out):
    kept, notices = without_leaks([run(held=not copy_is_held_out), run(**copy, held=copy_is_held_out)])
    assert [each is None for each in kept] == [not copy_is_held_out, copy_is_held_out] and len(notices) == 1


@pytest.mark.parametrize(
    "saved", [{}, {"count": 2 * np.pi / 4096}, COPIES["three decimals"]], ids=["fine", "12 bits", "text"]
)
def test_second_run_of_the_same_motion_and_the_other_half_of_a_run_are_held_out(saved):
    assert not without_leaks([run(0, **saved), run(1, **saved, held=True)])[1]
    assert not without_leaks([run(0, slice(1500)), run(0, slice(1500, None), held=True)])[1]


def test_fit_with_a_trimmed_copy_held_out_is_unvalidated(pace, quick_leg):
    whole = read_recording(quick_leg.file)
    write_recording(
        make_recording(whole.time, whole.target, whole.position, whole.joints, kp=whole.kp, kd=whole.kd), "a.npz"
    )
    assert pace("convert", "a.npz", "b.npz", "--start", 1).status == 0
    found = pace("fit", "a.npz", "--holdout", "b.npz", *quick_leg.flags, "--terms", "paper", "--json").json
    assert (found["verdict"]["status"], found["rms"]["holdout"]) == ("unvalidated", None) and "not_held_out" in codes(
        found
    )
