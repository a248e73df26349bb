"""Measures whether `pace transfer` foretells what happens on a hidden robot: `make bench-transfer`.

Each robot is a Go2 with drawn joint dynamics, in plain MuJoCo. Its chirp is fitted, and the verdict is taken on that
fit. The outcome comes from a plain loop on the hidden robot, with other commands and pushes, that uses nothing of PACE.
That loop has the deployment's guards on speed and position, and keeps to the commands that a deployment would allow.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import torch
import yaml
from figures import DATA, finish, report

from pace.errors import UnsafeError
from pace.evaluate import transfer
from pace.evaluate.importing import import_policy
from pace.fit import fit
from pace.record import make_recording
from pace.robot import load_robot

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import truth

URDF, FOLDER = DATA / "robots/go2.urdf", DATA / "policies/rl_sar_go2"
STEP, TRIALS = 0.00125, 40
GYRO_NOISE, SPEED_NOISE = 0.02, 0.15  # rad/s; less than `pace transfer` assumes
SPEED_TIME, POSITION_MARGIN = 0.01, 0.1  # s above a speed limit, and rad past a position limit, that end a walk
# The outcome is bad past any of these: the share of falls and stops, m/s and rad/s.
MAX_FALLS, MAX_VELOCITY_ERROR, MAX_YAW_ERROR = 0.05, 0.16, 0.2


def plain_go2(on_ground):
    spec = mujoco.MjSpec.from_string(re.sub(r"<visual>.*?</visual>", "", URDF.read_text(), flags=re.DOTALL))
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE  # as URDF means it
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 0, int(on_ground)
    if on_ground:
        spec.body("base").add_freejoint()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], conaffinity=0, priority=1)
    spec.option.timestep = STEP
    spec.compile()
    return spec


def hidden_dynamics(random):
    """From joints as the real Go2 has them to far heavier, stickier and later ones."""
    size = np.tile([1, 1, 2.5], 4)

    def each(least, most):
        return np.exp(random.uniform(np.log(least), np.log(most))) * size * random.uniform(0.9, 1.1, 12)

    return {
        "armature": each(0.003, 0.025),
        "damping": each(0.03, 0.5),
        "friction": each(0.05, 0.8),
        "bias": random.uniform(-0.01, 0.01, 12),
        "delay": STEP * random.integers(0, 17),
    }


def plain_walk(model, joints, config, network, dynamics, commands, pushes, random, latency=0.005):
    """The mean error over the second half of each 3 s, or None if it falls or is stopped. Joints are in policy order.

    `model` has a free base and a ground. `commands` has one for each 20 ms. `pushes` are m/s, 0.75 s into each 3 s.
    """
    ids, step = [model.joint(name).id for name in joints], model.opt.timestep
    angles, dofs, limit = model.jnt_qposadr[ids], model.jnt_dofadr[ids], model.jnt_actfrcrange[ids, 1]
    posture, scale, kp, kd = (np.array(config[key]) for key in ("default_dof_pos", "action_scale", "rl_kp", "rl_kd"))
    for name, field in (("armature", "dof_armature"), ("damping", "dof_damping"), ("friction", "dof_frictionloss")):
        getattr(model, field)[dofs] = dynamics[name]
    urdf, (lower, upper) = ElementTree.parse(URDF), model.jnt_range[ids].T
    top_speed = [float(urdf.find(f"joint[@name='{name}']/limit").get("velocity")) for name in joints]
    data, fast_for = mujoco.MjData(model), np.zeros(len(joints))
    mujoco.mj_setConst(model, data)
    data.qpos[angles] = posture + dynamics["bias"]
    mujoco.mj_kinematics(model, data)
    data.qpos[2] += 0.03 - data.geom_xpos[model.geom_bodyid > 0, 2].min()
    ticks, late = round(0.02 / step), round((dynamics["delay"] + latency) / step)
    action, targets, reached = 0 * posture, [posture] * late, []
    frames = [np.zeros(config["num_observations"])] * 10
    for stretch, push in zip(np.split(commands, len(pushes)), pushes, strict=True):
        velocities = []
        for number, command in enumerate(stretch):
            data.qvel[:2] += np.multiply(push, number == 37)
            to_world = data.xmat[1].reshape(3, 3)
            if to_world[2, 2] < 0.7 or data.qpos[2] < 0.12:
                return None
            velocities.append([*(data.qvel[:3] @ to_world)[:2], data.qvel[5]])
            terms = {
                "ang_vel": random.normal(data.qvel[3:6], GYRO_NOISE) * config["ang_vel_scale"],
                "gravity_vec": -to_world[2],
                "commands": np.multiply(command, config["commands_scale"]),
                "dof_pos": (data.qpos[angles] - dynamics["bias"] - posture) * config["dof_pos_scale"],
                "dof_vel": random.normal(data.qvel[dofs], SPEED_NOISE) * config["dof_vel_scale"],
                "actions": action,
            }
            frames = [np.concatenate([terms[name] for name in config["observations"]]), *frames[:-1]]
            action = network(np.concatenate([frames[age] for age in config["observations_history"] or [0]]))
            for _ in range(ticks):
                targets.append(posture + scale * action)
                error = targets.pop(0) - data.qpos[angles] + dynamics["bias"]
                data.qfrc_applied[dofs] = (kp * error - kd * data.qvel[dofs]).clip(-limit, limit)
                mujoco.mj_step(model, data)
                fast_for = (fast_for + step) * (np.abs(data.qvel[dofs]) > top_speed)
                beyond = np.maximum(lower - data.qpos[angles], data.qpos[angles] - upper)
                if fast_for.max() > SPEED_TIME - 1e-9 or beyond.max() > POSITION_MARGIN:
                    return None
        reached.append(np.mean((velocities - stretch)[75:], axis=0))
    return np.array(reached)


def steered(limits, random):
    """Half a second at rest, and then two commands within the limits, which it ramps to."""
    ends, rates = np.array(limits.ends), np.abs(limits.ends) / limits.rise_times
    shares = random.uniform(-1, 1, (2, 3))
    shares /= np.maximum(np.abs(shares).sum(axis=1, keepdims=True) / limits.total, 1)
    wanted, commands = np.abs(shares) * np.where(shares < 0, *ends), [np.zeros(3)] * 25
    for number in range(25, 300):
        last, goal = commands[-1], wanted[number // 150]
        most = 0.02 * np.where(np.where(last == 0, goal, last) < 0, *rates)
        commands.append(goal.clip(last - most, last + most))
    return np.array(commands)


def outcome(joints, config, network, dynamics, limits, random):
    model, errors, falls = plain_go2(True).compile(), [], 0
    for _ in range(TRIALS):
        commands, turn = steered(limits, random), random.uniform(0, 2 * np.pi, (2, 1))
        pushes = random.uniform(0.1, 0.5, (2, 1)) * np.hstack([np.cos(turn), np.sin(turn)])
        model.geom_friction[model.geom_bodyid == 0, 0] = random.uniform(0.5, 1)
        reached = plain_walk(model, joints, config, network, dynamics, commands, pushes, random)
        falls += reached is None
        errors += [] if reached is None else list(reached)
    errors = np.array(errors or [[np.inf] * 3])
    return falls / TRIALS, np.linalg.norm(errors[:, :2], axis=1).mean(), np.abs(errors[:, 2]).mean()


def fitted(robot, joints, config, dynamics, random):
    xml, posture, kp, kd = (
        plain_go2(False).to_xml(),
        *(np.array(config[k]) for k in ("default_dof_pos", "rl_kp", "rl_kd")),
    )
    runs = []
    for seconds, top in ((12, 8), (5, 5)):
        clock, wave = truth.chirp(12, seconds, 400, top, amplitude=0.2, centre=0)
        target = posture + wave
        position = truth.simulate(xml, joints, np.repeat(target, 2, axis=0), kp, kd, dynamics, STEP)[::2]
        runs.append(
            make_recording(clock, target, position + 3e-4 * random.normal(size=target.shape), joints, kp=kp, kd=kd)
        )
    return fit(robot, runs[:1], holdout=runs[1:]).dynamics


def main(first, count):
    torch.set_num_threads(1)
    base, config = (
        next(iter(yaml.safe_load((FOLDER / f).read_text()).values())) for f in ("base.yaml", "robot_lab/config.yaml")
    )
    joints, module = (
        [base["joint_names"][at] for at in config["joint_mapping"]],
        torch.jit.load(FOLDER / "robot_lab/policy.pt"),
    )

    def network(observation):
        with torch.no_grad():
            return module(torch.tensor(observation[None], dtype=torch.float32))[0].numpy()

    robot, rows, seconds = load_robot(URDF), [], []
    with tempfile.TemporaryDirectory() as folder:
        policy = import_policy(FOLDER / "robot_lab/policy.pt", robot, Path(folder) / "policy.onnx").policy
    print(
        "seed  hip armature  friction  delay, ms | hidden: fails, m/s, rad/s | on the fit            | outcome verdict"
    )
    for seed in range(first, first + count):
        dynamics = hidden_dynamics(random := np.random.default_rng([16, seed]))
        found, began = fitted(robot, joints, config, dynamics, random), time.perf_counter()
        try:
            result = transfer(policy, found)
        except UnsafeError as error:
            print(f"{seed:4}  no verdict: {error}")
            rows.append((False, None))
            continue
        seconds.append(time.perf_counter() - began)
        real = outcome(joints, config, network, dynamics, result.command_limits, random)
        works = all(np.less_equal(real, (MAX_FALLS, MAX_VELOCITY_ERROR, MAX_YAW_ERROR)))
        rows.append((works, result.good))
        said = result.fitted.falls + result.fitted.stops, result.fitted.velocity_error, result.fitted.yaw_error
        print(
            f"{seed:4}  {dynamics['armature'][0]:12.3f}  {dynamics['friction'][0]:8.2f}",
            f"{1e3 * dynamics['delay']:10.1f} |",
            *("{:13.0%} {:5.2f} {:5.2f} |".format(*each) for each in (real, said)),
            *("good" if each else "bad " for each in rows[-1]),
            result.term or "",
            flush=True,
        )
    report("verdicts that agree with the hidden robot, %", 100 * np.mean([a == b for a, b in rows]), 90, at_most=False)
    report("hidden robots on which it works", sum(works for works, _ in rows), 1, at_most=False)
    report("hidden robots on which it does not", sum(not works for works, _ in rows), 1, at_most=False)
    report("verdicts of good where it does not", sum(bool(good) and not works for works, good in rows))
    report("longest verdict, s", max(seconds), 30)
    finish()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--count", type=int, default=24)
    main(**vars(parser.parse_args()))
