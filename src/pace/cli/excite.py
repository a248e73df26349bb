"""`pace excite`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_next, show_notices
from pace.cli.deploy import DriverFlag, DriverOptions, TerminalLog, driver_options, finish
from pace.cli.pages import page_output
from pace.core.outputs import Output, refuse_inputs
from pace.errors import InputError, suggestion


def excite(
    context: typer.Context,
    robot: flag.RobotFlag,
    out: Annotated[
        Path | None, typer.Option(metavar="BAG", help="The bag folder to make, or a .npz; for --dry-run, the page.")
    ] = None,
    sim: Annotated[bool, typer.Option("--sim", help="Play it on the simulated robot.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it against the limits, and write a page.")] = False,
    targets: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Preview it, and write it for a control loop of your own.")
    ] = None,
    driver: DriverFlag = None,
    driver_option: DriverOptions = None,
    dynamics: flag.DynamicsFlag = None,
    scale: Annotated[float, typer.Option(metavar="X", help="Multiplies every amplitude.")] = 1.0,
    signal: Annotated[str | None, typer.Option(metavar="chirp|steps|sine|designed", help="By default a chirp.")] = None,
    sweep: Annotated[str | None, typer.Option(metavar="linear|log", help="How a chirp's frequency rises.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="By default the robot file's, or 20.")] = None,
    frequency: Annotated[float | None, typer.Option(metavar="HZ", help="Of a sine, or the top one.")] = None,
    noise: Annotated[float, typer.Option(metavar="RAD", help="Standard deviation added to the readings.")] = 0.0,
    seed: flag.Seed = 0,
    joints: Annotated[str | None, typer.Option(metavar="A,B,...", help="Move only these joints.")] = None,
    payload: flag.Payload = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    effort_limit: flag.EffortLimit = None,
    servo_rate: flag.ServoRate = None,
    force: flag.Force = False,
    json: Annotated[bool, typer.Option("--json", help="With --driver, print how it ended as JSON.")] = False,
) -> None:
    """Excite a robot through its --driver and record it; or preview that, simulate it, or write its targets.

    Without --dynamics, --dry-run tries the plausible range of armature, and --sim draws plausible dynamics, which
    `pace fit` then shows beside what it finds. `--dynamics model` takes the model's own values.
    """
    from pace.core.signals import Sweep
    from pace.dynamics import load_dynamics
    from pace.excite import Segment, simulate
    from pace.excite.ground_truth import plausible_dynamics
    from pace.excite.plan import Signal, chosen_joints
    from pace.record import write_recording
    from pace.robot.links import loaded, parse_payload
    from pace.robot.load import DEMO_DYNAMICS, load_robot
    from pace.sim.drives import overruled_by, with_drives

    if driver or driver_option:
        usable = ("robot", "out", "driver", "driver_option", "dynamics", "scale", "signal", "joints", "payload", "json")
        if unusable := flag.repeated(context, but=usable):
            raise InputError(f"a driver plays what the robot file states; leave out {unusable[0].partition('=')[0]}")
    elif json:
        raise InputError("--json says how a run through a driver ended; add --driver, or leave it out")
    elif targets:
        if unusable := [*["--sim"] * sim, *["--dry-run"] * dry_run, *["--out"] * (out is not None)]:
            raise InputError(f"--targets previews the motion, and writes only that file; leave out {unusable[0]}")
        if targets.suffix.lower() != ".csv":
            raise InputError(f"--targets is {targets}; the file's name ends in .csv")
    elif not (sim or dry_run):
        raise InputError(
            "add --driver for a robot with no ROS, or --dry-run, --sim or --targets; ROS has excite.launch.py"
        )
    if sim and dry_run:
        raise InputError("--sim records a run, and --dry-run previews one; give one of them")
    if dry_run or targets:
        flag.warn_unused("a preview has no encoders", noise=noise)
    if signal not in (None, "chirp"):
        flag.warn_unused(f"the signal is {signal}", sweep=sweep, frequency=signal == "steps" and frequency)
    for name, value, kind in (("signal", signal, Signal), ("sweep", sweep, Sweep)):
        if value is not None and value not in get_args(kind):
            raise InputError(f"unknown --{name} '{value}'; {suggestion(value, get_args(kind))}")
    model = load_robot(robot)
    model = loaded(model, parse_payload(model, payload)) if payload else model
    if sweep:
        model = replace(model, excitation=model.excitation.model_copy(update={"sweep": sweep}))
    segment, inputs = (
        Segment(cast(Signal, signal or "chirp"), duration, frequency),
        [*model.files, *filter(None, [dynamics])],
    )
    names, own_values = (
        flag.spelled_out(flag.names(joints), model),
        str(dynamics) == flag.MODEL and not Path(flag.MODEL).exists(),
    )
    fit = load_dynamics(dynamics) if dynamics and not own_values else None
    if driver or driver_option:
        from pace.runtime import run_excitation

        if out is None:
            raise InputError("--driver needs --out, the bag to make")
        played: dict[str, Any] = {"scale": scale, "joints": names, "signal": signal or "chirp", "dynamics": fit}
        options = driver_options(driver, driver_option)
        outcome = run_excitation(model, str(driver), out, options=options, **played, log=TerminalLog())
        if outcome.passed and not json:
            show_next("pace", "fit", out)
        return finish(outcome, json)
    if own_values and not sim:
        raise InputError("a preview needs a fit's dynamics, or else tries all plausible ones; leave out --dynamics")
    drives = flag.drive_settings(kp, kd, effort_limit, servo_rate)
    if not sim:
        from pace.cli.preview import Request, write_page, write_targets
        from pace.excite.targets import is_target_table

        request = Request(model, names, drives, segment, scale, fit, seed)
        if targets:
            fit_flags = flag.stated(robot=robot, joints=joints, payload=payload, effort_limit=effort_limit)
            return write_targets(request, Output(targets, inputs, force, is_target_table), fit_flags)
        refuse_inputs(out or Path(), inputs)
        place = out if out and out.suffix.lower() in (".html", ".htm") else (out or Path()) / "preview.html"
        page = page_output(place, "preview", inputs, force)
        write_page(request, signal is None, page)
        return show_next(
            "pace",
            "excite",
            "--robot",
            robot,
            "--sim",
            "--out",
            "rehearsal",
            *flag.repeated(context, but=("robot", "out", "dry_run", "force")),
            why="to rehearse",
        )
    if out is None:
        raise InputError("--sim needs --out, the bag to make")
    output = Output(out, inputs, force)
    if not dynamics and robot == "demo":
        fit = load_dynamics(DEMO_DYNAMICS)
    elif not dynamics:
        moved = chosen_joints(model, names)
        fit = plausible_dynamics(
            with_drives(model, moved, drives["kp"], drives["kd"], drives["effort_limit"]), moved, seed
        )
    recording = simulate(
        model,
        [segment],
        fit,
        joints=names,
        **drives,
        noise=noise,
        seed=seed,
        scale=scale,
    )
    kept = output.write(partial(write_recording, recording))
    show_notices([*model.notices, *recording.notices, *overruled_by(fit if dynamics else None, model), *kept])
    say(f"simulated {recording.duration:.1f} s of {segment.signal} on {len(recording.joints)} joints: {out}")
    say("This motion was not previewed, so never play it on a real robot: --targets writes one that was.", "dim", True)
    if signal == "steps":
        return show_next("pace", "fit", "CHIRP", "--holdout", out, why="to validate the fit of a chirp")
    embedded = recording.robot and out.suffix.lower() != ".npz"
    return show_next(
        "pace", "fit", out, *([] if embedded else ["--robot", robot]), why="to find its hidden dynamics" if fit else ""
    )
