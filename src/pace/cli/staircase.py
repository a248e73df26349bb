"""`pace staircase`."""

import shlex
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.cli.pages import page_output

if TYPE_CHECKING:
    from pace.evaluate.staircase.results import Results

staircase = typer.Typer(no_args_is_help=True, help="Compare policies over levels of difficulty, in few trials.")


@staircase.command()
def run(
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help="Files, NAME=FILE, demo, or bare names.")],
    task: Annotated[str, typer.Option(metavar="speed|push|step|NAME", help="What the levels are of.")],
    levels: Annotated[
        str, typer.Option(metavar="A,B,...", help="The easiest first; m/s for speed and push, m for step.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the log and the report go.")],
    sim: Annotated[bool, typer.Option("--sim", help="Run it in simulation, by itself.")] = False,
    success: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="The rule; once, or for each level.")
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="S,...", help="Of a trial; one, or one for each level.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="LEVEL", help="By default the middle one.")] = None,
    budget: Annotated[int, typer.Option(metavar="N", help="Trials of each policy at one level, at most.")] = 50,
    rule: Annotated[
        str, typer.Option(metavar="sequential|wilson", help="When two policies are told apart.")
    ] = "sequential",
    launch: Annotated[str | None, typer.Option(metavar="COMMAND", help="Starts a trial, with {policy} in it.")] = None,
    dynamics: flag.DynamicsFlag = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="On hardware it is secret by default.")] = None,
    json: flag.Json = False,
) -> None:
    """Run a comparison: blind on hardware, or in simulation. The same command resumes it."""
    from pace.evaluate.staircase.creation import create_study, make_study
    from pace.evaluate.staircase.tasks import SimulatedTrials

    settings = {"simulated": sim, "budget": budget, "rule": rule, "dynamics": dynamics and str(dynamics.resolve())}
    timeouts = flag.numbers("--timeout", timeout) or []
    study = make_study(
        policies, task, flag.names(levels) or [], success or [], timeouts, start, launch, seed, **settings
    )
    if sim:
        show_notices(
            SimulatedTrials(study).caveats
        )  # it refuses policies of different robots before anything is written
    create_study(study, out, seed_is_stated=seed is not None)
    resume(out, json)


@staircase.command()
def resume(folder: Annotated[Path, typer.Argument(metavar="DIR")], json: flag.Json = False) -> None:
    """Go on with a comparison from its last trial."""

    from pace.cli.operator import conduct
    from pace.evaluate.staircase.log import appending, log_file
    from pace.evaluate.staircase.plan import Staircase
    from pace.evaluate.staircase.study import Trial
    from pace.evaluate.staircase.tasks import SimulatedTrials

    file = log_file(folder)
    with appending(file) as log, redirect_stdout(sys.stderr):
        if not log.study.simulated:
            conduct(log, file.parent)
        elif not log.ended:
            plan, simulate = Staircase(log.study, log.trials), SimulatedTrials(log.study)
            while turn := plan.turn:
                if not log.trials or log.trials[-1].level != turn.level.name:
                    say(f"simulating {log.study.task} {turn.level.name} ({turn.why}) ...")
                log.add(Trial(turn.level.name, turn.policy, simulate(turn)))
                plan.hear(log.trials[-1].success)
            log.end()
    if log.ended or json:
        report(file, out=file.with_name("report.html") if log.ended else None, force=True, json=json)
    else:
        say(f"Trials saved: {len(log.trials)}. Go on with: pace staircase resume {shlex.quote(str(file.parent))}")


@staircase.command()
def report(
    trials: Annotated[Path, typer.Argument(metavar="TRIALS", help="A comparison's folder, or a CSV.")],
    simulated: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A simulated comparison, to set beside.")
    ] = None,
    order: Annotated[
        str | None, typer.Option(metavar="'A < B < ...'", help="A CSV's levels, from the easiest to the hardest.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="By default staircase.html.")] = None,
    force: flag.Force = False,
    json: flag.Json = False,
) -> None:
    """Rates with their intervals, tiers and entropy, by level. A CSV has the columns level, policy and success."""
    from pace.evaluate.staircase.results import read_results
    from pace.report.staircase_page import write_staircase

    page = (
        page_output(out or Path("staircase.html"), "staircase", [trials, simulated], force) if out or not json else None
    )
    results = read_results(trials, simulated, [name.strip() for name in order.split("<")] if order else ())
    if page:
        show_notices(page.write(partial(write_staircase, results)))
    show_notices(results.warnings)
    if json:
        show_json(results.summary())
    else:
        _show(results)
        say(f"page: {page and page.path}")


def _show(results: "Results") -> None:
    from pace.report.staircase_page import headline, table

    show_table(*table(results), text_columns=3)
    say(f"\n{headline(results)}", "bold")
    if results.blind:
        say("The names stay hidden until the comparison ends.")
    if results.next:
        say(f"Next: {results.next}.")
