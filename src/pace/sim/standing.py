"""Checks a posture by standing the robot on level ground."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Simulation
from pace.errors import InputError, listing
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.model.soles import SOLE, has_flat_feet, sole_of, with_level_soles
from pace.robot.stance_advice import CHECK_THE_CONFIG, PostureError, no_stance, other_stance
from pace.sim.drives import with_drives
from pace.sim.loop import plausible_armature
from pace.sim.scene import Scene, make_scene
from pace.sim.walking import WalkingBatch, World

SECONDS, PERIOD = 5.0, 0.02
MIN_HEIGHT = 0.75  # of the stance
MAX_SOLE_TILT = 0.05  # rad
STIFFER = (2, 4)  # times its gains, that are tried on a robot that sinks
POINT_FEET_OFF_BALANCE = 0.03  # of the stance


@dataclass(frozen=True)
class Standing:
    stands: bool
    text: str
    sinks: bool = False  # its posture is a stance, and it does not stay in it


def try_standing(robot: Robot, of_a_policy: bool = False) -> Standing:
    """With the robot's gains, or the guessed ones. A biped needs a policy to stay up, so only its posture is judged.

    The gains and posture `of_a_policy` are not the user's to change. Other advice is tried before it is given.
    """
    try:
        found = _check(robot)
    except InputError as error:
        return Standing(False, str(error))
    if found.stands:
        return found
    if of_a_policy:
        advice = "its policy must hold it up, so keep these gains" if found.sinks else CHECK_THE_CONFIG
    else:
        advice = _remedy(robot, found.sinks)
    return replace(found, text=f"{found.text}; {advice}")


def _remedy(robot: Robot, sinks: bool) -> str:
    kp, kd = (robot.column(gain, robot.driven) for gain in ("effective_kp", "effective_kd"))
    for factor in STIFFER if sinks else ():
        if _check(
            with_drives(
                replace(robot, gain_units="si"), robot.driven, (factor * kp).tolist(), (factor * kd).tolist(), None
            )
        ).stands:
            return f"it stands with {factor} times its kp and kd"
    if advice := other_stance(robot, lambda other: _check(other).stands):
        return advice
    if sinks:
        return "neither higher gains nor PACE's own stance mend that, so check its masses and effort limits"
    return no_stance(robot)


def _check(robot: Robot) -> Standing:
    """With no advice."""
    unlimited = [name for name in robot.driven if np.isinf(robot.joint(name).effort_limit)]
    robot = with_drives(robot, unlimited, None, None, 1e6)
    try:
        scene = make_scene(robot, Simulation(step=0.0025, integrator="midpoint"))
        scene.require_stance()
    except PostureError as error:
        return Standing(False, error.why)
    return _balances(scene) if len(robot.feet) == 2 else _stays_up(scene)


def _stays_up(scene: Scene) -> Standing:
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
            strained = f", with {listing(weak, 4)} at the effort limit" if weak else ""
            return Standing(False, f"in simulation it sinks or tips over after {step * PERIOD:.1f} s{strained}", True)
    if raised := [foot for foot, down in zip(robot.feet, batch.contacts()[0][0], strict=True) if not down]:
        return Standing(False, f"in simulation it stands with {listing(raised, 4)} in the air")
    return Standing(True, f"in simulation it stands on its feet for {SECONDS:g} s, {batch.qpos[0, 2]:.2f} m high")


def _balances(scene: Scene) -> Standing:
    robot = scene.robot
    model, legs = robot.model, robot.made_from[0].legs
    data, level = tree.posed(model, robot.posture), tree.posed(model, with_level_soles(model, legs))
    weight = data.subtree_com[robot.base]
    if not has_flat_feet(legs):
        left, right = scene.feet[:, :2]
        ahead = _forward(left, right) @ ((weight - robot.hip_centre_w(data))[:2] - left)
        if abs(ahead) > POINT_FEET_OFF_BALANCE * scene.stance:
            return Standing(False, f"its weight is {abs(ahead):.3f} m off the line between its feet")
        return Standing(True, "its weight is over the line between its feet; only a policy can balance it")
    soles = [sole_of(model, data, leg.foot) for leg in legs]
    if (tilt := max(_tilt(data, level, leg.foot) for leg in legs)) > MAX_SOLE_TILT:
        return Standing(False, f"its soles are not flat on the ground, but tilted by {tilt:.2f} rad")
    if (step := np.ptp([sole[:, 2].min() for sole in soles])) > SOLE:
        return Standing(False, f"one of its soles is {step:.3f} m above the other")
    forward = _forward(*(sole[:, :2].mean(axis=0) for sole in soles))
    along = (np.vstack(soles) - weight)[:, :2] @ forward
    if (margin := min(along.max(), -along.min())) <= 0:
        return Standing(False, f"its weight is {-margin:.3f} m outside its soles")
    return Standing(True, f"its soles are flat, and its weight is {margin:.2f} m inside their heels and toes")


def _forward(one: Floats, other: Floats) -> Floats:
    """Square to the line between two feet."""
    x, y = (one - other) / max(float(np.linalg.norm(one - other)), 1e-9)
    return np.array([y, -x])


def _tilt(data: mujoco.MjData, level: mujoco.MjData, body: int) -> float:
    return float(np.arccos(np.clip(data.xmat[body, 6:] @ level.xmat[body, 6:], -1, 1)))
