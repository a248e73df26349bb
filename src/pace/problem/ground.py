"""Whether a recording was made on the ground. The legs' mean torques then carry the robot's weight."""

import mujoco
import numpy as np

from pace.core.arrays import Floats, moving_average
from pace.record.recording import Recording
from pace.robot import Robot
from pace.robot.model import tree
from pace.sim.feet import Foot, feet_of

AVERAGING = 0.35  # s to either side: a stride
MAX_INSTANTS = 40
CARRIED = (0.5, 3.0)  # of the model's weight: from a lighter robot with strong drives, to a loaded one with weak drives
MIN_FOOT_SHARE = 0.2  # of the feet's mean load, on each of them
MAX_SIDEWAYS = 0.6  # of the load
OVERTURNED = 0.7  # the cosine of a tilt from which no gait recovers


def is_on_ground(robot: Robot, recording: Recording) -> bool:
    """Whether the feet carried the robot for most of the time, or until it fell over. The recording has its gains."""
    assert recording.kp is not None and recording.kd is not None
    feet = feet_of(robot, recording.joints)
    is_driven = (recording.kp > 0) & (True if recording.enabled is None else recording.enabled)
    rows = np.flatnonzero(is_driven.all(axis=1))
    if len(feet) < 2 or not len(rows):
        return False
    rows = rows[:: -(-len(rows) // MAX_INSTANTS)]
    torque = recording.kp * (recording.target - recording.position)
    torque += 0 if recording.feed_forward is None else recording.feed_forward
    effort, reach = robot.column("effort_limit", recording.joints), round(AVERAGING / recording.period)
    position, torque = (
        moving_average(signal, reach)[rows] for signal in (recording.position, torque.clip(-effort, effort))
    )
    forces = _static_forces(robot, recording, feet, position, torque)
    total, weight = forces.sum(axis=1), robot.model.body_mass.sum() * np.linalg.norm(robot.model.opt.gravity)
    share = total[:, 2] / max(weight * len(feet) / len(robot.feet), 1e-9)
    carried = (CARRIED[0] < share) & (share < CARRIED[1])
    carried &= np.linalg.norm(total[:, :2], axis=1) < MAX_SIDEWAYS * total[:, 2]
    if not carried.any():
        return False
    by_foot = forces[carried, :, 2].mean(axis=0)
    if by_foot.min() < MIN_FOOT_SHARE * by_foot.mean():
        return False
    return bool(carried.mean() > 0.5 or fell(recording, recording.time[rows[carried][0]]))


def _static_forces(robot: Robot, recording: Recording, feet: list[Foot], position: Floats, torque: Floats) -> Floats:
    """On the feet of an upright robot at rest, as `(instants, feet, 3)`."""
    model, forces = robot.model, np.empty((len(position), len(feet), 3))
    ids = [model.joint(name).id for name in recording.joints]
    data, jacobian, dofs = tree.posed(model, robot.posture), np.empty((6, model.nv)), model.jnt_dofadr[ids]
    for row, (angles, given) in enumerate(zip(position, torque, strict=True)):
        data.qpos[model.jnt_qposadr[ids]] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_rne(model, data, 0, data.qfrc_bias)
        for number, foot in enumerate(feet):
            link = data.body(model.joint(foot.last_joint).bodyid[0])
            point = link.xpos + link.xmat.reshape(3, 3) @ foot.point
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, link.id)
            lacking = (data.qfrc_bias[dofs] - given)[foot.columns]
            forces[row, number] = foot.wrench(jacobian[:, dofs[foot.columns]], lacking)[:3]
    return forces


def fell(recording: Recording, stood_at: float) -> bool:
    """Whether the IMU turns over after that time."""
    if (imu := recording.imu) is None or stood_at > imu.time[-1]:
        return False
    up = moving_average(imu.accel, round(AVERAGING * len(imu.time) / np.ptp(imu.time)))[imu.time >= stood_at]
    up /= np.linalg.norm(up, axis=1, keepdims=True).clip(1e-9)
    return bool((up @ up[0] < OVERTURNED).any())
