"""The mount of a robot that stands: its base is free, and its shapes touch the ground."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

import mujoco
import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import InputError, listing
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.model.defaults import plain_defaults
from pace.robot.model.soles import SOLE, shapes_of_link, sole_of, underside
from pace.robot.model.stripped import physics_only
from pace.robot.stance_advice import CHECK_THE_CONFIG, PostureError, is_of_a_policy, no_stance, other_stance
from pace.sim.model import BASE_JOINT
from pace.sim.mounts.collisions import GROUND_BIT, collision_masks
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import Terrain, make_terrain

RAISED = 0.25  # of the base's height; a foot this far above the lowest is not stood on
_GEOM, _OBJ = mujoco.mjtGeom, mujoco.mjtObj


class Ground:
    """`Scene` describes the attributes.

    The base's origin is moved to the robot's `hip_centre`, so that nothing depends on where the model has it.
    The model's sensors are: all contacts, each sole shape's with the ground, and each foot's position and velocity.
    """

    def __init__(self, robot: Robot, rough: bool | Terrain | Stairs, free: bool) -> None:
        self.parked: Mapping[str, float] = {}
        _require_walker(robot)
        self._spec, self._free = _walker(robot), free
        model, data = _in_posture(self._spec, robot)
        self._by_foot, self.feet, self.stance, self.flaw = _find_soles(model, data, robot)
        self._collisions = collision_masks(model, data)
        self._shapes = [name for names in self._by_foot for name in names]
        self.soles = np.array([[shape in names for shape in self._shapes] for names in self._by_foot], dtype=float)
        self.terrain = make_terrain(self.stance) if rough is True else rough or None

    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec, sensors = self._spec.copy(), mujoco.mjtSensor
        for geom in spec.geoms:
            geom.contype, geom.conaffinity = self._collisions[geom.name]
            geom.priority, geom.margin, geom.gap = 0, 0, 0
        _add_ground(spec, self.terrain)
        counting = {"type": sensors.mjSENS_CONTACT, "intprm": [1, 0, 1]}
        spec.add_sensor(**counting)
        for shape in self._shapes:
            spec.add_sensor(
                **counting, objtype=_OBJ.mjOBJ_GEOM, objname=shape, reftype=_OBJ.mjOBJ_BODY, refname="world"
            )
        for kind in (sensors.mjSENS_FRAMEPOS, sensors.mjSENS_FRAMELINVEL):
            for names in self._by_foot:
                spec.add_sensor(type=kind, objtype=_OBJ.mjOBJ_GEOM, objname=names[0])
        if self._free:
            spec.worldbody.first_body().add_freejoint(name=BASE_JOINT, align=False)
        return spec

    def configure(self, robot: Robot, model: mujoco.MjModel) -> None:
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        if self._free:
            model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        model.opt.cone, model.opt.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1


def _require_walker(robot: Robot) -> None:
    """Refuses a robot that lacks something to walk with."""
    roots = {int(robot.model.body_rootid[robot.model.joint(name).bodyid[0]]) for name in robot.joint_names}
    if len(roots) > 1 or robot.model.body_jntnum[min(roots)] or not robot.model.body_subtreemass[min(roots)]:
        raise InputError("the model has no base that carries every limb, so it cannot walk; give the whole robot")
    if not robot.feet:
        raise InputError("the robot has no feet; name their bodies under `feet` in a robot file from `pace init`")
    if unlimited := [name for name in robot.driven if np.isinf(robot.joint(name).effort_limit)]:
        raise InputError(
            f"{listing(unlimited, 4)} have no effort limit; give `effort_limit`, or state it in a robot file"
        )


def _walker(robot: Robot) -> mujoco.MjSpec:
    """The robot alone, with its hips' centre at the origin, and with shapes to touch the ground with."""
    spec = physics_only(robot, solid=True)
    base = spec.bodies[robot.base]
    base.pos, base.quat = [0, 0, 0], [1, 0, 0, 0]
    for other in [body for body in spec.worldbody.bodies if body is not base]:
        spec.delete(other)
    _move_origin(base, robot.hip_centre)
    _give_shapes(spec, robot)
    return spec


def _move_origin(body: mujoco.MjsBody, to: Floats) -> None:
    """All that the body carries stays where it is on it."""
    carried = [part for part in (*body.frames, *body.geoms, *body.sites, *body.bodies) if part.frame is None]
    frame = body.add_frame(pos=-to)
    for part in carried:
        part.set_frame(frame)
    body.ipos = body.ipos - to


def _give_shapes(spec: mujoco.MjSpec, robot: Robot) -> None:
    """A ball stands in on each foot, and at each link's joint, where the model has only meshes."""
    model, bodies = robot.model, {body.name: body for body in spec.bodies}
    parts = (model.body_rootid == robot.base) & ((model.body_mass > 0) | (model.body_weldid > 0))  # no empty frames
    radius = 0.05 * float(np.ptp(tree.posed(model, model.qpos0).xipos[parts], axis=0).max())
    data, tips = tree.posed(model, robot.posture), {leg.foot: leg.tip for leg in robot.made_from[0].legs}
    floor = np.inf
    for foot in map(model.body, robot.feet):
        shapes, sole = shapes_of_link(model, foot.id), sole_of(model, data, foot.id)
        # A foot may be a mere marker, whose shape is elsewhere in its link.
        marked = (np.linalg.norm(sole - data.xpos[foot.id], axis=1) < 3 * radius).any()
        if marked or foot.id in model.geom_bodyid[shapes] or (len(shapes) and foot.jntnum[0]):
            floor = min(floor, sole[:, 2].min())
            continue
        end = tips.get(foot.id, 2 * foot.ipos) if foot.jntnum[0] else np.zeros(3)
        bodies[foot.name].add_geom(plain_defaults(spec), type=_GEOM.mjGEOM_SPHERE, size=[radius, 0, 0], pos=end)
        floor = min(floor, data.xpos[foot.id, 2] + data.xmat[foot.id, 6:] @ end - radius)
    for body in spec.bodies[1:]:
        own = model.body(body.name).id if body.name else 0
        if (body.joints or body.parent.name == "world") and not body.geoms and body.mass > 0:
            height = (robot.hip_centre_w(data) if own == robot.base else data.xpos[own])[2] - floor
            size = min(0.7 * radius, 0.5 * height if own else np.inf)  # an ankle's stays clear
            if size > 0.25 * radius or not len(shapes_of_link(model, own)):
                body.add_geom(plain_defaults(spec), type=_GEOM.mjGEOM_SPHERE, size=[max(size, 0.1 * radius), 0, 0])
    for number, geom in enumerate(spec.geoms):
        geom.name = f"shape {number}"


def _in_posture(spec: mujoco.MjSpec, robot: Robot) -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = spec.compile()
    qpos = model.qpos0.copy()
    for joint in robot.joints:
        qpos[model.joint(joint.name).qposadr] = joint.posture
    return model, tree.posed(model, qpos)


def _find_soles(model: mujoco.MjModel, data: mujoco.MjData, robot: Robot) -> tuple[list[list[str]], Floats, float, str]:
    """The names of each foot's shapes, the feet's places, the hips' height, and why the posture is no stance."""
    undersides = np.array([underside(model, data, geom) for geom in range(model.ngeom)])
    lowest, soles = undersides[:, 0, 2], []
    for foot in robot.feet:
        own = shapes_of_link(model, model.body(foot).id)
        own = own[np.argsort(lowest[own], kind="stable")]
        soles.append(own[lowest[own] < lowest[own[0]] + SOLE])
    stance = -float(min(lowest[sole[0]] for sole in soles))
    others = np.setdiff1d(np.arange(model.ngeom), np.concatenate(soles))
    lying = [geom for geom in others if lowest[geom] < -stance]
    for leg, own in ((leg, own) for leg in robot.made_from[0].legs for own in soles if leg.ankle is None):
        foot = model.body(robot.model.body(leg.foot).name).id
        if leg.knee is not None and model.body_weldid[foot] == model.body_weldid[model.geom_bodyid[own[0]]]:
            knee, touch = data.joint(robot.model.joint(leg.knee).name).xanchor, undersides[own[0], 0]
            end = data.xpos[foot] + data.xmat[foot].reshape(3, 3) @ leg.tip
            lying += [own[0]] if np.linalg.norm(touch - knee) < np.linalg.norm(touch - end) else []
    raised = [foot for foot, own in zip(robot.feet, soles, strict=True) if lowest[own[0]] > -(1 - RAISED) * stance]
    names = dict.fromkeys(model.body(model.geom_bodyid[geom]).name for geom in lying)
    flaw = (
        f"it rests on {listing(names, 4)}" if lying else f"{listing(raised, 4)} would be in the air" if raised else ""
    )
    if stance < 0.02 or lowest.min() < -stance - SOLE:
        refuse_posture(robot, flaw if stance >= 0.02 else "its feet are not below its hips")
    ordered, places = zip(*(_foot_first(sole, data.geom_xpos) for sole in soles), strict=True)
    return [[model.geom(geom).name for geom in geoms] for geoms in ordered], np.array(places), stance, flaw


def _foot_first(sole: Ints, centres: Floats) -> tuple[Ints, Floats]:
    """A sole's shapes, of which the first is sensed, and the foot's place, at the height of that one.

    A shank may reach into the sole as well, but its centre is not where the foot is.
    """
    low = centres[sole, 2] < centres[sole, 2].min() + SOLE
    foot = centres[sole[low]]
    return np.concatenate([sole[low], sole[~low]]), np.append(foot[:, :2].mean(axis=0), foot[0, 2])


def refuse_posture(robot: Robot, why: str) -> NoReturn:
    cause = f"in its posture the robot does not stand on its feet: {why}"
    advice = CHECK_THE_CONFIG if is_of_a_policy(robot) else other_stance(robot, _is_on_its_feet) or no_stance(robot)
    error = PostureError(f"{cause}; {advice}")
    error.why = cause
    raise error


def _is_on_its_feet(robot: Robot) -> bool:
    try:
        return not _find_soles(*_in_posture(_walker(robot), robot), robot)[3]
    except PostureError:
        return False


def _add_ground(spec: mujoco.MjSpec, terrain: Terrain | Stairs | None) -> None:
    """Its priority makes its friction, and MuJoCo's default softness, hold for every contact."""
    contact = {"name": "ground", "contype": GROUND_BIT, "conaffinity": 0, "condim": 3, "priority": 1, "margin": 0}
    contact |= {
        "solref": [0.02, 1],
        "solimp": [0.9, 0.95, 0.001, 0.5, 2],
        "friction": [0.8, 0, 0],
        "rgba": [0.8, 0.8, 0.8, 1],
        "material": _chequer(spec),
    }
    if not isinstance(terrain, Terrain):
        spec.worldbody.add_geom(type=_GEOM.mjGEOM_PLANE, size=[0, 0, 1], **contact)
        for number, (centre, half) in enumerate(terrain.boxes() if terrain else ()):
            spec.worldbody.add_geom(
                type=_GEOM.mjGEOM_BOX, pos=centre, size=half, **contact | {"name": f"step {number}"}
            )
        return
    rows, columns = terrain.heights.shape
    half = np.array([columns - 1, rows - 1]) * terrain.cell / 2
    size = [*half, terrain.heights.max(), 0.5]
    spec.add_hfield(name="ground", nrow=rows, ncol=columns, size=size, userdata=terrain.heights.ravel())
    spec.worldbody.add_geom(type=_GEOM.mjGEOM_HFIELD, hfieldname="ground", pos=[*half, 0], **contact)


def _chequer(spec: mujoco.MjSpec) -> str:
    """A material of half-metre squares. Under a camera that follows it, a robot on plain ground seems to stay put."""
    name, flat, squares = "pace ground", mujoco.mjtTexture.mjTEXTURE_2D, mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    spec.add_texture(name=name, type=flat, builtin=squares, width=64, height=64, rgb1=[1] * 3, rgb2=[0.7] * 3)
    material = spec.add_material(name=name, texuniform=True, texrepeat=[2, 2])
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name
