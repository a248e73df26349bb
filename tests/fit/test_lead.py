"""A log from a loop that sends, sleeps, reads, and then logs."""

import numpy as np
import pytest

from support.cases import codes

TRUE = {"armature": [0.008, 0.010, 0.027], "damping": [0.10, 0.11, 0.23], "friction": [0.19, 0.16, 0.60]}


@pytest.mark.parametrize(("name", "period", "delay"), [("400hz", 0.0025, 0.001), ("100hz", 0.01, 0.003)])
def test_readings_that_lead_their_commands_give_the_true_joints_and_a_delay_in_doubt(pace, data, name, period, delay):
    folder = data / f"labs/read_after_sleep_{name}"
    flags = ("--robot", folder / "robot.yaml", "--json")
    found = pace("fit", folder / "run.npz", "--holdout", folder / "held.npz", *flags, "--out", "fit").json
    for term, true in TRUE.items():
        assert found["parameters"][term]["value"] == pytest.approx(true, rel=0.15)
    assert found["verdict"]["unseen"] == ["the delay"] and not found["verdict"]["causes"]
    assert "readings_lead" in codes(found) and found["corrections"] == {"command_lead": period}
    fitted = found["parameters"]["delay"]
    assert fitted["value"] == pytest.approx(delay, abs=5e-4) and (fitted["low"], fitted["high"] > period) == (0, True)

    replayed = pace("validate", folder / "held.npz", "--dynamics", "fit", *flags).json
    assert np.isclose(replayed["rms"], found["rms"]["holdout"], rtol=0.01)
