"""Opens a model file as a repaired MuJoCo model with a fixed base."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import mujoco

from pace.errors import InputError, Notice
from pace.robot import repair, tree
from pace.robot.markup import included_files, parse_xml

MAX_JOINTS = 500
_POSTURE_KEYS = ("home", "stand", "standing", "default", "init")


@dataclass(frozen=True)
class Model:
    spec: mujoco.MjSpec
    compiled: mujoco.MjModel
    files: tuple[Path, ...]
    posture: Mapping[str, float]  # from a keyframe, if there is one
    velocity_limits: Mapping[str, float]
    notices: tuple[Notice, ...]


def open_model(path: Path, xacro_args: Mapping[str, str]) -> Model:
    root = parse_xml(path)
    notices: list[Notice] = []
    velocity_limits: Mapping[str, float] = {}
    # Otherwise MuJoCo writes MUJOCO_LOG.TXT where the user stands, and prints about discarded candidates.
    logging = mujoco.MjLogConfig.get()
    logging.logto_file = logging.logto_console = False
    logging.set()
    try:
        if root.tag == "mujoco":
            files = included_files(path, root)
            spec = mujoco.MjSpec.from_file(str(path.resolve()))
        else:
            raise InputError(f"{path} starts with <{root.tag}>; a model starts with <mujoco>")
        if len(spec.joints) > MAX_JOINTS:
            raise InputError(f"{path} has {len(spec.joints)} joints, past the limit of {MAX_JOINTS}")
        spec.compiler.fusestatic = False
        repair.drop_decoration(spec)
        for step in (repair.drop_meshes, repair.mend_inertias, repair.weigh_massless, repair.name_joints):
            notices += step(spec)
        free = spec.compile()
        notices += repair.fix_base(spec, free)
        compiled = spec.compile()
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}; correct the model") from error
    if not tree.scalar_joints(compiled):
        raise InputError(f"{path} has no hinge or sliding joint, so there is nothing to fit; check the model")
    return Model(spec, compiled, files, _keyframe_posture(free), velocity_limits, tuple(notices))


def _keyframe_posture(model: mujoco.MjModel) -> dict[str, float]:
    if not model.nkey:
        return {}
    names = [model.key(key).name.lower() for key in range(model.nkey)]
    qpos = model.key_qpos[next((names.index(name) for name in _POSTURE_KEYS if name in names), 0)]
    return {model.joint(joint).name: float(qpos[model.jnt_qposadr[joint]]) for joint in tree.scalar_joints(model)}
