"""From a name or a path to a `Robot`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pace.core.files import sha256
from pace.errors import InputError, suggestion
from pace.robot.guess.drives import position_gains
from pace.robot.guess.joints import describe_joints
from pace.robot.model.open import ModelFile, open_model
from pace.robot.model.xacro_process import find_package
from pace.robot.motors import shared_motors
from pace.robot.robot import Robot
from pace.robot.settings import JointSettings, RobotSettings, read_settings

BUNDLED = Path(__file__).parent / "bundled"
ROBOT_FILE_SUFFIXES = (".yaml", ".yml")
DEMO_ROBOT = BUNDLED / "demo.yaml"
DEMO_DYNAMICS = BUNDLED / "demo_hidden.json"


def load_robot(source: str | Path) -> Robot:
    """Load a robot, and guess the settings that nothing states.

    Args:
        source: "demo" for the bundled quadruped, or the path of a robot file, a URDF, a xacro file or an MJCF.

    Raises:
        InputError: The file, or the model that it names, cannot be used.
    """
    path = DEMO_ROBOT if source == "demo" else Path(source)
    if path.suffix.lower() in ROBOT_FILE_SUFFIXES:
        settings = read_settings(path)
        robot = build_robot(locate(settings.model, path), settings, path)
    else:
        robot = build_robot(path, RobotSettings(model=str(path)))
    return replace(robot, source="demo" if source == "demo" else Path(os.path.relpath(path)).as_posix())


def locate(name: str, robot_file: Path) -> Path:
    """The file that a robot file names: by a path from its folder, or as package://PACKAGE/PATH."""
    if not name.startswith("package://"):
        return robot_file.parent / Path(name).expanduser()
    package, _, inside = name.removeprefix("package://").partition("/")
    folder = Path(find_package(package, robot_file.absolute()))
    if not folder.is_dir():
        raise InputError(
            f"{robot_file} needs the package '{package}'; source its workspace, or add its folder to ROS_PACKAGE_PATH"
        )
    return folder / inside


def build_robot(model_path: Path, settings: RobotSettings, robot_file: Path | None = None) -> Robot:
    source = open_model(model_path, settings.xacro_arguments)
    named = settings.model_copy(update={"name": settings.name or model_path.name.partition(".")[0]})
    return _describe(source, named, source.files + ((robot_file,) if robot_file else ()), sha256(source.files))


def with_joint_settings(robot: Robot, changes: Mapping[str, Mapping[str, float | None]]) -> Robot:
    """As if its robot file stated these entries of these joints. What was guessed is guessed again."""
    source, settings = robot.made_from
    joints = dict(settings.joints)
    for name, entries in changes.items():
        joints[name] = (joints.get(name) or JointSettings()).model_copy(update=entries)
    changed = _describe(source, settings.model_copy(update={"joints": joints}), robot.files, robot.model_sha256)
    return replace(changed, notices=robot.notices, source=robot.source)


def with_actuator_gains(robot: Robot) -> Robot:
    """As if its robot file stated the gains of the model's position actuators."""
    gains = {name: position_gains(robot.model, robot.model.joint(name).id) for name in robot.driven}
    changes = {name: {"kp": gain[0], "kd": gain[1]} for name, gain in gains.items() if gain}
    return with_joint_settings(robot, changes) if changes else robot


def _describe(source: ModelFile, settings: RobotSettings, files: tuple[Path, ...], model_sha256: str) -> Robot:
    model = source.compiled
    joints = describe_joints(source, settings)
    bodies = [model.body(body).name for body in range(1, model.nbody)]
    for foot in settings.feet or []:
        if foot not in bodies:
            raise InputError(f"foot '{foot}' is in the robot file but not in the model; {suggestion(foot, bodies)}")
    for name in filter(None, (rope.body for rope in settings.ropes)):
        if name not in bodies:
            raise InputError(f"a rope is tied to '{name}', which is not in the model; {suggestion(name, bodies)}")
    feet = [model.body(leg.foot).name for leg in source.legs]
    return Robot(
        name=settings.name or "",
        joints=joints,
        spec=source.spec,
        model=model,
        files=files,
        model_sha256=model_sha256,
        made_from=(source, settings),
        feet=tuple((feet if all(feet) else []) if settings.feet is None else settings.feet),
        base_rpy=settings.base_rpy,
        protection_band=settings.protection_band,
        excitation=settings.excitation,
        ros=settings.ros,
        policy_latency=settings.policy_latency,
        regeneration=settings.regeneration,
        servo_rate=settings.servo_rate,
        firmware=settings.firmware or "",
        notices=source.notices,
        xacro_arguments=settings.xacro_arguments,
        shared_motors=shared_motors(model, joints, settings.shared_motors),
        mount=settings.mount,
        ropes=tuple(settings.ropes),
        gain_units=settings.gain_units,
    )
