"""A leg as labs have it, from a plain MuJoCo loop: with firmware, a rig and a logger that PACE is not told of."""

from dataclasses import dataclass, field

import mujoco
import numpy as np

from support import rigs

RATE = 2000  # Hz of the drive's own loop
JOINTS = ["hip", "thigh", "calf"]
POSTURE = np.array([0, 0.8, -1.6])
LEG = """
<mujoco><compiler angle="radian"/><option timestep="0.0005"/><worldbody><body name="base" pos="0 0 1">
  <inertial pos="0 0 0" mass="7" diaginertia="0.03 0.1 0.1"/>
  <body name="hip" pos="0.2 0.05 0"><inertial pos="0 0 0" mass="0.7" diaginertia="5e-4 9e-4 6e-4"/>
    <joint name="hip" axis="1 0 0" range="-1 1" actuatorfrcrange="-24 24"/>
    <body name="thigh" pos="0 0.09 0"><inertial pos="0 -0.02 -0.035" mass="1.1" diaginertia="6e-3 6e-3 1e-3"/>
      <joint name="thigh" axis="0 1 0" range="-1.5 3.4" actuatorfrcrange="-24 24"/>
      <body name="calf" pos="0 0 -0.21"><inertial pos="0.005 0 -0.14" mass="0.25" diaginertia="1.5e-3 1.5e-3 5e-5"/>
        <joint name="calf" axis="0 1 0" range="-2.7 -0.8" actuatorfrcrange="-45 45"/>
</body></body></body></body></worldbody></mujoco>"""

# Each kind draws its size. The model has no term for the last two.
KINDS = {
    "reads_after_sleeping": lambda random: True,
    "commands_stamped_late": lambda random: random.uniform(0.003, 0.012),  # s
    "slow_clock": lambda random: random.uniform(1.02, 1.12),
    "velocity_filter": lambda random: random.uniform(0.001, 0.008),  # s
    "torque_lag": lambda random: random.uniform(0.001, 0.005),  # s
    "cable": lambda random: random.uniform(0.3, 3, 3) * random.permutation([1, *random.integers(2, size=2)]),  # N m/rad
    "flexible_stand": lambda random: random.uniform(8, 25),  # Hz at which the base rings
    "foot_mass": lambda random: random.uniform(0.01, 0.08),  # kg
    "true_kp": lambda random: random.uniform(0.87, 1.13),  # of the stated one
    "true_kd": lambda random: random.uniform(0.75, 1.25),
    "drag": lambda random: random.uniform(0.001, 0.004),  # N m per (rad/s)²
    "cogging": lambda random: random.uniform(0.02, 0.1),  # N m
    "warming": lambda random: random.uniform(0.05, 0.25),  # the share by which friction falls during a run
}


@dataclass(frozen=True)
class Lab:
    true: dict  # the joints' values
    kp: float
    kd: float
    steps: int  # of the drive's loop in one row of the log
    noise: float
    kinds: dict = field(default_factory=dict)


def draw(seed, kinds=()):
    random = np.random.default_rng([seed, 26])
    middle = {"armature": [0.009, 0.01, 0.027], "damping": [0.1, 0.11, 0.23], "friction": [0.19, 0.16, 0.55]}
    true = {name: np.array(middle[name]) * random.uniform(0.7, 1.4, 3) for name in rigs.KINDS}
    true["delay"] = random.integers(2, 15) / RATE
    settings = random.uniform(20, 35), random.uniform(0.4, 0.9), random.choice([4, 5, 10]), random.uniform(1e-4, 3e-4)
    return Lab(true, *settings, {kind: KINDS[kind](random) for kind in kinds})


def record(lab, seed, seconds=12, other_gains=None):
    """The arrays of a chirp, and of held-out sines. With `other_gains`, steps at that multiple follow the chirp."""
    random, period = np.random.default_rng([seed, 27]), lab.steps / RATE
    time = np.arange(round(seconds / period)) * period
    fade = (2 * np.minimum(time, seconds - time)).clip(max=1)
    run = (fade * np.sin(2 * np.pi * (0.1 * time + 5.9 * time**2 / (2 * seconds))))[:, None] * [0.2, 0.25, -0.25]
    scales = np.ones((len(run), 2))
    time = np.arange(round(4 / period))[:, None, None] * period
    sines = 0.06 * np.sin(2 * np.pi * random.uniform(0.5, 4, (3, 3)) * time).sum(axis=-1) * time[..., 0].clip(max=1)
    if other_gains:
        steps = np.repeat(random.uniform(-0.1, 0.1, (8, 3)), round(0.5 / period), axis=0)
        run, scales = np.vstack([run, steps]), np.vstack([scales, np.full((len(steps), 2), other_gains)])
    return _log(lab, POSTURE + run, scales, random), _log(lab, POSTURE + sines, np.ones((len(sines), 2)), random)


def _model(lab):
    spec = mujoco.MjSpec.from_string(LEG)
    for at, joint in enumerate(spec.joints):
        joint.armature, joint.damping[0], joint.frictionloss = (lab.true[name][at] for name in rigs.KINDS)
    if mass := lab.kinds.get("foot_mass"):
        spec.body("calf").add_body(pos=[0, 0, -0.21]).add_geom(size=[0.01, 0, 0], mass=mass, contype=0, conaffinity=0)
    for axis, inertia in ((0, 0.08), (1, 0.2)) if (frequency := lab.kinds.get("flexible_stand")) else ():
        speed, hinge = 2 * np.pi * frequency, spec.body("base").add_joint(axis=np.eye(3)[axis])
        hinge.stiffness[0], hinge.damping[0] = inertia * speed**2, 0.1 * inertia * speed
    return spec.compile()


def _log(lab, target, scales, random):
    model, get, step = _model(lab), lab.kinds.get, 1 / RATE
    model.opt.timestep = step * get("slow_clock", 1)
    data, settling, late = mujoco.MjData(model), RATE, round(lab.true["delay"] * RATE)
    position, velocity, force = data.qpos[-3:], data.qvel[-3:], data.qfrc_applied[-3:]
    sent, gains = (np.repeat(each, lab.steps, axis=0) for each in (target, scales * [lab.kp, lab.kd]))
    sent = np.pad(sent, ((settling + late, lab.steps), (0, 0)), mode="edge")
    gains = np.pad(gains, ((settling, lab.steps), (0, 0)), mode="edge") * [get("true_kp", 1), get("true_kd", 1)]
    sensing, following = (step / (step + get(kind, 0)) for kind in ("velocity_filter", "torque_lag"))
    cable, cogging, drag = (get(kind, 0) for kind in ("cable", "cogging", "drag"))
    limit = model.jnt_actfrcrange[-3:, 1]
    position[:], sensed, torque, readings = target[0], 0, 0, np.empty((len(gains), 3))
    for k, (kp, kd) in enumerate(gains):
        readings[k] = position
        sensed = sensed + sensing * (velocity - sensed)
        asked = np.minimum(np.maximum(kp * (sent[k] - position) - kd * sensed, -limit), limit)
        torque = torque + following * (asked - torque)
        force[:] = torque - cable * (position - POSTURE - 0.2)
        if cogging or drag:
            force -= cogging * np.sin(42 * position) + drag * velocity * np.abs(velocity)
        if warming := get("warming"):  # the true friction is that of the middle of the run
            model.dof_frictionloss[-3:] = lab.true["friction"] * (1 + warming * (0.5 - k / len(gains)))
        mujoco.mj_step(model, data)
    lead = lab.steps * get("reads_after_sleeping", 0) + round(get("commands_stamped_late", 0) * RATE)
    rows = settling + lead + lab.steps * np.arange(len(target))
    read = readings.take(rows, axis=0, mode="clip") + random.normal(0, lab.noise, target.shape)
    kp, kd = (np.tile(each[:, None], 3) for each in (scales * [lab.kp, lab.kd]).T)
    time = lab.steps / RATE * np.arange(len(target))
    return {"time": time, "target": target, "position": read, "joints": JOINTS, "kp": kp, "kd": kd}
