"""rl_sar: config.yaml, whose keys replace those of its robot's base.yaml. Lists are in the policy's order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt

from pace.core.yaml_file import read_yaml
from pace.errors import InputError, Notice
from pace.policy.importers.description import Config, finite_clip
from pace.policy.importers.motors import name_motors
from pace.policy.layout import Numbers
from pace.robot import Robot

TERMS = {
    "lin_vel": "zeros",  # rl_sar never fills it in
    "ang_vel": "angular_velocity",
    "gravity_vec": "gravity",
    "commands": "command",
    "dof_pos": "position",
    "dof_vel": "velocity",
    "actions": "last_action",
}
_SCALED = ("ang_vel", "commands", "dof_pos", "dof_vel")  # each by the key NAME_scale


class _Joints(BaseModel):
    joint_mapping: list[NonNegativeInt] = Field(min_length=1)  # the motor of each joint
    joint_names: list[str] = []  # of each motor
    default_dof_pos: list[float]
    rl_kp: list[float]
    rl_kd: list[float]
    wheel_indices: list[int] = []


class _Network(BaseModel):
    dt: PositiveFloat
    decimation: PositiveInt
    observations: list[str]
    observations_history: list[int] = []  # 0 is the newest
    observations_history_priority: Literal["time", "term"] = "time"
    clip_obs: PositiveFloat
    action_scale: Numbers
    clip_actions_lower: list[float] = []
    clip_actions_upper: list[float] = []


class RlSar(Config):
    format = "config of rl_sar"

    def __init__(self, path: Path, content: Mapping[str, Any], entries: Mapping[str, str] | None = None) -> None:
        super().__init__(path, content, entries)
        if len(content) > 1:
            raise InputError(f"{path} holds {len(content)} configs; give a file with only the one of this policy")
        ((name, own),) = content.items()
        if "observations" not in own:
            raise InputError(f"{path} is a robot's base.yaml; give the config.yaml that lies beside the network")
        folders = path.absolute().parents[: str(name).count("/") + 1]
        base = next((file for folder in folders if (file := folder / "base.yaml").is_file()), None)
        if base is None and "dt" not in own:
            raise InputError(f"{path} needs its robot's base.yaml, for the rate; put that beside it or a folder up")
        shared = read_yaml(base) if base else {}
        self.files += [base] if base else []
        self.content = (next(iter(shared.values())) if self.recognises(shared) else {}) | own

    @staticmethod
    def recognises(content: Any) -> bool:
        sections = content.values() if isinstance(content, dict) else ()
        return bool(sections) and all(
            isinstance(section, dict) and {"dt", "observations"} & {*section} for section in sections
        )

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated = self.parse(_Joints, self.content)
        if stated.wheel_indices:
            raise InputError(f"{self.path}: the policy sets the speed of wheels, and PACE commands only positions")
        joints, notice = name_motors(robot, stated.joint_mapping, motors, stated.joint_names)
        self.notices.append(notice)
        return {"joints": joints, "posture": stated.default_dof_pos, "kp": stated.rl_kp, "kd": stated.rl_kd}

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stated = self.parse(_Network, self.content)
        ends, by = (stated.clip_actions_lower, stated.clip_actions_upper), stated.observations_history_priority
        return {
            "rate": 1 / (stated.dt * stated.decimation),
            "observation": [self._term(name, stated.clip_obs) for name in stated.observations],
            "history": {
                "steps": stated.observations_history or [0],
                "by": "frame" if by == "time" else "term",
                "start": "zeros",
            },
            "action_scale": stated.action_scale,
            "action": {"clip": finite_clip(*ends) if all(ends) else None},
        }

    def _term(self, name: str, most: float) -> dict[str, Any]:
        term = self.known_term(name, TERMS)
        if term == "zeros":
            self.notices.append(Notice("always_zero", f"the policy's {name} is always zero, as it is in rl_sar"))
            return {"term": term, "size": 3}
        if name in _SCALED and f"{name}_scale" not in self.content:
            raise InputError(f"{self.path} lacks {name}_scale; add it")
        scale = self.content[f"{name}_scale"] if name in _SCALED else 1
        return {"term": term, "scale": scale, "clip": finite_clip(-most, most), "scale_first": True}
