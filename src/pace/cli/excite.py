"""`pace excite`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_next, show_notices, show_table
from pace.cli.deploy import DriverFlag, DriverOptions, TerminalLog, finish, open_driver
from pace.cli.pages import page_output
from pace.core.outputs import Output, refuse_inputs
from pace.errors import InputError, suggestion

if TYPE_CHECKING:
    from pace.dynamics import Dynamics
    from pace.excite import Segment
    from pace.robot import Robot


def excite(
    context: typer.Context,
    robot: flag.RobotFlag,
    out: Annotated[
        Path | None, typer.Option(metavar="BAG", help="The bag folder to make, or a .npz; for --dry-run, the page.")
    ] = None,
    sim: Annotated[bool, typer.Option("--sim", help="Play it on the simulated robot.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it against the limits, and write a page.")] = False,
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
    """Excite a simulated robot and record it, or preview what the real one would do.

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
    elif not (sim or dry_run):
        raise InputError(
            "add --sim, --dry-run or --driver; a real robot moves with `ros2 launch pace excite.launch.py`"
        )
    if sim and dry_run:
        raise InputError("--sim records a run, and --dry-run previews one; give one of them")
    if dry_run:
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
        opened = open_driver(driver, driver_option)
        assert opened is not None
        outcome = run_excitation(model, opened, out, **played, log=TerminalLog())
        if outcome.passed and not json:
            show_next("pace", "fit", out)
        return finish(outcome, json)
    if dry_run:
        if own_values:
            raise InputError("a preview needs a fit's dynamics, or else tries all plausible ones; leave out --dynamics")
        refuse_inputs(out or Path(), inputs)
        place = out if out and out.suffix.lower() in (".html", ".htm") else (out or Path()) / "preview.html"
        page = page_output(place, "preview", inputs, force)
        settings = flag.drive_settings(kp, kd, effort_limit, servo_rate)
        _dry_run(model, names, settings, segment, signal is None, scale, fit, seed, page)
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
    drives = flag.drive_settings(kp, kd, effort_limit, servo_rate)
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
    if signal == "steps":
        return show_next("pace", "fit", "CHIRP", "--holdout", out, why="to validate the fit of a chirp")
    embedded = recording.robot and out.suffix.lower() != ".npz"
    return show_next(
        "pace", "fit", out, *([] if embedded else ["--robot", robot]), why="to find its hidden dynamics" if fit else ""
    )


def _dry_run(
    robot: "Robot",
    joints: Sequence[str] | None,
    settings: dict[str, Any],
    segment: "Segment",
    then_steps: bool,
    scale: float,
    fit: "Dynamics | None",
    seed: int,
    page: Output,
) -> None:
    from pace.excite.design import designed
    from pace.excite.plan import chosen_joints, standard_run
    from pace.excite.preview import preview
    from pace.report.preview_page import limit_rows, write_preview
    from pace.sim.drives import overruled_by, with_drives
    from pace.sim.loop import with_law_rate
    from pace.trust import caveats

    names = chosen_joints(robot, joints)
    robot = with_drives(robot, names, settings["kp"], settings["kd"], settings["effort_limit"])
    if (servo_rate := settings["servo_rate"]) is not None:
        robot = with_law_rate(robot, servo_rate)
    takes_gains = robot.ros.controller == "pace" and robot.ros.drive != "position"
    steps = standard_run(robot, other_gains=takes_gains)[1:] if then_steps else []
    seen = preview(robot, names, designed(robot, names, [segment, *steps], fit), scale, fit, seed=seed)
    kept = page.write(partial(write_preview, seen))
    show_notices([*robot.notices, *seen.notices, *caveats(fit), *overruled_by(fit, robot), *kept])
    kinds = ("position", "speed", "torque")
    show_table(
        ["joint", *(heading for kind in kinds for heading in (f"  {kind}", "limit"))],
        [[row["name"], *(cell for kind in kinds for cell in row[kind])] for row in limit_rows(seen)],
    )
    if seen.swing:
        say(f"\nOn its ropes the base tilts by up to {seen.swing[0]:.2f} rad, at up to {seen.swing[1]:.1f} rad/s.")
    say(f"\npreview: {page.path}")
    seen.require_safe()
    say("Within every limit, in simulation.", "bold green")
