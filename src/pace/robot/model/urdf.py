"""Builds a MuJoCo model from a URDF, by URDF's own rules.

MuJoCo's reader needs every mesh, and weighs a link that has no <inertial> by its collision shapes.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.errors import InputError, Notice, listing, suggestion
from pace.robot.model import tree
from pace.robot.model.markup import MAX_DEPTH
from pace.robot.model.repair import repaired

MAX_LINKS = 5000
_MOVING = {"revolute": tree.HINGE, "continuous": tree.HINGE, "prismatic": tree.SLIDE}
_HELD = ("fixed", "floating", "planar")


@dataclass
class Urdf:
    spec: mujoco.MjSpec
    velocity_limits: dict[str, float] = field(default_factory=dict)
    repairs: dict[str, list[str]] = field(default_factory=dict)  # what was done, and to what

    def note(self, repair: str, name: str) -> None:
        self.repairs.setdefault(repair, []).append(name)

    @property
    def notices(self) -> list[Notice]:
        return [repaired(f"{repair}: {listing(dict.fromkeys(names))}") for repair, names in self.repairs.items()]


def read_urdf(robot: Element) -> Urdf:
    links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    if not 0 < len(links) <= MAX_LINKS:
        raise InputError(f"it has {len(links)} links, and a robot has 1 to {MAX_LINKS}; give the top-level file")
    children: dict[str, list[str]] = {name: [] for name in links}
    joint_above: dict[str, Element] = {}
    for name, joint in joints.items():
        parent, child = (_linked(name, joint, end, links) for end in ("parent", "child"))
        if child in joint_above:
            raise InputError(f"link '{child}' has two parent joints; close a loop with an <equality> in MJCF instead")
        children.setdefault(parent, []).append(child)
        joint_above[child] = joint

    urdf = Urdf(mujoco.MjSpec())
    urdf.spec.compiler.degree = False
    urdf.spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    pending = [(name, urdf.spec.worldbody, 0) for name in reversed(children) if name not in joint_above]
    unreached = set(links)
    while pending:
        name, parent_body, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise InputError(f"its links chain more than {MAX_DEPTH} deep, past the limit")
        unreached.discard(name)
        body = parent_body.add_body(name="world_link" if name == "world" else name)
        if name in links:
            _add_link(urdf, body, links[name])
        if name in joint_above:
            _add_joint(urdf, body, joint_above[name])
        pending += [(child, body, depth + 1) for child in reversed(children[name])]
    if unreached:
        raise InputError(f"the links {listing(sorted(unreached))} are each other's parents; a URDF must be a tree")
    for name, joint in joints.items():
        _add_mimic(urdf, name, joint)
    return urdf


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = element.get("name", "")
        if not name or name in found:
            raise InputError(f"two <{tag}>s are called '{name}'; rename one" if name else f"a <{tag}> has no name")
        found[name] = element
    return found


def _linked(name: str, joint: Element, end: str, links: Mapping[str, Element]) -> str:
    element = joint.find(end)
    link = "" if element is None else element.get("link", "")
    if link not in links and (end, link) != ("parent", "world"):
        raise InputError(f"joint '{name}' has the {end} link '{link}', which is not defined; {suggestion(link, links)}")
    return link


def numbers(owner: str, element: Element | None, attribute: str, *default: float) -> Floats:
    """An attribute's numbers; `default` gives their count, and their values where it is absent."""
    text = None if element is None else element.get(attribute)
    if element is None or text is None or not text.strip():
        return np.array(default, dtype=float)
    try:
        values = np.array([float(item) for item in text.split()])
    except ValueError:
        values = np.zeros(0)
    if len(values) != len(default) or np.isnan(values).any() or (np.isinf(values).any() and element.tag != "limit"):
        wanted = f"{len(default)} numbers" if len(default) > 1 else "a number"
        raise InputError(
            f"'{owner}' has <{element.tag} {attribute}=\"{text[:60]}\">, which is not {wanted}; correct it"
        )
    return values


def _number(owner: str, element: Element | None, attribute: str, default: float = 0.0) -> float:
    return float(numbers(owner, element, attribute, default)[0])


def pose(owner: str, element: Element) -> tuple[Floats, Floats]:
    origin = element.find("origin")
    return numbers(owner, origin, "xyz", 0, 0, 0), tree.quaternion(numbers(owner, origin, "rpy", 0, 0, 0))


def _add_link(urdf: Urdf, body: mujoco.MjsBody, link: Element) -> None:
    name, inertial = link.get("name", ""), link.find("inertial")
    body.explicitinertial, body.ipos = True, [0, 0, 0]
    if inertial is not None and (mass := _number(name, inertial.find("mass"), "value")):
        body.ipos, turn = pose(name, inertial)
        xx, yy, zz, xy, xz, yz = (
            _number(name, inertial.find("inertia"), f"i{axes}") for axes in ("xx", "yy", "zz", "xy", "xz", "yz")
        )
        tensor = tree.rotation(turn) @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ tree.rotation(turn).T
        body.mass, body.fullinertia = mass, tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    for collision in link.findall("collision"):
        for shape in collision.findall("geometry/*"):
            with suppress(InputError):  # a shape has no bearing on a suspended robot's dynamics
                if simple := primitive(name, shape):
                    position, turn = pose(name, collision)
                    body.add_geom(type=simple[0], size=simple[1], pos=position, quat=turn)


def primitive(owner: str, shape: Element) -> tuple[mujoco.mjtGeom, list[float]] | None:
    """MuJoCo's type and size for a child of <geometry>, unless it is a mesh or has no size."""
    if shape.tag not in ("box", "sphere", "cylinder", "capsule"):
        return None
    radius, half_length = _number(owner, shape, "radius"), _number(owner, shape, "length") / 2
    half_sides = numbers(owner, shape, "size", 0, 0, 0) / 2
    size = {"box": list(half_sides), "sphere": [radius]}.get(shape.tag, [radius, half_length])
    return (getattr(mujoco.mjtGeom, f"mjGEOM_{shape.tag.upper()}"), [*size, 0, 0][:3]) if min(size) > 0 else None


def _add_joint(urdf: Urdf, body: mujoco.MjsBody, element: Element) -> None:
    name, kind, limit = element.get("name", ""), element.get("type", ""), element.find("limit")
    body.pos, body.quat = pose(name, element)
    if kind in _HELD:
        if kind != "fixed":
            urdf.note("fixed in place, as a suspended robot's base is", name)
        return
    if kind not in _MOVING:
        raise InputError(f"joint '{name}' has the type '{kind}'; {suggestion(kind, [*_MOVING, *_HELD])}")
    axis = numbers(name, element.find("axis"), "xyz", 1, 0, 0)
    if np.linalg.norm(axis) < 1e-9:
        raise InputError(f"joint '{name}' has an axis of zero length; give it a direction")
    joint = body.add_joint(name=name, type=mujoco.mjtJoint(_MOVING[kind]), axis=axis)
    joint.damping[0] = max(0, _number(name, element.find("dynamics"), "damping"))
    joint.frictionloss = max(0, _number(name, element.find("dynamics"), "friction"))

    lower, upper = _number(name, limit, "lower"), _number(name, limit, "upper")
    if kind != "continuous" and lower >= upper:
        urdf.note("treated as unlimited, since lower is not below upper", name)
    elif kind != "continuous" and upper - lower < 1e6:
        joint.range = lower, upper
    effort, velocity = abs(_number(name, limit, "effort")), abs(_number(name, limit, "velocity"))
    if 0 < effort < math.inf:
        joint.actfrcrange = -effort, effort
    if velocity:
        urdf.velocity_limits[name] = velocity


def _add_mimic(urdf: Urdf, name: str, element: Element) -> None:
    mimic, follower = element.find("mimic"), urdf.spec.joint(name)
    if mimic is None or follower is None:
        return
    leader = mimic.get("joint", "")
    if leader == name or urdf.spec.joint(leader) is None:
        urdf.note("made independent, since the joint it mimics does not move or does not exist", name)
        return
    tie = urdf.spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=name, name2=leader
    )
    tie.data[:5] = _number(name, mimic, "offset"), _number(name, mimic, "multiplier", 1), 0, 0, 0
    tie.solref, tie.solimp = tree.RIGID_SOLREF, tree.RIGID_SOLIMP
    # The leader's limits hold for both. The follower's own often contradict them.
    follower.range = 0, 0
    urdf.note("tied to the joint it mimics, with no drive of its own", name)
