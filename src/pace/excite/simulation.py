"""Plays an excitation on a simulated robot, through the same servo that a fit replays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.actuator.servo import protect
from pace.dynamics import Dynamics, Simulation
from pace.errors import InputError, Notice
from pace.excite.design import designed
from pace.excite.plan import Segment, chosen_joints, scaled
from pace.excite.rehearsal import limits_passed, motion_of
from pace.excite.schedule import SETTLING, lay_out
from pace.excite.variants import Variant
from pace.problem.score import explicit_law_is_stable
from pace.record import Recording, make_recording
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.robot.firmware_units import in_si
from pace.robot.model import tree
from pace.robot.snapshot import snapshot
from pace.sim.drives import guessed_gains, with_drives, with_motors_of
from pace.sim.model import build
from pace.sim.mounts.ropes import BASE_STATE, hanging_mount, imu_readings
from pace.sim.replay import play

IMU_NOISE = (0.005, 0.05)  # rad/s and m/s², in each reading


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
    scale: float = 1.0,
) -> Recording:
    """Record the segments one after another, on a simulated robot that hangs as its robot file says.

    Args:
        robot: From `load_robot`. Its excitation settings give the rate and the amplitudes.
        segments: The signals to play.
        dynamics: Of the simulated joints. With none, they have the model's own values.
        joints: Those to excite. By default the fit's, or else every driven one.
        kp: N m/rad, for each joint or one for all, in place of the robot's.
        kd: N m s/rad, likewise.
        effort_limit: N m, likewise.
        servo_rate: Hz of the PD law. By default the fit's, the robot's, or else the excitation's rate.
        noise: The standard deviation added to the logged encoder readings, in rad.
        seed: Of the noise and of the steps.
        scale: Multiplies every amplitude.

    Raises:
        InputError: An argument cannot be used, or the simulated robot ran away.
        UnsafeError: No designed signal stays within the limits.
    """
    if not 0 <= noise <= 0.1:
        raise InputError(f"`noise` is {noise:g}; give 0 to 0.1, in radians")
    names = chosen_joints(robot, joints or (dynamics.joints if dynamics else None))
    robot = in_si(with_drives(robot, names, kp, kd, None), dynamics)
    robot = with_drives(with_motors_of(robot, dynamics), names, None, None, effort_limit)
    segments = designed(robot, names, segments, dynamics)
    robot = scaled(robot, scale)
    stiffness, damping = robot.column("effective_kp", names), robot.column("effective_kd", names)
    servo_rate = robot.servo_rate if servo_rate is None and not dynamics else servo_rate
    simulation = Simulation.choose(
        1 / robot.excitation.rate, robot.excitation.rate if servo_rate is None else servo_rate
    ).with_friction_of(dynamics)
    if dynamics and servo_rate is None:
        simulation = dynamics.simulation
    mounted = build(robot, hanging_mount(robot), names, simulation)
    commands, holdout = lay_out(robot, mounted, segments, stiffness, damping, seed)
    values, delay_position = mounted.values_of(dynamics)
    gains, postures = (commands.kp.max(axis=0), commands.kd.max(axis=0)), commands.target[:: len(holdout) // 16 + 1]
    if not dynamics and servo_rate is None and not explicit_law_is_stable(mounted, values, *gains, postures):
        mounted = mounted.with_fast_servo()

    tick = mounted.simulation.tick
    base = np.zeros((len(holdout), BASE_STATE))
    position = play(mounted, [commands], [values], delay_position, False, base if mounted.base_dofs else None)[0, 0]
    if not np.abs(position - commands.target).max() < 2 * np.pi:
        raise InputError("the simulated robot ran away; check its gains, its effort limits and the dynamics")
    played = Variant("as simulated", values, delay_position, mounted.simulation)
    passed = limits_passed(robot, names, motion_of(mounted, played, commands, position, SETTLING))
    logged = slice(round(SETTLING / tick), None)
    time = tick * np.arange(len(holdout[logged]))
    gyro = accel = None
    if robot.mount != "clamped":
        jitter = np.repeat(IMU_NOISE, 3) * np.random.default_rng([seed, 2]).standard_normal((len(time), 6))
        to_base = tree.rotation(tree.quaternion(robot.ros.imu_rpy or (0, 0, 0)))
        gyro, accel = (vectors @ to_base for vectors in np.hsplit(imu_readings(mounted, base[logged]) + jitter, 2))
    recording = make_recording(
        time,
        protect(commands.target, position, mounted.limits)[logged],
        position[logged] + noise * np.random.default_rng([seed, 1]).standard_normal((len(time), len(names))),
        names,
        kp=commands.kp[logged],
        kd=commands.kd[logged],
        holdout=holdout[logged],
        angle_unit="rad",
        imu_gyro=gyro,
        imu_accel=accel,
        imu_pos=np.zeros(3),
    )
    return replace(
        recording,
        servo_rate=mounted.simulation.servo_rate,
        integrator=mounted.simulation.integrator,
        firmware=robot.firmware,
        simulated=True,
        payload=robot.payload,
        parked={
            name: robot.joint(name).posture
            for name in robot.unsolved_posture
            if name not in names and name in robot.driven
        },
        robot=snapshot(robot),
        ground_truth=dynamics
        and dynamics.model_copy(update={"made_from": {}, "warnings": [], "verdict": None, "rms": {}}),
        source="the simulated recording",
        notices=(*recording.notices, *guessed_gains(robot, names), *_unsafe(passed)),
    )


def _unsafe(passed: Sequence[Notice]) -> list[Notice]:
    if not passed:
        return []
    more = f", and {len(passed) - 1} more like this" if len(passed) > 1 else ""
    advice = "`dry_run=True` says what would be safe"
    return [Notice("past_limit", f"this motion is not safe for a real robot: {passed[0].message}{more}; {advice}")]
