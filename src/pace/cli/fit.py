"""`pace fit`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.errors import InputError
from pace.files import refuse_overwriting, require_writable_folder

if TYPE_CHECKING:
    from pace.fit import Fit
    from pace.record import Recording
    from pace.robot import Robot

INTERRUPTED = 130
DYNAMICS, REPORT, CHECKPOINT = "dynamics.json", "report.html", "checkpoint.sqlite"


def fit(
    recordings: Annotated[list[Path], typer.Argument(metavar="REC...", help="Bags, CSV, .npz or .pt files.")],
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
    workers: Annotated[int | None, typer.Option(metavar="N", help="Threads; all cores by default.")] = None,
    seed: flag.Seed = 0,
    firmware: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your note of firmware and filter settings.")
    ] = None,
    joints: flag.Joints = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    effort_limit: flag.EffortLimit = None,
    servo_rate: flag.ServoRate = None,
    start: flag.Start = None,
    end: flag.End = None,
    time_unit: flag.TimeUnit = None,
    angle_unit: flag.AngleUnit = None,
    target: flag.Target = None,
    position: flag.Position = None,
    msg_path: flag.MsgPath = None,
    json: flag.Json = False,
) -> None:
    """Fit the joints to recordings of the suspended robot.

    Ctrl-C keeps the best result so far, and the same command then resumes the search.
    """
    from pace.record import ReadOptions, read_recording

    names, out = flag.names(joints), out or default_out(recordings[0])
    reading = ReadOptions(start, end, time_unit, angle_unit, target or (), position or (), names, msg_path or ())
    fixed, delay_position = _parse_fix(fix or [])
    fitted = [read_recording(path, reading) for path in recordings]
    model = robot_for(robot, fitted[0])
    for name in (DYNAMICS, REPORT, CHECKPOINT):
        refuse_overwriting(out / name, [*recordings, *(holdout or []), *model.files])
    result = run_fit(
        out,
        model,
        fitted,
        holdout=[read_recording(path, reading) for path in holdout or []],
        joints=names,
        **flag.drive_settings(kp, kd, effort_limit, servo_rate),
        terms=terms,
        fix=fixed,
        delay_position=delay_position,
        optimizer=optimizer,
        workers=workers,
        seed=seed,
        firmware=firmware,
    )
    show_notices(result.dynamics.warnings, brief=True)
    if json:
        show_json(result.summary())
    else:
        _show_parameters(result)
        show_outcome(result, out)
    if not result.dynamics.finished:
        raise typer.Exit(INTERRUPTED)


def default_out(recording: Path) -> Path:
    place = recording.absolute() if recording.name in ("", "..") else recording
    return place.with_name(f"{place.name if place.is_dir() else place.stem}_fit")


def robot_for(source: str | None, recording: "Recording") -> "Robot":
    """The robot that was named, or else the one that the recording carries."""
    from pace.robot import load_robot
    from pace.robot.snapshot import restore

    if source:
        return load_robot(source)
    if recording.robot is None:
        raise InputError(f"{recording.source} does not carry its robot; give a robot file or a model with --robot")
    return restore(recording.robot)


def run_fit(out: Path, *arguments: Any, **settings: Any) -> "Fit":
    """Call `pace.fit.fit` behind a progress bar, and write its files."""
    import pace.fit

    require_writable_folder(out)
    with _progress_bar() as progress:
        result = pace.fit.fit(*arguments, **settings, checkpoint=out / CHECKPOINT, progress=progress)
    save_fit(result, out)
    return result


def save_fit(result: "Fit", out: Path) -> None:
    from pace.report import write_report

    if not result.dynamics.finished:
        _set_aside_finished_fit(out)
    write_report(result, out / REPORT)
    result.dynamics.save(out / DYNAMICS)


def _set_aside_finished_fit(out: Path) -> None:
    """An unfinished fit must not cost the user a finished one."""
    from pace.dynamics import load_dynamics

    try:
        finished = load_dynamics(out / DYNAMICS).finished
    except InputError:
        return
    for file in (out / DYNAMICS, out / REPORT) if finished else ():
        if file.exists():
            say(
                f"the earlier fit is kept as {file.replace(file.with_stem(f'{file.stem}.previous'))}",
                stderr=True,
            )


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


def _show_parameters(result: "Fit") -> None:
    from pace.report.numbers import plain

    dynamics = result.dynamics
    values = dynamics.values(dynamics.joints)
    terms = [name for name in dynamics.terms if name != "delay"]
    rows = [[joint, *(plain(values[name][column]) for name in terms)] for column, joint in enumerate(dynamics.joints)]
    units = [unit if isinstance(unit := dynamics.parameters[name].unit, str) else "SI" for name in terms]
    show_table(["joint", *terms], [["", *units], *rows])
    if "delay" in values:
        say(f"delay: {values['delay'][0] * 1e3:.2f} ms, on the {dynamics.delay_position}")


def show_outcome(result: "Fit", out: Path) -> None:
    verdict = result.dynamics.verdict
    assert verdict is not None
    say()
    say(verdict.summary, "bold green" if verdict.status == "good" else "bold red")
    for line in verdict.reasons:
        say(f"  {line}")
    for line in verdict.next_steps:
        say(f"  Next: {line}")
    say(f"\n{result.replays} replays in {result.seconds:.1f} s")
    say(f"dynamics: {out / DYNAMICS}")
    say(f"report:   {out / REPORT}")
