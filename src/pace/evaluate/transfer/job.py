"""`transfer`: walks a policy on what it was trained on and on a robot's fit, and judges the difference."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from pace.dynamics import MAX_STEP, DelayPosition, Dynamics, Simulation
from pace.energy import default_motor_notices
from pace.errors import InputError, Notice, listing
from pace.evaluate.play import fast_gait_notices
from pace.evaluate.transfer.criteria import Criteria
from pace.evaluate.transfer.sensitivity import Effect, Margin, by_term, margins
from pace.evaluate.transfer.trials import Scores, Trials
from pace.evaluate.walk import robot_of, values_for, walking_simulation
from pace.policy import Policy
from pace.policy.transfer_record import TransferRecord
from pace.robot import Robot
from pace.sim.convert import with_delay_moved
from pace.sim.drives import with_drives, with_motors_of
from pace.sim.loop import drive_size
from pace.sim.scene import Scene, make_scene
from pace.sim.walking import FINE_STEP
from pace.terms import TERMS, Values
from pace.trust import doubts

FASTEST_EXPLICIT = 1100.0  # Hz; a PD law that runs faster counts as a fast drive
TELLING_STRAIN = 0.25  # that a term must add to be named


@dataclass(frozen=True)
class Transfer:
    policy: Policy
    robot: Robot
    fit: Dynamics
    reference: Dynamics | None  # what it was trained on, where that is known
    criteria: Criteria
    trained_on: Scores
    fitted: Scores
    intervals: Scores | None  # None for a fit that has none
    by_term: dict[str, Effect]
    margins: dict[str, Margin]  # empty unless the verdict is good
    warnings: Sequence[Notice]

    @property
    def good(self) -> bool:
        return not _reasons(self.criteria, self.fitted, self.intervals)

    @property
    def may_trip(self) -> bool:
        return self.fitted.past_limit > self.criteria.failed

    @property
    def term(self) -> str | None:
        """The one that makes the difference, if one does."""
        return next((name for name, effect in self.by_term.items() if effect.strain > TELLING_STRAIN), None)

    @property
    def reference_name(self) -> str:
        return "the dynamics that it was trained on" if self.reference else "the model's own joints"

    def verdict(self) -> dict[str, Any]:
        reasons, fitted = _reasons(self.criteria, self.fitted, self.intervals), self.fitted
        if self.good:
            summary, steps = "It should work on this robot.", []
            reasons = [
                f"In simulation on the fit it stays up in {round((1 - fitted.falls) * fitted.trials)} of "
                f"{fitted.trials} trials with pushes, and misses its commands by {fitted.velocity_error:.2f} m/s and "
                f"{fitted.yaw_error:.2f} rad/s."
            ]
            if self.may_trip:
                summary = "It should walk on this robot, but may trip a guard."
                reasons.append(
                    f"In {round(fitted.past_limit * fitted.trials)} of them it passes a limit, mostly on "
                    f"{fitted.past_limit_of}, where a deployment would damp. That is not counted as a failure: "
                    "simulated stops are soft, and simulated drives are as strong at any speed."
                )
                steps = ["Start with small commands, and keep the robot in its harness."]
        elif not self.criteria.faults(fitted):
            summary = "The fit is too uncertain to say that it works on this robot."
            steps = ["Narrow the fit's intervals with a faster or longer chirp, and try again."]
        else:
            summary = "It would not work on this robot."
            steps = ["Train it on the fit: `pace export` writes the fit for your trainer."]
        if not self.good and (own := self.criteria.faults(self.trained_on)):
            reasons.append(f"On {self.reference_name} it fails too: it {own[0]}.")
            steps.insert(
                0, "Check its range of commands, and its robot: `pace import --describe` shows what was taken."
            )
        if self.term:
            reasons.append(f"Of the fit's terms, {self.term} makes the most difference.")
        status = "good" if self.good else "bad"
        return {"status": status, "summary": summary, "reasons": reasons, "next_steps": steps, "term": self.term}

    def summary(self) -> dict[str, Any]:
        """What `pace transfer --json` prints."""
        return {
            "verdict": self.verdict(),
            "fitted": asdict(self.fitted),
            "trained_on": asdict(self.trained_on),
            "intervals": asdict(self.intervals) if self.intervals else None,
            "limits": asdict(self.criteria),
            "by_term": {
                name: asdict(effect.alone) | {"without": asdict(effect.without), "strain": effect.strain}
                for name, effect in self.by_term.items()
            },
            "margins": {name: asdict(margin) for name, margin in self.margins.items()},
            "warnings": list(map(asdict, self.warnings)),
        }

    def record(self) -> TransferRecord:
        """What a deployment goes by."""
        return TransferRecord(
            passed=self.good,
            reasons=self.verdict()["reasons"],
            policy_sha256=self.policy.sha256,
            model_sha256=self.robot.model_sha256,
            dynamics=self.fit,
        )


def transfer(
    policy: Policy,
    dynamics: Dynamics,
    trained_on: Dynamics | None = None,
    *,
    robot: Robot | None = None,
    trials: int = 64,
    seed: int = 0,
    force: bool = False,
) -> Transfer:
    """Say whether a policy will work on the robot that a fit describes, by walking it in simulation.

    Args:
        policy: From `load_policy`.
        dynamics: The robot's fit.
        trained_on: By default the fit that the policy carries, or else the model's own joints.
        robot: By default the one that the policy carries.
        trials: On each of the two, from 16 to 1024.
        seed: Of the commands, the pushes and the noise.
        force: Go by a fit that is not to be trusted.

    Raises:
        InputError: The robot or the dynamics lack a joint of the policy's.
        UnsafeError: The fit is not to be trusted.
    """
    if seed < 0 or not 16 <= trials <= 1024:
        raise InputError("give 16 to 1024 --trials, and a --seed of 0 or more")
    reference, robot = trained_on or policy.metadata.dynamics, robot_of(policy, robot)
    notices = doubts(dynamics, force, "go by it") + dynamics.model_notices(robot.model_sha256)
    for each in filter(None, (dynamics, reference)):
        if lacking := [name for name in robot.driven if name not in each.joints]:
            raise InputError(f"the dynamics lack {listing(lacking, 4)}; give a fit of every joint of this robot")
    real, weaker = _as_fitted(robot, dynamics)
    course = Trials(policy, trials, seed)

    scene = make_scene(with_motors_of(robot, reference), _exact(policy, reference))
    values, position = values_for(policy, scene, reference)
    trained = course.run(scene, position, {"": values})[""]
    criteria = Criteria.beside(trained, course.commands)

    scene = make_scene(real, _exact(policy, dynamics))
    conditions = {"fitted": values_for(policy, scene, dynamics)[0]} | _across_intervals(
        policy, scene, dynamics, trials, seed
    )
    scores = course.run(scene, dynamics.delay_position, conditions)
    fitted, intervals = scores["fitted"], scores.get("intervals")

    scene = make_scene(real, _no_finer_than(MAX_STEP, policy))
    run, values = partial(course.run, scene, dynamics.delay_position), values_for(policy, scene, dynamics)[0]
    effects = by_term(run, _placed(policy, scene, reference, dynamics.delay_position), values, criteria)
    sizes = drive_size(real, real.driven) * real.column("travel", real.driven)
    spare = {} if _reasons(criteria, fitted, intervals) else margins(run, values, sizes, criteria)

    notices += weaker + fast_gait_notices(dynamics, fitted.gait) + default_motor_notices(robot, "the power")
    return Transfer(policy, robot, dynamics, reference, criteria, trained, fitted, intervals, effects, spare, notices)


def _reasons(criteria: Criteria, fitted: Scores, intervals: Scores | None) -> list[str]:
    """Why the verdict is bad."""
    uncertain = criteria.faults(intervals) if intervals else []
    return [f"In simulation on the fit it {each}." for each in criteria.faults(fitted)] or [
        f"It walks on the fit's values, but across their intervals it {each}." for each in uncertain
    ]


def _as_fitted(robot: Robot, fit: Dynamics) -> tuple[Robot, list[Notice]]:
    """A drive gives no more than the fit says, whatever the policy was told."""
    limits = {name: each for name, each in fit.effort_limits().items() if name in robot.driven}
    lower = {name: each for name, each in limits.items() if each < 0.99 * robot.joint(name).effort_limit}
    robot = with_motors_of(with_drives(robot, list(lower), None, None, list(lower.values()) or None), fit)
    message = f"the fit has lower effort limits than the policy on {listing(lower, 4)}, and those are simulated"
    return robot, [Notice("weaker_drives", message)] if lower else []


def _exact(policy: Policy, dynamics: Dynamics | None) -> Simulation:
    own = walking_simulation(policy, dynamics)
    explicit = own.servo_rate is not None and own.servo_rate < FASTEST_EXPLICIT
    return own if explicit or own.tick > 0.9 * FINE_STEP else _no_finer_than(FINE_STEP, policy)


def _no_finer_than(step: float, policy: Policy) -> Simulation:
    """A fast drive, at the longest step up to this one that divides the policy's."""
    period = 1 / policy.metadata.policy_rate
    return Simulation(step=period / np.ceil(period / step - 1e-6), integrator="midpoint")


def _across_intervals(policy: Policy, scene: Scene, fit: Dynamics, trials: int, seed: int) -> dict[str, Values]:
    """In each trial, each term lies in its interval: equally far along on all joints, unless it has a sign."""
    if all(each.low is None and each.high is None for each in fit.parameters.values()):
        return {}
    (low, _), (high, _) = (values_for(policy, scene, fit, end) for end in ("low", "high"))
    random, drawn = np.random.default_rng([seed, 1]), {}
    for name in low:
        term = TERMS[name]
        apart = np.isinf(term.least) and not term.shared
        share = random.random((trials, len(low[name]) if apart else 1))
        drawn[name] = (low[name] + share * (high[name] - low[name])).clip(term.least, term.most)
    return {"intervals": drawn}


def _placed(policy: Policy, scene: Scene, dynamics: Dynamics | None, position: DelayPosition) -> Values:
    """Its values, with the delay in this position."""
    values, own = values_for(policy, scene, dynamics)
    kp, kd = (scene.robot.column(gain, scene.mounted.joints) for gain in ("effective_kp", "effective_kd"))
    return values if own == position else with_delay_moved(values, own, kp, kd)
