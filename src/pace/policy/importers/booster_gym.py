"""booster_gym: a task's YAML, which a run keeps as config.yaml, or the YAML of its program for the real robot."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, PositiveFloat, PositiveInt

from pace.errors import InputError, Notice, listing
from pace.policy.importers.description import Config, finite_clip
from pace.policy.importers.mjlab import VelocityCommand
from pace.policy.importers.motors import BOOSTER_T1_MOTORS, in_model
from pace.robot import Robot

RESTING_COMMAND = 1e-5  # below this, the gait's clock is hidden
SMOOTHING = 0.8  # the share of a target that the robot's program keeps in each of its cycles


class _Scales(BaseModel):
    gravity: float
    lin_vel: float
    ang_vel: float
    dof_pos: float
    dof_vel: float
    clip_actions: PositiveFloat


class _Control(BaseModel):
    action_scale: float
    decimation: PositiveInt


class _Clock(BaseModel):
    dt: PositiveFloat


class _Actions(BaseModel):
    num_actions: PositiveInt


class _Motors(_Clock):
    stiffness: list[float]
    damping: list[float]
    default_qpos: list[float]


class _Policy(_Actions):
    gait_frequency: PositiveFloat
    normalization: _Scales
    control: _Control


class _Deployment(BaseModel):
    common: _Motors
    policy: _Policy


class _Gains(_Control):
    stiffness: dict[str, float]
    damping: dict[str, float]


class _Start(BaseModel):
    default_joint_angles: dict[str, float]


class _Gait(BaseModel):
    gait_frequency: tuple[PositiveFloat, PositiveFloat]


class _Task(BaseModel):
    env: _Actions
    sim: _Clock
    init_state: _Start
    control: _Gains
    commands: _Gait
    normalization: _Scales


class BoosterDeployment(Config):
    """Its lists have every motor. The last ones are the policy's, and the others are held."""

    format = "deployment of booster_gym"

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return {"common", "policy"} <= set(content)

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated = self.parse(_Deployment, self.content)
        columns = {"posture": stated.common.default_qpos, "kp": stated.common.stiffness, "kd": stated.common.damping}
        count, acting = len(columns["posture"]), stated.policy.num_actions
        if {len(column) for column in columns.values()} != {count} or acting > count:
            raise InputError(f"{self.path}: stiffness, damping and default_qpos need one number for each motor")
        names = _motors(self, robot, motors, count, acting)
        kept = [at for at, name in enumerate(names) if name in robot.driven or at >= count - acting]
        return {key: [column[at] for at in kept] for key, column in (columns | {"joints": names}).items()}

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stated = self.parse(_Deployment, self.content)
        policy, cycle = stated.policy, stated.common.dt
        network = _network(policy.normalization, policy.control, cycle, policy.gait_frequency)
        legs, delay = joints[-policy.num_actions :], cycle * SMOOTHING / (1 - SMOOTHING)
        for term in network["observation"]:
            term |= {"joints": legs} if term["term"] in ("position", "velocity") and legs != joints else {}
        smoothing = round(delay / (delay + 1 / network["rate"]), 4)
        network["action"] |= {"joints": legs if legs != joints else None, "smoothing": smoothing}
        message = f"its program smooths the targets at {1 / cycle:g} Hz, and PACE does so once a step"
        self.notices.append(Notice("assumed", f"{message}, with the same mean delay of {delay * 1e3:.3g} ms"))
        return network


class BoosterTask(Config):
    """A key of its posture and gains is a part of the joints' names, and the last one that fits holds."""

    format = "task of booster_gym"
    numbers_motors = False

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return {"asset", "control", "normalization", "init_state"} <= set(content)

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated = self.parse(_Task, self.content)
        count, angles = stated.env.num_actions, stated.init_state.default_joint_angles
        joints = _motors(self, robot, motors, count, count)

        def by_joint(key: str, values: Mapping[str, float], otherwise: float | None = None) -> list[float]:
            found = [next((values[part] for part in reversed([*values]) if part in name), otherwise) for name in joints]
            if lacking := [name for name, value in zip(joints, found, strict=True) if value is None]:
                raise InputError(f"{self.path}: no key of {key} is in the name of {listing(lacking, 4)}; add one")
            return [value or 0 for value in found]

        return {
            "joints": joints,
            "posture": by_joint("default_joint_angles", angles, angles.get("default")),
            "kp": by_joint("stiffness", stated.control.stiffness),
            "kd": by_joint("damping", stated.control.damping),
        }

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stated, ranges = self.parse(_Task, self.content), self.content["commands"]
        frequency = self.middle_frequency(*stated.commands.gait_frequency)
        commands = self.parse(VelocityCommand, {"ranges": ranges | {"ang_vel_z": ranges.get("ang_vel_yaw")}}).commands()
        return _network(stated.normalization, stated.control, stated.sim.dt, frequency) | {"commands": commands}


def _motors(config: Config, robot: Robot, stated: Sequence[str] | None, count: int, acting: int) -> list[str]:
    """The files name none. Of the T1's, a model may have only the legs, which come last."""
    legs = BOOSTER_T1_MOTORS[-12:]
    if stated and len(stated) == count:
        return in_model(robot, stated)
    if not stated and acting == len(legs) and count in (acting, len(BOOSTER_T1_MOTORS)) and {*legs} <= {*robot.driven}:
        config.notices.append(Notice("motors", "the motors are as Booster's SDK numbers them on its T1"))
        return BOOSTER_T1_MOTORS[-count:]
    raise InputError(f"{config.path} has {count} motors, and names none; name the joint of each in order with `joints`")


def _network(scales: _Scales, control: _Control, cycle: float, frequency: float) -> dict[str, Any]:
    return {
        "rate": 1 / (cycle * control.decimation),
        "observation": [
            {"term": "gravity", "scale": scales.gravity},
            {"term": "angular_velocity", "scale": scales.ang_vel},
            {"term": "command", "scale": [scales.lin_vel, scales.lin_vel, scales.ang_vel]},
            {"term": "phase", "period": 1 / frequency, "cosine_first": True, "zero_below": RESTING_COMMAND},
            {"term": "position", "scale": scales.dof_pos},
            {"term": "velocity", "scale": scales.dof_vel},
            {"term": "last_action"},
        ],
        "action_scale": control.action_scale,
        "action": {"clip": finite_clip(-scales.clip_actions, scales.clip_actions)},
    }
