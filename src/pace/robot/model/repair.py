"""Repairs that let MuJoCo compile a model as a suspended robot. Each one is reported."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import MAX_STEP
from pace.errors import InputError, Notice, listing
from pace.robot.model import tree

# A moving body needs some mass. This much is a thousandth of a finger's.
MIN_MASS = 1e-5
MIN_INERTIA = 1e-10
MIN_LOOP_INERTIA = 2e-5

_ASSET_SHAPES = (mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF, mujoco.mjtGeom.mjGEOM_HFIELD)


def repaired(message: str) -> Notice:
    return Notice("repair", message)


def drop_decoration(spec: mujoco.MjSpec) -> None:
    """Remove what has no effect on the dynamics, and may name files that are absent."""
    for group in ("sensors", "pairs", "excludes", "skins", "tuples", "lights", "cameras"):
        for element in getattr(spec, group):
            spec.delete(element)
    for element in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
        element.material = ""
    for owner in (*spec.bodies, *spec.geoms):  # a shape that is added later takes its body's defaults
        owner.classname.geom.material = ""
    for element in (*spec.materials, *spec.textures):
        spec.delete(element)


def drop_meshes(spec: mujoco.MjSpec) -> None:
    """Remove every mesh but those from which a moving body takes its mass."""
    files = {mesh.name or Path(mesh.file).stem: mesh for mesh in spec.meshes}
    needed = set()
    for geom in spec.geoms:
        if geom.type not in _ASSET_SHAPES and not geom.meshname:
            continue
        mesh = files.get(geom.meshname)
        if mesh and _gives_mass(spec, geom):
            folder = Path(spec.modelfiledir) / mesh.compiler.meshdir
            if not mesh.file or (folder / (Path(mesh.file).name if spec.strippath else mesh.file)).is_file():
                needed.add(geom.meshname)
                continue
            if _moves(geom.parent):
                raise InputError(
                    f"body '{geom.parent.name}' takes its mass from the mesh {mesh.file}, which is missing; "
                    "put the mesh back, or give the body an <inertial>"
                )
        spec.delete(geom)
    for element in (*(mesh for name, mesh in files.items() if name not in needed), *spec.hfields):
        spec.delete(element)


def _gives_mass(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> bool:
    mode = spec.compiler.inertiafromgeom
    from_geoms = mode == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE or (
        mode == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
    )
    first, last = spec.compiler.inertiagrouprange
    weight = geom.density if np.isnan(geom.mass) else geom.mass
    return bool(from_geoms and weight > 0 and first <= geom.group <= last)


def _moves(body: mujoco.MjsBody) -> bool:
    while body.name != "world":
        if any(joint.type != mujoco.mjtJoint.mjJNT_FREE for joint in body.joints):
            return True
        body = body.parent
    return False


def possible_moments(moments: Floats) -> Floats:
    """The nearest principal moments that a real body can have: none negative, none above the others' sum."""
    fixed = np.maximum(moments, MIN_INERTIA)
    excess = 2 * fixed.max() - fixed.sum()
    if excess > 0:
        largest = np.arange(3) == fixed.argmax()
        fixed = fixed + np.where(largest, -1, 1) * excess / 3 * (1 + 1e-6)
    return fixed


def mend_inertias(spec: mujoco.MjSpec) -> list[Notice]:
    """Make each stated inertia one that a real body can have."""
    notices = []
    for body in spec.bodies[1:]:
        if not body.explicitinertial or body.mass == 0:
            continue
        if not np.isfinite(body.mass) or body.mass < 0:
            raise InputError(f"link '{body.name}' has a mass of {body.mass:g}; correct it in the model")
        moments, axes = np.array(body.inertia), None
        if not np.isnan(body.fullinertia[0]):
            xx, yy, zz, xy, xz, yz = body.fullinertia
            moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        fixed = possible_moments(moments)
        if np.array_equal(fixed, moments):
            continue
        if axes is not None:
            body.fullinertia = (axes * fixed @ axes.T)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        else:
            body.inertia = fixed
        if np.abs(fixed - moments).max() > 10 * MIN_INERTIA:
            before, after = (", ".join(f"{moment:.3g}" for moment in three) for three in (moments, fixed))
            notices.append(repaired(f"link '{body.name}' had impossible principal inertias ({before}); used ({after})"))
    return notices


def weigh_massless(spec: mujoco.MjSpec) -> list[Notice]:
    """Give a token mass to each moving body that has none, in itself or in the bodies fixed to it."""

    def has_mass(body: mujoco.MjsBody) -> bool:
        if (body.explicitinertial and body.mass > 0) or any(_gives_mass(spec, geom) for geom in body.geoms):
            return True
        return any(has_mass(child) for child in body.bodies if not child.joints)

    massless = [body for body in spec.bodies if body.joints and not has_mass(body)]
    for body in massless:
        body.explicitinertial, body.mass = True, MIN_MASS
        body.ipos, body.fullinertia, body.inertia = [0, 0, 0], [np.nan] * 6, [MIN_INERTIA] * 3
    names = listing(body.name for body in massless)
    return [repaired(f"gave {MIN_MASS * 1e6:g} mg to moving links with no mass: {names}")] if massless else []


def steady_light_loops(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[Notice]:
    """Add inertia to tied joints that have next to none, such as a gripper's fingers.

    MuJoCo's constraint solver does not see the damping that it integrates implicitly. Where that
    outweighs a joint's inertia, a tie between joints chatters or comes apart.
    """
    inertia = np.diag(tree.link_inertia(model, tree.posed(model, model.qpos0))) + model.dof_armature
    light, bodies = [], list(spec.bodies)
    for joint in sorted(tree.loop_joints(model)):
        dof, index = model.jnt_dofadr[joint], model.jnt_bodyid[joint]
        lacking = max(MIN_LOOP_INERTIA, 2 * MAX_STEP * model.dof_damping[dof]) - inertia[dof]
        if lacking > 0 and model.jnt_type[joint] == tree.HINGE:
            rotor = bodies[index].add_body(explicitinertial=True, mass=MIN_MASS * 1e-3, inertia=[lacking] * 3)
            rotor.ipos = model.jnt_pos[joint]
            light.append((model.joint(joint).name, lacking))
    if not light:
        return []
    names, most = listing(name for name, _ in light), max(lacking for _, lacking in light)
    return [repaired(f"added up to {most:.1g} kg m^2 to tied joints that are too light to simulate: {names}")]


def plain_actuators(spec: mujoco.MjSpec, complaint: str) -> list[Notice]:
    """Leave of each actuator only what it drives, and how hard. `complaint` is that of MuJoCo's compiler."""
    targets = {element.name for element in (*spec.joints, *spec.tendons)}
    for actuator in spec.actuators:
        is_motor = (actuator.gaintype, actuator.biastype) == (mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_NONE)
        kept: dict[str, Any] = {
            "name": actuator.name,
            "target": actuator.target,
            "trntype": actuator.trntype,
            "gear": [*actuator.gear],
        }
        for key, scale in (("forcerange", 1.0), ("ctrlrange", is_motor * abs(actuator.gainprm[0]))):
            if most := float(np.abs(getattr(actuator, key)).max() * scale):
                kept[key] = [-most, most]
        spec.delete(actuator)
        if kept["target"] in targets:
            _add_motor(spec, kept)
    for key in spec.keys:
        key.ctrl, key.act = [], []
    return [rejected_actuators(complaint)]


def rejected_actuators(complaint: str) -> Notice:
    why = complaint.partition("\n")[0].rpartition("Error: ")[2]
    return repaired(f"took only the joints and limits of its actuators, which MuJoCo rejects: {why}")


def _add_motor(spec: mujoco.MjSpec, settings: dict[str, Any]) -> None:
    """It inherits nothing from the model's defaults."""
    motor, auto = spec.add_actuator(), mujoco.mjtLimited.mjLIMITED_AUTO
    motor.set_to_motor()
    unlimited = {"ctrlrange": [0, 0], "forcerange": [0, 0], "actrange": [0, 0], "inheritrange": 0}
    for key, value in (
        unlimited | dict.fromkeys(("ctrllimited", "forcelimited", "actlimited"), auto) | settings
    ).items():
        setattr(motor, key, value)


def name_joints(spec: mujoco.MjSpec) -> list[Notice]:
    """Name each joint that has no name after its body."""
    notices = []
    for number, joint in enumerate(spec.joints):
        if not joint.name:
            joint.name = f"{joint.parent.name or 'joint'}_{number}"
            if int(joint.type) in (tree.HINGE, tree.SLIDE):
                notices.append(repaired(f"a joint had no name; called it '{joint.name}'"))
    return notices


def fix_base(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[Notice]:
    """Remove free joints, and the unactuated slides and hinges that stand in for one on a root body."""
    loose = set()
    for body in np.flatnonzero((model.body_parentid == 0) & (model.body_jntnum > 0)):
        joints = tree.chain(model, int(body))
        kinds = [model.jnt_type[joint] for joint in joints]
        planar = len(joints) > 2 and kinds.count(tree.SLIDE) > 1 and joints.isdisjoint(model.actuator_trnid[:, 0])
        if planar or int(mujoco.mjtJoint.mjJNT_FREE) in kinds:
            loose |= joints
    names = [model.joint(joint).name for joint in sorted(loose)]
    idle = [equality for index, equality in enumerate(spec.equalities) if tree.equality_joints(model, index) <= loose]
    for element in (*spec.keys, *idle, *(actuator for actuator in spec.actuators if actuator.target in names)):
        spec.delete(element)
    spec.nkey = 0
    for name in names:
        spec.delete(spec.joint(name))
    return [repaired("fixed the free base in place, as a suspended robot's is")] if loose else []
