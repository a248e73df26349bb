"""Whether a recording's base moved, and what is stated about the IMU that says how."""

import numpy as np

from pace.actuator.terms.imu import LATEST
from pace.core.arrays import Floats, latest
from pace.errors import InputError, Notice, listing
from pace.record.clean.exclusion import Exclusion
from pace.record.columns import name_columns
from pace.record.imu import shows_motion
from pace.record.recording import Recording
from pace.robot import Robot
from pace.robot.frames import SensorFrame, base_mounts, turned
from pace.robot.model import tree
from pace.robot.ropes import carrying_joints

LONGEST_SILENCE = 0.04  # s, or three of the IMU's periods
RECOVERY = 0.75  # s in which a replay forgets a stretch with no IMU


def base_moved(robot: Robot, recording: Recording) -> bool:
    """Whether the IMU shows more than its noise. Refuses a robot that is not clamped, and has none."""
    if (imu := recording.imu) is None:
        if robot.mount != "clamped":
            raise InputError(
                f"the robot file says `mount: {robot.mount}`, but {recording.source} has no IMU to say how the base "
                "moved; record again with the IMU, name its topic with `imu`, or clamp it and set `mount: clamped`"
            )
        return False
    return shows_motion(imu.time, imu.gyro, imu.accel)


def for_moving_base(robot: Robot, recording: Recording, notices: list[Notice]) -> Recording:
    """Without the limbs that the ropes pull on, and without the samples that the IMU missed."""
    if recording.on_ground:
        return _where_imu_spoke(recording, notices) if recording.imu else recording
    return _where_imu_spoke(_without_roped_limbs(robot, recording, notices), notices)


def _where_imu_spoke(recording: Recording, notices: list[Notice]) -> Recording:
    assert recording.imu is not None
    imu, time = recording.imu, recording.time
    longest = max(LONGEST_SILENCE, 3 * float(np.median(np.diff(imu.time))))
    before = latest(time, imu.time)
    silent = (np.append(np.diff(imu.time), np.inf)[before] > longest) & (time - imu.time[before] > longest / 2)
    silent |= time < imu.time[0] - longest
    if silent.mean() > 0.5:
        raise InputError(
            f"{recording.source}: the base moved, but the IMU covers only {1 - silent.mean():.0%} of the samples; "
            "record it throughout, or keep the part that it covers with `start` and `end`"
        )
    if silent.any():
        since = time - time[silent][latest(time + LATEST, time[silent])]
        blind = (time + LATEST >= time[silent][0]) & (since < RECOVERY)
        recording = Exclusion(unfitted=blind, unscored=blind).applied_to(recording)
        message = f"{recording.source}: the IMU is silent for {silent.sum() * recording.period:.2g} s; that is left out"
        notices.append(Notice("gap", message))
    return recording


def _without_roped_limbs(robot: Robot, recording: Recording, notices: list[Notice]) -> Recording:
    carrying = carrying_joints(robot)
    if not (pulled := [name for name in recording.joints if name in carrying]):
        return recording
    why = f"the ropes pull on the limb of {listing(pulled, 3)} with a force that nothing measured"
    if len(pulled) == len(recording.joints):
        raise InputError(f"{why}; record another limb, or hold the robot by its base")
    notices.append(Notice("roped_limb", f"{why}, so it is left out; to fit it, hold the robot by its base"))
    return name_columns(recording, [name for name in recording.joints if name not in pulled])


def mountings(robot: Robot, recording: Recording) -> dict[str, SensorFrame]:
    """How the IMU may sit on the base, by where that is from. Only the first is stated, if there are several."""
    assert recording.imu is not None
    frames, name = base_mounts(robot), recording.imu.frame.lstrip("/")
    if robot.ros.imu_rpy:
        return {"the robot file's ros.imu_rpy": turned(robot.ros.imu_rpy)}
    if name in frames:
        return {f"the model's {name}": frames[name]}
    model = robot.model
    if any(model.body(body).name == name and tree.chain(model, body) for body in range(1, model.nbody)):
        raise InputError(
            f"the IMU of {recording.source} is on {name}, which a joint moves; record the one on "
            f"{model.body(robot.base).name}, and choose it with `imu`"
        )
    called_imu = {f"the model's {name}": frame for name, frame in frames.items() if "imu" in name.lower()}
    return {"the base's axes": turned((0, 0, 0))} | called_imu


def stated_place(robot: Robot, recording: Recording) -> Floats | None:
    assert recording.imu is not None
    if recording.imu.position is None and robot.ros.imu_xyz and not (recording.simulated and recording.robot):
        return np.array(
            robot.ros.imu_xyz
        )  # PACE's simulated robot has its IMU in a place of its own, whatever that says
    return recording.imu.position


def base_summary(recording: Recording) -> dict[str, float]:
    """How much the base moved, as the RMS of its angular speed in rad/s and of the accelerometer about its mean."""
    assert recording.imu is not None
    sizes = (float(np.linalg.norm(signal.std(axis=0))) for signal in (recording.imu.gyro, recording.imu.accel))
    return dict(zip(("angular_speed", "acceleration"), sizes, strict=True))
