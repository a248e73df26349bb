"""`Results`: rates, tiers and entropy by level, from a log or a sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pace.errors import InputError, Notice, listing
from pace.evaluate.staircase.evidence import Rule, beats, entropy, tiers, wilson
from pace.evaluate.staircase.log import is_log, read_log
from pace.evaluate.staircase.order import as_stated, easiest_first, number_in
from pace.evaluate.staircase.plan import Finding, Staircase, finding
from pace.evaluate.staircase.sheet import read_sheet
from pace.evaluate.staircase.study import Trial

ABOVE = "above every level"
_ADVICE = {
    "too hard": "step down from {}, where every policy is near 0 %",
    "too easy": "step up from {}, where every policy saturates",
    "tied": "step up from {}, where the policies cannot be told apart",
    "separated": "step up from {} with {}, if there is a harder level",
}


@dataclass(frozen=True)
class Score:
    policy: str
    successes: int
    trials: int
    rate: float
    low: float
    high: float
    entropy: float
    simulated: "Score | None" = None


@dataclass(frozen=True)
class LevelResult:
    level: str
    policies: Sequence[Score]
    tiers: list[list[str]]
    finding: Finding


@dataclass(frozen=True)
class Results:
    levels: Sequence[LevelResult]  # the easiest first
    rule: Rule
    task: str = ""
    simulated: bool | None = None  # a sheet does not say
    blind: bool = False  # labels stand in for the names
    next: str | None = None
    warnings: Sequence[Notice] = ()

    @property
    def policies(self) -> list[str]:
        return list(dict.fromkeys(score.policy for level in self.levels for score in level.policies))

    @property
    def hardest_informative(self) -> LevelResult | None:
        return next((level for level in reversed(self.levels) if len(level.tiers) > 1), None)

    @property
    def boundaries(self) -> dict[str, str | None]:
        """For each policy, the level of its highest entropy; or if it has none, the last that it passes.

        It is `ABOVE` for one that never failed at its hardest level, and None for one that never succeeded.
        """
        found = {}
        for name in self.policies:
            own = [(policy, level.level) for level in self.levels for policy in level.policies if policy.policy == name]
            score, level = max(reversed(own), key=lambda ranked: (round(ranked[0].entropy, 9), ranked[0].rate > 0))
            found[name] = ABOVE if own[-1][0].rate == 1 else level if score.rate else None
        return found

    def summary(self) -> dict[str, Any]:
        """What `pace staircase report` prints as JSON."""
        hardest = self.hardest_informative
        return asdict(self) | {"hardest_informative_level": hardest and hardest.level, "boundaries": self.boundaries}


def summarise(levels: Sequence[str], trials: Sequence[Trial], rule: Rule) -> Results:
    grouped: dict[str, dict[str, list[bool]]] = {level: {} for level in levels}
    for trial in trials:
        grouped[trial.level].setdefault(trial.policy, []).append(trial.success)
    order, found = list(dict.fromkeys(trial.policy for trial in trials)), []
    for level, unordered in grouped.items():
        if outcomes := {name: unordered[name] for name in order if name in unordered}:
            ranks = tiers(outcomes, beats(outcomes, rule))
            scores = [_score(name, sum(own), len(own)) for name, own in outcomes.items()]
            found.append(LevelResult(level, scores, ranks, finding(outcomes, len(ranks) > 1)))
    return Results(found, rule)


def _score(name: str, successes: int, trials: int) -> Score:
    return Score(name, successes, trials, successes / trials, *wilson(successes, trials), entropy(successes / trials))


def read_results(path: str | Path, simulated: str | Path | None = None, order: Sequence[str] = ()) -> Results:
    """From a log, its folder or a CSV. `simulated` is another such file, whose rates are set beside these.

    `order` names a CSV's levels from the easiest to the hardest.
    """
    if order and is_log(Path(path)):
        raise InputError(f"{path} states the order of its levels; leave out `order`")
    results = _from_log(Path(path)) if is_log(Path(path)) else _from_sheet(Path(path), order)
    if not simulated:
        return results
    beside = (
        _from_log(Path(simulated)) if is_log(Path(simulated)) else summarise(*read_sheet(Path(simulated)), "wilson")
    )
    return _beside(results, beside, Path(simulated))


def _from_log(path: Path) -> Results:
    log = read_log(path)
    study, blind = log.study, not (log.ended or log.study.simulated)
    shown = study.labels if blind else {name: name for name in study.names}
    trials = sorted((replace(trial, policy=shown[trial.policy]) for trial in log.trials), key=lambda cell: cell.policy)
    warnings = [Notice("lost_data", "the log's last line is cut off, and is left out")] if log.cut_off else []
    try:
        turn = None if log.ended else Staircase(study, log.trials).turn
    except InputError:
        turn, warnings = None, [*warnings, Notice("edited", "the log has been edited, so it cannot be resumed")]
    advice = f"run {shown[turn.policy]} at {turn.level.name}, with `pace staircase resume`" if turn else None
    results = summarise([level.name for level in study.levels], trials, study.rule)
    return replace(results, task=study.task, simulated=study.simulated, blind=blind, next=advice, warnings=warnings)


def _from_sheet(path: Path, order: Sequence[str]) -> Results:
    levels, trials = read_sheet(path)
    results, warnings = summarise(levels, trials, "wilson"), []
    everyone = results.policies
    beaten = {name for level in results.levels for tier in level.tiers[1:] for name in tier}
    for level in results.levels:
        absent = [name for name in everyone if all(score.policy != name for score in level.policies)]
        if unexplained := [name for name in absent if name not in beaten or len(level.policies) < 2]:
            why = "so nothing is compared there" if len(level.policies) < 2 else "though no level shows it beaten"
            raise InputError(
                f"{path}: the policy {listing(map(repr, unexplained), 4)} is missing from level '{level.level}', "
                f"{why}; add its trials, or correct its spelling"
            )
        if absent:
            warnings.append(Notice("dropped", f"level {level.level} is without {listing(absent, 4)}, beaten elsewhere"))
    levels, guessed = (as_stated(order, levels), []) if order else easiest_first(levels, trials)
    results = replace(results, levels=sorted(results.levels, key=lambda cell: levels.index(cell.level)))
    # The hardest level that is not too hard is where the search stands.
    at = next((level for level in reversed(results.levels) if level.finding != "too hard"), results.levels[0])
    kept = at.tiers[0] if len(at.tiers[0]) > 1 else [tier[0] for tier in at.tiers[:2]]
    advice = _ADVICE[at.finding].format(at.level, " and ".join(kept))
    if at is not results.levels[-1] and at.finding != "too hard":
        advice = f"try a level between {at.level} and the next, which is too hard"
    return replace(results, next=advice, warnings=[*guessed, *warnings])


def _beside(real: Results, simulated: Results, path: Path) -> Results:
    if real.blind or simulated.blind:
        raise InputError("simulated rates would give the labels away; end the comparison first")

    def key(level: LevelResult, score: Score) -> tuple[object, str]:
        return number_in(level.level) or level.level, score.policy

    known: Mapping[object, Score] = {
        key(level, policy): policy for level in simulated.levels for policy in level.policies
    }
    levels = [
        replace(level, policies=[replace(policy, simulated=known.get(key(level, policy))) for policy in level.policies])
        for level in real.levels
    ]
    if not any(score.simulated for level in levels for score in level.policies):
        theirs = f"{listing(simulated.policies, 4)} at {listing((level.level for level in simulated.levels), 6)}"
        raise InputError(f"{path} shares no policy and level with this comparison; it has {theirs}")
    return replace(real, levels=levels)
