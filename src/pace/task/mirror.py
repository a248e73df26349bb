"""The left-right mirror image of observations and actions, which doubles each sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.policy.interface import Interface
from pace.policy.observations import OBSERVATIONS, PARTS
from pace.robot.model import symmetry, tree
from pace.sim.scene import Scene
from pace.task.presets import Preset

_VECTOR, _ROTATION = (1, -1, 1), (-1, 1, -1)


@dataclass(frozen=True)
class Mirror:
    """The image of `x` is `sign * x[..., source]`."""

    source: Ints
    sign: Floats


def _in_place(*signs: int) -> Mirror:
    return Mirror(np.arange(len(signs)), np.array(signs, dtype=float))


def _joined(parts: Sequence[Mirror]) -> Mirror:
    starts = np.cumsum([0, *(len(part.sign) for part in parts)])
    source = [start + part.source for start, part in zip(starts, parts, strict=False)]
    return Mirror(np.concatenate(source), np.concatenate([part.sign for part in parts]))


def _of_joints(scene: Scene, joints: Sequence[str]) -> Mirror | None:
    robot, model = scene.robot, scene.robot.model
    pairs, data = symmetry.mirror_pairs(model), tree.posed(model, model.qpos0)
    middle = robot.hip_centre_w(data)[1]
    source, sign = [], []
    for name in joints:
        index, joint = model.joint(name).id, robot.joint(name)
        sideways = abs(data.xaxis[index, 1]) > 0.95
        twin, turn = pairs.get(index, (index, 1.0 if sideways != joint.sliding else -1.0))
        offset = 2 * (data.xanchor[index, 1] - middle) * (twin == index)
        image = joint.mirror or name
        if model.joint(twin).name != image or image not in joints or abs(offset) > 0.1 * scene.stance:
            return None
        source.append(joints.index(image))
        sign.append(turn)
    mirror = Mirror(np.array(source), np.array(sign))
    posture, kp = robot.column("posture", joints), robot.column("effective_kp", joints)
    is_symmetric = np.allclose(mirror.sign * posture[source], posture, atol=0.02) and np.allclose(
        kp[source], kp, rtol=0.05
    )
    return mirror if is_symmetric else None


def mirrors(scene: Scene, interface: Interface, preset: Preset, unchanged: int) -> dict[str, Mirror] | None:
    """Of the actor's observation, the critic's and the action; None if the robot or an observation has none.

    The critic's ends in some numbers that are `unchanged`.
    """
    joints = _of_joints(scene, interface.joints)
    distances = np.linalg.norm(scene.feet[:, None] * _VECTOR - scene.feet, axis=2)
    if joints is None or distances.min(axis=1).max() > 0.1 * scene.stance:
        return None
    added: dict[str, Mirror] = {}
    parts = {name: _in_place(*signs) if signs else joints for name, signs in PARTS.items()}
    for name in {term.term for term in interface.observation} & set(OBSERVATIONS):
        if (signs := OBSERVATIONS[name].mirror) is None:
            return None
        added[name] = _in_place(*signs)
    if interface.observation[-1].term == "phase":
        parts["phase"] = _in_place(-1, -1)  # half a period later
    feet = Mirror(distances.argmin(axis=1), np.ones(len(distances)))
    forward, sideways, _ = preset.scan
    heights = np.arange(forward * sideways).reshape(forward, sideways)[:, ::-1].ravel()
    privileged = [_in_place(*_VECTOR, *_ROTATION, 1), feet, Mirror(heights, np.ones(len(heights)))]
    privileged += [feet] * len(preset.foot_scan) + [_in_place(*[1] * unchanged)]
    return {
        "actor": _joined([(parts | added)[term.term] for term in interface.observation for _ in interface.steps(term)]),
        "critic": _joined([*parts.values(), *privileged]),
        "action": joints,
    }
