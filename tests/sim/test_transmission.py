"""The simulated robot of the nodes, with gears, shared motors and firmware, against plain MuJoCo."""

import numpy as np
import pytest

from pace.dynamics import Dynamics
from pace.robot import load_robot
from pace.runtime.drivers.simulated.robot import LiveRobot
from support import models, rigs

ANKLE = models.mjcf(models.chain(["pitch", "roll"], [models.Y, models.X], (0, 0, 0), (0.02, 0, -0.08), [0.3, 0.9]))
SPRING = {"compliance": [1 / 15] * 2, "spring_damping": 0.002}
CASES = {
    "play": (lambda: rigs.geared(ANKLE, seconds=2, play=0.05), {"play": [0.05] * 2}, []),
    "spring": (lambda: rigs.geared(ANKLE, seconds=2, stiffness=15), SPRING, []),
    "differential": (lambda: rigs.differential(ANKLE, seconds=2), {}, [{"joints": ["pitch", "roll"]}]),
    "filter": (
        lambda: rigs.firmware(ANKLE, 4000, seconds=2, rate=400, low_pass=0.03),
        {"target_filter": [0.03] * 2},
        [],
    ),
    "slew": (lambda: rigs.firmware(ANKLE, 4000, seconds=2, rate=400, slew=3), {"target_slew": [1 / 3] * 2}, []),
}


@pytest.mark.parametrize("case", CASES)
def test_simulated_robot_moves_as_plain_mujoco_does_and_not_as_a_rigid_one(tmp_path, case):
    record, further, shared_motors = CASES[case]
    arrays, plain = record()
    (tmp_path / "model.xml").write_text(ANKLE)
    (tmp_path / "robot.yaml").write_text("model: model.xml\nexcitation: {rate: 400}\nros: {drive: gains}")
    robot, rate = load_robot(tmp_path / "robot.yaml"), arrays.get("servo_rate")
    targets = np.vstack([np.tile(arrays["target"][0], (400, 1)), arrays["target"]])

    def error(values, **more):
        hidden = Dynamics(
            joints=["pitch", "roll"],
            terms=list(values),
            parameters={name: {"value": np.asarray(value).tolist()} for name, value in values.items()},
            simulation={"step": 0.0025, "servo_rate": rate, "integrator": "euler" if rate else "midpoint"},
            **more,
        )
        live, read = LiveRobot(robot, hidden), []
        for target in targets:
            read.append(live.read()[0])
            live.step(target, np.full(2, 25.0), np.full(2, 0.6), np.zeros(2))
        return np.sqrt(np.mean((read[-600:] - arrays["position"][-600:]) ** 2))

    assert error(plain | further, shared_motors=shared_motors) < error(plain) / 10
