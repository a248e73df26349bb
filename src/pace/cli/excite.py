"""`pace excite`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_notices
from pace.errors import InputError, suggestion
from pace.files import refuse_overwriting


def excite(
    robot: flag.RobotFlag,
    out: Annotated[Path, typer.Option(metavar="BAG", help="The bag folder to make, or a .npz file.")],
    sim: Annotated[bool, typer.Option("--sim", help="Play it on the simulated robot.")] = False,
    dynamics: flag.DynamicsFlag = None,
    signal: Annotated[str, typer.Option(metavar="chirp|steps|sine", help="What the joints follow.")] = "chirp",
    sweep: Annotated[str | None, typer.Option(metavar="linear|log", help="How a chirp's frequency rises.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="By default the robot file's, or 20.")] = None,
    frequency: Annotated[float | None, typer.Option(metavar="HZ", help="Of a sine, or at a chirp's end.")] = None,
    noise: Annotated[float, typer.Option(metavar="RAD", help="Standard deviation added to the readings.")] = 0.0,
    seed: flag.Seed = 0,
    joints: Annotated[str | None, typer.Option(metavar="A,B,...", help="Move only these joints.")] = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    effort_limit: flag.EffortLimit = None,
    servo_rate: flag.ServoRate = None,
) -> None:
    """Excite a simulated robot and record it.

    Without --dynamics the demo robot has its hidden dynamics, and any other the values in its model.
    """
    from pace.dynamics import load_dynamics
    from pace.excite import Segment, simulate
    from pace.excite.plan import Signal
    from pace.record import write_recording
    from pace.record.bag.write import refuse_existing
    from pace.robot.load import DEMO_DYNAMICS, load_robot
    from pace.signals import Sweep

    if not sim:
        raise InputError("this command moves only a simulated robot; add --sim")
    for name, value, kind in (("signal", signal, Signal), ("sweep", sweep, Sweep)):
        if value is not None and value not in get_args(kind):
            raise InputError(f"unknown --{name} '{value}'; {suggestion(value, get_args(kind))}")
    model = load_robot(robot)
    dynamics = dynamics or (DEMO_DYNAMICS if robot == "demo" else None)
    refuse_overwriting(out, [*model.files, *([dynamics] if dynamics else [])])
    refuse_existing(out)
    if sweep:
        model = replace(model, excitation=model.excitation.model_copy(update={"sweep": sweep}))
    recording = simulate(
        model,
        [Segment(cast(Signal, signal), duration, frequency)],
        load_dynamics(dynamics) if dynamics else None,
        joints=flag.names(joints),
        **flag.drive_settings(kp, kd, effort_limit, servo_rate),
        noise=noise,
        seed=seed,
    )
    write_recording(recording, out)
    show_notices([*model.notices, *recording.notices])
    say(f"simulated {recording.duration:.1f} s of {signal} on {len(recording.joints)} joints: {out}")
