"""Tries a suspect by a short fit, beside one of the problem as it is stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pace.arrays import Floats, Mask
from pace.dynamics import DelayPosition
from pace.errors import InputError
from pace.fit.causes.balance import OFFSET_SHARE
from pace.fit.causes.suspect import Suspect, Trial
from pace.fit.estimate import ENCODER_NOISE
from pace.fit.fitter import Fitted, Fitter
from pace.fit.replays import WORST_ERROR
from pace.fit.seed import first_guess
from pace.problem.match import Problem, match
from pace.problem.score import rms_by_joint
from pace.record.gains import Overrides
from pace.sim.drives import with_drives
from pace.terms import members

PLAIN_TERMS = ("armature", "damping", "friction", "delay", "torque_offset")


def size(errors: Floats, joints: Mask) -> float:
    """The RMS over these joints."""
    return float(np.sqrt(np.mean(errors[joints] ** 2)))


@dataclass(frozen=True)
class Score:
    """How a fit does on each joint, over fitted and held-out data."""

    error: Floats
    offset: Floats  # the constant torque that it needs, N m
    misfit: Floats  # the error with a share of that, as in a balance
    explains_all: bool

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        errors, scale = rms_by_joint(fitted.traces, "fitted"), fitted.objective.space.scale
        error = np.fmin([errors.get(name, 0.0) for name in fitted.problem.mounted.joints], WORST_ERROR)
        offset = np.abs(fitted.values.get("torque_offset", 0 * error))
        misfit = np.hypot(np.hypot(error, OFFSET_SHARE * offset / scale.kp) / scale.travel, ENCODER_NOISE / 5)
        return cls(error, offset, misfit, fitted.estimate.explains_all)


@dataclass(frozen=True, eq=False)
class Finding:
    """A suspect, with the size that its trial found."""

    suspect: Suspect
    after: Score | None = None  # None if no replay can show it

    def evidence(self, before: Score) -> str:
        suspect, after, limbs = self.suspect, self.after, self.suspect.touched
        if after is None:
            return ""
        old, new = (size(each.error, limbs) * 1e3 for each in (before, after))
        whose = "the error"
        if not limbs.all():
            whose += " in that limb" if suspect.case.limb_count(limbs) == 1 else " in those limbs"
        parts = [f"{whose} {'falls' if old > 1.1 * new else 'goes'} from {_mrad(old)} to {_mrad(new)} mrad"]
        old_offset, new_offset = (each.offset[limbs].max() for each in (before, after))
        if old < 2 * new and old_offset > 1.5 * new_offset:
            parts.append(f"a torque that nothing explains from {old_offset:.2f} to {new_offset:.2f} N m")
        if suspect.clears_limits:
            parts.append("the readings come inside the limits")
        return f"{suspect.corrected}, {', and '.join(parts)}."


def _mrad(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def restated(problem: Problem, trial: Trial) -> Problem:
    """The problem's recordings and robot have been corrected already. Its models have to be built again."""
    mounted, corrections = problem.mounted, trial.corrections
    if problem.corrections.gravity_compensation:
        corrections = corrections.model_copy(update={"gravity_compensation": True})
    effort = mounted.limits.effort if trial.effort_limit is None else trial.effort_limit
    limited = np.isfinite(effort)
    robot = with_drives(
        problem.robot, np.compress(limited, mounted.joints).tolist(), None, None, effort[limited].tolist() or None
    )
    overrides = Overrides(servo_rate=mounted.simulation.servo_rate, corrections=corrections)
    return match(robot, trial.recordings or problem.recordings, overrides)


class Trials:
    """Of one problem. Each is made once."""

    def __init__(
        self, problem: Problem, fitter: Fitter, fix: Mapping[str, float], position: DelayPosition | None
    ) -> None:
        self._problem, self._fix, self._position = problem, fix, position
        self._fitter, self._made = replace(fitter, optimizer="hybrid"), dict[Suspect, Finding | None]()

    @cached_property
    def as_stated(self) -> Fitted:
        return self._short_fit(self._problem, (), {})

    @cached_property
    def before(self) -> Score:
        return Score.of(self.as_stated)

    def of(self, suspect: Suspect) -> Finding | None:
        """None if it makes no problem that can be fitted, or turns out too small to be a mistake."""
        if suspect not in self._made:
            self._made[suspect] = self._try(suspect)
        return self._made[suspect]

    def _try(self, suspect: Suspect) -> Finding | None:
        if (trial := suspect.trial()) is None:
            return Finding(suspect)
        self._fitter.log.on_stage(f"trying the cause {suspect.code}")
        try:
            fitted = self._short_fit(restated(self._problem, trial), suspect.refining, trial.fix)
        except InputError:
            return None
        refined = suspect.refined(fitted.values)
        return Finding(refined, Score.of(fitted)) if refined else None

    def _short_fit(self, problem: Problem, refining: Sequence[str], fix: Mapping[str, float]) -> Fitted:
        terms = members([*PLAIN_TERMS, *refining])
        search = self._fitter.search(problem, terms, {**self._fix, **fix})
        search = replace(search, on_stage=lambda _: None, on_estimate=lambda _: None, sketch=True)
        estimate = search.descend(first_guess(search, terms, self._position, None))
        return self._fitter.replayed(search.objective, estimate)
