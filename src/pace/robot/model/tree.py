"""What a compiled model's kinematic tree and constraints say about its joints. Names are never used."""

from collections.abc import Iterable, Sequence

import mujoco
import numpy as np

from pace.core.arrays import Floats

SLIDE, HINGE = int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)
# For a constraint that should not give. MuJoCo lengthens the time constant to two steps where it must.
RIGID_SOLREF, RIGID_SOLIMP = (0.002, 1), (0.999, 0.9999, 0.001, 0.5, 2)
_EQ = mujoco.mjtEq


def quaternion(rpy: Sequence[float] | Floats) -> Floats:
    """For roll, pitch and yaw about the fixed x, y and z axes, as in URDF."""
    turn = np.empty(4)
    mujoco.mju_euler2Quat(turn, np.array(rpy, dtype=float), "XYZ")
    return turn


def rotation(turn: Floats) -> Floats:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, turn)
    return matrix.reshape(3, 3)


def unrotated(turn: Floats, vector_w: Floats) -> Floats:
    """Vectors `(..., 3)` in the axes of bodies whose orientations are the quaternions `(..., 4)`."""
    w, axis = turn[..., :1], turn[..., 1:]
    return np.asarray(vector_w + 2 * np.cross(w * vector_w + np.cross(vector_w, axis), axis))


def roll_pitch_yaw(matrix: Floats) -> Floats:
    """The reverse of `quaternion` and `rotation`."""
    pitch = np.arctan2(-matrix[2, 0], np.hypot(matrix[0, 0], matrix[1, 0]))
    if abs(matrix[2, 0]) > 1 - 1e-9:  # roll and yaw turn about one axis
        return np.array([0, pitch, np.arctan2(-matrix[0, 1], matrix[1, 1])])
    return np.array([np.arctan2(matrix[2, 1], matrix[2, 2]), pitch, np.arctan2(matrix[1, 0], matrix[0, 0])])


def scalar_joints(model: mujoco.MjModel) -> list[int]:
    """The ids of the hinges and slides."""
    return [joint for joint in range(model.njnt) if model.jnt_type[joint] in (SLIDE, HINGE)]


def chain(model: mujoco.MjModel, body: int) -> set[int]:
    """The ids of the joints between a body and the world."""
    joints: set[int] = set()
    while body:
        joints.update(range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]))
        body = model.body_parentid[body]
    return joints


def _between(model: mujoco.MjModel, bodies: Iterable[int]) -> set[int]:
    chains = [chain(model, body) for body in bodies]
    return set.union(*chains) - set.intersection(*chains) if chains else set()


def tendon_joints(model: mujoco.MjModel, tendon: int) -> set[int]:
    """The joints that change a tendon's length."""
    wraps = range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    joints, sites = (
        [int(model.wrap_objid[wrap]) for wrap in wraps if model.wrap_type[wrap] == int(kind)]
        for kind in (mujoco.mjtWrap.mjWRAP_JOINT, mujoco.mjtWrap.mjWRAP_SITE)
    )
    return set(joints) | _between(model, model.site_bodyid[sites])


def equality_joints(model: mujoco.MjModel, equality: int) -> set[int]:
    """The joints that an equality constraint ties together."""
    ends = [int(end) for end in (model.eq_obj1id[equality], model.eq_obj2id[equality]) if end >= 0]
    if model.eq_type[equality] == int(_EQ.mjEQ_JOINT):
        return set(ends)
    if model.eq_type[equality] == int(_EQ.mjEQ_TENDON):
        return set().union(*(tendon_joints(model, tendon) for tendon in ends))
    on_sites = model.eq_objtype[equality] == int(mujoco.mjtObj.mjOBJ_SITE)
    return _between(model, model.site_bodyid[ends] if on_sites else ends)


def loop_joints(model: mujoco.MjModel) -> set[int]:
    """Every joint that an active equality constraint ties to another."""
    return set().union(*(equality_joints(model, equality) for equality in np.flatnonzero(model.eq_active0).tolist()))


def limbs(model: mujoco.MjModel, base: Iterable[int] = ()) -> list[list[int]]:
    """Groups of joint ids whose motion does not affect any other group, given that of the `base` joints."""
    given = set(base)
    ties = [chain(model, body) for body in range(model.nbody)]
    ties += [equality_joints(model, equality) for equality in np.flatnonzero(model.eq_active0).tolist()]
    ties += [tendon_joints(model, tendon) for tendon in range(model.ntendon)]
    groups: list[set[int]] = []
    for tie in filter(None, (tie - given for tie in ties)):
        touching = [group for group in groups if group & tie]
        groups = [group for group in groups if not group & tie] + [tie.union(*touching)]
    return sorted(sorted(group) for group in groups)


def loop_error(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[Floats, Floats]:
    """How far the equality constraints are from holding at `data.qpos`, and its Jacobian."""
    mujoco.mj_fwdPosition(model, data)
    rows = np.zeros((data.ne, model.nv))
    product = np.zeros(data.nefc)
    if mujoco.mj_isSparse(model):
        for dof, unit in enumerate(np.eye(model.nv)):
            mujoco.mj_mulJacVec(model, data, product, unit)
            rows[:, dof] = product[: data.ne]
    else:
        rows[:] = data.efc_J.reshape(-1, model.nv)[: data.ne]
    return data.efc_pos[: data.ne].copy(), rows


def still_free(model: mujoco.MjModel, candidates: Sequence[int], given: Iterable[int]) -> list[int]:
    """Those candidates, taken in order, that the constraints and the `given` joints leave free to move."""
    unit = np.eye(model.nv)[model.jnt_dofadr]
    known = np.vstack([loop_error(model, mujoco.MjData(model))[1], unit[list(given)], np.zeros(model.nv)])
    free = []
    for joint in candidates:
        extended = np.vstack([known, unit[joint]])
        if np.linalg.matrix_rank(extended, tol=1e-4) > np.linalg.matrix_rank(known, tol=1e-4):
            free.append(joint)
            known = extended
    return free


def posed(model: mujoco.MjModel, qpos: Floats) -> mujoco.MjData:
    """The model at rest in a posture, with its kinematics, inertia and gravity load worked out."""
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_fwdPosition(model, data)
    mujoco.mj_fwdVelocity(model, data)
    return data


def link_inertia(model: mujoco.MjModel, data: mujoco.MjData) -> Floats:
    """The mass matrix of the links alone, without armature."""
    matrix = np.zeros((model.nv, model.nv))
    mujoco.mj_fullM(model, data, matrix)
    return np.asarray(matrix - np.diag(model.dof_armature))
