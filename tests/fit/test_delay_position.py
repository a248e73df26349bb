"""On which side of the PD law the delay lies."""

from pathlib import Path

import pytest

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support.runs import HIDDEN, write_robot


def test_velocity_filter_does_not_pass_for_a_torque_delay_on_a_chirp_that_was_cut_short(tmp_path):
    """The file is the simulated leg of `support.runs`, up to 4.4 Hz. Its sensors' noise misleads a linearisation."""
    run = read_recording(Path(__file__).with_name("files") / "slow_chirp.npz")
    write_robot(tmp_path, duration=8, rate=200)
    found = fit(load_robot(tmp_path / "robot.yaml"), [run]).dynamics
    assert (found.delay_position, list(found.terms)) == ("torque", list(HIDDEN))
    assert found.parameters["damping"].value == pytest.approx(HIDDEN["damping"], rel=0.01)
