"""The page of `pace staircase report`."""

from pathlib import Path

from pace.evaluate.staircase.results import ABOVE, Results, Score
from pace.evaluate.staircase.tasks import TASKS
from pace.report.page import write_page


def headline(results: Results) -> str:
    if (hardest := results.hardest_informative) is None:
        return "No level tells the policies apart."
    best, where = hardest.tiers[0], " in simulation" if results.simulated else ""
    lead = f"{best[0]} is the best" if len(best) == 1 else f"{' and '.join(best)} are tied for the best"
    unit = f" {TASKS[results.task].unit}" if results.task in TASKS else ""
    return f"The hardest informative level is {hardest.level}{unit}. There {lead}{where}."


def table(results: Results) -> tuple[list[str], list[list[str]]]:
    def counted(score: Score | None) -> list[str]:
        return [f"{score.successes}/{score.trials}", f"{score.low:.0%} to {score.high:.0%}"] if score else ["", ""]

    both = any(score.simulated for level in results.levels for score in level.policies)
    rows = []
    for level in results.levels:
        scores = {score.policy: score for score in level.policies}
        for at, (tier, name) in enumerate((tier, name) for tier, names in enumerate(level.tiers, 1) for name in names):
            score, head = scores[name], ["", ""] if at else [level.level, level.finding]
            rows.append(
                [*head, name, str(tier), *counted(score), f"{score.entropy:.2f}", *counted(score.simulated) * both]
            )
    headings = ["level", "finding", "policy", "tier", "successes", "95 % interval", "entropy, bits"]
    return [*headings, "simulated", "its interval"] if both else headings, rows


def write_staircase(results: Results, path: str | Path) -> None:
    headings, rows = table(results)
    unit = TASKS[results.task].unit if results.task in TASKS else ""
    axis = ", ".join(filter(None, [results.task or "level", unit]))
    plots = {"levels": results.summary()["levels"], "policies": results.policies, "task": axis}
    places = {None: "below every level that it ran", ABOVE: "above every level that it ran"}
    boundaries = {name: places.get(level, f"at {level} {unit}".strip()) for name, level in results.boundaries.items()}
    write_page(
        "staircase.html",
        path,
        results=results,
        headline=headline(results),
        headings=headings,
        rows=rows,
        boundaries=boundaries,
        plots=plots,
    )
