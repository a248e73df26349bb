"""Opens an MJCF: within a limit on what it multiplies, and whatever its actuators are."""

import contextlib
import copy
import math
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import mujoco

from pace.core.files import read_text
from pace.errors import InputError, Notice
from pace.robot.model.markup import included_file, parse_xml
from pace.robot.model.repair import rejected_actuators

MAX_COPIES = 5000  # of elements, by <replicate>, <composite>, <flexcomp> and <attach>
_SERVOS = ("motor", "position", "velocity")
_ACTUATORS = (*_SERVOS, "general", "intvelocity", "damper", "cylinder", "muscle", "adhesion", "dcmotor", "pid")
# What says which joint an actuator drives, and how hard.
_NEEDED = ("name", "class", "joint", "jointinparent", "tendon", "gear", "forcerange", "forcelimited")


def open_mjcf(path: Path, root: Element, expanded: bool) -> tuple[mujoco.MjSpec, list[Notice]]:
    """`root` is the file's, or if `expanded` what xacro made of it. Its includes have been checked."""
    whole = _with_includes(path, path, root)
    if _copies(path, whole, {}) > MAX_COPIES:
        raise InputError(f"it multiplies its parts past the limit of {MAX_COPIES:,} copies; lower each `count`")
    with contextlib.chdir(path.parent):
        try:
            if expanded:
                return mujoco.MjSpec.from_string(tostring(root, "unicode")), []
            return _from_file(Path(path.name)), []
        except ValueError as error:
            try:
                spec = mujoco.MjSpec.from_string(tostring(_with_plain_actuators(whole), "unicode"))
            except ValueError:
                raise error from None
            return spec, [rejected_actuators(str(error))]


def _from_file(path: Path) -> mujoco.MjSpec:
    """MuJoCo goes by a file's extension, and reads only UTF-8."""
    if path.suffix == ".xml" and not path.read_bytes().startswith((b"\xff\xfe", b"\xfe\xff")):
        return mujoco.MjSpec.from_file(str(path.absolute()))
    return mujoco.MjSpec.from_string(read_text(path))


def _with_includes(model: Path, file: Path, element: Element) -> Element:
    whole = Element(element.tag, element.attrib)
    for child in element:
        if child.tag == "include":
            found = included_file(model, file, child)
            whole.extend(_with_includes(model, found, parse_xml(found)))
        else:
            whole.append(_with_includes(model, file, child))
    return whole


def _copies(path: Path, root: Element, known: dict[Path, int]) -> int:
    """How many elements MuJoCo would make that are not written out. `known` has the sizes of attached models."""
    attached = 0
    for asset in root.iterfind("asset/model"):
        with contextlib.suppress(InputError):  # it is another model's, and lies beside that one
            if (file := included_file(path, path, asset)) not in known:
                whole = _with_includes(file, file, parse_xml(file))
                known[file] = len(list(whole.iter())) + _copies(file, whole, known)
            attached = max(attached, known[file])

    def size(element: Element) -> int:
        inside = 1 + sum(map(size, element)) + (attached if element.tag == "attach" else 0)
        counts = [int(word[:12]) for word in element.get("count", "").split() if word.isdecimal()]
        return inside * math.prod(counts[:3]) if element.tag in ("replicate", "composite", "flexcomp") else inside

    return size(root) - len(list(root.iter()))


def _with_plain_actuators(root: Element) -> Element:
    """A motor's control range is a torque, and is kept."""
    plain = copy.deepcopy(root)
    joints = {element.get("name") for element in plain.iter("joint")} | {None}
    for section in (*plain.iter("actuator"), *plain.iter("default")):
        for actuator in [element for element in section if section.tag == "actuator" or element.tag in _ACTUATORS]:
            kept = (*_NEEDED, "ctrlrange", "ctrllimited") if actuator.tag == "motor" else _NEEDED
            actuator.tag, actuator[:] = actuator.tag if actuator.tag in _SERVOS else "position", []
            actuator.attrib = {key: value for key, value in actuator.attrib.items() if key in kept}
            aimed = actuator.attrib.keys() & {"joint", "jointinparent", "tendon"} and actuator.get("joint") in joints
            if section.tag == "actuator" and not aimed:
                section.remove(actuator)
    plain[:] = [element for element in plain if element.tag not in ("extension", "sensor")]
    for key in plain.iter("key"):
        key.attrib = {name: value for name, value in key.attrib.items() if name not in ("ctrl", "act")}
    return plain
