"""Robots on ropes, gears that are not rigid, and drives' firmware, as plain MuJoCo loops with known answers."""

import mujoco
import numpy as np
from scipy.signal import lfilter

from support import models, truth

IMU_PLACE = np.array([0.08, -0.03, 0.05])
HINGE = mujoco.mjtJoint.mjJNT_HINGE


def with_trunk(limbs, inside=""):
    trunk = '<inertial pos="0 0 0" mass="5" diaginertia="0.05 0.09 0.1"/>'
    return models.mjcf(f'<body name="trunk">{trunk}{inside}{limbs}</body>')


HANGER = with_trunk(models.leg("left_", 0.1) + models.leg("right_", -0.1))


def _drive(model, joints, dynamics, target, kp, kd, encoder=None):
    """Steps an explicit PD law once for each target, and yields the encoders' readings with the data before it."""
    ids = [model.joint(name).id for name in joints]
    angles, dofs, data = model.jnt_qposadr[ids], model.jnt_dofadr[ids], mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    mujoco.mj_resetData(model, data)
    data.qpos[angles], late = target[0], round(dynamics["delay"] / model.opt.timestep)
    beyond = [] if encoder is None else [model.joint(name).dofadr[0] for name in encoder]
    for k in range(len(target)):
        position, velocity = data.qpos[angles], data.qvel[dofs]
        if beyond:
            position, velocity = position + data.qpos[beyond], velocity + data.qvel[beyond]
        data.qfrc_applied[dofs] = kp * (target[max(k - late, 0)] - position) - kd * velocity
        mujoco.mj_forward(model, data)
        yield position, data
        mujoco.mj_step(model, data)


def _spec(xml, joints, dynamics, step):
    spec = mujoco.MjSpec.from_string(xml)
    spec.option.timestep = step
    for at, joint in enumerate(map(spec.joint, joints)):
        joint.armature, joint.damping[0], joint.frictionloss = (dynamics[name][at] for name in KINDS)
    return spec


KINDS = ("armature", "damping", "friction")


def plain_dynamics(seed, joints, delay=0.0075):
    drawn = truth.random_dynamics(np.random.default_rng(seed), joints)
    return {name: drawn[name] for name in KINDS} | {"delay": delay}


def eased_chirp(joints, seconds, rate=400, **more):
    """From a second of rest, in which the robot settles."""
    time, target = truth.chirp(joints, seconds, rate, **more)
    return np.vstack([np.tile(target[0], (rate, 1)), target[0] + (target - target[0]) * time[:, None].clip(max=1)])


def recording(joints, target, position, seed, rate=400, kp=25.0, kd=0.6):
    """The keys of a .npz file, without the second of settling."""
    noise = 2e-4 * np.random.default_rng(seed).standard_normal(position.shape)
    arrays = {"target": target[rate:], "position": (position + noise)[rate:], "joints": np.array(joints)}
    return arrays | {"time": np.arange(len(target) - rate) / rate, "kp": kp, "kd": kd, "servo_rate": rate}


def on_ropes(knots, seed=0, seconds=5, xml=HANGER, rate=400):
    """A recording with an IMU that has noise and a bias, and the true values."""
    joints = truth.joint_names(xml)
    dynamics, target = (
        plain_dynamics(seed, len(joints)),
        eased_chirp(len(joints), seconds, rate, centre=0.1, amplitude=0.13),
    )
    spec = _spec(xml, joints, dynamics, 1 / rate)
    trunk = spec.body("trunk")
    trunk.add_freejoint()
    trunk.add_site(name="sensor", pos=IMU_PLACE)
    for kind in ("GYRO", "ACCELEROMETER"):
        spec.add_sensor(
            type=getattr(mujoco.mjtSensor, f"mjSENS_{kind}"), objtype=mujoco.mjtObj.mjOBJ_SITE, objname="sensor"
        )
    for number, knot in enumerate(knots):
        rope = spec.add_tendon(limited=1, range=[0, 1])
        rope.wrap_site(trunk.add_site(name=f"knot{number}", pos=knot).name)
        rope.wrap_site(spec.worldbody.add_site(name=f"hook{number}", pos=np.add(knot, [0, 0, 1])).name)
    rows = []
    for k, (position, data) in enumerate(_drive(spec.compile(), joints, dynamics, target, 25, 0.6)):
        rows.append(np.concatenate([position, data.sensordata, data.qpos[3:7]]))
        data.qvel[:6] *= 0.97 if k < 0.9 * rate else 1
    position, gyro, accel, orientation = np.hsplit(np.array(rows), len(joints) + np.array([0, 3, 6]))
    noise = np.random.default_rng([seed, 1]).standard_normal((2, *gyro.shape))
    imu = {"imu_gyro": gyro + 0.005 * noise[0] + 0.003, "imu_accel": accel + 0.05 * noise[1] + [0.06, -0.04, 0.03]}
    imu = {name: each[rate:] for name, each in (imu | {"imu_quat": orientation}).items()}
    return recording(joints, target, position, seed, rate) | imu | {"imu_pos": IMU_PLACE}, dynamics


def with_slow_imu(arrays, every=4, late=0.012):
    """The IMU at a lower rate, with late stamps of its own, and in no stated place."""
    slow = {name: arrays[name][1::every] for name in ("imu_gyro", "imu_accel", "imu_quat")}
    return (
        {name: each for name, each in arrays.items() if name != "imu_pos"}
        | slow
        | {"imu_time": arrays["time"][1::every] + late}
    )


def geared(xml, seed=0, seconds=5, play=0.0, stiffness=0.0, encoder_on_link=False, rate=400):
    """Each link hangs on a second joint behind its motor's, with stops or with a spring."""
    joints = truth.joint_names(xml)
    dynamics, target = plain_dynamics(seed, len(joints)), eased_chirp(len(joints), seconds, rate)
    spec = _spec(xml, joints, dynamics, 1 / rate)
    for name, spring in zip(joints, np.broadcast_to(stiffness, len(joints)), strict=True):
        joint = spec.joint(name)
        gear = joint.parent.add_joint(name=f"{name} gear", type=HINGE, axis=joint.axis, armature=1e-6)
        gear.stiffness[0], gear.damping[0] = spring, 0.002 * spring
        if play:
            gear.range, gear.solref_limit = [-play / 2, play / 2], [2 / rate, 1]
    encoder = [f"{name} gear" for name in joints] if encoder_on_link else None
    position = np.array([each for each, _ in _drive(spec.compile(), joints, dynamics, target, 25, 0.6, encoder)])
    return recording(joints, target, position, seed, rate), dynamics


def differential(xml, seed=0, seconds=5, rate=400):
    """Two motors turn the sum and the difference of the last two joints. Each holds half of their values."""
    joints = truth.joint_names(xml)
    dynamics, target = plain_dynamics(seed, len(joints)), eased_chirp(len(joints), seconds, rate)
    target[:, -1] = target[0, -1] + 0.4 * (target[:, -1] - target[0, -1])
    own = {name: np.append(dynamics[name][:-2], [0, 0]) for name in KINDS}
    spec = _spec(xml, joints, own, 1 / rate)
    for at, sign in ((-2, 1), (-1, -1)):
        motor = spec.add_tendon(armature=dynamics["armature"][at] / 2, frictionloss=dynamics["friction"][at] / 2)
        motor.damping[0] = dynamics["damping"][at] / 2
        motor.wrap_joint(joints[-2], 1)
        motor.wrap_joint(joints[-1], sign)
    position = np.array([each for each, _ in _drive(spec.compile(), joints, dynamics, target, 25, 0.6)])
    return recording(joints, target, position, seed, rate), dynamics


def firmware(xml, drive_rate, seed=0, seconds=4, rate=200, delay_position="command", low_pass=0.0, slew=np.inf, **more):
    """A drive with a loop of its own, whose rate the recording does not state."""
    joints, every = truth.joint_names(xml), round(drive_rate / rate)
    dynamics, target = plain_dynamics(seed, len(joints), 0.005) | more, eased_chirp(len(joints), seconds, rate)
    shaped = np.repeat(target, every, axis=0)
    for k in range(1, len(shaped)) if np.isfinite(slew) else ():
        shaped[k] = shaped[k - 1] + np.clip(shaped[k] - shaped[k - 1], -slew / drive_rate, slew / drive_rate)
    share = 1 / (1 + np.max(low_pass) * drive_rate)
    shaped = shaped[0] + lfilter([share], [1, share - 1], shaped - shaped[0], axis=0)
    position = truth.simulate(xml, joints, shaped, 25, 0.6, dynamics, 1 / drive_rate, delay_position)[::every]
    arrays = recording(joints, target, position, seed, rate)
    return {name: each for name, each in arrays.items() if name != "servo_rate"}, dynamics


def errors(parameters, dynamics):
    """In % of each true armature, damping and friction; and whether each interval covers it."""
    value, low, high = (np.array([parameters[name][end] for name in KINDS]) for end in ("value", "low", "high"))
    true = np.array([np.broadcast_to(dynamics[name], value.shape[1]) for name in KINDS])
    return 100 * np.abs(value / true - 1), (low <= true) & (true <= high)
