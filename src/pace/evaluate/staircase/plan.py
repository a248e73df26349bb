"""Says what to run next. It is a function of the study and its trials alone, so a comparison resumes from its log."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Literal

from pace.errors import InputError
from pace.evaluate.staircase.evidence import Outcomes, beats, entropy, rate, tiers, unbeaten
from pace.evaluate.staircase.study import Level, Study, Trial

Finding = Literal["too hard", "too easy", "separated", "tied"]

PROBE = 8  # rounds before a level can be given up as too hard or too easy
FORESEEABLE = 0.55  # bits: one trial in eight goes the other way


@dataclass(frozen=True)
class Turn:
    level: Level
    policy: str
    round: int
    why: str  # this level is being run


def finding(outcomes: Outcomes, separated: bool) -> Finding:
    if separated:
        return "separated"
    rates = list(map(rate, outcomes.values()))
    if all(entropy(rate) < FORESEEABLE for rate in rates) and not min(rates) < 0.5 < max(rates):
        return "too hard" if max(rates) < 0.5 else "too easy"
    return "tied"


class Staircase:
    """`turn` is the next trial, or None at the end."""

    def __init__(self, study: Study, trials: Iterable[Trial] = ()) -> None:
        self._study, self._script = study, _climb(study)
        self.turn: Turn | None = next(self._script)
        for number, trial in enumerate(trials, start=1):
            if self.turn is None or (trial.level, trial.policy) != (self.turn.level.name, self.turn.policy):
                raise InputError(f"trial {number} of the log is not the one that was due; `staircase report` reads it")
            self.hear(trial.success)

    def hear(self, success: bool) -> None:
        try:
            self.turn = self._script.send(success)
        except StopIteration:
            self.turn = None


def _climb(study: Study) -> Generator[Turn, bool, None]:
    at, running, why, found = study.start, study.names, "the first level", dict[int, Finding]()
    while True:
        outcomes = yield from _run_level(study, study.levels[at], running, why)
        ranks = tiers(outcomes, beats(outcomes, study.rule))
        found[at] = finding(outcomes, len(ranks) > 1)
        # A lone winner keeps the strongest of the others, for reference.
        running = ranks[0] if len(ranks[0]) > 1 else [ranks[0][0], ranks[1][0]]
        lowest, highest = min(found), max(found)
        if found[highest] != "too hard" and highest + 1 < len(study.levels):
            at, why = highest + 1, f"up: {study.levels[highest].name} was {found[highest]}"
        elif lowest > 0 and found[lowest] != "too easy" and "separated" not in found.values():
            at, why = lowest - 1, f"down: {study.levels[lowest].name} was {found[lowest]}"
        else:
            return


def _run_level(study: Study, level: Level, names: list[str], why: str) -> Generator[Turn, bool, Outcomes]:
    """A beaten policy is run no more, and the level ends when one is left."""
    outcomes, running = {name: list[bool]() for name in names}, names
    for number in range(1, study.budget + 1):
        for name in study.shuffled(running, f"{level.name} {number}"):
            outcomes[name].append((yield Turn(level, name, number, why)))
        running = [name for name in unbeaten(names, beats(outcomes, study.rule)) if name in running]
        flat = number >= PROBE and finding({name: outcomes[name] for name in running}, False) != "tied"
        if len(running) < 2 or flat:
            break
    return outcomes
