"""On which side of the PD law the delay lies."""

from pathlib import Path

import numpy as np
import pytest

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support.runs import HIDDEN, write_robot


@pytest.mark.parametrize("samples", [1219, 1144, 1069])
def test_torque_delay_is_found_on_a_chirp_that_was_cut_short(tmp_path, samples):
    """The file is the simulated leg of `support.runs`, up to 4.4 Hz. Its rivals differ by less than its noise."""
    arrays = dict(np.load(Path(__file__).with_name("files") / "slow_chirp.npz"))
    np.savez(tmp_path / "cut.npz", **arrays | {key: arrays[key][:samples] for key in ("time", "target", "position")})
    run = read_recording(tmp_path / "cut.npz")
    write_robot(tmp_path, duration=8, rate=200)
    found = fit(load_robot(tmp_path / "robot.yaml"), [run]).dynamics
    assert (found.delay_position, list(found.terms)) == ("torque", list(HIDDEN))
    assert found.parameters["damping"].value == pytest.approx(HIDDEN["damping"], rel=0.01)
