"""The mount of a robot that stands: its base is free, and its shapes touch the ground."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from pace.arrays import Floats
from pace.errors import InputError, listing
from pace.robot import Robot, tree
from pace.robot.bare import physics_only
from pace.sim.model import BASE_JOINT
from pace.sim.terrain import Terrain, make_terrain

SOLE = 0.015  # m; shapes of a foot's body that reach within this of its lowest point are the foot
_GEOM, _OBJ = mujoco.mjtGeom, mujoco.mjtObj


class Ground:
    """`Scene` describes the attributes.

    The model's sensors are: all contacts, each sole shape's contacts, and each foot's position and velocity.
    """

    def __init__(self, robot: Robot, rough: bool | Terrain, free: bool) -> None:
        self.parked: Mapping[str, float] = {}
        self._spec, self._free = physics_only(robot, solid=True), free
        base = self._spec.bodies[_base_of_walker(robot)]
        base.pos, base.quat = [0, 0, 0], [1, 0, 0, 0]
        for other in [body for body in self._spec.worldbody.bodies if body is not base]:
            self._spec.delete(other)
        _give_shapes(self._spec, robot)
        self._by_foot, self.feet, self.stance = _find_soles(self._spec, robot)
        self._shapes = [name for names in self._by_foot for name in names]
        self.soles = np.array([[shape in names for shape in self._shapes] for names in self._by_foot], dtype=float)
        self.terrain = rough if isinstance(rough, Terrain) else make_terrain(self.stance) if rough else None

    def attach(self, robot: Robot, joints: Sequence[str]) -> mujoco.MjSpec:
        spec, sensors = self._spec.copy(), mujoco.mjtSensor
        for geom in spec.geoms:
            geom.contype, geom.conaffinity, geom.priority, geom.margin = 0, 1, 0, 0
        _add_ground(spec, self.terrain)
        for name in ("ground", *self._shapes):
            spec.add_sensor(type=sensors.mjSENS_CONTACT, objtype=_OBJ.mjOBJ_GEOM, objname=name, intprm=[1, 0, 1])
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


def _base_of_walker(robot: Robot) -> int:
    """The base's body id. Refuses a robot that lacks something to walk with."""
    roots = {int(robot.model.body_rootid[robot.model.joint(name).bodyid[0]]) for name in robot.joint_names}
    if len(roots) > 1 or robot.model.body_jntnum[min(roots)] or not robot.model.body_subtreemass[min(roots)]:
        raise InputError("the model has no base that carries every limb, so it cannot walk; give the whole robot")
    if not robot.feet:
        raise InputError("the robot has no feet; name their bodies under `feet` in a robot file from `pace init`")
    if unlimited := [name for name in robot.driven if np.isinf(robot.joint(name).effort_limit)]:
        raise InputError(
            f"{listing(unlimited, 4)} have no effort limit; give --effort-limit, or state it in a robot file"
        )
    return min(roots)


def _give_shapes(spec: mujoco.MjSpec, robot: Robot) -> None:
    """A ball stands in on each foot, and at each link's joint, where the model has only meshes."""
    model = robot.model
    data = tree.posed(model, model.qpos0)
    radius = 0.05 * float(np.ptp(data.xipos[1:], axis=0).max())
    for name in robot.feet:
        body = spec.body(name)
        near = np.linalg.norm(
            data.geom_xpos[model.geom_bodyid == model.body(name).parentid] - data.body(name).xpos, axis=1
        )
        # A foot may be a mere marker, whose shape is in the link above.
        if not body.geoms and not (body.parent.geoms and not body.joints and (near < radius).any()):
            end = 2 * body.ipos if body.joints else np.zeros(3)
            body.add_geom(type=_GEOM.mjGEOM_SPHERE, size=[radius, 0, 0], pos=end)
    for body in spec.bodies[1:]:
        if (body.joints or body.parent.name == "world") and not body.geoms and body.mass > 0:
            body.add_geom(type=_GEOM.mjGEOM_SPHERE, size=[0.7 * radius, 0, 0])
    for number, geom in enumerate(spec.geoms):
        geom.name = f"shape {number}"


def _find_soles(spec: mujoco.MjSpec, robot: Robot) -> tuple[list[list[str]], Floats, float]:
    """The names of each foot's shapes, the feet's places, and the base's height."""
    model = spec.compile()
    qpos = model.qpos0.copy()
    for joint in robot.joints:
        qpos[model.joint(joint.name).qposadr] = joint.posture
    data = tree.posed(model, qpos)
    down = np.abs(data.geom_xmat.reshape(-1, 3, 3)[:, 2])
    reach = (down * model.geom_aabb[:, 3:]).sum(axis=1)
    rounded = np.isin(model.geom_type, [int(_GEOM.mjGEOM_SPHERE), int(_GEOM.mjGEOM_CAPSULE)])
    lowest = data.geom_xpos[:, 2] - np.where(rounded, model.geom_size[:, 0] + down[:, 2] * model.geom_size[:, 1], reach)
    soles = []
    for foot in robot.feet:
        body = model.body(foot)
        own = np.flatnonzero(model.geom_bodyid == (body.id if body.geomnum[0] else body.parentid[0]))
        own = own[np.argsort(lowest[own], kind="stable")]
        soles.append(own[lowest[own] < lowest[own[0]] + SOLE])
    stance = -float(min(lowest[each[0]] for each in soles))
    if stance < 0.02 or lowest.min() < -stance - SOLE:
        raise InputError(
            "in its posture the robot does not stand on its feet; set each joint's posture in a robot file"
        )
    places = np.array([data.geom_xpos[each].mean(axis=0) for each in soles])
    return [[model.geom(geom).name for geom in each] for each in soles], places, stance


def _add_ground(spec: mujoco.MjSpec, terrain: Terrain | None) -> None:
    """Its priority makes its friction, and MuJoCo's default softness, hold for every contact."""
    contact = {"name": "ground", "contype": 1, "conaffinity": 0, "condim": 3, "priority": 1, "margin": 0}
    contact |= {
        "solref": [0.02, 1],
        "solimp": [0.9, 0.95, 0.001, 0.5, 2],
        "friction": [0.8, 0, 0],
        "rgba": [0.8, 0.8, 0.8, 1],
        "material": _chequer(spec),
    }
    if terrain is None:
        spec.worldbody.add_geom(type=_GEOM.mjGEOM_PLANE, size=[0, 0, 1], **contact)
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
