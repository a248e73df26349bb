"""`Transfer`: the scores of a policy on a fit, and the verdict that they add up to."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS, total_delay
from pace.actuator.terms.load import base_load
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, in_words, sentence
from pace.evaluate.transfer_study.criteria import Criteria
from pace.evaluate.transfer_study.sensitivity import Effect, Margin
from pace.evaluate.transfer_study.trials import Scores
from pace.policy import Policy
from pace.policy.transfer_record import TransferRecord
from pace.robot import Robot
from pace.task.command_limits import CommandLimits

MIN_STRAIN = 0.25  # that a term must add to be named
TRAIN_AGAIN = "Train it on the fit: `pace export` writes the fit for your trainer."
TRAIN_LOADED = "Carry less, or put that base_mass into a copy of the fit, and train on the copy."


@dataclass(frozen=True)
class Failure:
    summary: str
    reasons: list[str]
    next_steps: list[str]


@dataclass(frozen=True)
class Transfer:
    policy: Policy
    robot: Robot
    fit: Dynamics
    reference: Dynamics | None  # what it was trained on, where that is known
    command_limits: CommandLimits  # those of a deployment on this fit
    criteria: Criteria
    trained_on: Scores
    fitted: Scores
    intervals: Scores | None  # None for a fit that has none
    alternatives: dict[str, Scores]  # on what the fit cannot rule out at the policy's gains
    mismatches: Sequence[Notice]  # between the policy and the robot file
    caveats: Sequence[Notice]  # of the fit
    warnings: Sequence[Notice]
    by_term: dict[str, Effect]
    margins: dict[str, Margin]  # empty unless the verdict is good
    is_what_if: bool = False  # the load in `fit` was asked for, and not measured

    @property
    def good(self) -> bool:
        return self._failure() is None

    @property
    def reservations(self) -> list[str]:
        """What a good verdict does not cover. With any, it is amber."""
        lines = [sentence(caveat.message) for caveat in self.caveats]
        if self.command_limits.cuts_range(self.policy.metadata):
            limits = self.command_limits.describe(self.policy.metadata)
            lines.insert(0, f"Its full range of commands trips a guard, so a deployment keeps to {limits}.")
        return lines

    @property
    def terms(self) -> list[str]:
        """Those that do harm, the worst first."""
        return [name for name, effect in self.by_term.items() if effect.strain > MIN_STRAIN]

    @property
    def term(self) -> str | None:
        return next(iter(self.terms), None)

    @property
    def reference_name(self) -> str:
        return "the dynamics that it was trained on" if self.reference else "the model's own joints"

    def verdict(self) -> dict[str, Any]:
        failure, fitted = self._failure(), self.fitted
        if failure:
            summary, reasons, steps = failure.summary, failure.reasons, failure.next_steps
            # Its trainer had no guards, so only a fall or a large error there points to a wrong import.
            if self.criteria.faults((unguarded := replace(self.trained_on, stops=0)).at_best()):
                reasons.append(f"On {self.reference_name} it fails too: {self.criteria.faults(unguarded)[0]}.")
                steps.insert(0, "Check its range of commands, and its robot: `pace import` with `describe` shows both.")
        else:
            reserved = bool(self.reservations)
            summary = "It walks in simulation, with reservations." if reserved else "It should work on this robot."
            steps = ["Start with small commands, and keep the robot in its harness."] * reserved
            reasons = [
                f"In simulation on the fit it stays up and trips no guard in {fitted.trials - fitted.failures} of "
                f"{fitted.trials} trials with pushes. Its errors are {fitted.velocity_error:.2f} m/s and "
                f"{fitted.yaw_error:.2f} rad/s."
            ]
        if self.is_what_if:
            summary = f"With {self._load_in_words()}: {summary[0].lower()}{summary[1:]}"
        if self.terms:
            reasons.append(f"Of the fit's terms, the harm comes from {in_words([*map(self._named, self.terms)])}.")
        reasons += [sentence(caveat.message) for caveat in self.caveats] if failure else self.reservations
        return {
            "status": "bad" if failure else "good",
            "summary": summary,
            "reasons": reasons,
            "next_steps": steps,
            "term": self.term,
            "reservations": [] if failure else self.reservations,
        }

    def _failure(self) -> Failure | None:
        faults = self.criteria.faults
        mismatches = [f"{mismatche.message}." for mismatche in self.mismatches]
        reasons = [f"In simulation on the fit, {fault}." for fault in faults(self.fitted)]
        if not self.command_limits.shown:
            reasons.append("It trips a guard or falls even at the gentlest commands that a deployment would allow.")
        if reasons:
            steps = ["Correct the robot file, if the policy's values are the true ones."] * bool(mismatches)
            if self.fitted.stops and self.fitted.stopped_by.startswith("the speed"):
                steps.append("If the joint may go faster than its velocity_limit, state that, and import it again.")
            remedy = TRAIN_LOADED if self.is_what_if else TRAIN_AGAIN
            return Failure("It would not work on this robot.", reasons + mismatches, [*steps, remedy])
        if reasons := [
            f"The fit cannot rule out that {name}. Then {fault}."
            for name, scores in self.alternatives.items()
            for fault in faults(scores)[:1]
        ]:
            step = "Record a run at the policy's kp and kd, fit it with the earlier one, and try again."
            return Failure("The fit was made at other gains, and cannot say that it works at these.", reasons, [step])
        if uncertain := faults(self.intervals) if self.intervals else []:
            reasons = [f"It walks on the fit's values, but across their intervals {fault}." for fault in uncertain]
            step = "Narrow the fit's intervals with a faster or longer chirp, and try again."
            return Failure("The fit is too uncertain to say that it works on this robot.", reasons, [step])
        if mismatches:
            summary = "It walks with the robot file's settings, but a deployment refuses any but the policy's own."
            return Failure(summary, mismatches, ["Correct the robot file, or import or train the policy with it."])
        return None

    def _load_in_words(self) -> str:
        mass, place = base_load(self.fit.values(self.robot.driven))
        return f"{mass:g} kg on its base, at ({', '.join(f'{length:.2f}' for length in place)}) m"

    def _named(self, term: str) -> str:
        values = self.fit.values(self.robot.driven)
        if term == "delay":
            return f"its delay of {np.max(total_delay(values)) * 1e3:.2g} ms"
        if term == "base_mass" and term in values:
            return f"its base_mass of {values[term][0]:.3g} kg"
        if term in values:
            return f"its {term} of up to {np.abs(values[term]).max():.2g} {TERMS[term].unit}".removesuffix(" 1")
        return f"its {term}"

    def summary(self) -> dict[str, Any]:
        """What `pace transfer` prints as JSON."""
        return {
            "verdict": self.verdict(),
            "fitted": asdict(self.fitted),
            "trained_on": asdict(self.trained_on),
            "intervals": asdict(self.intervals) if self.intervals else None,
            "alternatives": {name: asdict(scores) for name, scores in self.alternatives.items()},
            "command_limits": self.command_limits.model_dump(mode="json"),
            "limits": asdict(self.criteria),
            "by_term": {
                name: asdict(effect.alone) | {"without": asdict(effect.without), "strain": effect.strain}
                for name, effect in self.by_term.items()
            },
            "margins": {name: asdict(margin) for name, margin in self.margins.items()},
            "warnings": list(map(asdict, (*self.mismatches, *self.caveats, *self.warnings))),
        }

    def record(self) -> TransferRecord:
        """What a deployment goes by."""
        if self.is_what_if:
            raise InputError("a load that was only asked about admits no policy; fit a walk of the loaded robot")
        return TransferRecord(
            passed=self.good,
            reasons=self.verdict()["reasons"],
            policy_sha256=self.policy.sha256,
            model_sha256=self.robot.model_sha256,
            dynamics=self.fit,
        )
