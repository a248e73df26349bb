"""Isaac Lab: the params/env.yaml of a run with managers. It picks joints by patterns, and seldom states their order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from pace.core.advice import argument
from pace.core.yaml_file import YamlSlice, read_yaml
from pace.errors import InputError, listing
from pace.policy.importers.description import Config, files_beside, finite_clip, oldest_first
from pace.policy.importers.mjlab import VelocityCommand
from pace.policy.importers.motors import breadth_first, in_model
from pace.policy.interface import MAX_HISTORY
from pace.policy.layout import Numbers
from pace.policy.observations import OF_JOINTS
from pace.robot import Robot
from pace.robot.frames import base_mounts

# By the function that computes them. Another package's function may have the same name and compute anything.
TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "generated_commands": "command",
    "joint_pos": "absolute_position",
    "joint_pos_rel": "position",
    "joint_vel": "velocity",
    "joint_vel_rel": "velocity",
    "last_action": "last_action",
    "imu_ang_vel": "angular_velocity",
    "imu_projected_gravity": "gravity",
    "imu_lin_acc": "accelerometer",
    "unitree_rl_lab.tasks.locomotion.mdp.observations:gait_phase": "phase",
}
_OWN_MODULES = re.compile(r"^(isaaclab|isaaclab_experimental|omni\.isaac\.lab)\.envs\.mdp\.[\w.]+:")
_UNTURNED = ([1, 0, 0, 0], [0, 0, 0, 1])  # w was first until 3.0

_ByPattern = float | dict[str, float]
_Patterns = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Actuator(BaseModel):
    class_type: str = ""
    joint_names_expr: _Patterns
    stiffness: _ByPattern | None = None  # None leaves it to the USD file
    damping: _ByPattern | None = None


class _Start(BaseModel):
    rot: list[float] = []
    joint_pos: dict[str, float] = {}


class Articulation(BaseModel):
    actuators: dict[str, _Actuator]
    init_state: _Start = _Start()
    joint_ordering: list[str] | str | None = None


class _Sim(BaseModel):
    dt: PositiveFloat


class _Action(BaseModel):
    class_type: str
    asset_name: str = "robot"
    joint_names: Annotated[_Patterns, Field(min_length=1)] = [".*"]
    preserve_order: bool = False
    scale: _ByPattern = 1.0
    offset: _ByPattern = 0.0
    use_default_offset: bool = True
    clip: dict[str, tuple[float, float]] | None = None  # of each target
    chunk_length: int = 1


class _Command(VelocityCommand):
    limit_ranges: Any = None  # what unitree_rl_lab's curriculum widens the ranges to


class _Run(BaseModel):
    decimation: PositiveInt
    sim: _Sim
    scene: dict[str, Any]
    actions: dict[str, _Action | None]
    observations: dict[str, dict[str, Any] | None]
    commands: dict[str, Any] | None = None


class _Group(BaseModel):
    concatenate_terms: Literal[True] = True
    flatten_history_dim: Literal[True] = True
    history_length: Annotated[int, Field(ge=0, le=MAX_HISTORY)] | None = None  # in place of each term's
    history_order: Literal["term", "time"] = "term"


class _Entity(BaseModel):
    name: str
    joint_names: _Patterns | None = None
    joint_ids: list[NonNegativeInt] | YamlSlice = YamlSlice(None, None, None)
    preserve_order: bool = False


class _Parameters(BaseModel):
    asset_cfg: _Entity | None = None
    command_name: str = ""
    action_name: str | None = None
    period: float | None = None


class _Term(BaseModel):
    func: str
    params: _Parameters = _Parameters()
    modifiers: list[Any] | None = None
    clip: tuple[float, float] | None = None
    scale: Numbers | None = None
    history_length: int = Field(default=0, ge=0, le=MAX_HISTORY)


class _Imu(BaseModel):
    prim_path: str
    offset: _Start
    gravity_bias: tuple[float, float, float] = (0, 0, 9.81)


class _Agent(BaseModel):
    obs_groups: dict[str, list[str]] | Any = None


class _Named(BaseModel):
    joint_names: list[str]


class _Descriptors(BaseModel):
    articulations: dict[str, _Named]


class IsaacLab(Config):
    format = "run of Isaac Lab"
    numbers_motors = False
    # Reading the stance sets these.
    _names: dict[str, str]  # the run's name for each joint of the model
    _is_ordered: bool  # whether those are in the simulator's order

    @staticmethod
    def recognises(content: Mapping[str, Any]) -> bool:
        return {"decimation", "sim", "scene"} <= set(content)

    @cached_property
    def _run(self) -> _Run:
        if not (self.content.get("observations") and self.content.get("actions")):
            raise InputError(
                f"{self.path} lists no observations or no actions, as with a direct environment, whose code computes "
                "them; describe the policy as in docs/import.md"
            )
        if list(self.content) == sorted(self.content):
            raise InputError(f"{self.path} has its keys sorted, which loses the order of the terms; give the run's own")
        return self.parse(_Run, self.content)

    @cached_property
    def _actions(self) -> list[_Action]:
        actions = {name: action for name, action in self._run.actions.items() if action}
        for name, action in actions.items():
            if _OWN_MODULES.sub("", action.class_type) != "JointPositionAction" or action.chunk_length != 1:
                raise InputError(
                    f"{self.path}: the action '{name}' is a {action.class_type}, and PACE runs only Isaac Lab's "
                    "JointPositionAction, with one target a step. If it acts alike, describe it as in docs/import.md"
                )
        if len({action.asset_name for action in actions.values()}) != 1:
            raise InputError(f"{self.path}: its actions do not move exactly one robot; give the run of a walking task")
        return list(actions.values())

    @cached_property
    def _articulation(self) -> Articulation:
        return self.parse(Articulation, self._run.scene.get(self._actions[0].asset_name))

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        stated, order = self._articulation, motors or self._stated_order()
        groups = stated.actuators.values()
        patterns = [pattern for group in groups for pattern in group.joint_names_expr]
        self._is_ordered, joints = bool(order), in_model(robot, order) if order else list(robot.driven)
        self._names = self._as_the_run_spells(joints, patterns)
        if not order:
            self._names = {joint: self._names[joint] for joint in joints if joint in self._matching(patterns)}
        gains: dict[str, dict[str, float]] = {"kp": {}, "kd": {}}
        for group in (group for group in groups if "ActuatorNet" not in group.class_type):
            own = self._matching(group.joint_names_expr)
            gains["kp"] |= self._by_joint(group.stiffness, own)
            gains["kd"] |= self._by_joint(group.damping, own)
        joints = list(self._names)
        if lacking := [name for name in joints if not all(name in own for own in gains.values())]:
            why = f"{self.path} has no gains for {listing(lacking, 4)}, as with a learned actuator or the USD's own"
            gains = {key: own | gains[key] for key, own in self.gains_of(robot, lacking, why).items()}
        posture = self._by_joint(stated.init_state.joint_pos, joints)
        columns = {key: [own.get(name, 0) for name in joints] for key, own in (gains | {"posture": posture}).items()}
        return {"joints": joints, **columns}

    def _stated_order(self) -> list[str] | None:
        if isinstance(order := self._articulation.joint_ordering, list):
            return order
        for path in files_beside(self.path, ["../io_descriptors/IO_descriptors.yaml", "IO_descriptors.yaml"]):
            self.files.append(path)
            stated = self.parse(_Descriptors, read_yaml(path), path).articulations.get(self._actions[0].asset_name)
            return stated.joint_names if stated else None
        return None

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        self._usual_order = breadth_first(robot, joints)
        groups = [self._group(name) for name in self._groups_of_actor()]
        by_frame = any(group.history_order == "time" and group.history_length for group, _ in groups)
        if by_frame and len(groups) > 1:
            raise InputError(f"{self.path}: the actor takes several groups, one of them by time; train it on one")
        terms = [(term, group.history_length) for group, own in groups for term in own]
        names = [term.params.command_name for term, _ in terms if term.params.command_name]
        return {
            "rate": 1 / (self._run.decimation * self._run.sim.dt),
            "observation": [self._term(robot, term, length) for term, length in terms],
            "history": {"steps": [0], "by": "frame" if by_frame else "term", "start": "first"},
            "commands": self._commands(names[0]) if names else None,
            **self._action(),
        }

    def _groups_of_actor(self) -> list[str]:
        for path in files_beside(self.path, ["agent.yaml"]):
            if isinstance(sets := self.parse(_Agent, read_yaml(path) or {}, path).obs_groups, dict):
                return next((sets[name] for name in ("actor", "student", "policy") if name in sets), ["policy"])
        return ["policy"]

    def _group(self, name: str) -> tuple[_Group, list[_Term]]:
        if not (group := self._run.observations.get(str(name))):
            raise InputError(f"{self.path} has no observations named '{name}'; put the run's agent.yaml beside it")
        return self.parse(_Group, group), [self.parse(_Term, term) for term in group.values() if isinstance(term, dict)]

    def _term(self, robot: Robot, stated: _Term, length: int | None) -> dict[str, Any]:
        """Its noise and its random delay only imitate a real sensor, and are left out."""
        function, asset = _OWN_MODULES.sub("", stated.func), stated.params.asset_cfg
        term = self.known_term(function, TERMS)
        if stated.modifiers or (stated.params.action_name and len(self._actions) > 1):
            what = "has modifiers, which PACE does not run" if stated.modifiers else "is of only one of the actions"
            raise InputError(f"{self.path}: the term {function} {what}; train without that")
        own: dict[str, Any] = {"period": stated.params.period} if term == "phase" else {}
        if term == "command":
            self._commands(stated.params.command_name)
        elif function.startswith("imu_"):
            self._require_plain_imu(robot, asset.name if asset else "imu", term)
        elif asset and asset.name != self._actions[0].asset_name:
            raise InputError(f"{self.path}: the policy observes {function} of '{asset.name}', which is not the robot")
        elif term in OF_JOINTS:
            own["joints"] = self._observed(asset or _Entity(name=""))
        elif (
            term == "linear_velocity"
            and (centre := (robot.model.body_ipos[robot.base] - robot.hip_centre).round(4)).any()
        ):
            own["at"] = centre.tolist()  # Isaac Lab's is that of the root link's centre of mass
        return own | {
            "term": term,
            "scale": 1 if stated.scale is None else stated.scale,
            "clip": finite_clip(*stated.clip) if stated.clip else None,
            "steps": oldest_first(stated.history_length if length is None else length),
        }

    def _require_plain_imu(self, robot: Robot, name: str, term: str) -> None:
        imu = self.parse(_Imu, self._run.scene.get(name))
        mount, turn = base_mounts(robot).get(link := imu.prim_path.rpartition("/")[2]), imu.offset.rot
        is_unturned = turn in _UNTURNED and turn == self._articulation.init_state.rot
        if not (mount and np.allclose(mount.rotation, np.eye(3), atol=1e-3) and is_unturned):
            raise InputError(
                f"{self.path}: its IMU is on '{link}' with the rotation {turn}, and PACE gives a policy the IMU in the "
                "base's axes; check the robot, or train with an IMU that is aligned with the base"
            )
        if term == "accelerometer" and not np.allclose(imu.gravity_bias, (0, 0, 9.81), atol=0.02):
            raise InputError(f"{self.path}: its accelerometer does not feel gravity; train with the usual gravity_bias")

    def _commands(self, name: str) -> dict[str, Any] | None:
        content = (self._run.commands or {}).get(name)
        ranges = content.get("ranges") if isinstance(content, dict) else None
        if not (isinstance(ranges, dict) and "lin_vel_x" in ranges):
            raise InputError(f"{self.path}: the command '{name}' is no velocity, and PACE gives only vx, vy and wz")
        stated = self.parse(_Command, content)
        return (self.parse(_Command, {"ranges": stated.limit_ranges}) if stated.limit_ranges else stated).commands()

    def _action(self) -> dict[str, Any]:
        acting, scale, offset, ends = [], [], [], []
        posture = self._by_joint(self._articulation.init_state.joint_pos, list(self._names))
        for action in self._actions:
            acting += (own := self._in_order(action.joint_names, action.preserve_order))
            scales, clips = self._by_joint(action.scale, own), self._by_joint(action.clip, own)
            offsets = posture if action.use_default_offset else self._by_joint(action.offset, own)
            scale += [scales.get(name, 1) for name in own]
            offset += [offsets.get(name, 0) for name in own]
            ends += [clips.get(name, (-np.inf, np.inf)) for name in own]
        return {
            "action_scale": scale,
            "action": {
                "joints": None if acting == list(self._names) else acting,
                "offset": None if all(action.use_default_offset for action in self._actions) else offset,
                "clip": self.action_clip(),
                "target_clip": finite_clip(*np.transpose(ends).tolist()),
            },
        }

    def _observed(self, asset: _Entity) -> list[str] | None:
        if asset.joint_names:
            chosen = self._in_order(asset.joint_names, asset.preserve_order)
        elif isinstance(columns := asset.joint_ids, YamlSlice):
            chosen = self._in_order([".*"], False)[columns.start : columns.stop : columns.step or None]
        else:
            joints = self._in_order([".*"], False)
            if max(columns, default=0) >= len(joints):
                raise InputError(f"{self.path}: joint_ids has {max(columns)}, and there are only {len(joints)} joints")
            chosen = [joints[column] for column in columns]
        return None if chosen == list(self._names) else chosen

    def _in_order(self, patterns: Sequence[str], by_pattern: bool) -> list[str]:
        """The simulator's order holds, or with `by_pattern` holds only among the joints of one pattern."""
        groups = [self._matching([pattern]) for pattern in patterns] if by_pattern else [self._matching(patterns)]
        if not self._is_ordered and any(len(group) > 1 for group in groups):
            raise InputError(
                f"{self.path} does not state the order of its joints, which the simulator chooses. In Isaac Lab, "
                'print env.scene["robot"].joint_names, and give those as `joints`. Under PhysX they usually go from '
                f"the base outward, and would then be {argument('joints', self._usual_order)}"
            )
        return [joint for group in groups for joint in group]

    def _as_the_run_spells(self, joints: Sequence[str], patterns: Iterable[str]) -> dict[str, str]:
        """A robot's USD and its URDF often differ by the suffix of their joints' names."""
        stems = [name.removesuffix("_joint") for name in joints]
        spellings = (joints, stems, [f"{stem}_joint" for stem in stems])
        names = max(spellings, key=lambda own: sum(any(self._matches(p, name) for name in own) for p in patterns))
        return dict(zip(joints, names, strict=True))

    def _matching(self, patterns: Iterable[str], among: Sequence[str] | None = None) -> list[str]:
        """As in Isaac Lab, each pattern must match a joint, and no joint two patterns."""
        joints, found = list(self._names) if among is None else among, list[str]()
        for pattern in patterns:
            if not (own := [joint for joint in joints if self._matches(pattern, self._names[joint])]):
                raise InputError(
                    f"{self.path}: '{pattern}' matches none of {listing(joints, 6)}; give the robot that it was "
                    "trained for, with the same names"
                )
            if twice := set(own) & set(found):
                raise InputError(f"{self.path}: two patterns of one list match {min(twice)}; check the robot")
            found += own
        return [joint for joint in joints if joint in found]

    def _by_joint(self, stated: float | Mapping[str, Any] | None, joints: Sequence[str]) -> dict[str, Any]:
        if not isinstance(stated, Mapping):
            return {} if stated is None else dict.fromkeys(joints, stated)
        self._matching(stated, joints)
        return {name: value for pattern, value in stated.items() for name in self._matching([pattern], joints)}

    def _matches(self, pattern: str, name: str) -> bool:
        try:
            return bool(re.fullmatch(pattern, name))
        except re.error as error:
            raise InputError(f"{self.path}: '{pattern}' is no regular expression ({error}); correct it") from error
