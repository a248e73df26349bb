"""`pace fit`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices
from pace.cli.corrections import with_correction_flags
from pace.cli.fit_defaults import default_robot, deployed_with, in_order_of, read_as_fitted
from pace.cli.fit_output import show_next_step, show_outcome, show_parameters
from pace.cli.fleet import fit_fleet, folders
from pace.cli.own_gains import OwnGains
from pace.cli.reading import with_reading_flags
from pace.core.outputs import refuse_inputs, working_in
from pace.errors import INTERRUPTED, InputError, Notice

if TYPE_CHECKING:
    from pace.dynamics import Corrections
    from pace.fit import Fit
    from pace.record import ReadOptions


@with_correction_flags
@with_reading_flags
def fit(
    reading: "ReadOptions",
    corrections: "Corrections | None",
    context: typer.Context,
    recordings: Annotated[list[Path], typer.Argument(metavar="REC...", help="Bags, tables, or files of arrays.")],
    robot: flag.CarriedRobotFlag = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where dynamics.json and report.html go; by default REC_fit.")
    ] = None,
    holdout: Annotated[
        list[Path] | None, typer.Option(metavar="REC", help="Validate on this. May be repeated.")
    ] = None,
    terms: Annotated[str, typer.Option(metavar="auto|paper|NAME,...", help="The terms of the model.")] = "auto",
    fix: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[:JOINT]=VALUE", help="Hold a term, or delay_position, at a value. May be repeated."),
    ] = None,
    optimizer: Annotated[str, typer.Option(metavar="hybrid|cma", help="cma is the paper's plain search.")] = "hybrid",
    population: Annotated[int, typer.Option(metavar="N", help="Of --optimizer cma.")] = 32,
    start_from: Annotated[Path | None, typer.Option(metavar="D", help="Start from this earlier fit.")] = None,
    loaded: Annotated[
        list[Path] | None, typer.Option(metavar="REC", help="Also fit this, which was recorded with --payload.")
    ] = None,
    payload: flag.Payload = None,
    mass: Annotated[
        float | None, typer.Option(metavar="KG", help="The whole robot as it walked. Tells weak drives from a load.")
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="Fit each recording by itself, into a folder of DIR.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Threads; all cores by default.")] = None,
    seed: flag.Seed = 0,
    firmware: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your note of firmware and filter settings.")
    ] = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    gains: Annotated[
        list[str] | None, typer.Option(metavar="REC=KP:KD", help="One recording's own gains. May be repeated.")
    ] = None,
    gain_units: flag.GainUnits = None,
    effort_limit: flag.EffortLimit = None,
    servo_rate: flag.ServoRate = None,
    json: flag.Json = False,
) -> None:
    """Fit the joints to recordings of the robot, suspended or walking.

    Ctrl-C keeps the best result so far, and the same command then resumes the search.
    """
    from pace.dynamics import Corrections, load_dynamics
    from pace.fit.options import DEFAULT_POPULATION, Options
    from pace.problem.embedded import robot_for, with_payload
    from pace.record import read_recording
    from pace.report.fit_folder import CHECKPOINT, DYNAMICS, REPORT, default_out
    from pace.robot import load_robot
    from pace.task.rollout import robot_of

    out = out or (Path("fleet_fit") if each else default_out(recordings[0]))
    fixed, delay_position = _parse_fix(fix or [])
    if bool(loaded) != bool(payload):
        raise InputError("--loaded and --payload go together: a recording, and the kg that each foot carried in it")
    if each and (holdout or loaded):
        raise InputError("--each takes no --holdout or --loaded, since those belong to one robot")
    if each and mass is not None:
        raise InputError("--each takes no --mass, since that belongs to one robot; fit each walk by itself")
    if optimizer != "cma":
        flag.warn_unused("the optimizer is not cma", population=population != DEFAULT_POPULATION)
    earlier_fit = load_dynamics(start_from) if start_from else None
    named = load_robot(robot) if robot else None
    if reading.joints == [flag.MODEL]:
        reading = in_order_of(reading, named := named or default_robot(None, earlier_fit))
    first, reading = read_as_fitted(recordings[0], reading, earlier_fit)
    fitted = [first, *(read_recording(path, reading) for path in recordings[1:])]
    policy, deployed_fit = (None, None) if robot else deployed_with(recordings[0])
    if not named and not first.robot:
        named = robot_of(policy, None) if policy else default_robot(None, earlier_fit)
    model = named or robot_for(None, first)
    earlier_fit = earlier_fit or (None if each else deployed_fit)
    fitted += [with_payload(read_recording(path, reading), model, payload or "") for path in loaded or []]
    own_gains = OwnGains(gains or [], [*recordings, *(loaded or []), *(holdout or [])], reading.joints)
    fitted = list(map(own_gains.stated_for, fitted))
    for folder, name in product(folders(recordings, out) if each else [out], (DYNAMICS, REPORT, CHECKPOINT)):
        earlier = [start_from, start_from / DYNAMICS] if start_from else []
        refuse_inputs(folder / name, [*recordings, *(holdout or []), *(loaded or []), *model.files, *earlier])
    drives: dict[str, Any] = {"joints": reading.joints, **flag.drive_settings(kp, kd, effort_limit, servo_rate)}
    drives |= {"corrections": corrections or Corrections(), "gain_units": gain_units}
    settings: dict[str, Any] = {"terms": terms, "fix": fixed, "delay_position": delay_position, "firmware": firmware}
    settings |= {"optimizer": optimizer, "population": population, "seed": seed}
    settings |= {"start_from": earlier_fit, "mass": mass}
    if each:
        from pace.fit.job import prepare
        from pace.record.gains import Overrides

        tasks = [
            prepare(
                robot_for(None, one) if one.robot and not robot else model,
                [one],
                (),
                Overrides(**drives),
                Options(**settings),
            )
            for one in fitted
        ]
        with working_in(out):
            fit_fleet(dict(zip(folders(recordings, out), tasks, strict=True)), workers, ray, json)
        return
    held_out = [own_gains.stated_for(read_recording(path, reading)) for path in holdout or []]
    result = run_fit(out, model, fitted, holdout=held_out, workers=workers, ray=ray, **drives, **settings)
    show_notices(_in_brief(result), brief=True)
    if json:
        show_json(result.summary())
    else:
        if not (result.dynamics.verdict and result.dynamics.verdict.causes):  # the report has the values all the same
            show_parameters(result, first.ground_truth)
        show_outcome(result, out)
        show_next_step(result, out, first.simulated, [*recordings, *flag.repeated(context, but=["holdout"])])
    if not result.dynamics.finished:
        raise typer.Exit(INTERRUPTED)


def _in_brief(result: "Fit") -> list[Notice]:
    """The warnings with routine cleaning summed up, less those on single values where a cause accounts for them."""
    from pace.report.cleaning import folded

    dynamics = result.dynamics
    cleaning, others = folded(dynamics.warnings, [trace.recording for trace in result.traces])
    has_cause = dynamics.verdict and dynamics.verdict.causes
    others = [other for other in others if not (has_cause and other.parameter in dynamics.terms)]
    return [*(Notice("cleaning", summary.line) for summary in cleaning), *others]


def run_fit(out: Path, *arguments: Any, **settings: Any) -> "Fit":
    """Call `pace.fit.fit` behind a progress bar, and write its files."""
    import pace.fit
    from pace.report.fit_folder import CHECKPOINT, save_fit

    with working_in(out):
        with _progress_bar() as progress:
            result = pace.fit.fit(*arguments, **settings, checkpoint=out / CHECKPOINT, progress=progress)
        show_notices(save_fit(result, out))
    return result


@contextmanager
def _progress_bar() -> Iterator[Callable[[Any], None]]:
    console = Console(stderr=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as bar:
        task, stages = bar.add_task("reading", total=None), set()

        def update(progress: Any) -> None:
            error = "" if progress.rms is None else f", {progress.rms * 1e3:.2f} mrad"
            bar.update(task, description=f"{progress.stage}: {progress.replays:.0f} replays{error}")
            if not console.is_terminal and progress.stage not in stages:
                stages.add(progress.stage)
                say(f"{progress.stage} ...", stderr=True)

        yield update


def _parse_fix(items: Sequence[str]) -> tuple[dict[str, float], str | None]:
    fixed, delay_position = {}, None
    for item in items:
        name, _, value = (part.strip() for part in item.rpartition("="))
        if name == "delay_position":
            delay_position = value
            continue
        try:
            fixed[name or item] = float(value)
        except ValueError as error:
            raise InputError(f"--fix is '{item}'; write NAME=VALUE, such as delay=0.005 or bias:FL_hip=0") from error
    return fixed, delay_position
