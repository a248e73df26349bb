"""Plays an excitation on a simulated robot, through the same servo that a fit replays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.arrays import Floats, Mask
from pace.control import protect
from pace.dynamics import Dynamics, Simulation
from pace.errors import InputError, Notice, listing
from pace.excite.plan import Segment, targets
from pace.record import Recording, make_recording
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.match import Overrides
from pace.sim.replay import Drive, Launch, replay
from pace.sim.rig import Rig, hang
from pace.sim.score import explicit_law_is_stable
from pace.sim.tape import MAX_TICKS

SETTLING = 1.5  # s at the centre before the recording starts, in which the limbs sag to rest


def simulate(
    robot: Robot,
    segments: Sequence[Segment] = (Segment(),),
    dynamics: Dynamics | None = None,
    *,
    joints: Sequence[str] | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    effort_limit: PerJoint = None,
    servo_rate: float | None = None,
    noise: float = 0.0,
    seed: int = 0,
) -> Recording:
    """Record the segments one after another. With no `dynamics`, the joints have the model's own values.

    `noise` is the standard deviation added to the logged encoder readings, in rad.
    """
    _check(robot, segments, noise, seed)
    names = list(joints or (dynamics.joints if dynamics else robot.driven))
    if not names or len(set(names)) < len(names):
        raise InputError("name each joint to excite once, with --joints or in the robot file")
    flags = Overrides(names, kp, kd, effort_limit)
    stiffness, damping, effort = (
        np.array([flags.by_joint(flag, names).get(name, getattr(robot.joint(name), default)) for name in names])
        for flag, default in (("kp", "trial_kp"), ("kd", "trial_kd"), ("effort_limit", "effort_limit"))
    )
    servo_rate = robot.servo_rate if servo_rate is None and not dynamics else servo_rate
    simulation = Simulation.choose(
        1 / robot.excitation.rate, robot.excitation.rate if servo_rate is None else servo_rate
    )
    if dynamics and servo_rate is None:
        simulation = dynamics.simulation
    rig = hang(robot, names, simulation, replace(robot.limits(names), effort=effort))
    drive, holdout = _drive(robot, rig, segments, stiffness, damping, seed)
    values = dynamics.values(names) if dynamics else rig.own_values()
    gains, postures = (drive.kp.max(axis=0), drive.kd.max(axis=0)), drive.target[:: len(holdout) // 16 + 1]
    if not dynamics and servo_rate is None and not explicit_law_is_stable(rig, values, *gains, postures):
        rig = rig.with_fast_servo()

    tick = rig.simulation.tick
    launch = Launch.afresh(np.zeros(1, dtype=int), drive.target[:1], np.zeros((1, len(names))))
    batch = {name: value[None] for name, value in values.items()}
    delay_position = dynamics.delay_position if dynamics else "command"
    position = replay(rig, drive, batch, delay_position, launch, len(holdout), protected=False)[0]
    if not np.abs(position - drive.target).max() < 2 * np.pi:
        raise InputError("the simulated robot ran away; check its gains, its effort limits and the dynamics")
    logged = slice(round(SETTLING / tick), None)
    time = tick * np.arange(len(holdout[logged]))
    recording = make_recording(
        time,
        protect(drive.target, position, rig.limits)[logged],
        position[logged] + noise * np.random.default_rng([seed, 1]).standard_normal((len(time), len(names))),
        names,
        kp=drive.kp[logged],
        kd=drive.kd[logged],
        holdout=holdout[logged],
        angle_unit="rad",
    )
    guessed = [
        name
        for name in names
        if (kp is None and robot.joint(name).kp is None) or (kd is None and robot.joint(name).kd is None)
    ]
    notices = [Notice("guessed_gains", f"no gains are stated for {listing(guessed, 4)}; simulated with guessed ones")]
    return replace(
        recording,
        servo_rate=rig.simulation.servo_rate,
        firmware=robot.firmware,
        simulated=True,
        source="the simulated recording",
        notices=recording.notices + tuple(notices if guessed else []),
    )


def _check(robot: Robot, segments: Sequence[Segment], noise: float, seed: int) -> None:
    if not 0 <= noise <= 0.1:
        raise InputError(f"--noise is {noise:g}; give 0 to 0.1, in radians")
    if seed < 0:
        raise InputError(f"--seed is {seed}; give 0 or more")
    fastest = robot.excitation.rate / 4
    for segment in segments:
        if segment.duration is not None and not 1 <= segment.duration <= 3600:
            raise InputError(f"--duration is {segment.duration:g}; give 1 to 3600 seconds")
        if segment.frequency is not None and not 0 < segment.frequency <= fastest:
            raise InputError(f"--frequency is {segment.frequency:g}; give more than 0 and at most {fastest:g} Hz")


def _drive(
    robot: Robot, rig: Rig, segments: Sequence[Segment], kp: Floats, kd: Floats, seed: int
) -> tuple[Drive, Mask]:
    """The commands at each tick, settling time included, and which ticks are held out."""
    tick = rig.simulation.tick
    counts = [round((segment.duration or robot.excitation.duration) / tick) for segment in segments]
    if sum(counts) > MAX_TICKS:
        raise InputError(f"that is more than {MAX_TICKS:,} steps; lower --duration or --servo-rate")
    settling = round(SETTLING / tick)
    clocks: list[Floats] = [tick * np.arange(count, dtype=float) for count in counts]
    clocks[0] = np.concatenate([np.zeros(settling), clocks[0]])
    counts[0] += settling
    target = np.concatenate(
        [
            targets(robot, rig.joints, *pair, seed + index)
            for index, pair in enumerate(zip(segments, clocks, strict=True))
        ]
    )
    scale = np.repeat([segment.gain_scale for segment in segments], counts)[:, None]
    return Drive(target, scale * kp, scale * kd), np.repeat([segment.holdout for segment in segments], counts)
