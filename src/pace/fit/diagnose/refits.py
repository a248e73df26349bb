"""Tries a hypothesis by a short fit, beside one of the problem as it is stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pace.actuator.terms import members
from pace.core.arrays import Floats, Mask
from pace.errors import InputError
from pace.fit.diagnose.hypothesis import Correction, Hypothesis
from pace.fit.estimate import ENCODER_NOISE
from pace.fit.fitter import Fitted, Fitter
from pace.fit.inverse_dynamics import OFFSET_SHARE
from pace.fit.seed import first_guess
from pace.fit.solver.replays import WORST_ERROR
from pace.problem.match import Problem, rematched
from pace.problem.score import rms_by_joint

PLAIN_TERMS = ("armature", "damping", "friction", "delay", "torque_offset")


def size(errors: Floats, joints: Mask) -> float:
    """The RMS over these joints."""
    return float(np.sqrt(np.mean(errors[joints] ** 2)))


@dataclass(frozen=True)
class Score:
    """How a fit does on each joint, over fitted and held-out data."""

    error: Floats
    offset: Floats  # the constant torque that it needs, N m
    misfit: Floats  # the error with a share of that, as in a regression
    explains_all: bool

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        errors, scale = rms_by_joint(fitted.traces, "fitted"), fitted.objective.space.scale
        error = np.fmin([errors.get(name, 0.0) for name in fitted.problem.mounted.joints], WORST_ERROR)
        offset = np.abs(fitted.values.get("torque_offset", 0 * error))
        misfit = np.hypot(np.hypot(error, OFFSET_SHARE * offset / scale.kp) / scale.unit_scale, ENCODER_NOISE / 5)
        return cls(error, offset, misfit, fitted.estimate.explains_all)


@dataclass(frozen=True, eq=False)
class Finding:
    """A hypothesis, with the size that its trial found."""

    hypothesis: Hypothesis
    after: Score | None = None  # None if no replay can show it

    def evidence(self, before: Score) -> str:
        hypothesis, after, limbs = self.hypothesis, self.after, self.hypothesis.touched
        if after is None:
            return ""
        old, new = (size(fit.error, limbs) * 1e3 for fit in (before, after))
        whose = "the error"
        if not limbs.all():
            whose += " in that limb" if hypothesis.context.limb_count(limbs) == 1 else " in those limbs"
        parts = [f"{whose} {'falls' if old > 1.1 * new else 'goes'} from {_mrad(old)} to {_mrad(new)} mrad"]
        old_offset, new_offset = (fit.offset[limbs].max() for fit in (before, after))
        if old < 2 * new and old_offset > 1.5 * new_offset:
            parts.append(f"a torque that nothing explains from {old_offset:.2f} to {new_offset:.2f} N m")
        if hypothesis.clears_limits:
            parts.append("the readings come inside the limits")
        return f"{hypothesis.corrected}, {', and '.join(parts)}."


def _mrad(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def restated(problem: Problem, correction: Correction) -> Problem:
    return rematched(problem, correction.recordings, correction.effort_limit, correction.corrections)


class Refits:
    """Of one problem. Each is made once."""

    def __init__(self, problem: Problem, fitter: Fitter) -> None:
        self._problem, self._fitter, self._made = problem, fitter, dict[Hypothesis, Finding | None]()

    @cached_property
    def as_stated(self) -> Fitted:
        return short_fit(self._fitter, self._problem)

    @cached_property
    def before(self) -> Score:
        return Score.of(self.as_stated)

    def of(self, hypothesis: Hypothesis) -> Finding | None:
        """None if it makes no problem that can be fitted, or turns out too small to be a mistake."""
        if hypothesis not in self._made:
            self._made[hypothesis] = self._try(hypothesis)
        return self._made[hypothesis]

    def _try(self, hypothesis: Hypothesis) -> Finding | None:
        if (correction := hypothesis.correction()) is None:
            return Finding(hypothesis)
        self._fitter.log.on_stage(f"trying the cause {hypothesis.code}")
        try:
            fitted = short_fit(self._fitter, restated(self._problem, correction), hypothesis.refining, correction.fix)
        except InputError:
            return None
        refined = hypothesis.refined(fitted.values)
        return Finding(refined, Score.of(fitted)) if refined else None


def short_fit(
    fitter: Fitter, problem: Problem, more_terms: Sequence[str] = (), fix: Mapping[str, float] | None = None
) -> Fitted:
    """Of the plain terms and these, with no search for others."""
    fitter = plain_fitter(fitter, more_terms, fix or {})
    search = replace(fitter.search(problem), on_stage=lambda _: None, on_estimate=lambda _: None)
    return fitter.replayed(search.objective, search.descend(first_guess(search)), with_baselines=False)


def plain_fitter(fitter: Fitter, more_terms: Sequence[str], fix: Mapping[str, float]) -> Fitter:
    """One for a quick fit of the plain terms, and of these."""
    options, terms = fitter.options, members([*PLAIN_TERMS, *more_terms])
    return replace(
        fitter, options=replace(options, terms=terms, fix={**options.fix, **fix}, optimizer="hybrid", start_from=None)
    )
