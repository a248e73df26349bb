"""The robot file's schema. Whatever it leaves out comes from the model or is guessed."""

import re
from pathlib import Path
from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pace.actuator.servo import PROTECTION_BAND
from pace.core.files import read_text, refuse_newer_format
from pace.core.signals import Sweep
from pace.core.yaml_file import MAX_YAML_BYTES, parse_yaml
from pace.dynamics import MAX_SERVO_RATE, GainUnits, SharedMotors
from pace.errors import InputError, explain

FORMAT_VERSION: Final = 1
# A guess that still carries the template's mark is not the user's statement.
_PLACEHOLDER_DRIVE = re.compile(r"^([ \t]+drive:[ \t]+)effort(?=[ \t]+#[ \t]*FILL IN)", re.MULTILINE)

Positive = Annotated[float, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Angle = Annotated[float, Field(ge=-6.3, le=6.3)]  # rad
Length = Annotated[float, Field(ge=-3, le=3)]  # m
MountKind = Literal["clamped", "held", "ropes"]
RosName = Annotated[str, Field(pattern=r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class JointSettings(_Section):
    kp: Positive | None = None
    kd: Annotated[float, Field(ge=0)] | None = None
    lower: float | None = None
    upper: float | None = None
    effort_limit: Positive | None = None
    velocity_limit: Positive | None = None
    no_load_speed: Positive | None = None
    stall_torque: Positive | None = None
    copper_loss: Annotated[float, Field(ge=0)] | None = None
    posture: float | None = None
    amplitude: float | None = None
    centre: float | None = None
    mirror: str | None = None
    passive: bool | None = None


class Excitation(_Section):
    duration: float = Field(default=20.0, ge=1, le=3600)  # s
    start_frequency: Positive = 0.1  # Hz
    end_frequency: Positive = 6.0  # Hz
    sweep: Sweep = "linear"
    rate: float = Field(default=400.0, ge=10, le=10_000)  # Hz at which targets are sent and logged

    @model_validator(mode="after")
    def _check(self) -> Self:
        if max(self.start_frequency, self.end_frequency) > self.rate / 4:
            raise ValueError(f"at a rate of {self.rate:g} Hz no frequency may pass {self.rate / 4:g} Hz")
        return self


class Rope(_Section):
    at: tuple[Length, Length, Length]  # where it is tied, in its body's frame
    body: str | None = None  # by default the base
    length: float = Field(default=1.0, ge=0.05, le=20)  # m, straight up


class Interfaces(_Section):
    """What the hardware plugin calls each joint's interfaces."""

    position: str = "position"
    velocity: str = "velocity"
    effort: str = "effort"
    kp: str = "kp"
    kd: str = "kd"
    zeroed: list[str] | None = None  # command interfaces to hold at zero; by default a gains drive's other two


class Gamepad(_Section):
    """Indices in sensor_msgs/Joy. The defaults are those of the joy package's game_controller_node."""

    dead_man: Index = 9  # left shoulder
    stop: Index = 10  # right shoulder
    stand_up: Index = 3  # Y
    walk: Index = 2  # X
    hold: Index = 1  # B
    lie_down: Index = 0  # A
    confirm_support: Index = 6  # Start
    forward: Index = 1  # the rest are axes
    sideways: Index = 0
    turn: Index = 2


class Ros(_Section):
    """How the robot is reached under ROS 2. Relative names are in the controller manager's namespace."""

    controller: Literal["pace", "forward_position", "pid", "joint_states"] = "pace"
    controller_name: RosName | None = None
    drive: Literal["effort", "gains", "position"] | None = None  # a real robot does not move until it is stated
    interfaces: Interfaces = Interfaces()
    description: str | None = None  # the URDF or xacro with the <ros2_control> tag, if the model is not it
    state_topic: RosName = "joint_states"
    target_topic: RosName = "joint_targets"
    imu_topic: RosName = "imu"
    command_timeout: float = Field(default=0.1, gt=0, le=5)  # s
    heartbeat_timeout: float = Field(default=0.25, ge=0.1, le=5)
    sensor_timeout: float = Field(default=0.1, gt=0, le=5)
    swing_limit: Positive | None = None  # rad/s RMS of the base; by default it goes by the mount
    imu_sensor: str | None = None  # the ros2_control sensor whose state interfaces are the IMU
    imu_rpy: tuple[Angle, Angle, Angle] | None = None  # its mounting on the base; by default from its frame's name
    imu_xyz: tuple[Length, Length, Length] | None = None  # its place on the base; by default it is fitted
    # The rest serves deployment.
    odometry_topic: RosName = "odom"
    odometry_twist: Literal["child", "world"] | None = None  # the frame of its velocity, in place of going by names
    twist_topic: RosName = "/cmd_vel"
    twist_timeout: float = Field(default=0.5, gt=0, le=5)
    gamepad_topic: RosName = "joy"
    gamepad: Gamepad = Gamepad()
    tilt_limit: float = Field(default=0.8, gt=0, le=1.6)  # rad

    @property
    def effective_drive(self) -> str:
        """The stated drive, or the one that simulations assume."""
        return self.drive or "effort"


class RobotSettings(_Section):
    version: Literal[1] = FORMAT_VERSION
    name: str | None = None
    model: str
    xacro_args: dict[str, str | bool] = {}
    firmware: str | None = None
    gain_units: GainUnits | None = None
    servo_rate: float | None = Field(default=None, ge=1, le=MAX_SERVO_RATE)
    base_rpy: tuple[float, float, float] = (0.0, 0.0, 0.0)
    mount: MountKind = "clamped"
    ropes: list[Rope] = Field(default=[], max_length=8)
    shared_motors: list[SharedMotors] = []
    protection_band: float = Field(default=PROTECTION_BAND, gt=0, le=0.5)
    policy_latency: float = Field(default=0.005, ge=0, le=0.1)
    regeneration: float = Field(default=0.0, ge=0, le=1)
    feet: list[str] | None = None
    excitation: Excitation = Excitation()
    ros: Ros = Ros()
    joints: dict[str, JointSettings | None] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if max(abs(angle) for angle in self.base_rpy) > 6.3:
            raise ValueError("base_rpy is in radians; multiply degrees by 0.01745")
        if self.gain_units == "firmware" and self.ros.drive not in (None, "position"):
            raise ValueError("a servo with gains in its firmware's units takes only a position; set `drive: position`")
        if self.ropes and self.mount != "ropes":
            raise ValueError(f"it lists ropes, but its mount is {self.mount}; set `mount: ropes`, or delete them")
        return self

    @property
    def xacro_arguments(self) -> dict[str, str]:
        return {
            name: str(xacro_arg).lower() if isinstance(xacro_arg, bool) else xacro_arg
            for name, xacro_arg in self.xacro_args.items()
        }


def read_settings(path: Path) -> RobotSettings:
    content = parse_yaml(_PLACEHOLDER_DRIVE.sub(r"\1null", read_text(path, MAX_YAML_BYTES)), path)
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a robot file; `pace init MODEL` writes one")
    refuse_newer_format(path, content, FORMAT_VERSION)
    try:
        return RobotSettings.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}; docs/robots.md lists the keys") from error
