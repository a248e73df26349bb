"""Works out what each column of a table holds from its heading."""

import re
from dataclasses import dataclass, replace

_WORDS = {
    "target": "target targets tgt cmd cmds command commands commanded des desired ref reference setpoint goal",
    "measured": "measured meas actual feedback encoder state states",
    "position": "position positions pos q angle qpos",
    "velocity": "velocity velocities vel dq qd qvel speed",
    "kp": "kp stiffness",
    "kd": "kd",
    "torque": "effort efforts torque torques tau",
    "feed_forward": "ff feedforward",
    "unused": "current temperature temp error acceleration acc",
}
_KIND = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_WORD = "|".join(sorted(_KIND, key=len, reverse=True))
_GAP = r"[\s_./:\[\]()-]+"
_PREFIX = re.compile(rf"^/?(?:(?:(?:joint|dof){_GAP})?(?:{_WORD})(?:{_GAP}|(?=\d)|$))+", re.IGNORECASE)
_SUFFIX = re.compile(rf"(?:{_GAP}(?:dof{_GAP})?(?:{_WORD}))+$", re.IGNORECASE)
# As in hipTarget
_CAMEL = re.compile(rf"(?<=[a-z\d])(?=(?:{'|'.join(word.title() for word in _KIND if len(word) > 2)})+$)")
_UNITS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us µs μs usec micros microseconds",
    "ns": "ns nsec nanos nanoseconds",
    "rad": "rad radian radians",
    "deg": "deg degree degrees °",
    "rev": "rev revs turn turns rot rotations revolutions",
    "counts": "counts ticks",
}
_UNIT = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_TIME = re.compile(r"[_%]*(t|time|times|timestamps?|time[ _]stamp|stamp|elapsed|elapsed[ _]time|sim[ _]time)")
_SINGLES = {
    "joint": "joint",
    "name": "joint",
    "joint_name": "joint",
    "joint_names": "joint",
    "names": "joint",
    "holdout": "holdout",
}
_SWITCH = re.compile(
    rf"(?<![a-z])(?:(torque|motors?|drives?|servos?|power)(?:{_GAP})?(?:enabled?|on)|enabled?)(?![a-z])", re.IGNORECASE
)
_SENSORS = {
    "gyro": "gyro|gyr|gyroscope|angular_?velocity|ang_?vel|(?<=imu_)(?:omega|w)|(?<![a-z_])g|(?<=imu_)g",
    "accel": "accel|acc|accelerometer|(?:linear_?)?acceleration|lin_?acc|(?<![a-z_])a|(?<=imu_)a",
}
_SENSOR_UNITS = {"deg/s": "deg/s", "°/s": "deg/s", "dps": "deg/s", "g": "g"}
_INDEX = r"[.\[/](\d+)\]?(?=/|$)"
_OF_JOINTS = ("target", "position", "kp", "kd", "target_velocity", "feed_forward", "velocity")
FOR_A_POLICY = ("velocity", "twist", "quat")  # roles that no fit needs, so a column that cannot be read is none
_COMMAND = "twist|cmd_vel|(?:velocity_)?(?:cmd|commands?)"
_TWIST = {"x": "vx|lin(?:ear)?(?:_vel)?_x", "y": "vy|lin(?:ear)?(?:_vel)?_y", "z": "wz|vyaw|ang(?:ular)?(?:_vel)?_z"}
MAX_HEADING = 300
LIST = "[]"  # ends the heading of a column whose cells are lists


@dataclass(frozen=True)
class Column:
    # time, command_time, joint, holdout, target, position, target_velocity, feed_forward, velocity, kp, kd, enabled,
    # "bare" for a name alone, or "unused"; imu_time, or gyro, accel, quat or twist with the axis in place of a joint
    role: str
    joint: str = ""
    unit: str | None = None
    heading: str = ""


def read_path(heading: str, plain: Column) -> Column:
    """Such as /leg/state/reference/positions[0], /lowcmd/motor_cmd.3/q or /robot/joint_states/hip/position.

    The last part gives the quantity, and the last with a word for either says whether it is commanded or measured.
    """
    *groups, leaf = re.sub(_INDEX, "", heading[:MAX_HEADING]).strip("/").split("/")
    if not groups or plain.role in ("gyro", "accel", "imu_time", "quat", "twist"):
        return plain
    kinds = [{_KIND.get(word.removeprefix("low")) for word in re.split(_GAP, part.lower())} for part in (*groups, leaf)]
    side = next((kind for words in reversed(kinds) for kind in ("target", "measured") if kind in words), None)
    own, commanded = read_heading("position" if leaf.lower() == "data" else leaf), side == "target"
    if own.role == "time" and side and len(groups) == 1:
        return replace(own, role="command_time" if commanded else "time")
    if side is None or own.joint or re.search("/(error|output)/|(effort|torque|veloc).*/data", heading.lower()):
        return Column("unused")
    joint = [*([] if kinds[-2] & {"target", "measured"} else groups[-1:]), *re.findall(_INDEX, heading)]
    if own.role in ("target", "position"):
        role = "target" if commanded else "position"
    elif "velocity" in kinds[-1]:
        role = "target_velocity" if commanded else "velocity"
    else:
        role = "unused" if not commanded else "feed_forward" if "torque" in kinds[-1] else own.role
    return Column(role, joint[-1] if joint else "", own.unit) if role in _OF_JOINTS else Column("unused")


def read_heading(heading: str) -> Column:
    heading = heading.strip().lstrip("#").strip()[:MAX_HEADING]
    if of_base := _twist_column(heading.replace(LIST, "[x]")) or _imu_column(heading.replace(LIST, "[x]")):
        return of_base
    heading = heading.removesuffix(LIST)
    text, unit = split_unit(heading)
    if _TIME.fullmatch(text.lower()):
        return Column("time", unit=unit)
    if re.fullmatch(r"(cmd|command|target)[ _](t|time|timestamp)", text.lower()):
        return Column("command_time", unit=unit)
    if text.lower().replace(" ", "_") in _SINGLES:
        return Column(_SINGLES[text.lower().replace(" ", "_")])
    if switch := _switch_column(text):
        return switch
    text = re.sub("(?i)feed[ _-]forward", "feedforward", _CAMEL.sub("_", text))
    prefix = match[0] if (match := _PREFIX.match(text)) else ""
    suffix = match[0] if (match := _SUFFIX.search(text, len(prefix))) else ""
    kinds = {_KIND.get(word) for word in re.split(_GAP, f"{prefix} {suffix}".lower())}
    joint = text[len(prefix) : len(text) - len(suffix)].strip(" []()/")
    if "unused" in kinds or not text:
        role = "unused"
    elif "velocity" in kinds:
        role = (
            "target_velocity" if kinds & {"target", "feed_forward"} else "unused" if "torque" in kinds else "velocity"
        )
    elif kinds & {"torque", "feed_forward"}:
        role = (
            "feed_forward" if kinds & {"target", "feed_forward"} and not kinds & {"kp", "kd", "position"} else "unused"
        )
    else:
        role = next((kind for kind in ("kp", "kd", "target", "position") if kind in kinds), "")
        role = role or ("position" if "measured" in kinds else "bare")
    return Column(role, joint, unit)


def _switch_column(heading: str) -> Column | None:
    """Such as torque_enable, `Motor On`, hipEnabled or enable[0]. The rest of the heading stands for the joint."""
    text = re.sub(r"(?<=[a-z\d])(?=Enable|(?:Torque|Motor|Drive|Servo|Power)(?:Enable|On))", "_", heading)
    text = re.sub(r"\s*[(\[](?:bool|-)[)\]]$", "", text)
    if not (found := _SWITCH.search(text)):
        return None
    parts = text[: found.start()] + (found[1] or ""), text[found.end() :]
    return Column("enabled", "_".join(filter(None, (part.strip(" _./:[]()-") for part in parts))))


def _twist_column(heading: str) -> Column | None:
    """Such as twist_vx, wz_cmd, twist[2] or /cmd_vel/linear/x."""
    text = re.sub(_GAP, "_", split_unit(heading)[0].lower()).strip("_")
    for index, (axis, words) in enumerate(_TWIST.items()):
        if re.fullmatch(
            rf"(?:{_COMMAND})_(?:{words})|(?:{words})_(?:{_COMMAND})|(?:twist|cmd_vel)_[{index}{axis}]", text
        ):
            return Column("twist", axis)
    return None


def _imu_column(heading: str) -> Column | None:
    """Such as imu_gyro_x, `accel z [g]`, /imu/angular_velocity/x or imu_state.gyroscope[0]."""
    text, unit = heading.lower(), ""
    if stated := re.fullmatch(r"(.*?)(?:\s*[(\[]([^()\[\]]*[a-w][^()\[\]]*)[)\]]|_(dps|g))", text):
        text, unit = stated[1], stated[2] or stated[3]
    text = re.sub(_GAP, "_", text).strip("_")
    if re.fullmatch(r"imu_(t|time|timestamp|stamp)(_(s|ms|us|ns))?", text):
        return Column("imu_time", unit=_UNIT.get(unit or text.rpartition("_")[2]))
    if found := re.fullmatch(
        r"(?:(?:.*_)?imu_(?:.*_)?(?:quat|quaternion|orientation)|quat|quaternion)_?([wxyz0-3])", text
    ):
        return Column("quat", "wxyz"["wxyz0123".index(found[1]) % 4])
    # A number after "acc" is as likely a joint's.
    axes = "xyz012" if re.search("imu|gyro|accelerometer", text) else "xyz"
    for role, words in _SENSORS.items():
        if found := re.search(rf"(?<![a-z])(?:{words})_?([{axes}])$", text):
            return Column(role, "xyz"[axes.index(found[1]) % 3], _SENSOR_UNITS.get(unit))
    return None


def split_unit(heading: str) -> tuple[str, str | None]:
    bracketed = re.fullmatch(r"(.*?)\s*[(\[]([^()\[\]]*[^()\[\]\d][^()\[\]]*)[)\]]", heading)
    if bracketed and (bracketed[2].lower() in _UNIT or re.search(r"[/· ]|^N?m$", bracketed[2])):
        return bracketed[1], _UNIT.get(bracketed[2].lower())
    trailing = re.fullmatch(r"(.+?)(?:\s+in\s+|\s*/\s*|[_\s])([^\s_/]+)", heading)
    if trailing and trailing[2].lower() in _UNIT:
        unit = _UNIT[trailing[2].lower()]
        if unit in ("rad", "deg", "rev") or _TIME.fullmatch(trailing[1].lower()):
            return trailing[1], unit
    return heading, None


def unit_in(cell: str) -> str | None:
    """The unit that a cell of a row of units names."""
    return _UNIT.get(cell.strip(" ()[]").lower())
