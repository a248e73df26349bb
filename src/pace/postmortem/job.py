"""`explain_run`: compares the actions, then checks the sensors, then fits the walk."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pace.dynamics import Dynamics
from pace.errors import InputError, Notice
from pace.policy import Policy
from pace.policy.policy import parse_policy
from pace.postmortem import checks
from pace.postmortem.comparison import Comparison, compare_actions
from pace.postmortem.result import Failure, Postmortem
from pace.postmortem.run import Run, run_of_deployment, run_of_recording
from pace.postmortem.walk import WalkStudy, study_walk
from pace.record import ReadOptions, Recording, read_recording
from pace.record.columns import name_columns
from pace.record.io.bag.deployment import read_deployed
from pace.robot import Robot
from pace.task.rollout import robot_of

FALLING = 0.5  # s before a failure, which are no walk any more
LONGEST_WALK = 30.0  # s that are fitted
SAME_SENSOR = {name: {name} for name in ("velocity", "accelerometer")} | dict.fromkeys(
    ("gravity", "angular_velocity"), frozenset({"gravity", "angular_velocity"})
)


def explain_run(
    log: str | Path,
    policy: Policy,
    *,
    robot: Robot | None = None,
    dynamics: Dynamics | None = None,
    options: ReadOptions | None = None,
    fit_walk: bool = True,
) -> Postmortem:
    """Say why a policy's run went wrong, or that its log shows nothing wrong.

    Args:
        log: From any runtime, in a format that `read_recording` takes, or a deployment's bag.
        policy: The one that ran, from `load_policy`.
        robot: By default the one that the policy carries.
        dynamics: The robot's fit, in place of a fit of this walk.
        options: What the log does not say itself.
        fit_walk: False stops after the actions and the sensors.

    Raises:
        InputError: The log cannot be read, or lacks one of the policy's joints.
    """
    path, options, robot = Path(log), options or ReadOptions(), robot_of(policy, robot)
    run, recording = _read(path, options, policy, robot)
    failure = _failure(run, robot)
    until = np.inf if failure is None else failure.time - FALLING
    compared = compare_actions(run, policy, robot, until + 2 * FALLING)
    sensors = [*checks.of_sensors(recording, until), *checks.of_accelerometer(run, until)] if recording else []
    result = Postmortem(run, policy, robot, failure, compared)
    if isinstance(compared, Comparison):
        result = _with_causes(result, compared, sensors)
    else:
        result = replace(result, suspects=sensors)
    result = replace(result, causes=[*result.causes, *checks.of_gains(run, policy)])
    if result.causes or not (fit_walk and (isinstance(compared, str) or compared.agrees)):
        return result
    try:
        walked = dynamics or _walk(path, options, run, until)
    except InputError as error:
        return replace(result, walk=WalkStudy([f"The walk could not be fitted: {error}."]))
    return replace(result, walk=study_walk(walked, policy, robot, failed=failure is not None))


def _read(path: Path, options: ReadOptions, policy: Policy, robot: Robot) -> tuple[Run, Recording | None]:
    """A deployment has checked its own sensors."""
    if (deployed := read_deployed(path)) is None:
        recording = _recording(path, options)
        notices = [
            notice for notice in recording.notices if notice.code in ("lost_data", "gap", "unused", "unit_mismatch")
        ]
        return replace(run_of_recording(recording, policy, robot), notices=notices), recording
    if any(vars(options).values()):
        raise InputError(f"{path} is a deployment's bag, which says itself how it is read; leave those options out")
    own = parse_policy(deployed.policy, path)
    run = run_of_deployment(deployed, own, policy)
    if own.sha256 != policy.sha256:
        other = Notice("other_policy", "the bag carries another policy than `policy`, so their actions may differ")
        run = replace(run, notices=[other, *run.notices])
    return run, None


def _recording(path: Path, options: ReadOptions) -> Recording:
    recording = read_recording(path, replace(options, wild_targets=True))
    return name_columns(recording, options.joints) if options.joints else recording


def _failure(run: Run, robot: Robot) -> Failure | None:
    """The first fall or trip since the policy started."""
    walked = run.time >= run.time[run.steps[0] if len(run.steps) else 0]
    upright = run.tilt <= (limit := robot.ros.tilt_limit)
    failures = [Failure(run.trip[0], "trip", run.trip[1])] if run.trip else []
    if (fallen := ~upright & np.logical_or.accumulate(upright & walked)).any():
        failures.append(Failure(float(run.time[fallen.argmax()]), "fall", f"it tilted past {limit:g} rad"))
    return min(failures, key=lambda failure: failure.time, default=None)


def _with_causes(result: Postmortem, compared: Comparison, sensors: list[checks.RunCause]) -> Postmortem:
    """A sensor that is wrong in the log is a cause only if the policy got it so. Otherwise only the log is wrong."""
    run, policy = result.run, result.policy
    mistakes = [checks.of_mistake(mistake, policy.metadata.joints) for mistake in compared.mistakes]
    if not compared.is_explained:
        return replace(result, suspects=[*sensors, *mistakes])
    doubted = {term for sensor in sensors for term in SAME_SENSOR[sensor.term]}
    converted = {mistake.term for mistake in mistakes} & doubted
    only_logged = [sensor for sensor in sensors if converted & SAME_SENSOR[sensor.term]]
    latency = checks.measured_latency(run, compared)
    causes = [
        *(mistake for mistake in mistakes if mistake.term not in converted),
        *(sensor for sensor in sensors if sensor not in only_logged),
        *checks.of_timing(run, policy, latency),
    ]
    suspects = [*only_logged, *(mistake for mistake in mistakes if mistake.term in converted)]
    return replace(result, causes=causes, suspects=suspects, latency=latency)


def _walk(path: Path, options: ReadOptions, run: Run, until: float) -> Recording:
    """The policy's last seconds before it began to fail."""
    walking = run.time[run.steps] if len(run.steps) else run.time
    last = min(until, walking[-1])
    first, start = max(walking[0], last - LONGEST_WALK), options.start or 0
    if last - first < 1:
        raise InputError("the robot walked for less than a second")
    return _recording(path, replace(options, start=start + first, end=start + last))
