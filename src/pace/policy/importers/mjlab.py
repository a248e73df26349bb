"""mjlab: the metadata of its ONNX, and what the run's params/ folder adds to that if it lies beside the network."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, PositiveFloat, PositiveInt

from pace.core.yaml_file import read_yaml
from pace.errors import InputError, Notice, listing
from pace.policy.importers.description import Config, finite_clip, oldest_first
from pace.policy.interface import MAX_HISTORY
from pace.policy.layout import Numbers
from pace.robot import Robot

TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "joint_pos": "position",
    "joint_vel": "velocity",
    "actions": "last_action",
    "command": "command",
    "phase": "phase",
}
USUAL_RATE = 50.0  # Hz
RESTING_COMMAND = 0.1  # below this, the phase of unitree_rl_mjlab is zero
MOTOR_GAINS = (1, 0)  # what mjlab writes for a torque actuator, whatever law drives it


def _split(text: str) -> list[str | list[str]]:
    return [item.split(";") if ";" in item else item for item in text.split(",")]


_Commas = BeforeValidator(_split)


class NetworkMetadata(BaseModel):
    joint_names: Annotated[list[str], _Commas]
    default_joint_pos: Annotated[list[float], _Commas]
    joint_stiffness: Annotated[list[float], _Commas]
    joint_damping: Annotated[list[float], _Commas]
    action_scale: Annotated[list[float], _Commas]
    observation_names: Annotated[list[str], _Commas]
    # Earlier releases wrote none of these.
    observation_terms_scale: Annotated[list[Numbers], _Commas] = []
    observation_terms_clip: Annotated[list[tuple[float, float]], _Commas] = []
    observation_terms_history_length: Annotated[list[Annotated[float, Field(ge=0, le=MAX_HISTORY)]], _Commas] = []


class _Ranges(BaseModel):
    lin_vel_x: tuple[float, float]
    lin_vel_y: tuple[float, float]
    ang_vel_z: tuple[float, float]


class VelocityCommand(BaseModel):
    """As Isaac Lab, mjlab and Unitree write it."""

    ranges: _Ranges | None = None

    def commands(self) -> dict[str, Any] | None:
        return dict(zip(("vx", "vy", "wz"), self.ranges.model_dump().values(), strict=True)) if self.ranges else None


class _Physics(BaseModel):
    timestep: PositiveFloat


class _Sim(BaseModel):
    mujoco: _Physics


class _Parameters(BaseModel):
    period: float | None = None


class _Term(BaseModel):
    params: _Parameters = _Parameters()


class _Group(BaseModel):
    terms: dict[str, _Term | None] = {}


class _Action(BaseModel):
    clip: dict[str, Any] | None = None
    use_default_offset: bool = True


class _Environment(BaseModel):
    decimation: PositiveInt
    sim: _Sim
    commands: dict[str, VelocityCommand] | None = None
    observations: dict[str, _Group] = {}
    actions: dict[str, _Action] = {}


class Mjlab(Config):
    format = "network of mjlab"

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return "observation_names" in content and "joint_names" in content

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated = self.parse(NetworkMetadata, dict(self.content))
        joints, kp, kd = list(motors or stated.joint_names), stated.joint_stiffness, stated.joint_damping
        if len(joints) != len(stated.joint_names):
            raise InputError(f"`joints` has {len(joints)} names; give one for each of {listing(stated.joint_names)}")
        if not len(kp) == len(kd) == len(joints):
            raise InputError(
                f"{self.path} observes {len(joints)} joints and has gains for {len(kp)}; PACE reads only driven "
                "joints. If the policy observes only those, describe it as in docs/import.md"
            )
        if lost := [name for name, *gains in zip(joints, kp, kd, strict=True) if tuple(gains) == MOTOR_GAINS]:
            claim = f"{self.path} claims kp 1 and kd 0 for {listing(lost, 4)}, as mjlab does for any torque actuator"
            own = self.gains_of(robot, lost, claim)
            for name in lost:
                kp[joints.index(name)], kd[joints.index(name)] = own["kp"][name], own["kd"][name]
        return {"joints": joints, "posture": stated.default_joint_pos, "kp": kp, "kd": kd}

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stated, environment = self.parse(NetworkMetadata, dict(self.content)), self._beside("env.yaml")
        run = self.parse(_Environment, environment) if environment else None
        if run and any(action.clip or not action.use_default_offset for action in run.actions.values()):
            raise InputError(f"{self.path}: its targets have a clip or an offset; describe it as in docs/import.md")
        if not run and rate is None:
            message = f"mjlab does not store the rate, and the run's params/ folder is not beside {self.path.name}"
            self.notices.append(
                Notice("assumed", f"{message}; {USUAL_RATE:g} Hz is taken. If that is wrong, give `rate`")
            )
        command = next(iter(run.commands.values()), None) if run and run.commands else None
        return {
            "rate": 1 / (run.decimation * run.sim.mujoco.timestep) if run else USUAL_RATE,
            "commands": command.commands() if command else None,
            "observation": self._terms(stated, run),
            "action_scale": stated.action_scale if len(stated.action_scale) > 1 else stated.action_scale[0],
            "action": {"clip": self.action_clip()},
        }

    def _terms(self, stated: NetworkMetadata, run: _Environment | None) -> list[dict[str, Any]]:
        names = stated.observation_names
        scales = stated.observation_terms_scale or [1.0] * len(names)
        clips = [finite_clip(*ends) for ends in stated.observation_terms_clip] or [None] * len(names)
        lengths = stated.observation_terms_history_length or [0] * len(names)
        if not len(names) == len(scales) == len(clips) == len(lengths):
            raise InputError(f"{self.path}: its metadata lacks the scale, clip or history of a term; export it again")
        terms = [
            {"term": self.known_term(name, TERMS), "scale": scale, "clip": clip, "steps": oldest_first(round(length))}
            for name, scale, clip, length in zip(names, scales, clips, lengths, strict=True)
        ]
        if "phase" in names:
            phases = (group.terms.get("phase") for group in (run.observations.values() if run else ()))
            if not (period := next((phase.params.period for phase in phases if phase), None)):
                raise InputError(f"{self.path} observes a phase, and not its period; put the run's params/ beside it")
            terms[names.index("phase")] |= {"period": period, "zero_below": RESTING_COMMAND}
        return terms

    def _beside(self, name: str) -> object:
        if not (path := self.path.parent / "params" / name).is_file():
            return None
        self.files.append(path)
        return read_yaml(path)
