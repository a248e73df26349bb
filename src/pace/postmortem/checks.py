"""The causes that a run may have, each from one kind of evidence."""

from collections.abc import Iterator

import numpy as np

from pace.core.arrays import interpolate
from pace.core.constants import GRAVITY
from pace.dynamics import Cause
from pace.errors import sentence
from pace.policy import Policy
from pace.policy.policy import LATENCY_RANGE
from pace.policy.robot_settings import both_sides
from pace.postmortem.comparison import Comparison
from pace.postmortem.mistakes import Mistake
from pace.postmortem.run import Run
from pace.record import Recording
from pace.robot.imu_check import MIN_WATCHED_TURN, ImuLog, check_at_rest, check_in_motion

RATE_TOLERANCE = 0.1
GAIN_TOLERANCE = 0.05
MAX_SWAY = 0.15  # rad RMS
GYRO_LAGS = np.linspace(0, 0.3, 31)  # s
GRAVITY_TOLERANCE = 0.2  # by which an accelerometer's mean over a walk may miss gravity
EARLY_RESPONSE = 0.15  # of a joint's response to a target, that comes ahead of the target's row


class RunCause(Cause):
    term: str  # of the observation; or "action", "history", or what else differs
    kind: str  # such as scale, sign, order, history or clip


def of_mistake(mistake: Mistake, joints: list[str]) -> RunCause:
    did, fix = mistake.explained()
    affected = [name for name in mistake.affected() if name in joints]
    message = f"The runtime {did}."
    return RunCause(code=mistake.code, term=mistake.term, kind=mistake.kind, joints=affected, message=message, fix=fix)


def of_sensors(recording: Recording, until: float) -> Iterator[RunCause]:
    """Sensors that contradict each other in the first `until` seconds. A fall's impacts would mislead."""
    for notice in recording.notices:
        if notice.code == "speed_disagrees":
            message = sentence(notice.message.removeprefix(f"{recording.file_name}: ").partition(". ")[0])
            fix = "Check the speeds' order, unit, sign and gear ratio in the driver."
            yield RunCause(code="observation", term="velocity", kind="sensor", joints=[], message=message, fix=fix)
    imu = recording.imu
    if imu is None or imu.orientation is None or (kept := imu.time < recording.time[0] + until).sum() < 20:
        return
    log = ImuLog(imu.time[kept], imu.orientation[kept], imu.gyro[kept], imu.accel[kept])
    # Over a second or more, the acceleration of a base that does not tumble averages out.
    middle = log.orientation[np.argmax(log.up() @ log.up().mean(axis=0))]
    is_steady = np.ptp(log.time) > 1 and log.acceleration.any() and np.linalg.norm(log.up().std(axis=0)) < MAX_SWAY
    at_rest = check_at_rest(middle, log.acceleration.mean(axis=0)) if is_steady else None
    if (wrong := at_rest or check_in_motion(log, MIN_WATCHED_TURN)) is None:
        return
    finding, _, fix = wrong.message.partition(": ")
    if not at_rest and (lag := _gyro_lag(log)):
        finding, fix = f"the gyro lags the orientation by about {lag * 1e3:.0f} ms", "give the policy the raw gyro"
    term = "gravity" if at_rest or "quaternion" in fix else "angular_velocity"
    yield RunCause(
        code="observation", term=term, kind="sensor", joints=[], message=sentence(finding), fix=sentence(fix)
    )


def of_accelerometer(run: Run, until: float) -> Iterator[RunCause]:
    """Of a policy that observes it. Over a second or more of walking, its mean is gravity."""
    walked = run.steps[run.time[run.steps] < until]
    if "accelerometer" not in {*run.signals} - {*run.unlogged} or not len(walked) or np.ptp(run.time[walked]) < 1:
        return
    if (
        abs((size := np.linalg.norm(run.signals["accelerometer"][walked].mean(axis=0))) / GRAVITY - 1)
        > GRAVITY_TOLERANCE
    ):
        message = f"The accelerometer reads {size:.2g} on average, and gravity is {GRAVITY} m/s²."
        fix = "Give it in m/s², with gravity left in."
        yield RunCause(code="observation", term="accelerometer", kind="sensor", joints=[], message=message, fix=fix)


def _gyro_lag(log: ImuLog) -> float | None:
    """The delay at which it is most like the orientation's rate, if it is clearly less so with none."""
    rate = np.gradient(log.turn_by_orientation(), log.time, axis=0)
    likeness = (
        [np.corrcoef(interpolate(log.time - lag, log.time, rate).ravel(), log.gyro.ravel())[0, 1] for lag in GYRO_LAGS]
        if np.ptp(rate) and np.ptp(log.gyro)
        else [0.0]
    )
    return float(GYRO_LAGS[np.argmax(likeness)]) if max(likeness) > max(likeness[0] + 0.2, 0.4) else None


def of_gains(run: Run, policy: Policy) -> Iterator[RunCause]:
    about = policy.metadata
    for name, logged in (run.gains or {}).items():
        trained = np.array(getattr(about, name))
        wrong = ~np.isclose(logged, trained, rtol=GAIN_TOLERANCE)
        if sides := both_sides(name, about.joints, trained.tolist(), np.where(wrong, logged, trained).tolist(), "log"):
            joints = np.compress(wrong, about.joints).tolist()
            message, fix = f"The drives did not run the policy's gains. {sides}.", f"Send the policy's {name}."
            yield RunCause(code="gains", term=name, kind="scale", joints=joints, message=message, fix=fix)


def of_timing(run: Run, policy: Policy, latency: float | None) -> Iterator[RunCause]:
    """Only for a run whose targets have been reproduced, which shows that its steps are the policy's."""
    about, rate = policy.metadata, 1 / run.step_period
    # Steps in which no target moved are not seen, so the shortest intervals must be off too.
    fastest = 1 / (np.quantile(np.diff(run.time[run.steps]), 0.25) + 1e-9)
    if rate > (1 + RATE_TOLERANCE) * about.policy_rate or max(rate, fastest) < (1 - RATE_TOLERANCE) * about.policy_rate:
        message = f"The runtime steps the policy at {rate:.3g} Hz, and training at {about.policy_rate:g} Hz."
        fix = f"Step it every {1e3 / about.policy_rate:g} ms."
        yield RunCause(code="latency", term="rate", kind="rate", joints=[], message=message, fix=fix)
    limit = LATENCY_RANGE[1] * about.policy_latency
    if latency and run.is_late(latency, about.policy_latency):
        message = (
            f"Each target was logged {latency * 1e3:.3g} ms after its readings. "
            f"The policy is made for {about.policy_latency * 1e3:g} ms (limit {limit * 1e3:g})."
        )
        fix = "Send each target as soon as it is computed, or train with that policy_latency in the robot file."
        yield RunCause(code="latency", term="latency", kind="latency", joints=[], message=message, fix=fix)


def measured_latency(run: Run, compared: Comparison) -> float | None:
    """None where the log cannot show it, as when each step is one row, which hides the time in between."""
    if run.latency is not None or compared.lag is None:
        return run.latency
    if run.has_rows_between_steps:
        return max(compared.lag, 0.0)
    lag = compared.lag - run.period * _responds_early(run)
    return lag if lag > 0.75 * run.period else None


def _responds_early(run: Run) -> bool:
    """Whether a row holds the readings that follow its target, as where a logger writes at the end of a step.

    Then the joints' speed changes with a target before its row, and not only with the target of the row before.
    """
    rows = run.steps[run.steps > 2]
    position, velocity = run.signals["position"], run.signals["velocity"]
    columns = np.stack([*(run.target[rows - age] for age in range(3)), position[rows - 1], velocity[rows - 1]], axis=-1)
    columns, change = columns - columns.mean(axis=0), velocity[rows] - velocity[rows].mean(axis=0)
    slopes = np.array([np.linalg.lstsq(columns[:, at], change[:, at], rcond=None)[0] for at in range(change.shape[1])])
    early, in_time = np.median(slopes[:, :2], axis=0)
    return bool(early > EARLY_RESPONSE * (abs(early) + abs(in_time)))
