"""MuJoCo Playground and its forks: an environment's joystick.py, with the files beside it and the run's config.json.

Playground stores nothing about a network's inputs, so they are read from the code. Any expression that is not known
here is refused.
"""

import ast
import json
import math
import pickletools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from pydantic import BaseModel, NonNegativeFloat, PositiveFloat

from pace.core.files import read_text, require_file
from pace.errors import InputError, Notice, listing
from pace.policy.file import MAX_BYTES
from pace.policy.importers.description import Config, files_beside
from pace.policy.importers.playground_scene import TrainingScene
from pace.policy.importers.python_source import PythonSource
from pace.robot import Robot
from pace.robot.model import tree

SENSORS = {"local_linvel": "linear_velocity", "gyro": "angular_velocity", "accelerometer": "accelerometer"}
_ANGLES = r"(?:data\.qpos\[7:\]|self\.get_actuator_joints_qpos\(data\.qpos\))"
_SPEEDS = r"data\.qvel\[6:\]|self\.get_actuator_joints_qvel\(data\.qvel\)"
_WAVES = ["jp.cos(info['phase'])", "jp.sin(info['phase'])"]
_LAST_TARGETS = "state.info['motor_targets']"
_Range = tuple[float, float]


class _Commands(BaseModel):
    a: tuple[float, float, float] | None = None  # the most, either way
    min: tuple[float, float, float] | None = None
    max: tuple[float, float, float] | None = None


class _Settings(BaseModel):
    ctrl_dt: PositiveFloat
    action_scale: float
    Kp: PositiveFloat | None = None
    Kd: NonNegativeFloat | None = None
    lin_vel_x: _Range | None = None
    lin_vel_y: _Range | None = None
    ang_vel_yaw: _Range | None = None
    command_config: _Commands = _Commands()

    def commands(self) -> dict[str, Any] | None:
        stated, other = (self.lin_vel_x, self.lin_vel_y, self.ang_vel_yaw), self.command_config
        least, most = (np.negative(other.a), other.a) if other.a else (other.min, other.max)
        ranges = stated if all(stated) else None if least is None or not most else np.transpose([least, most]).tolist()
        return dict(zip(("vx", "vy", "wz"), ranges, strict=True)) if ranges else None


class Playground(Config):
    format = "joystick task of MuJoCo Playground"
    numbers_motors = False

    def __init__(self, path: Path, network: Path | None) -> None:
        """`path` is the environment's code, or one of the scenes in its xmls/ folder."""
        self._named_scene = [path] if path.suffix == ".xml" else []
        super().__init__(path := path.absolute().parents[1] / "joystick.py" if self._named_scene else path, {})
        self.files += [*files_beside(path, ["base.py"]), *sorted(path.parent.glob("*constants.py"))]
        self._source = source = PythonSource(self.files)
        returned = (node.value for node in ast.walk(source.function("default_config")) if isinstance(node, ast.Return))
        defaults = source.value(next(returned, None))
        self.content = (defaults if isinstance(defaults, dict) else {}) | self._settings_of_run(network)
        self._settings = self.parse(_Settings, self.content)

    def _settings_of_run(self, network: Path | None) -> Any:
        for path in files_beside(network, ["config.json", "checkpoints/config.json"]) if network else ():
            self.files.append(path)
            text = read_text(path)
            try:
                content = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path} is not valid JSON ({error}); copy the run's config.json again") from error
            self.parse(_Settings, content, path)
            return content
        message = f"the run's config.json is not beside the network, so the default_config of {self.path.name} is taken"
        self.notices.append(Notice("assumed", f"{message}. If training had other settings, put it there"))
        return {}

    def _stance(self, robot: Robot, motors: Sequence[str] | None) -> dict[str, Any]:
        scene = self._scene
        if len(joints := list(motors or scene.joints)) != len(scene.joints):
            raise InputError(f"`joints` has {len(joints)} names; give one for each of {listing(scene.joints)}")
        if scene.is_export and self._settings.Kp is None:
            why = f"{scene.path} is an export of PACE, whose actuators have the gains times the fitted scales"
            kp, kd = (list(own.values()) for own in self.gains_of(robot, joints, why).values())
        else:
            kp, kd = np.full(len(joints), self._settings.Kp or scene.kp).tolist(), self._kd(robot, joints)
        return {"joints": joints, "posture": self._posture(scene), "kp": kp, "kd": kd}

    def _posture(self, scene: TrainingScene) -> list[float]:
        stated = ast.unparse(self._source.attributes.get(name := self._targets[0], ast.Name(name)))
        key = re.fullmatch(r"(?:jp\.array\()?self\._?mj_model\.keyframe\('(.+)'\)\.(qpos\[7:\]|ctrl)\)?", stated)
        return scene.keyframe(key[1], key[2] == "ctrl") if key else self._refuse("its posture is", stated)

    @cached_property
    def _scene(self) -> TrainingScene:
        """Nothing says on which of the environment's tasks a network was trained, so they must agree."""
        scenes = [TrainingScene(path) for path in self._named_scene or self._scenes_of_tasks()]
        self.files += [file for scene in scenes for file in scene.files]
        if len({repr((own.joints, self._posture(own), own.kp, own.kv, own.damping)) for own in scenes}) > 1:
            raise InputError(
                f"the tasks of {self.path} differ in their gains or posture; give the scene that it was trained in as "
                f"`config`: one of {listing(scene.path.name for scene in scenes)} in {scenes[0].path.parent}"
            )
        return scenes[0]

    def _scenes_of_tasks(self) -> list[Path]:
        source = self._source
        tables = ast.walk(source.function("task_to_xml")) if source.has("task_to_xml") else ()
        constants = (ast.unparse(value) for table in tables if isinstance(table, ast.Dict) for value in table.values)
        stated = " ".join(ast.unparse(source.constants[name]) for name in constants if name in source.constants)
        if not (scenes := files_beside(self.path, [f"xmls/{name}" for name in re.findall(r"([^'/]+\.xml)'", stated)])):
            raise InputError(
                f"nothing beside {self.path} names its scene; give that, from its xmls/ folder, as `config`"
            )
        return scenes

    def _kd(self, robot: Robot, joints: Sequence[str]) -> Any:
        """Playground mostly damps the joints themselves, and does not say whether a real drive has to do that."""
        scene = self._scene
        if self._settings.Kd is not None:
            return (scene.kv + self._settings.Kd).tolist()
        if scene.kv.all() or not scene.damping.any():
            return scene.kv.tolist()
        own = [robot.model.joint(robot.joint(name).name).damping[0] for name in joints]
        if is_in_model := np.allclose(own, scene.damping, rtol=0.01):
            message = (
                "the robot's model has the joint damping of training, so kd leaves it out, as suits a geared servo. "
                "If the real drives must give that damping as kd, import for a model without it, such as the URDF"
            )
        else:
            message = (
                "kd is taken to include the joint damping of training. If the real joints have that damping by "
                "themselves, as geared servos do, write the description out with `describe` and take it off kd"
            )
        self.notices.append(Notice("damping", message))
        return (scene.kv + (not is_in_model) * scene.damping).tolist()

    @cached_property
    def _step(self) -> list[tuple[str, ast.expr]]:
        return list(self._source.assigned("step"))

    @cached_property
    def _targets(self) -> tuple[str, float | None]:
        """The attribute that holds the posture, and the most that a target moves in a second."""
        calls = (value for _, value in self._step if isinstance(value, ast.Call) and len(value.args) == 4)
        sent = next((call.args[2] for call in calls if ast.unparse(call.func) == "mjx_env.step"), None)
        text, speed = ast.unparse(sent) if sent else "not given to mjx_env.step", None
        last = re.escape(_LAST_TARGETS)
        if limited := re.fullmatch(rf"jp\.clip\((.+), {last} - (\S+) \* self\.dt, {last} \+ \2 \* self\.dt\)", text):
            text, speed = limited[1], self._number(ast.parse(limited[2], mode="eval").body)
        if not (plain := re.fullmatch(r"(self\.\w+) \+ action \* self\._config\.action_scale", text)):
            self._refuse("its targets are", text)
        return plain[1], speed

    def _network(self, robot: Robot, joints: Sequence[str], rate: float | None) -> dict[str, Any]:
        stacks = [value for name, value in self._source.assigned("_get_obs") if name == "state"]
        returned = ast.unparse(self._source.function("_get_obs").body[-1])
        if not (stacks and re.match(r"return (state$|\{'state': state[,}])", returned)):
            self._refuse("its observation is", f"not a variable named state, in '{returned}'")
        parts, terms = _stacked(stacks[-1]) or stacks[-1:], list[dict[str, Any]]()
        while parts:
            if list(map(ast.unparse, parts[:2])) in (_WAVES, _WAVES[::-1]):
                terms.append(self._gait() | {"cosine_first": ast.unparse(parts.pop(0)) == _WAVES[0]})
                parts.pop(0)
            else:
                terms += self._terms(parts.pop(0), robot, joints)
        return {
            "rate": 1 / self._settings.ctrl_dt,
            "observation": terms,
            "commands": self._settings.commands(),
            "action_scale": self._settings.action_scale,
            "action": {"max_target_speed": self._targets[1]},
        }

    def _terms(self, part: ast.expr, robot: Robot, joints: Sequence[str]) -> list[dict[str, Any]]:
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Mult):
            scale, terms = self._number(part.right), self._terms(part.left, robot, joints)
            return [term | {"scale": term.get("scale", 1) * scale} for term in terms]
        if (text := ast.unparse(part)) == "self.get_gravity(data)":  # in most environments that is the upward axis
            text = ast.unparse(self._source.function("get_gravity").body[-1]).removeprefix("return ")
        if sensor := re.fullmatch(rf"self\.get_({'|'.join(SENSORS)})\(data(?:, '(\w+)')?\)", text):
            place = self._scene.place_of_sensor("_".join(filter(None, sensor.groups()))).round(6)
            is_moved = SENSORS[sensor[1]] == "linear_velocity" and place.any()
            return [{"term": SENSORS[sensor[1]], "at": place.tolist() if is_moved else None}]
        if down := re.fullmatch(r"data\.site_xmat\[(self\.\w+)\]\.T @ jp\.array\(\[0, 0, -1\]\)", text):
            site = re.search(r"site\('(.+)'\)", ast.unparse(self._source.attributes.get(down[1], part)))
            self._scene.place_of_site(site[1] if site else self._refuse("its IMU is", down[1]))
            return [{"term": "gravity"}]
        if action := re.fullmatch(r"info\['((?:last_)+)act'\]", text):
            return [{"term": "last_action", "delay": action[1].count("_") - 1 or None}]
        if text == "info['command']":
            return [{"term": "command"}, *self._further_commands()]
        if text == "contact":
            return [{"term": "foot_contact", "feet": self._feet(robot, joints)}]
        if text == "info['imitation_phase']":
            return [self._imitated_gait()]
        plain = {
            rf"{_ANGLES} - {re.escape(self._targets[0])}": "position",
            _ANGLES: "absolute_position",
            _SPEEDS: "velocity",
            re.escape("info['motor_targets']"): "last_target",
        }
        terms = [{"term": term} for pattern, term in plain.items() if re.fullmatch(pattern, text)]
        return terms or self._refuse("the policy observes", text)

    def _further_commands(self) -> Iterator[dict[str, Any]]:
        stacks = map(_stacked, ast.walk(self._source.function("sample_command")))
        if further := list(map(ast.unparse, max(stacks, key=len)[3:])):
            message = f"its commands beyond vx, vy and wz stay at zero: {listing(further)}"
            self.notices.append(Notice("always_zero", message))
            yield {"term": "zeros", "size": len(further)}

    def _feet(self, robot: Robot, joints: Sequence[str]) -> list[str]:
        contact = next((ast.unparse(value) for name, value in self._step if name == "contact"), "not computed in step")
        shapes = self._source.value(ast.Name("FEET_GEOMS"))
        if not (contact.endswith(" in self._feet_geom_id])") and isinstance(shapes, list)):
            self._refuse("its feet's contact is", contact)
        model, names = robot.model, dict(zip(self._scene.joints, joints, strict=True))
        by_joint = {max(tree.chain(model, model.body(foot).id), default=-1): foot for foot in robot.feet}
        above = [names[self._scene.joint_above(str(shape))] for shape in shapes]
        if lacking := [name for name in above if model.joint(name).id not in by_joint]:
            raise InputError(f"the policy observes a foot below {lacking[0]}; name it under `feet` in the robot file")
        return [by_joint[model.joint(name).id] for name in above]

    def _gait(self) -> dict[str, Any]:
        """A phase for each foot, at a frequency that training draws at each reset."""
        start = dict(self._source.assigned("reset"))
        drawn, first = start.get("gait_freq"), start.get("phase")
        ends = {keyword.arg: keyword.value for keyword in drawn.keywords} if isinstance(drawn, ast.Call) else {}
        if not {"minval", "maxval"} <= set(ends) or not (isinstance(first, ast.Call) and first.args):
            self._refuse("its gait is", "not set by gait_freq and phase in reset")
        frequency = self.middle_frequency(self._number(ends["minval"]), self._number(ends["maxval"]))
        angles = getattr(first.args[0], "elts", first.args)
        term = {"term": "phase", "period": 1 / frequency, "offsets": [self._number(at) / math.tau for at in angles]}
        for text in (ast.unparse(value) for name, value in self._step if name == "state.info['phase']"):
            moving = r"jp\.linalg\.norm\(state\.info\['command'\]\) > ([\d.]+)"
            if rests := re.fullmatch(rf"jp\.where\({moving}, state\.info\['phase'\], jp\.ones\(\d\) \* jp\.pi\)", text):
                term |= {"zero_below": float(rests[1]), "at_rest": 0.5}
            elif not text.startswith("jp.fmod(state.info['phase'] + state.info['phase_dt'] + jp.pi, 2 * jp.pi)"):
                self._refuse("its phase is", text)
        return term

    def _imitated_gait(self) -> dict[str, Any]:
        """The Open Duck's, which has the length of its reference motion."""
        stated = {name: ast.unparse(value) for name, value in self._step if "imitation" in name}
        angle = re.escape("(state.info['imitation_i'] / self.PRM.nb_steps_in_period * 2 * jp.pi)")
        waves = re.fullmatch(
            rf"jp\.array\(\[jp\.cos{angle}, jp\.sin{angle}\]\)", stated.get("state.info['imitation_phase']", "")
        )
        file = re.search(r"([^'/]+\.pkl)'", ast.unparse(self._source.attributes.get("self.PRM", ast.Name("none"))))
        if not (waves and file):
            self._refuse("its phase is", stated.get("state.info['imitation_phase']", "not computed in step"))
        self.files.append(path := self.path.parent / "data" / file[1])
        return {"term": "phase", "period": _steps_of_motion(path) * self._settings.ctrl_dt, "cosine_first": True}

    def _number(self, node: ast.expr) -> float:
        value = self._source.value(node, self.content)
        return float(value) if isinstance(value, int | float) else self._refuse("it uses the value", ast.unparse(node))

    def _refuse(self, what: str, text: str) -> NoReturn:
        raise InputError(
            f"{self.path}: {what} {text[:200]}, which PACE cannot follow. "
            "If the terms in docs/import.md can say it, describe the policy as that page shows"
        )


def _stacked(node: ast.AST) -> list[ast.expr]:
    """The parts that it joins into one array, if it does."""
    match node:
        case ast.Call(ast.Attribute(attr="hstack" | "concatenate"), [ast.List(parts) | ast.Tuple(parts)]):
            return [part for item in parts for part in _stacked(item) or [item]]
    return []


def _steps_of_motion(path: Path) -> int:
    """The pickle is never loaded: its first period and fps are looked for among its opcodes."""
    require_file(path, MAX_BYTES)
    found: dict[str, float] = {}
    try:
        for key, value in pairwise(
            given for code, given, _ in pickletools.genops(path.read_bytes()) if "PUT" not in code.name and given
        ):
            if key in ("period", "fps") and isinstance(value, int | float):
                found.setdefault(key, value)
            if len(found) == 2:
                return int(found["period"] * found["fps"])
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{path} does not state the period of its gait; give the reference motion of training")
