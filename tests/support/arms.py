"""Arms in a plain MuJoCo loop: one of hobby servos that are driven by a voltage, and one whose gripper meets a stop."""

import mujoco
import numpy as np

COUNT = 2 * np.pi / 4096  # rad, of a 12-bit encoder
SERVO = {"armature": 0.02, "back_emf": 0.5, "friction": 0.05, "factor": 0.4, "stall": 2.0, "delay": 0.012}
DRIVING, DRIVEN = 0.25, 0.15  # of the motor's torque, which the gear loses


def arm(masses, axes, ranges=None, length=0.12):
    """A chain that reaches out along x. Its joints are j0, j1 and so on."""
    body = ""
    for at in reversed(range(len(masses))):
        limits = f'range="{ranges[at][0]} {ranges[at][1]}"' if ranges and at in ranges else ""
        inertia = f"{masses[at] * 1e-4} {masses[at] * length**2 / 12} {masses[at] * length**2 / 12}"
        body = (
            f'<body name="link{at}" pos="{length * bool(at)} 0 0"><joint name="j{at}" axis="{axes[at]}" {limits}/>'
            f'<inertial pos="{length / 2} 0 0" mass="{masses[at]}" diaginertia="{inertia}"/>{body}</body>'
        )
    return f'<mujoco><compiler angle="radian"/><worldbody>{body}</worldbody></mujoco>'


SERVO_ARM = arm([0.2, 0.25, 0.15], ["0 0 1", "0 1 0", "0 1 0"])


def sweep(seconds, rate, joints, amplitude, top, seed):
    time, phases = np.arange(round(seconds * rate)) / rate, np.random.default_rng(seed).uniform(0, 6, joints)
    turns = 0.15 * time + (top - 0.15) * time**2 / (2 * seconds)
    return time, amplitude * np.sin(2 * np.pi * turns[:, None] + phases) * np.minimum(time[:, None], 1)


def servo_run(kp, seed, seconds=12, kd=0.0, acceleration=None, xml=SERVO_ARM, amplitude=0.5):
    """`kp` and `kd` are the firmware's numbers. With an `acceleration`, the firmware ramps its own target."""
    model, step, rate = mujoco.MjModel.from_xml_string(xml), 0.001, 100
    model.opt.timestep, model.dof_armature[:], model.dof_solimp[:, :2] = step, SERVO["armature"], 0.9999
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    time, target = sweep(seconds, rate, model.nv, amplitude, 2.0, seed)
    aim, speed, position = np.zeros(model.nv), np.zeros(model.nv), []
    for tick in range(-1000, round(seconds / step)):
        if tick >= 0 and tick % 10 == 0:
            position.append(np.round(data.qpos / COUNT) * COUNT)
        goal = target[max(tick - round(SERVO["delay"] / step), 0) // 10]
        if acceleration:
            wanted = np.sign(goal - aim) * np.minimum(
                np.sqrt(2 * acceleration * abs(goal - aim)), abs(goal - aim) / step
            )
            speed += np.clip(wanted - speed, -acceleration * step, acceleration * step)
        aim = aim + speed * step if acceleration else goal
        asked = SERVO["factor"] * (kp * (aim - data.qpos) - 0.02 * kd * data.qvel)
        torque = np.clip(asked, -SERVO["stall"], SERVO["stall"]) - SERVO["back_emf"] * data.qvel
        # The losses of both ways, as a friction and a bias, so that each also holds where the gear stands.
        model.dof_frictionloss[:] = SERVO["friction"] + (DRIVING + DRIVEN) / 2 * abs(torque)
        data.qfrc_applied[:] = torque * (1 + (DRIVEN - DRIVING) / 2)
        mujoco.mj_step(model, data)
    joints = [f"j{at}" for at in range(model.nv)]
    return {"time": time, "target": target, "position": np.array(position), "joints": joints, "kp": kp, "kd": kd}


def gripper_arm(gripper_range):
    axes = ["0 0 1", "0 1 0", "0 1 0", "1 0 0", "0 1 0", "1 0 0", "0 0 1"]
    return arm([0.8, 0.9, 0.6, 0.4, 0.3, 0.3, 0.05], axes, {6: gripper_range})


def gripper_run(stop, seed, seconds=12, erratic=False):
    """The gripper cannot close beyond `stop`. An `erratic` one gets its target late, and at a size that wanders."""
    model = mujoco.MjModel.from_xml_string(gripper_arm((stop, 2)))
    model.opt.timestep, model.jnt_solref[:, 0] = 0.001, 0.004
    model.dof_armature[:], model.dof_damping[:], model.dof_frictionloss[:] = 0.02, 0.2, [0.3] * 3 + [0.08] * 4
    mujoco.mj_setConst(model, data := mujoco.MjData(model))
    kp, kd = np.array([80, 80, 80, 10, 10, 10, 10.0]), np.array([5, 5, 5, 1, 1, 1, 0.5])
    time, target = sweep(seconds, 200, 7, 0.3, 3.0, seed)
    given = target.copy()
    if erratic:
        given[:, 6] = np.interp(time - 0.09, time, target[:, 6]) * (1 + 0.25 * np.sin(time))
    data.qpos[6], position = max(stop, 0), []
    for tick in range(-1000, round(seconds * 1000)):
        if tick >= 0 and tick % 5 == 0:
            position.append(data.qpos.copy())
        data.qfrc_applied[:] = kp * (given[max(tick - 8, 0) // 5] - data.qpos) - kd * data.qvel
        mujoco.mj_step(model, data)
    position = position + np.random.default_rng(seed).normal(0, 3e-4, np.shape(position))
    joints = [f"j{at}" for at in range(7)]
    return {"time": time, "target": target, "position": position, "joints": joints, "kp": kp, "kd": kd}
