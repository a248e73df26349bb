"""The user's own URDF with the fitted values in it. For an MJCF it is first made from the compiled model."""

from collections.abc import Iterable
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from pace.actuator.terms import LinkInertia
from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.export.target import BASE_TERMS, LINK_TERMS, ExportedModel, Target, xml_comment, xml_text
from pace.robot import Robot, links
from pace.robot.model import tree
from pace.robot.model.open import read_model


def _write(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    robot, notices = model.robot, []
    root = read_model(robot.files[0], robot.xacro_arguments)[0] if robot.files else Element("mujoco")
    if root.tag != "robot":
        root = _from_compiled(robot)
        notices.append(
            Notice("no_geometry", "the model is an MJCF, so the URDF has its masses and joints, and no shapes")
        )
    joints, bodies = ({element.get("name"): element for element in root.findall(tag)} for tag in ("joint", "link"))
    nominal = links.of_joints(robot.model, model.joints)
    added = links.change(nominal, model.values)
    for at, name in enumerate(model.joints):
        joint = joints[name]
        _child(joint, "dynamics").attrib |= {
            "damping": _text([model["damping"][at]]),
            "friction": _text([model["friction"][at]]),
        }
        if bias := model["bias"][at]:
            _move_zero(joint, bias)
        if added is not None and added[at].any():
            first, *rest = _fixed_links(root, _child(joint, "child").get("link", ""))
            for link_name in rest:
                for inertial in bodies[link_name].findall("inertial"):
                    bodies[link_name].remove(inertial)
            shift = np.eye(4)  # a URDF link's frame is at its joint
            shift[:3, 3] = -robot.model.joint(name).pos
            _set_mass(bodies[first], links.from_moments(shift @ (links.moments(nominal)[at] + added[at]) @ shift.T))
    if "base_mass" in model.values:
        body, loaded = links.loaded_base(robot.model, robot.base, model.values)
        _set_mass(bodies[_link_name(robot.model, body)], loaded)
    root.insert(0, Comment(xml_comment(model.notes)))
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True) + b"\n", notices


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value + 0:.9g}" for value in values)


def _child(element: Element, tag: str) -> Element:
    found = element.find(tag)
    return SubElement(element, tag) if found is None else found


def _vector(element: Element, key: str, default: str) -> Floats:
    return np.array((element.get(key, "").strip() or default).split(), dtype=float)


def _set_origin(element: Element, position: Floats, turn: Rotation) -> None:
    matrix = turn.as_matrix()
    # Yaw first, then the rest in its frame: this also holds where the pitch is a right angle.
    yaw = np.arctan2(matrix[1, 0], matrix[0, 0])
    rest = Rotation.from_euler("z", -yaw).as_matrix() @ matrix
    rpy = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw
    _child(element, "origin").attrib |= {"xyz": _text(position), "rpy": _text(rpy)}


def _move_zero(joint: Element, by: float) -> None:
    """So that the joint's position is `by` less in every pose."""
    origin, axis = _child(joint, "origin"), _vector(_child(joint, "axis"), "xyz", "1 0 0")
    _child(joint, "axis").set("xyz", _text(axis))
    position, turn = _vector(origin, "xyz", "0 0 0"), Rotation.from_euler("xyz", _vector(origin, "rpy", "0 0 0"))
    move = by * axis / np.linalg.norm(axis)
    if joint.get("type") == "prismatic":
        _set_origin(joint, position + turn.apply(move), turn)
    else:
        _set_origin(joint, position, turn * Rotation.from_rotvec(move))
    for limit in joint.findall("limit") if joint.get("type") != "continuous" else ():
        limit.attrib |= {key: _text(_vector(limit, key, "0") - by) for key in ("lower", "upper")}


def _fixed_links(root: Element, name: str) -> list[str]:
    below = [element for element in root.findall("joint") if _child(element, "parent").get("link") == name]
    fixed = [_child(joint, "child").get("link", "") for joint in below if joint.get("type") == "fixed"]
    return [name, *(fixed_link for child in fixed for fixed_link in _fixed_links(root, child))]


def _set_mass(element: Element, link: LinkInertia) -> None:
    inertial = _child(element, "inertial")
    _set_origin(inertial, link.centre, Rotation.identity())
    _child(inertial, "mass").set("value", _text([float(link.mass)]))
    for row, column in zip(*np.triu_indices(3), strict=True):
        _child(inertial, "inertia").set(f"i{'xyz'[row]}{'xyz'[column]}", _text([link.inertia[row, column]]))


def _link_name(model: mujoco.MjModel, body: int) -> str:
    return model.body(body).name or f"link_{body}"


def _from_compiled(robot: Robot) -> Element:
    model, root = robot.model, Element("robot", name=xml_text(robot.name))
    if model.neq or model.ntendon or model.njnt > len(tree.scalar_joints(model)):
        raise InputError("a URDF cannot hold this model's loops, tendons or ball joints; export it with `to='mjcf'`")
    names = [_link_name(model, body) for body in range(model.nbody)]
    origins = np.zeros((model.nbody, 3))  # of each link's frame, in its body's
    tops = np.flatnonzero(model.body_parentid == 0)[1:]
    rooted = len(tops) == 1 and not model.body_jntnum[1]
    if not rooted:
        SubElement(root, "link", name=names[0])
    for body in range(1, model.nbody):
        parent, joints = names[model.body_parentid[body]], np.flatnonzero(model.jnt_bodyid == body).tolist()
        turn = Rotation.from_matrix(tree.rotation(model.body_quat[body]))
        position = model.body_pos[body] - origins[model.body_parentid[body]]
        for joint in joints or ([] if rooted and body == 1 else [-1]):
            child = names[body] if not joints or joint == joints[-1] else f"{model.joint(joint).name}_link"
            anchor = model.jnt_pos[joint] if joints else np.zeros(3)
            element = SubElement(root, "joint", name=f"{child}_fixed", type="fixed")
            SubElement(element, "parent", link=parent)
            SubElement(element, "child", link=child)
            _set_origin(element, position + turn.apply(anchor - origins[body]), turn)
            if joints:
                _describe_joint(element, robot, model.joint(joint))
            if child != names[body]:
                SubElement(root, "link", name=child)
            parent, position, turn, origins[body] = child, np.zeros(3), Rotation.identity(), anchor
        link, own = SubElement(root, "link", name=names[body]), links.of_bodies(model, [body])
        if own.mass[0]:
            _set_mass(link, LinkInertia(own.mass[0], own.centre[0] - origins[body], own.inertia[0]))
    return root


def _describe_joint(element: Element, robot: Robot, compiled: mujoco.MjModel) -> None:
    joint = robot.joint(compiled.name)
    kind = "prismatic" if joint.sliding else "revolute" if np.isfinite(joint.upper - joint.lower) else "continuous"
    element.attrib |= {"name": joint.name, "type": kind}
    SubElement(element, "axis", xyz=_text(compiled.axis))
    _move_zero(element, -compiled.qpos0[0])
    limits = {"effort": joint.effort_limit, "velocity": joint.velocity_limit}
    limits |= {} if kind == "continuous" else {"lower": joint.lower, "upper": joint.upper}
    SubElement(element, "limit", {key: _text([np.clip(value, -1e6, 1e6)]) for key, value in limits.items()})
    SubElement(element, "dynamics", damping=_text(compiled.damping), friction=_text(compiled.frictionloss))


URDF = Target(_write, ("damping", "friction", *LINK_TERMS, *BASE_TERMS, "bias"))
