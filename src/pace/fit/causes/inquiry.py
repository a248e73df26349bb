"""Screens every cause on the torque balance, and confirms the best few by short fits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pace.arrays import Floats, Mask
from pace.diagnostics import diagnostic
from pace.dynamics import Cause, DelayPosition
from pace.errors import InputError, Notice
from pace.fit.balance import OFFSET_SHARE, Balance
from pace.fit.causes import CAUSES
from pace.fit.causes.stretches import Stretches
from pace.fit.causes.suspect import Case, Statement, Suspect, Trial, cost
from pace.fit.estimate import ENCODER_NOISE
from pace.fit.fitter import Fitted, Fitter
from pace.fit.seed import first_guess
from pace.problem.match import Problem, match
from pace.problem.score import rms_by_joint
from pace.record.gains import Overrides
from pace.terms import members

PLAIN_TERMS = ("armature", "damping", "friction", "delay", "torque_offset")
# By how many times a hypothesis must lower the error. Real robots never fit exactly, and their links' masses are a
# third off, so one that has a size to adjust must gain more. Less will do where the fit is bad in any case.
EXACT, SIZED, IF_BAD = 1.3, 2.0, 1.3
SCREENED = 0.85  # of the logarithm of that ratio; the balance has an error of its own, and understates a gain
RIVAL = 1.3  # times the error of a better hypothesis about the same limbs, within which one is named too
MOST_TRIALS = 3
MOST_LEFT = 2e-3  # rad; with no replay to confirm it, a cause must have more than this to explain


@dataclass(frozen=True)
class Score:
    """How a fit does on each joint, over fitted and held-out data."""

    error: Floats
    offset: Floats  # the constant torque that it needs, N m
    misfit: Floats  # the error with a share of that

    @classmethod
    def of(cls, fitted: Fitted) -> "Score":
        errors, scale = rms_by_joint(fitted.traces, "fitted"), fitted.objective.space.scale
        error = np.nan_to_num([errors.get(name, 0.0) for name in fitted.problem.mounted.joints], nan=10.0).clip(max=10)
        offset = np.abs(fitted.values.get("torque_offset", 0 * error))
        excess = np.hypot(error, OFFSET_SHARE * offset / scale.kp) / scale.travel
        return cls(error, offset, np.hypot(excess, 0.2 * ENCODER_NOISE))


@dataclass(frozen=True)
class Finding:
    suspect: Suspect
    after: Score | None = None  # None if no replay can show it
    explains_all: bool = False

    @property
    def misfit(self) -> Floats:
        return self.after.misfit if self.after else self.suspect.misfit


def _size(errors: Floats, joints: Mask) -> float:
    return float(np.sqrt(np.mean(errors[joints] ** 2)))


def _gains_enough(suspect: Suspect, before: Floats, after: Floats, ratio: float) -> bool:
    """Readings that come back inside the limits are evidence enough, if the joints move no worse for it."""
    if suspect.past.sum() < suspect.case.past.sum():
        ratio = 0.8
    return _size(before, suspect.touched) > ratio * _size(after, suspect.touched)


def _needed(suspect: Suspect) -> float:
    return EXACT if suspect.exact else SIZED


class Inquiry:
    """The search for causes of one fit. `problem` is the one to fit: it lacks the stretches that no drive decided."""

    def __init__(
        self,
        problem: Problem,
        statement: Statement,
        fitter: Fitter,
        fix: Mapping[str, float],
        position: DelayPosition | None,
    ) -> None:
        self.problem, self._statement, self._fix, self._position = problem, statement, fix, position
        self._fitter, self._tried = replace(fitter, optimizer="hybrid"), dict[Suspect, Finding | None]()
        self._screen()
        self._left_out = [each for each in self._suspects if isinstance(each, Stretches) and self._unrivalled(each)]
        if self._left_out:
            with suppress(InputError):  # too little would be left, so it is fitted as it is
                recordings, notices = self._left_out[0].left_out()
                rest = self._restated(Trial(recordings=recordings))
                fitter.search(rest, PLAIN_TERMS, {})
                self.problem = replace(rest, notices=(*problem.notices, *notices), corrections=problem.corrections)
            self._screen()
        self._suspects = [each for each in self._suspects if not isinstance(each, Stretches)]

    def _screen(self) -> None:
        """Find the suspects that pay their price, best first."""
        balance = Balance.of(self.problem)
        self._case = case = balance and Case(balance, self._statement)
        self._suspects: list[Suspect] = []
        if case and case.doubtful.any():
            found = (each for kind in CAUSES for each in kind.screen(case))
            self._suspects = sorted(found, key=lambda each: round(cost(each.misfit, each.past) + each.price, 1))

    def _unrivalled(self, stretches: Stretches) -> bool:
        """A mistake that explains the stretches is better than leaving them out."""
        limbs = stretches.touched
        others = (each for each in self._suspects if not isinstance(each, Stretches) and each.code != "base_moved")
        return all(_size(each.misfit, limbs) > 1.1 * _size(stretches.misfit, limbs) for each in others)

    def plain_fit_if_settled(self) -> Fitted | None:
        """A fit of the plain terms as the problem is stated, if a cause is beyond doubt."""
        for finding in self._findings(lenient=False):
            if finding.suspect.exact or (finding.explains_all and not self._as_stated.estimate.explains_all):
                return self._as_stated
        return None

    def causes(self, fitted: Fitted, notices: Sequence[Notice], terms_were_chosen: bool) -> list[Cause]:
        """Those that explain the data better than `fitted` does, or as well with values that can be believed."""
        causes, score = [each.cause("") for each in self._left_out], Score.of(fitted)
        if self._case is None:
            return causes
        is_bad = any(diagnostic(each.code).severity == "fault" for each in notices)
        has_run = bool(self._tried) and fitted is self._as_stated
        findings = []
        for each in self._findings(lenient=is_bad and terms_were_chosen and not has_run):
            limbs = each.suspect.touched
            if each.after is None:
                stands = _size(score.error, limbs) > MOST_LEFT and not fitted.estimate.explains_all
            else:
                stands = has_run or _size(each.after.error, limbs) < (RIVAL if is_bad else 1 / RIVAL) * _size(
                    score.error, limbs
                )
                stands |= not terms_were_chosen and _size(each.misfit, limbs) < _size(score.misfit, limbs) / RIVAL
            findings += [each] if stands else []
        causes += [each.suspect.cause(self._evidence(each)) for each in findings]
        return causes if findings or not fitted.estimate.explains_all else causes + self._from_values(fitted, notices)

    def _findings(self, lenient: bool) -> list[Finding]:
        """The suspects that a fit confirms, best first."""
        found = []
        for suspect in self._shortlist(lenient):
            if suspect not in self._tried:
                self._tried[suspect] = self._try(suspect)
            finding, ratio = self._tried[suspect], min(_needed(suspect), IF_BAD if lenient else np.inf)
            if finding and (finding.after is None or self._confirms(finding.suspect, finding.after, ratio)):
                found.append(finding)
        replayed = sorted((each for each in found if each.after), key=self._rank)
        for each in (each for each in found if not each.after):
            replayed.insert(min(found.index(each), len(replayed)), each)
        return [each for at, each in enumerate(replayed) if not any(self._beats(one, each) for one in replayed[:at])]

    @staticmethod
    def _rank(finding: Finding) -> float:
        return round(2 * (cost(finding.misfit, finding.suspect.past) + finding.suspect.price))

    @staticmethod
    def _beats(one: Finding, other: Finding) -> bool:
        """On the limbs that the other is about."""
        limbs, replayed = other.suspect.touched, one.after and other.after
        ours, theirs = (_size(each.misfit if replayed else each.suspect.misfit, limbs) for each in (one, other))
        return RIVAL * ours < theirs or (ours < RIVAL * theirs and one.suspect.past.sum() < other.suspect.past.sum())

    def _shortlist(self, lenient: bool) -> list[Suspect]:
        kept: list[Suspect] = []
        for each in self._suspects:
            case, ratio = each.case, min(_needed(each), IF_BAD if lenient else np.inf) ** SCREENED
            pays = cost(each.misfit, each.past) + each.price < cost(case.stated.misfit, case.past)
            beaten = any(self._beats(Finding(one), Finding(each)) for one in kept)
            if pays and not beaten and _gains_enough(each, case.stated.misfit, each.misfit, ratio):
                kept.append(each)
        return kept[:MOST_TRIALS]

    def _confirms(self, suspect: Suspect, after: Score, ratio: float) -> bool:
        before = Score.of(self._as_stated)
        return _gains_enough(suspect, before.misfit, after.misfit, ratio) and _gains_enough(
            suspect, before.error, after.error, 0.95
        )

    def _try(self, suspect: Suspect) -> Finding | None:
        self._fitter.log.on_stage(f"trying the cause {suspect.code}")
        if (trial := suspect.trial()) is None:
            error = _size(Score.of(self._as_stated).error, suspect.columns) if suspect.exact else np.inf
            return Finding(suspect) if error > 2 * MOST_LEFT else None
        try:
            fitted = self._short_fit(self._restated(trial), suspect.refining, trial.fix)
        except InputError:  # it makes no problem that could be fitted
            return None
        refined = suspect.refined(fitted.values)
        return refined and Finding(refined, Score.of(fitted), fitted.estimate.explains_all)

    def _restated(self, trial: Trial) -> Problem:
        """The problem's recordings have been corrected already, but for what is stated of the model."""
        problem, weightless = self.problem, self.problem.corrections.gravity_compensation
        corrections = trial.corrections.model_copy(update={"gravity_compensation": True} if weightless else {})
        effort = problem.mounted.limits.effort if trial.effort_limit is None else trial.effort_limit
        rate = problem.mounted.simulation.servo_rate
        limits = {name: each for name, each in zip(problem.mounted.joints, effort.tolist(), strict=True)}
        robot = replace(
            problem.robot,
            joints=tuple(
                replace(each, effort_limit=limits.get(each.name, each.effort_limit)) for each in problem.robot.joints
            ),
        )
        return match(robot, trial.recordings or problem.recordings, Overrides(servo_rate=rate, corrections=corrections))

    @cached_property
    def _as_stated(self) -> Fitted:
        return self._short_fit(self.problem, (), {})

    def _short_fit(self, problem: Problem, refining: Sequence[str], fix: Mapping[str, float]) -> Fitted:
        terms = members([*PLAIN_TERMS, *refining])
        search = self._fitter.search(problem, terms, {**self._fix, **fix})
        search = replace(search, on_stage=lambda _: None, on_estimate=lambda _: None, sketch=True)
        estimate = search.descend(first_guess(search, terms, self._position, None))
        return self._fitter.replayed(search.objective, estimate)

    def _evidence(self, finding: Finding) -> str:
        suspect, after = finding.suspect, finding.after
        if after is None:
            return ""
        before, limbs = Score.of(self._as_stated), suspect.touched
        errors = (
            f"{_size(each.error, limbs) * 1e3:.{1 if _size(each.error, limbs) < 0.01 else 0}f}"
            for each in (before, after)
        )
        parts = [f"the error {'' if limbs.all() else 'of its limb '}goes from {' to '.join(errors)} mrad"]
        if _size(before.error, limbs) > 1.1 * _size(after.error, limbs):
            parts[0] = parts[0].replace("goes", "falls")
        if (
            _size(before.error, limbs) < SIZED * _size(after.error, limbs)
            and before.offset[limbs].max() > 1.5 * after.offset[limbs].max()
        ):
            parts.append(
                f"a torque that nothing explains from {before.offset[limbs].max():.2g} to {after.offset[limbs].max():.2g} N m"
            )
        if suspect.past.sum() < suspect.case.past.sum():
            parts.append("the readings come inside the limits")
        return f"{suspect.corrected}, {', and '.join(parts)}."

    def _from_values(self, fitted: Fitted, notices: Sequence[Notice]) -> list[Cause]:
        assert self._case is not None
        odd: dict[str, Mask] = {}
        for notice in notices:
            if notice.parameter and diagnostic(notice.code).severity == "fault":
                here = np.array([notice.joint in (name, None) for name in self._case.joints])
                odd[notice.parameter] = odd.get(notice.parameter, here) | here
        evidence = "The fit explains the data only with values that are hard to believe."
        return [each.cause(evidence) for kind in CAUSES for each in kind.from_values(self._case, fitted.values, odd)]
