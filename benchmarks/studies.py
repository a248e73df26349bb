"""The paper's two studies of the model, in simulation: `make bench-studies`. Parts: inertia and network.

The hidden drives have more than the paper's model: a velocity filter, and friction that grows with load and at rest.
"""

import sys
import tempfile
from pathlib import Path

import mujoco
import numpy as np
import torch
from figures import finish, report

from pace.core import signals
from pace.fit import fit
from pace.record import make_recording
from pace.robot import load_robot
from pace.validate import validate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import models, truth
from support.cases import LEG

NOISE, TORQUE_NOISE, STEP = 3e-4, 0.05, 0.0025  # rad, N m and s
RANDOM = np.random.default_rng(0)
MORE = {"velocity_filter": 0.003, "load_friction": 0.05, "stiction": 0.1, "stribeck_speed": 0.3}
HISTORY = (0, 1, 2, 3, 4, 5, 6, 8)  # steps back, of the network's inputs


def robot_of(xml):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "m.xml").write_text(xml)
        return load_robot(Path(folder) / "m.xml")


def recorded(xml, target, kp, kd, hidden, torques=None, noise=NOISE):
    names = truth.joint_names(xml)
    position = truth.simulate(xml, names, target, kp, kd, hidden, torques=torques)
    position += noise * RANDOM.standard_normal(position.shape)
    return make_recording(STEP * np.arange(len(target)), target, position, names, kp=kp, kd=kd)


def inertia():
    """One drive on a vertical axis. Each disc's inertia is the fitted armature with it, less that without."""
    xml = models.mjcf(models.link("drive", (0, 0, 0), "0 0 1", 0.05, (0.02, 0, 0), limit=89))
    target, hidden = (
        truth.chirp(1, seconds=20, top=10, amplitude=0.15)[1],
        {"damping": 2.0, "friction": 0.5, "delay": 0.0075},
    )
    for terms in ("paper", "auto"):
        runs = {
            disc: recorded(xml, target, 85, 0.6, hidden | MORE | {"armature": 0.1 + disc})
            for disc in (0, 0.05, 0.15, 0.4)
        }
        found = {disc: fit(robot_of(xml), [run], servo_rate=400, terms=terms).dynamics for disc, run in runs.items()}
        for disc in list(found)[1:]:
            added = found[disc].parameters["armature"].value[0] - found[0].parameters["armature"].value[0]
            report(f"--terms {terms}: error in an added inertia of {disc} kg m², %", 100 * abs(added / disc - 1))


def features(error, velocity, kp, kd):
    """The PD law's two torques, so that other gains are within the network's reach, and the velocity."""
    return np.stack([kp * error, kd * velocity, velocity], axis=-1)


def train_network(runs, torques):
    """One small network for each joint, from the recent errors and velocities to the torque on the link."""
    inputs, labels = [], []
    for run, torque in zip(runs, torques, strict=True):
        now = features(
            run.target - run.position, np.diff(run.position, axis=0, prepend=run.position[:1]) / STEP, run.kp, run.kd
        )
        inputs.append(np.concatenate([np.roll(now, back, axis=0) for back in HISTORY], axis=-1)[max(HISTORY) :])
        labels.append((torque + TORQUE_NOISE * RANDOM.standard_normal(torque.shape))[max(HISTORY) :])
    inputs, labels = (torch.tensor(np.concatenate(each), dtype=torch.float32) for each in (inputs, labels))
    scale, nn = inputs.std(dim=0), torch.nn
    nets = nn.ModuleList(
        nn.Sequential(
            nn.Linear(inputs.shape[-1], 32), nn.Softsign(), nn.Linear(32, 32), nn.Softsign(), nn.Linear(32, 1)
        )
        for _ in scale
    )

    def predict(batch):
        return labels.std(dim=0) * torch.cat([net(batch[:, at] / scale[at]) for at, net in enumerate(nets)], dim=1)

    optimiser = torch.optim.Adam(nets.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=4000)
    for rows in torch.randint(len(inputs), (4000, 512)):
        optimiser.zero_grad()
        ((predict(inputs[rows]) - labels[rows]) ** 2).mean().backward()
        optimiser.step()
        schedule.step()
    return predict


def replay_network(predict, run):
    """The network carries the rotor's inertia and the friction, so the model has only its links."""
    model = mujoco.MjModel.from_xml_string(LEG)
    model.opt.timestep, data = STEP, mujoco.MjData(model)
    data.qpos[:], seen, positions = run.position[0], [], []
    for target, kp, kd in zip(run.target, run.kp, run.kd, strict=True):
        positions.append(data.qpos.copy())
        seen.append(features(target - data.qpos, data.qvel, kp, kd))
        recent = np.concatenate([seen[max(len(seen) - 1 - back, 0)] for back in HISTORY], axis=-1)
        with torch.no_grad():
            data.qfrc_applied[:] = predict(torch.tensor(recent[None], dtype=torch.float32))[0].numpy()
        mujoco.mj_step(model, data)
    return np.sqrt(np.mean((np.array(positions) - run.position) ** 2))


def network():
    """PACE gets 20 s of chirp. The network gets that, 40 s of steps as well, the torques, and clean readings."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    robot, hidden = robot_of(LEG), truth.random_dynamics(RANDOM, 3) | MORE | {"bias": 0}

    def steps(seconds, seed):
        return 0.3 + 0.25 * signals.steps(np.arange(0, seconds, STEP), seconds, 3, seed)

    targets = truth.chirp(3, seconds=20)[1], steps(40, 0)
    torques = [np.empty_like(each) for each in targets]
    runs = [recorded(LEG, target, 25, 0.6, hidden, torque, 0) for target, torque in zip(targets, torques, strict=True)]
    predict = train_network(runs, torques)
    fits = {
        terms: fit(robot, [recorded(LEG, targets[0], 25, 0.6, hidden)], servo_rate=400, terms=terms).dynamics
        for terms in ("paper", "auto")
    }
    for kp, kd in ((25, 0.6), (50, 1.2), (12, 0.3)):
        run, name = recorded(LEG, steps(10, 1), kp, kd, hidden), f"Unseen steps at kp {kp}, kd {kd}"
        report(f"{name}: unfitted, mrad", 1e3 * validate(robot, run, servo_rate=400).rms)
        report(f"{name}: actuator network, mrad", 1e3 * replay_network(predict, run))
        for terms, dynamics in fits.items():
            report(f"{name}: PACE, --terms {terms}, mrad", 1e3 * validate(robot, run, dynamics).rms)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("inertia", "network"):
        {"inertia": inertia, "network": network}[part]()
    finish()
