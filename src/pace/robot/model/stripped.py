"""A robot stripped to what its dynamics need."""

import mujoco
import numpy as np

from pace.robot.robot import Robot


def physics_only(robot: Robot, solid: bool = False) -> mujoco.MjSpec:
    """A copy of the robot with its masses spelled out, MuJoCo's default solver, and no actuators.

    It has no shapes either, or if `solid` only its simple collision shapes.
    """
    spec, model = robot.spec.copy(), robot.model
    for index, body in enumerate(spec.bodies[1:], start=1):
        body.explicitinertial, body.fullinertia = True, [np.nan] * 6
        body.mass, body.inertia = model.body_mass[index], model.body_inertia[index]
        body.ipos, body.iquat = model.body_ipos[index], model.body_iquat[index]
        body.ialt.type = body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.pos, body.quat = model.body_pos[index], model.body_quat[index]
        if body.frame:
            body.set_frame(body.parent.add_frame())
    for index, joint in enumerate(spec.joints):
        joint.pos, joint.axis = model.jnt_pos[index], model.jnt_axis[index]
        if joint.frame:
            joint.set_frame(joint.parent.add_frame())
    wrapped = model.wrap_type >= int(mujoco.mjtWrap.mjWRAP_SPHERE)
    kept = solid & ((model.geom_contype | model.geom_conaffinity) != 0) & (model.geom_bodyid != 0)
    kept &= (model.geom_dataid < 0) & (model.geom_type != int(mujoco.mjtGeom.mjGEOM_PLANE))
    dropped = [geom for geom, keep in zip(spec.geoms, kept, strict=True) if not keep]
    shapes = [] if wrapped.any() else [*dropped, *spec.meshes]
    for element in (*spec.actuators, *shapes):
        spec.delete(element)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.settotalmass = -1
    defaults = mujoco.MjOption()
    for option in ("solver", "iterations", "tolerance", "ls_iterations", "noslip_iterations", "enableflags"):
        setattr(spec.option, option, getattr(defaults, option))
    spec.memory = -1
    return spec
