"""Decides which causes a fit has: it screens all on the regression, and confirms the best few by short fits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from pace.actuator.terms import PAPER_TERMS
from pace.core.arrays import Floats, Mask
from pace.core.diagnostics import diagnostic
from pace.dynamics import Cause
from pace.errors import InputError, Notice
from pace.fit.diagnose import CAUSES
from pace.fit.diagnose.hypothesis import Context, Correction, Hypothesis, Statement, cost
from pace.fit.diagnose.refits import Finding, Refits, Score, plain_fitter, restated, size
from pace.fit.diagnose.stretches import Stretches
from pace.fit.fitter import Fitted, Fitter
from pace.problem.match import Problem

# By how many times a hypothesis must lower the error. A real robot never fits exactly, and its links' masses may be a
# third off, so one with a size to adjust must gain more, unless the fit is bad in any case.
CLEAR, BEYOND_CHANCE = 1.3, 2.0
SCREENED = 0.85  # of the logarithm of that ratio; the regression has an error of its own, and so understates a gain
MAX_TRIALS = 3
LARGE_ERROR = 2e-3  # rad; with no replay to confirm it, a cause must have more than this to explain
FAR_OFF = 5e-3  # rad; more than a real robot's fit leaves
ODD_VALUES = "The fit explains the data only with values that are hard to believe."

Item = TypeVar("Item")


def screen(context: Context | None, kinds: Sequence[type[Hypothesis]] = CAUSES) -> list[Hypothesis]:
    """Each kind's likeliest mistakes, best first."""
    found = (
        [hypothesis for kind in kinds for hypothesis in kind.screen(context)]
        if context and context.doubtful.any()
        else []
    )
    found = [kept for hypothesis in found if (kept := hypothesis.beside(found))]
    return _ranked(
        found, [cost(hypothesis.misfit, hypothesis.past) + hypothesis.price for hypothesis in found], tie=0.1
    )


class Diagnosis:
    """The search for one fit's causes. `problem` is the one to fit: it lacks the stretches that no drive decided."""

    def __init__(self, problem: Problem, statement: Statement, fitter: Fitter) -> None:
        self.problem, self._context, self._is_settled = problem, Context.of(problem, statement), False
        self._stretches: list[Stretches] = []
        if screen(self._context, [kind for kind in CAUSES if issubclass(kind, Stretches)]):
            every = screen(self._context)
            self._stretches = [
                hypothesis
                for hypothesis in every
                if isinstance(hypothesis, Stretches) and _unrivalled(hypothesis, every)
            ]
        if self._stretches:
            self.problem = _without(problem, self._stretches, fitter)
            self._context = Context.of(self.problem, statement)
        self._trials = Refits(self.problem, fitter)

    @cached_property
    def _hypotheses(self) -> list[Hypothesis]:
        return screen(self._context, [kind for kind in CAUSES if not issubclass(kind, Stretches)])

    def plain_fit_if_settled(self) -> Fitted | None:
        """A fit of the plain terms to the problem as it is stated, if a cause is beyond doubt."""
        self._is_settled = any(map(self._is_certain, self._findings(lenient=False)))
        return self._trials.as_stated if self._is_settled else None

    def trial_scores(self) -> list[Score]:
        """That of the plain terms on the problem as it is stated, and then that of each cause which improves on it."""
        return [self._trials.before, *(finding.after for finding in self._findings(lenient=True) if finding.after)]

    def causes(self, fitted: Fitted, notices: Sequence[Notice], terms_were_chosen: bool) -> list[Cause]:
        """Those that explain the data better than `fitted` does, or as well and with values that can be believed."""
        final, notices = Score.of(fitted), [*self.problem.notices, *notices]
        faults = [notice for notice in notices if diagnostic(notice.code).severity == "fault"]
        is_plain = set(fitted.estimate.terms) <= set(PAPER_TERMS)
        if is_plain and final.explains_all and not faults:
            findings = []
        else:
            findings = self._findings(lenient=bool(faults) and terms_were_chosen and not self._is_settled)
        standing = [finding for finding in findings if self._is_settled or _stands(finding, final, bool(faults))]
        causes = [stretch.cause("") for stretch in self._stretches]
        causes += [
            finding.hypothesis.cause(finding.evidence(self._trials.before) if finding.after else "")
            for finding in standing
        ]
        if self._context and not standing:
            # Short of the noise, an odd value may stand in for anything.
            revealing = [fault for fault in faults if final.explains_all or not fault.parameter]
            causes += _from_faults(self._context, fitted, revealing)
        return causes

    def _is_certain(self, finding: Finding) -> bool:
        """No term of the model could pass for it, or it leaves nothing for a term to explain."""
        hypothesis, before = finding.hypothesis, self._trials.before
        if before.explains_all and not hypothesis.exact:
            return False
        if finding.after:
            return hypothesis.exact or finding.after.explains_all
        return hypothesis.exact and size(before.error, hypothesis.columns) > LARGE_ERROR

    def _findings(self, lenient: bool) -> list[Finding]:
        """The hypotheses that their trials confirm, best first."""
        tried = (self._trials.of(hypothesis) for hypothesis in self._shortlist(lenient))
        found = [
            finding for finding in tried if finding and self._confirms(finding, _needed(finding.hypothesis, lenient))
        ]
        if replayed := {
            finding: cost(finding.after.misfit, finding.hypothesis.past) + finding.hypothesis.price
            for finding in found
            if finding.after
        }:
            # Those that no replay can show keep the place that the screening gave them.
            ranked = iter(_ranked(list(replayed), list(replayed.values()), tie=0.5))
            found = [next(ranked) if finding.after else finding for finding in found]
        return [finding for at, finding in enumerate(found) if not any(_beats(one, finding) for one in found[:at])]

    def _shortlist(self, lenient: bool) -> list[Hypothesis]:
        kept: list[Hypothesis] = []
        for hypothesis in self._hypotheses:
            stated = hypothesis.context.stated.misfit
            pays = cost(hypothesis.misfit, hypothesis.past) + hypothesis.price < cost(stated, hypothesis.context.past)
            # For a bad fit, a trial is worth its time on any gain.
            ratio = 1 if lenient and hypothesis.corrected else _needed(hypothesis, lenient) ** SCREENED
            beaten = any(_beats(Finding(one), Finding(hypothesis)) for one in kept)
            if pays and not beaten and _gains(hypothesis, stated, hypothesis.misfit, ratio):
                kept.append(hypothesis)
        return kept[:MAX_TRIALS]

    def _confirms(self, finding: Finding, ratio: float) -> bool:
        hypothesis, after = finding.hypothesis, finding.after
        if after is None:
            return True
        before = self._trials.before
        if (
            size(after.error, hypothesis.touched) > FAR_OFF
        ):  # where much is left unexplained, many a change helps a little
            ratio = BEYOND_CHANCE
        return _gains(hypothesis, before.misfit, after.misfit, ratio) and _gains(
            hypothesis, before.error, after.error, 0.95
        )


def _ranked(items: Sequence[Item], costs: Sequence[float], tie: float) -> list[Item]:
    """By cost. Each place in the given order is worth a part of `tie`, so that near ties keep that order."""
    return [items[at] for at in np.argsort(np.add(costs, tie * np.linspace(0, 1, len(items))), kind="stable")]


def _needed(hypothesis: Hypothesis, lenient: bool) -> float:
    return CLEAR if lenient or hypothesis.is_specific else BEYOND_CHANCE


def _gains(hypothesis: Hypothesis, before: Floats, after: Floats, ratio: float) -> bool:
    """Readings that come inside the limits are evidence enough, if the joints move little worse for it."""
    return size(before, hypothesis.touched) > (0.8 if hypothesis.clears_limits else ratio) * size(
        after, hypothesis.touched
    )


def _beats(one: Finding, other: Finding) -> bool:
    """On the limbs that the other is about."""
    if other.after and other.after.explains_all and not other.hypothesis.past.any():
        return False
    limbs = other.hypothesis.touched
    scored = (one.after, other.after) if one.after and other.after else (one.hypothesis, other.hypothesis)
    ours, theirs = (size(hypothesis.misfit, limbs) for hypothesis in scored)
    fewer_past = one.hypothesis.past[limbs].sum() < other.hypothesis.past[limbs].sum()
    return CLEAR * ours < theirs or (ours < CLEAR * theirs and fewer_past)


def _stands(finding: Finding, final: Score, is_bad: bool) -> bool:
    """Beside the finished fit, whose further terms may have explained as much."""
    hypothesis, limbs = finding.hypothesis, finding.hypothesis.touched
    if finding.after is None:
        return not final.explains_all and (hypothesis.is_specific or size(final.error, limbs) > LARGE_ERROR)
    return size(finding.after.error, limbs) < (CLEAR if is_bad else 1 / CLEAR) * size(final.error, limbs)


def _unrivalled(stretches: Stretches, hypotheses: Sequence[Hypothesis]) -> bool:
    """A mistake that explains the stretches is better than leaving them out."""
    limbs, others = (
        stretches.touched,
        [hypothesis for hypothesis in hypotheses if not isinstance(hypothesis, Stretches)],
    )
    margin = min(1.1 ** stretches.columns.sum(), BEYOND_CHANCE)  # trimming flatters each joint that it is done on
    return all(size(other.misfit, limbs) > margin * size(stretches.misfit, limbs) for other in others)


def _without(problem: Problem, found: Sequence[Stretches], fitter: Fitter) -> Problem:
    """The problem as it is, if too little would be left."""
    merged = replace(
        found[0],
        columns=np.any([hypothesis.columns for hypothesis in found], axis=0),
        throughout=np.any([hypothesis.throughout for hypothesis in found], axis=0),
    )
    recordings, notices = merged.left_out()
    try:
        rest = restated(problem, Correction(recordings=recordings))
        plain_fitter(fitter, (), {}).search(rest)
    except InputError:
        return problem
    return replace(rest, robot=problem.robot, notices=(*problem.notices, *notices), corrections=problem.corrections)


def _from_faults(context: Context, fitted: Fitted, faults: Sequence[Notice]) -> list[Cause]:
    odd: dict[str, Mask] = {}
    for notice in faults:
        here = np.array([notice.joint in (name, None) for name in context.joints])
        odd[notice.parameter or notice.code] = odd.get(notice.parameter or notice.code, here) | here
    found = (from_fault for kind in CAUSES for from_fault in kind.from_faults(context, fitted.values, odd))
    return [hypothesis.cause(ODD_VALUES if hypothesis.arguments() else "") for hypothesis in found]
