"""The user's own model as MJCF, with the fitted values in it."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from pace.actuator.terms import LinkInertia
from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.export import mjcf_actuators
from pace.export.target import BASE_TERMS, JOINT_TERMS, LINK_TERMS, ExportedModel, Target, xml_comment
from pace.robot import Robot, links
from pace.robot.model import repair, tree
from pace.robot.model.open import open_source

# A spring this soft, wound this far, is a constant torque. Unlike an actuator, it leaves `ctrl` as it is.
OFFSET_STIFFNESS = 1e-4


def target(robot: Robot, joints: Sequence[str]) -> Target:
    """What this robot's MJCF can express, which depends on its actuators."""
    spec, notices = _source(robot)
    terms = (*JOINT_TERMS, *LINK_TERMS, *BASE_TERMS, "bias", "torque_offset")
    kind = mjcf_actuators.kind_of(spec, joints)
    write = partial(_write, spec, notices, kind)
    if kind is None:
        return Target(write, terms)
    return Target(write, (*terms, *kind.terms), (kind.delay_position,), mjcf_actuators.round_delay)


def _write(
    spec: mujoco.MjSpec, notices: list[Notice], kind: mjcf_actuators.Kind | None, model: ExportedModel
) -> tuple[bytes, list[Notice]]:
    notices = notices + mjcf_actuators.edit(spec, kind, model)
    simulation, own = model.simulation, model.robot.model
    added = links.change(links.of_joints(own, model.joints), model.values)
    for at, name in enumerate(model.joints):
        joint, compiled = spec.joint(name), own.joint(name)
        joint.armature, joint.frictionloss = model["armature"][at], model["friction"][at]
        joint.damping[:] = model["damping"][at], 0, 0
        joint.solref_friction, joint.solimp_friction = simulation.friction_solref, simulation.friction_solimp
        # `qpos` becomes the encoder's reading, which is what a policy sees on the robot.
        unit = np.degrees(1) if spec.compiler.degree and compiled.type[0] == tree.HINGE else 1
        bias = model["bias"][at]
        joint.ref, joint.springref = joint.ref - unit * bias, joint.springref - unit * bias
        joint.range = joint.range - unit * bias * compiled.limited[0]
        if offset := model["torque_offset"][at]:
            stiffness = joint.stiffness[0] + OFFSET_STIFFNESS
            joint.springref = (joint.stiffness[0] * joint.springref + unit * offset) / stiffness
            joint.stiffness[0] = stiffness
        if added is not None:
            _add_mass(spec, joint.parent, own, added[at])
    if "base_mass" in model.values:
        _load_base(spec, model)
    spec.option.timestep, spec.option.integrator = simulation.step, mujoco.mjtIntegrator.mjINT_EULER
    try:
        spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo refuses the fitted model ({error}); fit it without link_mass") from error
    return f"<!--{xml_comment(model.notes)}-->\n{_beside(spec, model.out)}".encode(), notices


def _source(robot: Robot) -> tuple[mujoco.MjSpec, list[Notice]]:
    """With its base, sensors and actuators as they are, and its meshes if they are all there."""
    if not robot.files:
        return robot.spec.copy(), []
    for strip in (False, True):
        spec = open_source(robot.files[0], robot.xacro_arguments).spec
        if strip:
            for element in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
                element.material = ""
            for element in (*spec.materials, *spec.textures):
                spec.delete(element)
            repair.drop_meshes(spec)
        for step in (repair.mend_inertias, repair.weigh_massless, repair.name_joints):
            step(spec)
        try:
            spec.compile()
        except ValueError:
            continue
        return spec, [
            Notice("meshes", "the model's meshes or textures are missing, so they are left out")
        ] if strip else []
    return robot.spec.copy(), [
        Notice("bare", "MuJoCo cannot load the whole model, so this is its bare, fixed-base one")
    ]


def _add_mass(spec: mujoco.MjSpec, body: mujoco.MjsBody, own: mujoco.MjModel, added: Floats) -> None:
    """The whole link's mass goes to the body with the joint, since a part of it could come out below zero."""
    whole = links.from_moments(links.moments(links.of_joints(own, [body.joints[-1].name]))[0] + added)
    if not added.any():
        return
    for part in (descendant for descendant in (body, *body.find_all("body")) if _fixed_to(descendant, body)):
        links.weigh(part, LinkInertia(np.zeros(()), np.zeros(3), np.zeros((3, 3))))
    _weigh(spec, body, whole)


def _load_base(spec: mujoco.MjSpec, model: ExportedModel) -> None:
    unfused = spec.copy()
    unfused.compiler.fusestatic = False
    compiled = unfused.compile()
    base = compiled.body_rootid[compiled.joint(model.joints[0]).bodyid[0]]
    body, loaded = links.loaded_base(compiled, base, model.values)
    _weigh(spec, spec.bodies[body], loaded)


def _weigh(spec: mujoco.MjSpec, body: mujoco.MjsBody, link: LinkInertia) -> None:
    links.weigh(body, link)
    if spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO


def _fixed_to(part: mujoco.MjsBody, body: mujoco.MjsBody) -> bool:
    return part is body or (not part.joints and _fixed_to(part.parent, body))


def _beside(spec: mujoco.MjSpec, out: Path) -> str:
    """The XML, with its assets named from the folder that it goes to."""
    root = ElementTree.fromstring(spec.to_xml())
    for option in root.findall("option"):  # MuJoCo writes six digits, and seven such steps would not make 20 ms
        option.set("timestep", repr(spec.option.timestep))
    compiler = root.find("compiler")
    for key, tags in (("meshdir", ("mesh", "hfield", "skin")), ("texturedir", ("texture",))):
        if compiler is not None and any(element.get("file") for tag in tags for element in root.iter(tag)):
            folder = Path(spec.modelfiledir) / compiler.get(key, "")
            compiler.set(key, os.path.relpath(folder.resolve(), out.resolve().parent))
    return ElementTree.tostring(root, "unicode") + "\n"
