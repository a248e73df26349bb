"""Checks a posture by standing the robot on level ground."""

from dataclasses import dataclass

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Simulation
from pace.errors import InputError, listing
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.model.soles import SOLE, has_flat_feet, sole_of
from pace.sim.drives import with_drives
from pace.sim.loop import plausible_armature
from pace.sim.scene import Scene, make_scene
from pace.sim.walking import WalkingBatch, World

SECONDS, PERIOD = 5.0, 0.02
MIN_HEIGHT = 0.75  # of the stance
MAX_SOLE_TILT = 0.05  # rad
POINT_FEET_OFF_BALANCE = 0.03  # of the stance


@dataclass(frozen=True)
class Standing:
    stands: bool
    text: str


def try_standing(robot: Robot, of_a_policy: bool = False) -> Standing:
    """With the robot's gains, or the guessed ones. A biped needs a policy to stay up, so only its posture is judged.

    The gains and posture `of_a_policy` are not the user's to change.
    """
    unlimited = [name for name in robot.driven if np.isinf(robot.joint(name).effort_limit)]
    robot = with_drives(robot, unlimited, None, None, 1e6)
    try:
        scene = make_scene(robot, Simulation(step=0.0025, integrator="midpoint"))
        scene.require_stance()
    except InputError as error:
        return Standing(False, str(error))
    if_soft = "its policy must hold it up, so keep these gains" if of_a_policy else "raise kp, or straighten its legs"
    return _balances(scene) if len(robot.feet) == 2 else _stays_up(scene, if_soft)


def _stays_up(scene: Scene, if_soft: str) -> Standing:
    robot, values = scene.robot, scene.mounted.own_values()
    values["armature"] = np.maximum(values["armature"], plausible_armature(robot, robot.driven)[0])
    world = World(np.array([0.8]), np.zeros(1), np.zeros(1))
    batch = WalkingBatch(scene, {name: value[None] for name, value in values.items()}, "command", world, PERIOD, 1)
    posture = robot.column("posture", robot.driven)[None]
    batch.place(np.arange(1), posture, np.array([[0, 0, scene.stance, 1, 0, 0, 0]]))
    for step in range(1, round(SECONDS / PERIOD) + 1):
        batch.step(posture)
        if batch.fallen()[0] or batch.qpos[0, 2] < MIN_HEIGHT * scene.stance or batch.contacts()[1][0]:
            weak = [name for name, share in zip(robot.driven, batch.saturated[0], strict=True) if share > 0.5]
            advice = f"{listing(weak, 4)} are at their effort limit" if weak else if_soft
            return Standing(False, f"in simulation it sinks or tips over after {step * PERIOD:.1f} s; {advice}")
    if raised := [foot for foot, down in zip(robot.feet, batch.contacts()[0][0], strict=True) if not down]:
        return Standing(False, f"in simulation it stands with {listing(raised, 4)} in the air; correct the posture")
    return Standing(True, f"in simulation it stands on its feet for {SECONDS:g} s, {batch.qpos[0, 2]:.2f} m high")


def _balances(scene: Scene) -> Standing:
    robot = scene.robot
    model, legs = robot.model, robot.made_from[0].legs
    data, zero = tree.posed(model, robot.posture), tree.posed(model, model.qpos0)
    weight = data.subtree_com[robot.base]
    if not has_flat_feet(legs):
        left, right = scene.feet[:, :2]
        ahead = _forward(left, right) @ ((weight - robot.hip_centre_w(data))[:2] - left)
        if abs(ahead) > POINT_FEET_OFF_BALANCE * scene.stance:
            return Standing(
                False, f"its weight is {abs(ahead):.3f} m off the line between its feet; correct the posture"
            )
        return Standing(True, "its weight is over the line between its feet; only a policy can balance it")
    soles = [sole_of(model, data, leg.foot) for leg in legs]
    if (
        max(_tilt(data, zero, leg.foot) for leg in legs) > MAX_SOLE_TILT
        or np.ptp([sole[:, 2].min() for sole in soles]) > SOLE
    ):
        return Standing(False, "its soles are not flat on the ground; correct the posture")
    forward = _forward(*(sole[:, :2].mean(axis=0) for sole in soles))
    along = (np.vstack(soles) - weight)[:, :2] @ forward
    if (margin := min(along.max(), -along.min())) <= 0:
        return Standing(False, f"its weight is {-margin:.3f} m outside its soles; correct the posture")
    return Standing(True, f"its soles are flat, and its weight is {margin:.2f} m inside their heels and toes")


def _forward(one: Floats, other: Floats) -> Floats:
    """Square to the line between two feet."""
    x, y = (one - other) / max(float(np.linalg.norm(one - other)), 1e-9)
    return np.array([y, -x])


def _tilt(data: mujoco.MjData, zero: mujoco.MjData, body: int) -> float:
    return float(np.arccos(np.clip(data.xmat[body, 6:] @ zero.xmat[body, 6:], -1, 1)))
