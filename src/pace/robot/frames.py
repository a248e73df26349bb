"""Where a sensor sits on the base."""

from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree
from pace.robot.robot import Robot


@dataclass(frozen=True)
class SensorFrame:
    rotation: Floats  # takes a vector from the sensor's frame to the base's
    position: Floats  # in the base's frame


def turned(rpy: tuple[float, float, float]) -> SensorFrame:
    return SensorFrame(tree.rotation(tree.quaternion(rpy)), np.zeros(3))


def base_mounts(robot: Robot) -> dict[str, SensorFrame]:
    """Every link and site that is fixed to the base, by name. The base is the model's root link, as in training."""
    model = robot.model
    data, base = tree.posed(model, model.qpos0), robot.base
    to_base = data.xmat[base].reshape(3, 3).T
    fixed = [body for body in range(1, model.nbody) if model.body_rootid[body] == base and not tree.chain(model, body)]
    frames = [
        *((model.site(at).name, data.site(at)) for at in range(model.nsite) if model.site_bodyid[at] in fixed),
        *((model.body(at).name, data.body(at)) for at in fixed),
    ]
    return {
        name: SensorFrame(to_base @ frame.xmat.reshape(3, 3), to_base @ (frame.xpos - data.xpos[base]))
        for name, frame in frames
        if name
    }
