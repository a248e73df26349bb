"""Whole excitations of a leg, through the controller's compiled law and sensors as real drives have them."""

import pytest

from pace.dynamics import Dynamics
from pace.robot import load_robot
from pace.runtime.drivers.simulated.sensor_model import SensorModel
from support import models
from support.excited import Excited

JOINTS = ["hip", "thigh", "knee"]
GEARED = {"armature": [0.012, 0.02, 0.03], "damping": [0.2, 0.3, 0.4], "friction": [0.15, 0.3, 0.6], "delay": 0.005}
HIDDEN = Dynamics(
    joints=JOINTS,
    terms=list(GEARED),
    parameters={name: {"value": value} for name, value in GEARED.items()},
    simulation={"step": 0.0025, "servo_rate": 400},
)


@pytest.fixture
def leg(tmp_path):
    (tmp_path / "leg.xml").write_text(models.mjcf(models.leg()))
    joints = {name: {"kp": 25, "kd": 0.6, "amplitude": 0.2} for name in JOINTS}
    (tmp_path / "robot.yaml").write_text(f"model: leg.xml\nexcitation: {{duration: 8}}\njoints: {joints}")
    return load_robot(tmp_path / "robot.yaml")


@pytest.mark.parametrize("bits", [12, 14])
@pytest.mark.parametrize("drive", ["effort", "gains", "position"])
def test_quiet_encoders_play_to_the_end(leg, drive, bits):
    sensors = SensorModel(bits=bits, speed_span=0.005, gyro_noise=0.005)
    assert Excited(leg, HIDDEN, drive, fitted=True, sensors=sensors).play().text == "finished"


@pytest.mark.parametrize(("factor", "code"), [(-1, "velocity"), (9.55, "velocity"), (0, None)])
def test_wrong_speed_on_drives_with_gains_stops_it_before_the_signal_but_a_missing_one_does_not(leg, factor, code):
    run = Excited(leg, HIDDEN, "gains", fitted=True)
    run.live.inject(f"speed:{factor}:thigh")
    reason = run.play("signal").reason
    assert (reason.code, reason.joint) == (code, "thigh") if code else reason is None
