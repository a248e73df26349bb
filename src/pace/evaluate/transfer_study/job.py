"""`transfer`: walks a policy on what it was trained on and on a robot's fit, and judges the difference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, stacked
from pace.dynamics import MAX_STEP, Dynamics, Simulation
from pace.errors import InputError, Notice, listing
from pace.evaluate.playback import fast_gait_notices
from pace.evaluate.transfer_study.criteria import Criteria
from pace.evaluate.transfer_study.result import Transfer
from pace.evaluate.transfer_study.sensitivity import by_term, margins
from pace.evaluate.transfer_study.trials import MAX_TRIALS, MIN_TRIALS, Course, Scores
from pace.evaluate.transfer_study.what_if import with_load, with_no_load_at_hips
from pace.policy import Policy
from pace.policy.robot_settings import with_settings_of
from pace.robot import Robot
from pace.robot.energy import default_motor_notices
from pace.sim.convert import with_delay_moved
from pace.sim.drives import overruled_by, with_drives, with_motors_of
from pace.sim.loop import drive_size
from pace.sim.other_gains import alternatives, unseen_gains_notices
from pace.sim.scene import Scene, make_scene
from pace.sim.walking import FINE_STEP
from pace.task.command_limits import CommandLimits, find_command_limits
from pace.task.command_range import error_scale
from pace.task.rollout import robot_of, values_for, walking_simulation
from pace.trust import check_fit

MORE_TRIALS = 4  # times as many, where the first leave the verdict to chance
FASTEST_EXPLICIT = 1100.0  # Hz; a PD law that runs faster counts as a fast drive


def transfer(
    policy: Policy,
    dynamics: Dynamics,
    trained_on: Dynamics | None = None,
    *,
    robot: Robot | None = None,
    base_mass: float | None = None,
    base_com: Sequence[float] | None = None,
    trials: int = 64,
    seed: int = 0,
    force: bool = False,
) -> Transfer:
    """Say whether a policy will work on the robot that a fit describes, by walking it in simulation.

    Args:
        policy: From `load_policy`.
        dynamics: The robot's fit.
        trained_on: By default the fit that the policy carries, or else the model's own joints.
        robot: By default the one that the policy carries. Its gains, limits and latency are simulated on the fit.
        base_mass: Asks what a load would do: kg on the base beyond the model's, in place of the fit's own load.
            The result then has no record for a deployment.
        base_com: Where that load sits: x, y and z in the base's frame, in m. By default at the base's centre of mass.
        trials: On each of the two, from 16 to 1024. Where those leave the verdict to chance, more are walked.
        seed: Of the commands, the pushes and the noise.
        force: Go by a fit that is not to be trusted.

    Raises:
        InputError: The robot or the dynamics lack a joint of the policy's.
        UnsafeError: The fit is not to be trusted.
    """
    if seed < 0 or not MIN_TRIALS <= trials <= MAX_TRIALS:
        raise InputError(f"give {MIN_TRIALS} to {MAX_TRIALS} `trials`, and a `seed` of 0 or more")
    reference, caveats = trained_on or policy.metadata.dynamics, check_fit(dynamics, force, "go by it")
    own_robot = robot_of(policy, None if policy.metadata.robot else robot)
    deployed, mismatches = with_settings_of(policy, robot)
    robot = robot_of(deployed, robot) if robot else own_robot
    for given_fit in filter(None, (dynamics, reference)):
        if lacking := [name for name in robot.driven if name not in given_fit.joints]:
            raise InputError(f"the dynamics lack {listing(lacking, 4)}; give a fit of every joint of this robot")
    real, weaker = _as_fitted(robot, dynamics)
    if is_what_if := base_mass is not None or base_com is not None:
        dynamics = with_load(dynamics, robot, base_mass, base_com)

    limits = find_command_limits(deployed.on(dynamics), robot)
    course = Course(limits if limits.shown else CommandLimits.as_trained(policy.metadata), seed)
    exact, coarse = _exact(policy, dynamics), _no_finer_than(MAX_STEP, policy).with_friction_of(dynamics)
    walk_on = partial(_walk_until_sure, course, trials, deployed, real)

    trained = fitted = walk_on(dynamics, exact)
    if reference != dynamics or mismatches or weaker or robot is not own_robot:
        scene = make_scene(with_motors_of(own_robot, reference), _exact(policy, reference))
        values, position = values_for(policy, scene, reference)
        trained = course.run(policy, scene, position, {"": values}, trials)[""]
    criteria = Criteria.beside(trained, course.commands, error_scale(policy.metadata.commands))
    has_intervals = any(
        parameter.low is not None or parameter.high is not None for parameter in dynamics.parameters.values()
    )
    others = {} if criteria.faults(fitted) else alternatives(dynamics, robot, robot.driven)
    caveats += unseen_gains_notices(dynamics, robot, "the policy", robot.driven)
    caveats += fast_gait_notices(dynamics, fitted.gait)

    scene = make_scene(real, coarse)
    run, values = partial(course.run, deployed, scene, dynamics.delay_position), values_for(policy, scene, dynamics)[0]
    before, after = (
        with_no_load_at_hips(end, robot) for end in (_placed(policy, scene, reference, dynamics.delay_position), values)
    )
    result = Transfer(
        policy=policy,
        robot=robot,
        fit=dynamics,
        reference=reference,
        command_limits=limits,
        criteria=criteria,
        trained_on=trained,
        fitted=fitted,
        intervals=walk_on(dynamics, exact, across_intervals=True) if has_intervals else None,
        alternatives={name: walk_on(other, coarse) for name, other in others.items()},
        mismatches=mismatches,
        caveats=caveats,
        warnings=overruled_by(dynamics, robot) + weaker + default_motor_notices(robot, "the power"),
        by_term=by_term(run, before, after, criteria, trials // 4),
        margins={},
        is_what_if=is_what_if,
    )
    sizes = drive_size(real, real.driven) * real.column("unit_scale", real.driven)
    return replace(result, margins=margins(run, values, sizes, criteria)) if result.good else result


def _walk_until_sure(
    course: Course,
    trials: int,
    policy: Policy,
    robot: Robot,
    fit: Dynamics,
    simulation: Simulation,
    across_intervals: bool = False,
) -> Scores:
    scene = make_scene(robot, simulation)
    values, position = values_for(policy, scene, fit)
    for count in sorted({trials, min(MORE_TRIALS * trials, MAX_TRIALS)}):
        drawn = _across_intervals(policy, scene, fit, count, course.seed) if across_intervals else values
        scores = course.run(policy, scene, position, {"": drawn}, count)[""]
        if not Criteria.is_left_to_chance(scores):
            break
    return scores


def _as_fitted(robot: Robot, fit: Dynamics) -> tuple[Robot, list[Notice]]:
    """A drive gives no more than the fit says, whatever the policy was told."""
    limits = {name: effort_limit for name, effort_limit in fit.effort_limits().items() if name in robot.driven}
    lower = {name: limit for name, limit in limits.items() if limit < 0.99 * robot.joint(name).effort_limit}
    robot = with_motors_of(with_drives(robot, list(lower), None, None, list(lower.values()) or None), fit)
    message = f"the fit has lower effort limits than the policy on {listing(lower, 4)}, and those are simulated"
    return robot, [Notice("weaker_drives", message)] if lower else []


def _exact(policy: Policy, dynamics: Dynamics | None) -> Simulation:
    own = walking_simulation(policy, dynamics)
    explicit = own.servo_rate is not None and own.servo_rate < FASTEST_EXPLICIT
    coarser = _no_finer_than(FINE_STEP, policy).with_friction_of(dynamics)
    return own if explicit or own.tick > 0.9 * FINE_STEP else coarser


def _no_finer_than(step: float, policy: Policy) -> Simulation:
    """A fast drive, at the longest step up to this one that divides the policy's."""
    period = 1 / policy.metadata.policy_rate
    return Simulation(step=period / np.ceil(period / step - 1e-6), integrator="midpoint")


def _across_intervals(policy: Policy, scene: Scene, fit: Dynamics, trials: int, seed: int) -> Values:
    """In each trial, one of the robots that the fit's data allows.

    A file that stores none has each term within its interval: equally far along on all joints, unless it has a sign.
    """
    if draws := fit.drawn():
        every = stacked([values_for(policy, scene, draw)[0] for draw in draws], len(scene.mounted.joints))
        return {name: stack[(np.arange(trials) + seed) % len(draws)] for name, stack in every.items()}
    (low, _), (high, _) = (values_for(policy, scene, fit, end) for end in ("low", "high"))
    random, drawn = np.random.default_rng([seed, 1]), {}
    for name in low:
        term = TERMS[name]
        apart = np.isinf(term.least) and not term.shared
        share = random.random((trials, len(low[name]) if apart else 1))
        drawn[name] = (low[name] + share * (high[name] - low[name])).clip(term.least, term.most)
    return drawn


def _placed(policy: Policy, scene: Scene, dynamics: Dynamics | None, position: DelayPosition) -> Values:
    """Its values, with the delay in this position."""
    values, own = values_for(policy, scene, dynamics)
    kp, kd = (scene.robot.column(gain, scene.mounted.joints) for gain in ("effective_kp", "effective_kd"))
    return values if own == position else with_delay_moved(values, own, kp, kd)
