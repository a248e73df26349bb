"""`Postmortem`: what was found of a run, and the verdict in words."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pace.errors import in_words
from pace.policy import Policy
from pace.postmortem.checks import RunCause
from pace.postmortem.comparison import Comparison
from pace.postmortem.mistakes import WORDS
from pace.postmortem.run import Run
from pace.postmortem.walk import WalkStudy
from pace.robot import Robot

UNEXPLAINED_TARGETS = (
    "Check that this is the policy that ran, and that the log holds the readings and the command as the policy got "
    "them. Then compare the runtime's observation with training's, number by number."
)
UNEXPLAINED_FAILURE = (
    "Look at the seconds before it for what no log holds: a push, a slip, an obstacle or a weak battery."
)
NO_FIT = "Fit the robot from a longer walk or a suspended run, and give that fit as `dynamics`."


@dataclass(frozen=True)
class Failure:
    time: float  # s after the log's first row
    kind: Literal["fall", "trip"]
    reason: str


@dataclass(frozen=True)
class Postmortem:
    run: Run
    policy: Policy
    robot: Robot
    failure: Failure | None
    compared: Comparison | str  # or why the actions could not be compared
    causes: Sequence[RunCause] = ()
    suspects: Sequence[RunCause] = ()  # the log hints at these, and does not prove them
    latency: float | None = None  # s
    walk: WalkStudy | None = None

    def verdict(self) -> dict[str, Any]:
        causes = [cause.model_dump() for cause in self.causes]
        if self.walk and self.walk.fit and self.walk.fit.verdict:
            causes += [cause.model_dump() | {"term": None, "kind": "fit"} for cause in self.walk.fit.verdict.causes]
        status, summary, steps = self._outcome(len(causes))
        return {
            "status": status,
            "summary": summary,
            "reasons": list(self._reasons()),
            "next_steps": list(dict.fromkeys([*(cause["fix"] for cause in causes), *steps])),
            "causes": causes,
            "suspects": [suspect.model_dump() for suspect in self.suspects],
        }

    def summary(self) -> dict[str, Any]:
        """What `pace validate` prints as JSON, given a policy."""
        compared, actions = self.compared, None
        if isinstance(compared, Comparison):
            figures = {key: getattr(compared, key) for key in ("agrees", "error", "error_left", "tolerance", "spread")}
            actions = {"steps": len(compared.rows), **figures, "unlogged": list(compared.unlogged)}
        return {
            "verdict": self.verdict(),
            "failure": self.failure and asdict(self.failure),
            "actions": actions,
            "latency": self.latency,
            "walk": self.walk and self.walk.summary(),
            "warnings": list(map(asdict, self.run.notices)),
        }

    def _outcome(self, causes: int) -> tuple[str, str, list[str]]:
        """The status, the summary, and what to do beyond the causes' fixes."""
        what = "" if self.failure is None else {"fall": "It fell", "trip": "A guard stopped it"}[self.failure.kind]
        lead = f"{what} at {self.failure.time:.1f} s. " if self.failure else ""
        if causes:
            count = "one fault" if causes == 1 else f"{causes} faults"
            return "bad", f"{lead}The log shows {count}.", []
        if self.walk and self.walk.transfer and self.walk.explains:
            summary = f"{lead}The robot differs from training, and in simulation that makes the policy fail."
            return "bad", summary, self.walk.transfer.verdict()["next_steps"]
        if isinstance(self.compared, str):
            return "unknown", f"{lead}This log cannot show whether the runtime is right.", []
        if not self.compared.agrees:
            summary = "The targets are not the policy's on these readings, and the log does not show why."
            return "unknown", lead + summary, [UNEXPLAINED_TARGETS]
        own = "The targets are the policy's own" + ", as far as this log can tell" * self.compared.is_coarse
        if self.failure:
            steps = [UNEXPLAINED_FAILURE] if self.walk and self.walk.transfer else [NO_FIT, UNEXPLAINED_FAILURE]
            return "unknown", f"{lead}{own}. The log does not show why it failed.", steps
        return "good", f"{own}, and the log shows no fall.", []

    def _reasons(self) -> Iterator[str]:
        if self.failure:
            yield f"At {self.failure.time:.2f} s: {self.failure.reason}."
        if isinstance(self.compared, str):
            yield self.compared
        else:
            yield from self._of_actions(self.compared)
        yield from (f"Not proven: {suspect.message} {suspect.fix}" for suspect in self.suspects)
        yield from self.walk.reasons if self.walk else ()

    def _of_actions(self, compared: Comparison) -> Iterator[str]:
        error, left, tolerance, spread = (
            f"{size * 1e3:.1f} mrad"
            for size in (compared.error, compared.error_left, compared.tolerance, compared.spread)
        )
        yield (
            f"In {len(compared.rows)} steps the policy's own targets differ from the logged ones by {error} RMS "
            f"(tolerance {tolerance}), while those move by {spread}."
        )
        if compared.mistakes:
            yield f"With the mistakes that are named here, they differ by {left}."
            yield from (f"It would fit as well if the runtime {rival.explained()[0]}." for rival in compared.rivals)
        if compared.is_coarse and compared.is_explained:
            yield "A small mistake could hide in that. Log the very readings that the policy gets, once a step."
        if compared.unlogged:
            lacking = in_words([WORDS[name] for name in compared.unlogged])
            yield f"The log lacks {lacking}. An estimate stands in, so a mistake there can go unseen."
        if self.latency is not None:
            latency, period = self.latency * 1e3, self.run.period * 1e3
            yield f"From a reading to its targets it took {latency:.3g} ms. The log has a row every {period:.3g} ms."
        elif compared.is_explained and self.run.has_rows_between_steps:
            yield "The log does not show the latency clearly."
        elif compared.is_explained:
            yield "The log has one row for each step, so it cannot show a latency of less than a step."
        elif not self.run.has_rows_between_steps and self.run.period > 1.5 / self.policy.metadata.policy_rate:
            yield "The log is slower than the policy, so it may lack steps. Log every step."
