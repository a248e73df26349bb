"""What `pace fit` and `pace demo` print."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pace.cli.console import say, show_next, show_table

if TYPE_CHECKING:
    from pace.dynamics import Dynamics
    from pace.fit import Fit


def show_parameters(result: "Fit", ground_truth: "Dynamics | None") -> None:
    """Beside the `ground_truth` values of the simulation that was fitted, if those are known."""
    from pace.actuator.terms import TERMS
    from pace.report.load import load_sentence
    from pace.report.numbers import plain

    dynamics = result.dynamics
    values = dynamics.values(dynamics.joints, of_the_log=True)
    true = (
        ground_truth.values(dynamics.joints)
        if ground_truth and set(dynamics.joints) <= set(ground_truth.joints)
        else {}
    )
    headings, units, columns = ["joint"], [""], [list(dynamics.joints)]
    for name in (term for term in {**values, **true} if not TERMS[term].shared):
        unit = dynamics.parameters[name].unit if name in values else TERMS[name].unit
        for heading, side in ((f"  {name}", values), ("true", true))[: 1 + bool(true)]:
            headings.append(heading)
            units.append("" if side is true else unit if isinstance(unit, str) else "SI")
            columns.append([plain(number) for number in side.get(name, [TERMS[name].neutral] * len(dynamics.joints))])
    if len(columns) > 1:
        show_table(headings, [units, *zip(*columns, strict=True)])
    for name in (term for term in dynamics.terms if TERMS[term].shared and term != "delay"):
        if not TERMS[name].of_the_base:
            say(f"{name}: {plain(values[name][0])} {TERMS[name].unit}".removesuffix(" 1"))
    if load := load_sentence(dynamics):
        say(load)
    for group in dynamics.shared_motors:
        say(f"{' and '.join(group.joints)} share their motors{', by the data alone' if group.guessed else ''}")
    if "delay" in values:
        beside = (
            f"; true: {true['delay'][0] * 1e3:.2f} ms on the {ground_truth.delay_position}"
            if ground_truth and "delay" in true
            else ""
        )
        say(f"delay: {values['delay'][0] * 1e3:.2f} ms, on the {dynamics.delay_position}{beside}")


def show_outcome(result: "Fit", out: Path) -> None:
    from pace.report.fit_folder import DYNAMICS, REPORT

    verdict = result.dynamics.verdict
    assert verdict is not None
    say()
    say(verdict.summary, "bold red" if verdict.status != "good" else "bold yellow" if verdict.unseen else "bold green")
    for number, cause in enumerate(verdict.causes):
        say(f"\n  {'Also possible: ' if number else ''}{cause.message}", "" if number else "bold")
        say(f"  {cause.fix}")
    if verdict.causes:
        say()
    for line in verdict.reasons:
        say(f"  {line}")
    for line in verdict.next_steps[bool(verdict.causes) :]:
        say(f"  {line}")
    say(f"\n{result.replays} replays in {result.seconds:.1f} s")
    say(f"dynamics: {out / DYNAMICS}")
    if (out / REPORT).exists():
        say(f"report:   {out / REPORT}")


def show_next_step(result: "Fit", out: Path, simulated: bool, again: Sequence[object]) -> None:
    """`again` are the arguments that would repeat this fit. A bad fit's next step is in its verdict."""
    status, robot = result.dynamics.verdict.status if result.dynamics.verdict else "", result.robot
    if status == "unvalidated":
        if simulated:
            steps = ("--robot", robot.source or "ROBOT", "--sim", "--signal", "steps", "--out", "steps")
            show_next("pace", "excite", *steps, why="for a second run")
        show_next("pace", "fit", *again, "--holdout", "steps" if simulated else "SECOND_RUN", why="with that run")
    elif status == "good" and robot.feet and set(robot.driven) == set(result.dynamics.joints):
        show_next("pace", "train", "--dynamics", out, "--out", "walk")
    elif status == "good":
        show_next("pace", "export", out, "--to", "mjcf", "--out", "fitted.xml")
