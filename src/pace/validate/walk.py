"""Scores dynamics on a walk: the swings by their replays, and the stance by the weight that the legs carry."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, imu
from pace.actuator.terms.load import BaseMass
from pace.core.arrays import Floats
from pace.core.diagnostics import diagnostic
from pace.dynamics import Dynamics, Verdict
from pace.problem.load import MAX_IMBALANCE, weigh
from pace.problem.match import Problem
from pace.problem.swing_replay import SwingReplay

REFITTED = {"armature": 1e-6, "damping": 1e-5, "friction": 1e-5, "delay": 1e-6, "torque_scale": 1e-5}  # and their steps
IMU_STEPS = 2
MIN_EXCESS = 0.001  # rad; a smaller error in swing matters to no gait
MAX_FLOOR = 0.005  # rad; no sound log of a walk leaves more
MIN_EXTRA_MASS = 0.05  # of the robot's


@dataclass(frozen=True)
class SwingScore:
    rms: float
    rms_refitted: float  # what the best armature, damping, friction, delay and strength would leave, to first order
    swings: int
    scuffed: int  # further ones, which are not scored


@dataclass(frozen=True)
class StanceScore:
    mass: float  # kg, by the legs' torques
    expected_mass: float  # of the model, with the load that the dynamics have
    imbalance: float  # the force that no load explains, as a share of the weight


@dataclass(frozen=True)
class WalkScore:
    """A part that the recording does not show is None."""

    swing: SwingScore | None
    stance: StanceScore | None
    verdict: Verdict

    def summary(self) -> dict[str, Any]:
        parts = {name: part and asdict(part) for name, part in (("swing", self.swing), ("stance", self.stance))}
        return parts | {"verdict": self.verdict.model_dump(mode="json")}


def score_walk(problem: Problem, dynamics: Dynamics | None, workers: int) -> tuple[Problem, Values, WalkScore]:
    """Also the problem without its scuffed swings, and the values with the IMU's errors as this walk shows them."""
    assert problem.walk is not None
    walk, position, swing = problem.walk, dynamics.delay_position if dynamics else "command", None
    values = (dynamics.values(problem.mounted.joints, of_the_log=True) if dynamics else {}) | problem.imu_guess
    if walk.shows_joints:
        swings = SwingReplay.of(problem, workers)
        scuffed = swings.scuffed(swings.settled(values, position))
        swings = swings.only(~scuffed)
        values, rms, floor = _with_imu_fitted(swings, values, position)
        problem = problem.with_swings(swings.swings)
        swing = SwingScore(rms, floor, len(swings.swings), int(scuffed.sum()))
    stance = None
    if weighed := weigh(walk, values):
        balance, load = weighed[1], float(np.mean(values.get(BaseMass.name, 0.0)))
        stance = StanceScore(balance.model_mass + balance.load()[0], balance.model_mass + load, balance.imbalance())
    return problem, values, WalkScore(swing, stance, _judge(problem, dynamics, swing, stance))


def _with_imu_fitted(swings: SwingReplay, values: Values, position: DelayPosition) -> tuple[Values, float, float]:
    """The IMU's errors are no part of the dynamics. Also the error that is left, and the least that a refit leaves."""
    count, stated = len(swings.walk.moved.joints), swings.problem.imu_stated
    own = [term for term in (*imu.LAGS, *imu.PLACE, *imu.BIAS) if term.name not in stated]
    sizes = {term.name: 1e-4 * term.resolution_size for term in own} | REFITTED
    steps, of_imu = {name: np.full(count, size) for name, size in sizes.items()}, slice(0, len(own))
    trajectory = swings.settled(values, position)
    for _ in range(IMU_STEPS):
        gram, samples = _gram(swings, values, position, trajectory, steps)
        prior = gram[-1, -1] / len(swings.swings) * np.diag([term.usual_size**-2 for term in own])
        change = -np.linalg.solve(gram[of_imu, of_imu] + prior, gram[of_imu, -1])
        values = values | {term.name: values[term.name] + step for term, step in zip(own, change, strict=True)}
        trajectory = swings.replay(values, position, trajectory)
    gram, samples = _gram(swings, values, position, trajectory, steps)
    unit = np.diag(gram)[:-1].clip(1e-30) ** -0.5
    moments = gram[:-1, -1] * unit
    gain = moments @ np.linalg.lstsq(gram[:-1, :-1] * unit * unit[:, None], moments, rcond=1e-9)[0]
    return values, float(np.sqrt(gram[-1, -1] / samples)), float(np.sqrt(max(gram[-1, -1] - gain, 0) / samples))


def _gram(
    swings: SwingReplay, values: Values, position: DelayPosition, trajectory: Floats, steps: Values
) -> tuple[Floats, int]:
    """Of the columns of `steps` and then the residual; and the number of samples."""
    count, samples = trajectory.shape[1], 0
    edges = np.cumsum([0, *(1 if TERMS[name].shared else count for name in steps)])
    gram = np.zeros((edges[-1] + 1, edges[-1] + 1))
    for batch, rows in swings.columns(values, position, trajectory, steps):
        limb = swings.walk.moved.limbs[batch.limb]
        own = [[first] if TERMS[name].shared else first + limb for name, first in zip(steps, edges, strict=False)]
        places, flat = np.concatenate([*own, [-1]]), rows.reshape(-1, rows.shape[-1])
        gram[np.ix_(places, places)] += flat.T @ flat
        samples += int(batch.counted.sum())
    return gram, samples


def _judge(
    problem: Problem, dynamics: Dynamics | None, swing: SwingScore | None, stance: StanceScore | None
) -> Verdict:
    assert problem.walk is not None
    reasons, steps = [], []
    if stance:
        reasons.append(f"In stance the legs carry {stance.mass:.1f} kg, and {stance.expected_mass:.1f} are expected.")
    if swing is None:
        lack = diagnostic(problem.walk.lack().code)
        summary = "Unvalidated: this recording cannot show whether the dynamics are right."
        return Verdict(status="unvalidated", summary=summary, reasons=[lack.reason, *reasons], next_steps=[lack.advice])
    refitted = f"; a refit would leave about {swing.rms_refitted * 1e3:.2f}" * bool(dynamics)
    reasons.insert(0, f"In swing the replays are off by {swing.rms * 1e3:.2f} mrad RMS{refitted}.")
    if swing.rms**2 - swing.rms_refitted**2 > max(swing.rms_refitted, MIN_EXCESS) ** 2:
        steps.append("The joints differ from the dynamics, so fit this walk.")
    elif swing.rms_refitted > MAX_FLOOR:
        steps.append("No values of the joints explain the swings. Check the gains, the joints' order and the IMU.")
    if stance and abs(stance.mass - stance.expected_mass) > MIN_EXTRA_MASS * stance.expected_mass:
        steps.append(
            "The load or the drives' strength differs from the dynamics, so weigh the robot and fit this walk."
        )
    if stance and stance.imbalance > MAX_IMBALANCE:
        reasons.append(diagnostic("unbalanced").reason)
        steps.append(diagnostic("unbalanced").advice)
    if steps:
        return Verdict(
            status="bad", summary="The dynamics do not predict this walk.", reasons=reasons, next_steps=steps
        )
    summary = "The dynamics predict this walk" + ("." if stance else "'s swings. It does not show the robot's weight.")
    return Verdict(
        status="good", summary=summary, reasons=reasons, next_steps=[], unseen=[] if stance else ["the load"]
    )
