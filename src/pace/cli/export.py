"""`pace export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.cli.fit_defaults import required_robot
from pace.core.outputs import refuse_inputs


def export(
    dynamics: Annotated[Path, typer.Argument(metavar="D", help="A dynamics.json, or its folder.")],
    to: Annotated[
        str, typer.Option(metavar="FORMAT", help="mjcf, urdf, isaaclab, mjlab, pace, pace-5n, or an installed one.")
    ],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file to write.")],
    robot: flag.CarriedRobotFlag = None,
    step: Annotated[float | None, typer.Option(metavar="S", help="That simulator's; by default 20 ms / N.")] = None,
    substeps: Annotated[int, typer.Option(metavar="N", help="Of Isaac Lab's solver, in each step.")] = 1,
    delay_mode: Annotated[
        str | None, typer.Option(metavar="command|effort", help="pace-sim2real's; by default command.")
    ] = None,
    joints: Annotated[str | None, typer.Option(metavar="A,B,...", help="These joints, in this order.")] = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    force: Annotated[bool, typer.Option("--force", help="Export a bad fit, or over a file of another kind.")] = False,
    json: flag.Json = False,
) -> None:
    """Write fitted dynamics for another simulator, and say what it cannot express.

    pace and pace-5n are pace-sim2real's vectors of 4n + 1 and 5n + 1 values.
    """
    import pace.export
    from pace.dynamics import load_dynamics

    refuse_inputs(out, [dynamics, dynamics / "dynamics.json"])
    settings: dict[str, Any] = {"kp": flag.numbers("--kp", kp), "kd": flag.numbers("--kd", kd)}
    settings |= {"step": step, "substeps": substeps, "delay_mode": delay_mode, "force": force}
    model = required_robot(robot, fit := load_dynamics(dynamics))
    names = flag.spelled_out(flag.names(joints), model)
    done = pace.export.export(fit, model, to, out, joints=names, **settings)
    show_notices(done.warnings)
    if json:
        show_json(done.summary())
        return
    if done.lost:
        rows = [(loss.what, f"{loss.rms * 1e3:.2f}") for loss in done.lost]
        show_table([f"{to} cannot express", "error, mrad"], [*rows, ("all together", f"{done.rms * 1e3:.2f}")])
        say("Errors are RMS against the fit, on a simulated chirp.\n")
    else:
        say(f"{to} expresses the whole fit.")
    say(f"wrote {out}; run it at steps of {done.step * 1e3:g} ms, with the PD law at every step")
