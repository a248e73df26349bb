"""A robot as plain data that needs no other file, so that a bag can carry it."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from pace.errors import InputError, explain
from pace.robot.load import build_robot, load_robot
from pace.robot.model import tree
from pace.robot.model.stripped import physics_only
from pace.robot.robot import Robot
from pace.robot.settings import JointSettings, RobotSettings


class _Snapshot(BaseModel):
    settings: RobotSettings
    mjcf: str
    model_sha256: str  # of the files that it was made from
    source: str = ""  # see `Robot`
    unsolved_posture: dict[str, float] = {}  # see `Joint`


def snapshot(robot: Robot) -> dict[str, Any] | None:
    """None for a model that does not survive being written as one MJCF text."""
    stated = {joint.name: {key: getattr(joint, key) for key in JointSettings.model_fields} for joint in robot.joints}
    settings = {
        "model": "model.xml",
        "joints": {
            name: {key: None if value in (math.inf, -math.inf) else value for key, value in values.items()}
            for name, values in stated.items()
        },
        **{key: getattr(robot, key) for key in ("name", "firmware", "servo_rate", "base_rpy", "protection_band")},
        **{key: getattr(robot, key) for key in ("feet", "excitation", "ros", "policy_latency", "regeneration")},
        "mount": robot.mount,
        "gain_units": robot.gain_units,
        "ropes": robot.ropes,
        "shared_motors": [group for group in robot.shared_motors if not group.guessed],
    }
    try:
        spec = physics_only(robot, solid=True)
        spec.compile()
        taken = _Snapshot(
            settings=RobotSettings(**settings),
            mjcf=spec.to_xml(),
            model_sha256=robot.model_sha256,
            source=robot.source,
            unsolved_posture=robot.unsolved_posture,
        )
        content = taken.model_dump(mode="json", exclude=None if robot.gain_units else {"settings": {"gain_units"}})
        return content if _same_dynamics(robot, restore(content)) else None
    except ValueError:
        return None


def restore(content: Any) -> Robot:
    try:
        taken = _Snapshot.model_validate(content)
    except ValidationError as error:
        raise InputError(f"the robot in the recording is damaged ({explain(error)}); give `robot`") from error
    with tempfile.TemporaryDirectory(prefix="pace-") as folder:
        model = Path(folder) / "model.xml"
        model.write_text(taken.mjcf, encoding="utf-8", errors="replace")
        robot = build_robot(model, taken.settings)
    joints = tuple(replace(joint, unsolved_posture=taken.unsolved_posture.get(joint.name)) for joint in robot.joints)
    return replace(robot, joints=joints, files=(), model_sha256=taken.model_sha256, notices=(), source=taken.source)


def from_its_file(embedded: Robot) -> Robot | None:
    """The robot as its file has it now, if that is still where it was and has the same model."""
    try:
        robot = load_robot(embedded.source) if embedded.source else None
    except (InputError, OSError):
        return None
    return robot if robot and robot.model_sha256 == embedded.model_sha256 else None


def with_its_meshes(robot: Robot) -> Robot:
    """For drawing: a robot that was carried gets its model's meshes back, where its file can be found."""
    whole = None if robot.files else from_its_file(robot)
    if whole is None or not whole.made_from[0].shapes or whole.model.nbody != robot.model.nbody:
        return robot
    return replace(robot, files=whole.files, made_from=whole.made_from)


def _same_dynamics(one: Robot, other: Robot) -> bool:
    """MuJoCo writes six digits."""
    if one.joint_names != other.joint_names or one.model.nq != other.model.nq:
        return False
    qpos = one.model.qpos0 + np.cos(np.arange(one.model.nq))
    before, after = (
        np.vstack([tree.link_inertia(model, data := tree.posed(model, qpos)), data.qfrc_bias, data.qfrc_passive])
        for model in (one.model, other.model)
    )
    return np.allclose(before, after, rtol=1e-3, atol=1e-5 * np.abs(before).max())
