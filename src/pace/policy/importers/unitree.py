"""unitree_rl_lab and unitree_rl_mjlab: deploy.yaml. Gains are in the motors' order, and all else in the policy's."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat

from pace.core.yaml_file import YamlSlice
from pace.errors import InputError, Notice, listing
from pace.policy.importers.description import Config, finite_clip, oldest_first
from pace.policy.importers.mjlab import RESTING_COMMAND, Mjlab, VelocityCommand
from pace.policy.importers.motors import name_motors
from pace.policy.interface import MAX_HISTORY
from pace.policy.layout import Numbers
from pace.policy.observations import OF_JOINTS
from pace.robot import Robot

TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "absolute_position",
    "joint_pos_rel": "position",
    "joint_vel_rel": "velocity",
    "last_action": "last_action",
    "gait_phase": "phase",
    "gait_phase_my": "phase",
}
_Columns = list[NonNegativeInt] | YamlSlice | None


class _Joints(BaseModel):
    joint_ids_map: list[NonNegativeInt] = Field(min_length=1)  # the motor of each joint
    stiffness: list[float]
    damping: list[float]
    default_joint_pos: list[float]


class _Action(BaseModel):
    scale: Numbers | None = None
    offset: Numbers | None = None
    clip: list[tuple[float, float]] | None = None  # of each target
    joint_ids: _Columns = None


class _Asset(BaseModel):
    joint_ids: _Columns = None


class _Parameters(BaseModel):
    asset_cfg: _Asset = _Asset()
    period: float | None = None


class _Term(BaseModel):
    params: _Parameters | None = None
    scale: Numbers | None = None
    clip: tuple[float, float] | None = None
    history_length: int = Field(default=1, ge=0, le=MAX_HISTORY)


class _Network(BaseModel):
    step_dt: PositiveFloat
    commands: dict[str, VelocityCommand] | None = None
    actions: dict[str, _Action]
    observations: dict[str, bool | dict[str, Any]] = Field(min_length=1)


class Unitree(Config):
    format = "deploy.yaml of Unitree"

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return "joint_ids_map" in content

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated = self.parse(_Joints, self.content)
        numbers = stated.joint_ids_map
        joints, notice = name_motors(robot, numbers, motors)
        self.notices.append(notice)

        def by_joint(key: str, gains: list[float]) -> list[float]:
            if len(gains) > max(numbers):
                return [gains[number] for number in numbers]
            if len(gains) == len(numbers) and numbers == sorted(numbers):  # the motors that it lacks are left out
                return gains
            raise InputError(f"{self.path}: {key} has {len(gains)} numbers, and needs {max(numbers) + 1}, one a motor")

        gains = {"kp": by_joint("stiffness", stated.stiffness), "kd": by_joint("damping", stated.damping)}
        return {"joints": joints, "posture": stated.default_joint_pos, **gains}

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stated = self.parse(_Network, self.content)
        if list(stated.actions) != ["JointPositionAction"]:
            raise InputError(
                f"{self.path}: its actions are {listing(stated.actions)}; PACE runs one JointPositionAction"
            )
        action, terms = stated.actions["JointPositionAction"], self._only_group(stated.observations)
        command = (stated.commands or {}).get("base_velocity")
        observation, scale_first = [], False
        for name, term in terms.items():
            if name == "scale_first":  # it holds for the terms below it
                scale_first = bool(term)
            elif name != "use_gym_history":
                observation.append(self._term(name, term, joints) | {"scale_first": scale_first})
        ends = [list(end) for end in zip(*action.clip or (), strict=True)]
        return {
            "rate": 1 / stated.step_dt,
            "commands": command.commands() if command else None,
            "observation": observation,
            "history": {"steps": [0], "by": "frame" if terms.get("use_gym_history") else "term", "start": "first"},
            "action_scale": 1 if action.scale is None else action.scale,
            "action": {
                "joints": self._chosen(joints, action.joint_ids),
                "offset": action.offset or 0,
                "clip": self.action_clip(),
                "target_clip": finite_clip(*ends) if ends else None,
            },
        }

    def _only_group(self, observations: dict[str, Any]) -> dict[str, Any]:
        """Terms may stand in groups, one for each input of the network."""
        sections = {name: observation for name, observation in observations.items() if isinstance(observation, dict)}
        if any(name in TERMS or "params" in section for name, section in sections.items()):
            return observations
        if len(observations) > 1 or not sections:
            raise InputError(f"{self.path}: the network has the inputs {listing(observations)}; PACE gives it only one")
        return next(iter(sections.values()))

    def _term(self, name: str, content: object, joints: Sequence[str]) -> dict[str, Any]:
        term, stated = self.known_term(name, TERMS), self.parse(_Term, content)
        parameters = stated.params or _Parameters()
        return {
            "term": term,
            "joints": self._chosen(joints, parameters.asset_cfg.joint_ids) if term in OF_JOINTS else None,
            "scale": 1 if stated.scale is None else stated.scale,
            "clip": finite_clip(*stated.clip) if stated.clip else None,
            "steps": oldest_first(stated.history_length),
        } | ({"period": parameters.period, "zero_below": self._resting_command(name)} if term == "phase" else {})

    def _resting_command(self, name: str) -> float:
        """The file does not say whether its phase stops at rest. unitree_rl_mjlab's does, and unitree_rl_lab's not."""
        if name == "gait_phase_my":
            return RESTING_COMMAND
        stops = Mjlab.recognises(self.entries)
        taken = "be zero at rest, as in unitree_rl_mjlab" if stops else "run on at rest, as in unitree_rl_lab"
        message = f"{name} is taken to {taken}; if yours differs, write it out with `describe` and set zero_below"
        self.notices.append(Notice("assumed", message))
        return RESTING_COMMAND if stops else 0

    def _chosen(self, joints: Sequence[str], columns: _Columns) -> list[str] | None:
        if isinstance(columns, YamlSlice):
            columns = list(range(len(joints)))[columns.start : columns.stop : columns.step or None]
        if columns and max(columns) >= len(joints):
            raise InputError(f"{self.path}: joint_ids has {max(columns)}, and there are only {len(joints)} joints")
        chosen = [joints[column] for column in columns or ()]
        return None if chosen in ([], list(joints)) else chosen
