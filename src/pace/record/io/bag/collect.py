"""Reads a bag once, and keeps the joint values of each topic that could hold commands or states."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pace.errors import InputError, Notice, suggestion
from pace.record.imu import NO_IMU
from pace.record.io.bag.decode import FieldPath
from pace.record.io.bag.imus import ImuStream, imu_field
from pace.record.io.bag.samples import SAMPLE_TYPE, ControllerSamples
from pace.record.io.bag.series import NO_STAMP, POSITION, TARGET, Role, Series, roles_by_name
from pace.record.io.bag.storage import Topic
from pace.record.io.bag.topics import Handler, read_topics

INFO_TOPIC, SEGMENT_TOPIC = "/pace/info", "/pace/segment"

MAX_REPORTED_SPEEDS = 500_000  # enough to compare with the positions; a long bag has no memory for all
_COMMANDED = ("position", "velocity", "kp", "kd", "effort")
_NOT_POSITIONS = re.compile(r"effort|torque|velocit|gain|(?<![a-z])(kp|kd|vel|tau)(?![a-z])")


@dataclass
class Contents:
    chosen_targets: Sequence[str]  # the topics that the user named as commands
    files: Sequence[Path] = ()
    counts: dict[str, int] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    series: dict[str, Series] = field(default_factory=dict)  # by label, and by whether the user named it
    notes: list[tuple[str, Any]] = field(default_factory=list)  # PACE's own JSON messages, with their topics
    samples: dict[str, ControllerSamples] = field(default_factory=dict)  # by topic
    imus: dict[str, ImuStream | None] = field(default_factory=dict)  # by topic; None where its messages hold none
    names: dict[tuple[str, int], list[str]] = field(default_factory=dict)  # of introspection, by their version
    twists: dict[str, list[tuple[float, ...]]] = field(default_factory=dict)  # by topic: arrival, vx, vy and wz
    notices: list[Notice] = field(default_factory=list)

    def of(self, topic: Topic, path: str, roles: frozenset[Role], chosen: bool = False) -> Series:
        label = f"{topic.name}.{path}" if path else topic.name
        key = f"chosen {label}" if chosen else label
        return self.series.get(key) or self.series.setdefault(key, Series(topic.name, label, roles))


def _nanoseconds(time: Any) -> int:
    return int(time.sec) * 10**9 + int(time.nanosec)


def _stamp(message: Any) -> int:
    stamp = getattr(getattr(message, "header", message), "stamp", None)
    return _nanoseconds(stamp) if hasattr(stamp, "nanosec") else NO_STAMP


def _joint_state(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    series = into.series.get(topic.name) or into.of(topic, "", roles_by_name(topic.name))
    commands = "target" in series.roles or topic_of(topic.name) in into.chosen_targets
    velocity = message.velocity if commands or series.size < MAX_REPORTED_SPEEDS else ()
    effort = message.effort if commands else ()
    series.add(arrival, _stamp(message), message.name, value=message.position, velocity=velocity, effort=effort)


def _trajectory(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    for point in message.points:
        # A lone point is a streamed target, and acts at once.
        ahead = _nanoseconds(point.time_from_start) if len(message.points) > 1 else 0
        series = into.of(topic, "", TARGET)
        series.add(arrival, _stamp(message), message.joint_names, ahead, value=point.positions)
        series.ramps |= _nanoseconds(point.time_from_start) > 0


def _array(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    roles = frozenset() if _NOT_POSITIONS.search(topic.name.lower()) else roles_by_name(topic.name)
    labels = [dimension.label for dimension in message.layout.dim]
    names = labels if len(set(labels)) == len(labels) == len(message.data) > 1 and all(labels) else None
    into.of(topic, "", roles).add(arrival, NO_STAMP, names, value=message.data)


def _trajectory_state(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    for roles, names in ((TARGET, ("reference", "desired")), (POSITION, ("feedback", "actual"))):
        for name in names:
            if hasattr(message, name) and len(positions := getattr(message, name).positions):
                into.of(topic, f"{name}.positions", roles).add(
                    arrival, _stamp(message), message.joint_names, value=positions
                )
                break


def _dof_state(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    names = [state.name for state in message.dof_states]
    for roles, name in ((TARGET, "reference"), (POSITION, "feedback")):
        values = [getattr(state, name) for state in message.dof_states]
        into.of(topic, f"dof_states[:].{name}", roles).add(arrival, _stamp(message), names, value=values)


def _dof_command(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    into.of(topic, "", TARGET).add(arrival, NO_STAMP, message.dof_names, value=message.values)


def _introspection(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    """ros2_control's interfaces, such as `state_interface.hip/position`. Their names may have a topic of their own."""
    version = topic.name.rpartition("/")[0], getattr(message, "names_version", 0)
    if hasattr(message, "names"):
        into.names[version] = message.names
    values = dict(zip(into.names.get(version, ()), getattr(message, "values", ()), strict=False))
    values |= {statistic.name: statistic.value for statistic in getattr(message, "statistics", ())}
    for roles, kind, keys in ((TARGET, "command_interface.", _COMMANDED), (POSITION, "state_interface.", ["position"])):
        joints = [name[len(kind) :].rpartition("/")[0] for name in values if re.fullmatch(f"{kind}.*/position", name)]
        fields = {key: [values[name] for at in joints if (name := f"{kind}{at}/{key}") in values] for key in keys}
        series = into.of(topic, kind[:-1], roles)
        series.is_fallback = True
        series.add(arrival, _stamp(message), joints, 0, value=fields.pop("position"), **fields)


def _sample(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    samples = into.samples.get(topic.name) or into.samples.setdefault(topic.name, ControllerSamples(topic.name))
    samples.add(message, arrival, _stamp(message), _nanoseconds(message.target_stamp))


def _imu(path: str, into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    """With no `path`, the IMU is looked for in the topic's first message."""
    if topic.name not in into.imus:
        steps = FieldPath.parse(path).steps if path else imu_field(message)
        label = ".".join([topic.name, *([path] if path else map(str, steps or ()))])
        into.imus[topic.name] = None if steps is None else ImuStream(label, FieldPath(steps))
    if (stream := into.imus[topic.name]) is not None:
        stream.add(arrival, _stamp(message), message)


def _twist(into: Contents, topic: Topic, arrival: int, message: Any) -> None:
    twist = getattr(message, "twist", message)
    into.twists.setdefault(topic.name, []).append((arrival, twist.linear.x, twist.linear.y, twist.angular.z))


def _note(into: Contents, topic: Topic, _: int, message: Any) -> None:
    into.notes.append((topic.name, json.loads(message.data)))


_Extract = Callable[[Contents, Topic, int, Any], None]
_BY_TYPE: dict[str, _Extract] = {
    "JointState": _joint_state,
    "JointTrajectory": _trajectory,
    "Float64MultiArray": _array,
    "Float32MultiArray": _array,
    "JointTrajectoryControllerState": _trajectory_state,
    "MultiDOFStateStamped": _dof_state,
    "MultiDOFCommand": _dof_command,
    **dict.fromkeys(("Statistics", "StatisticsNames", "StatisticsValues"), _introspection),
}
_PACKAGES = ("sensor_msgs", "trajectory_msgs", "std_msgs", "control_msgs", "pal_statistics_msgs")


class _ByPath:
    """Extracts what a field path names, with the joint names, gains, velocity and torque that lie beside it."""

    def __init__(self, text: str, role: Role) -> None:
        self.text, self.role, self.path = text, role, FieldPath.parse(text)
        self._beside: dict[str, FieldPath] | None = None

    def __call__(self, into: Contents, topic: Topic, arrival: int, message: Any) -> None:
        value = np.atleast_1d(np.asarray(self.path.follow(message)))
        if value.dtype.kind not in "iuf" or value.ndim != 1:
            raise InputError(f"{topic.name}.{self.text} is not a list of numbers; end the path at a field such as .q")
        if self._beside is None:
            self._beside = self._look_beside(message)
        others: dict[str, Any] = {name: np.atleast_1d(path.follow(message)) for name, path in self._beside.items()}
        names = [str(name) for name in others.pop("names", ())]
        series = into.of(topic, self.text, frozenset({self.role}), chosen=True)
        series.add(
            arrival,
            _stamp(message),
            names if len(set(names)) == len(names) == len(value) and all(names) else None,
            value=value,
            **others,
        )

    def _look_beside(self, message: Any) -> dict[str, FieldPath]:
        wanted = {
            "names": [
                self.path.beside("name"),
                *(FieldPath((name,)) for name in ("joint_names", "name", "names")),
            ]
        }
        if self.role == "target":
            siblings = {"kp": ("kp", "Kp"), "kd": ("kd", "Kd"), "velocity": ("dq",), "effort": ("tau", "tau_ff")}
            wanted |= {quantity: [self.path.beside(name) for name in names] for quantity, names in siblings.items()}
        else:
            wanted["velocity"] = [self.path.beside("dq")]
        found = {}
        for quantity, paths in wanted.items():
            for path in reversed(paths):
                try:
                    path.follow(message)
                except InputError:
                    continue
                found[quantity] = path
        return found


def topic_of(label: str) -> str:
    return "/" + label.partition(".")[0].strip().lstrip("/")


def collect(
    path: Path, chosen: dict[Role, Sequence[str]], message_paths: Sequence[Path], imu: str | None = None
) -> Contents:
    """`chosen` holds what the user passed as `target` and `position`, and `imu` as `imu`."""
    by_path: dict[str, list[_Extract]] = {}
    for role, labels in chosen.items():
        for label in labels:
            if "." in label:
                by_path.setdefault(topic_of(label), []).append(_ByPath(label.partition(".")[2], role))
    contents = Contents([topic_of(label) for label in chosen["target"]])

    imu_topic = None if imu in (None, NO_IMU) else topic_of(imu or "")

    def handlers(topic: Topic) -> list[Handler]:
        package, kind = topic.type.partition("/")[0], topic.type.rpartition("/")[2]
        usual = _BY_TYPE.get(kind) if package in _PACKAGES else None
        usual = _note if topic.name in (INFO_TOPIC, SEGMENT_TOPIC) else usual
        usual = _sample if topic.type == SAMPLE_TYPE else usual
        name = topic_of(topic.name)
        by_name = any(topic_of(label) == name and "." not in label for labels in chosen.values() for label in labels)
        paired = usual in (
            _trajectory_state,
            _dof_state,
            _introspection,
        )  # a path to one side leaves the other to be found
        use_usual = usual is _note or by_name or (not all(chosen.values()) and (paired or name not in by_path))
        extracts = by_path.get(name, []) + ([usual] if usual and use_usual else [])
        if imu_topic == name if imu else name in by_path or (package, kind) == ("sensor_msgs", "Imu"):
            extracts.append(partial(_imu, (imu or "").partition(".")[2]))
        if package == "geometry_msgs" and kind in ("Twist", "TwistStamped") and "target" in roles_by_name(name):
            extracts.append(_twist)
        return [partial(extract, contents) for extract in extracts]

    bag = read_topics(path, handlers, message_paths, needed=lambda topic: topic_of(topic.name) in (*by_path, imu_topic))
    contents.files, contents.counts, contents.types, contents.notices = bag.files, bag.counts, bag.types, bag.notices
    contents.series = {label: series for label, series in contents.series.items() if series.joints}
    for label in (*(label for labels in chosen.values() for label in labels), *filter(None, [imu_topic])):
        if topic_of(label) not in map(topic_of, bag.counts):
            raise InputError(f"it has no topic {topic_of(label)}; {suggestion(topic_of(label), bag.counts)}")
    if imu_topic and not any(contents.imus.values()):
        raise InputError(
            f"{imu} holds no gyro and accelerometer; give the path to them, as in `imu='/lowstate.imu_state'`"
        )
    return contents
