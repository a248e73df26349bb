"""`Description`: all that is needed to run a network, with joints by name. It is also the YAML that a user writes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import yaml
from pydantic import BaseModel, Field, PositiveFloat, ValidationError, model_validator

from pace.core.yaml_file import read_yaml
from pace.errors import InputError, Notice, explain
from pace.policy.interface import Interface, Section, require_size, spread
from pace.policy.layout import Numbers, Range
from pace.robot import Robot
from pace.robot.load import with_joint_settings

UNBOUNDED = 1e9  # stands for an infinite end of a clip, which JSON cannot hold
AGENT_FILES = ("params/agent.yaml", "../params/agent.yaml")
_Schema = TypeVar("_Schema", bound=BaseModel)
_Ends = tuple[float, float]


class Stance(Section):
    joints: list[str] = Field(min_length=1)
    posture: Numbers
    kp: Numbers
    kd: Numbers

    @model_validator(mode="after")
    def _check_stance(self) -> Self:
        for key in ("posture", "kp", "kd"):
            require_size(key, [getattr(self, key)], len(self.joints))
        for name, stated in self.by_joint().items():
            if stated["kp"] <= 0 or stated["kd"] < 0:
                raise ValueError(f"{name} has kp {stated['kp']:g} and kd {stated['kd']:g}, and cannot hold a position")
        return self

    def by_joint(self) -> dict[str, dict[str, float]]:
        """As the robot file's entries."""
        columns = {key: spread(getattr(self, key), len(self.joints)) for key in ("posture", "kp", "kd")}
        return {name: {key: column[at] for key, column in columns.items()} for at, name in enumerate(self.joints)}

    def applied_to(self, robot: Robot) -> Robot:
        stance = self.by_joint()
        for name, stated in stance.items():
            if not (joint := robot.joint(name)).lower <= stated["posture"] <= joint.upper:
                raise InputError(
                    f"the policy's posture puts {name} at {stated['posture']:g}, outside its limits {joint.lower:g} to "
                    f"{joint.upper:g}; check the order of the joints, and the robot"
                )
        return with_joint_settings(robot, stance)


class Commands(Section):
    """The defaults are within what any trainer's walking task covers."""

    vx: _Ends = (-0.6, 0.6)
    vy: _Ends = (-0.4, 0.4)
    wz: _Ends = (-0.6, 0.6)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not all(-100 < least <= most < 100 for least, most in (self.vx, self.vy, self.wz)):
            raise ValueError("each range is the least and then the most, in m/s or rad/s")
        return self


class Description(Stance, Interface):
    rate: float = Field(ge=1, le=1000)  # Hz
    action_scale: Numbers
    commands: Commands | None = None

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        require_size("action_scale", [self.action_scale], len(self.acting))
        return self

    def interface(self) -> Interface:
        return Interface(**{key: getattr(self, key) for key in Interface.model_fields})

    def text(self) -> str:
        content = self.model_dump(mode="json", exclude_defaults=True)
        content["commands"] = (self.commands or Commands()).model_dump(mode="json")
        return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=120)


class _Agent(BaseModel):
    clip_actions: PositiveFloat | None = None


class Config:
    """A file of one format. `entries` are the metadata of its network. Reading adds to `notices`."""

    format: ClassVar[str]
    numbers_motors: ClassVar[bool] = True  # so the names that a user gives are those of the motors, from 0 on

    def __init__(self, path: Path, content: Mapping[str, Any], entries: Mapping[str, str] | None = None) -> None:
        self.path, self.content, self.entries = path, content, entries or {}
        self.files: list[Path] = [path]
        self.notices: list[Notice] = []

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        raise NotImplementedError

    def stance(self, robot: Robot, motors: Sequence[str] | None) -> Stance:
        """`motors` name the joints that the file only numbers, where the user states them."""
        stance = self.parse(Stance, self._stance(robot, motors))
        for name in stance.joints:
            if robot.joint(name).passive:
                raise InputError(f"{self.path} has joint '{name}', which the robot does not drive; check the robot")
        return stance

    def describe(self, robot: Robot, motors: Sequence[str] | None, rate: float | None) -> Description:
        stance = self.stance(robot, motors)
        rest = self._network(robot, stance.joints, rate)
        return self.parse(Description, stance.model_dump() | rest | ({} if rate is None else {"rate": rate}))

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        """The keys of `Stance`."""
        raise NotImplementedError

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        """The other keys of `Description`."""
        raise NotImplementedError

    def parse(self, schema: type[_Schema], content: object, path: Path | None = None) -> _Schema:
        """`path` is where the content is from, if that is another file than this."""
        try:
            return schema.model_validate(content)
        except ValidationError as error:
            advice = f"docs/import.md has what a {self.format} needs"
            raise InputError(f"{path or self.path}: {explain(error)}; {advice}") from error

    def gains_of(self, robot: Robot, joints: Sequence[str], why: str) -> dict[str, dict[str, float]]:
        """The robot file's kp and kd, by joint. `why` says that this file lacks them."""
        gains = {key: dict(zip(joints, robot.column(key, joints).tolist(), strict=True)) for key in ("kp", "kd")}
        if np.isnan([list(own.values()) for own in gains.values()]).any():
            raise InputError(f"{why}; state the gains that it was trained with in the robot file")
        self.notices.append(Notice("assumed", f"{why}; the robot file's gains are taken"))
        return gains

    def middle_frequency(self, least: float, most: float) -> float:
        """Of a gait whose frequency was drawn anew in each episode, in Hz."""
        if not 0 < least <= most:
            raise InputError(f"{self.path}: its gait has {least:g} to {most:g} Hz; give the least and then the most")
        if least < most:
            message = f"it was trained on gaits of {least:g} to {most:g} Hz, and gets {(least + most) / 2:g} Hz"
            self.notices.append(
                Notice("gait_frequency", f"{message}; for another, set the phase's period with `describe`")
            )
        return (least + most) / 2

    def action_clip(self) -> Range | None:
        """That of the run which this file belongs to."""
        for path in files_beside(self.path, ["agent.yaml", *AGENT_FILES]):
            self.files.append(path)
            return read_action_clip(path)
        return None

    def known_term(self, name: str, terms: Mapping[str, str]) -> str:
        """PACE's name for one of this format's `terms`."""
        if name not in terms:
            raise InputError(
                f"{self.path}: the policy observes '{name}', which PACE cannot give it; it knows {', '.join(terms)}. "
                "If that is one of these under another name, describe the policy as in docs/import.md"
            )
        return terms[name]


class Described(Config):
    format = "description"

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return "observation" in content or "joints" in content

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        if motors:
            raise InputError(f"{self.path} names its joints; leave `joints` out")
        return {key: self.content[key] for key in Stance.model_fields if key in self.content}

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        return dict(self.content)


def files_beside(file: Path, names: Sequence[str]) -> list[Path]:
    return [path for name in names if (path := Path(os.path.normpath(file.parent / name))).is_file()]


def read_action_clip(agent: Path) -> Range | None:
    """From rsl_rl's agent.yaml. It clips each action before the environment sees it."""
    try:
        most = _Agent.model_validate(read_yaml(agent) or {}).clip_actions
    except ValidationError as error:
        raise InputError(f"{agent}: {explain(error)}; correct it") from error
    return finite_clip(-most, most) if most else None


def finite_clip(low: Numbers, high: Numbers) -> Range | None:
    """None if it clips nothing."""
    if np.all(np.less(low, -UNBOUNDED)) and np.all(np.greater(high, UNBOUNDED)):
        return None
    return np.maximum(low, -UNBOUNDED).tolist(), np.minimum(high, UNBOUNDED).tolist()


def oldest_first(length: int) -> list[int]:
    """The steps of a history. A length of zero means none."""
    return list(range(max(length, 1) - 1, -1, -1))
