"""`pace validate`."""

from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.cli.fit import robot_for
from pace.files import refuse_overwriting

_LABELS = {
    "fitted": "with the dynamics",
    "unfitted": "unfitted",
    "model": "with the model's own values",
    "holdout": "on the held-out segments alone",
}


def validate(
    recording: Annotated[Path, typer.Argument(metavar="REC", help="A bag, CSV, .npz or .pt file.")],
    robot: flag.CarriedRobotFlag = None,
    dynamics: flag.DynamicsFlag = None,
    traces: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Write time, measured and simulated.")] = None,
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
    """Replay a recording with fitted dynamics or, without --dynamics, with none."""
    import pace.validate
    from pace.dynamics import load_dynamics
    from pace.record import ReadOptions, read_recording

    names = flag.names(joints)
    reading = ReadOptions(start, end, time_unit, angle_unit, target or (), position or (), names, msg_path or ())
    recorded = read_recording(recording, reading)
    model = robot_for(robot, recorded)
    if traces:
        refuse_overwriting(traces, [recording, *model.files, *([dynamics] if dynamics else [])])
    result = pace.validate.validate(
        model,
        recorded,
        load_dynamics(dynamics) if dynamics else None,
        joints=names,
        **flag.drive_settings(kp, kd, effort_limit, servo_rate),
    )
    if traces:
        result.save_traces(traces)
    show_notices(result.warnings)
    if json:
        show_json(result.summary())
        return
    show_table(
        ["joint", "RMS, mrad"],
        [(joint, f"{error * 1e3:.2f}") for joint, error in result.rms_by_joint.items()],
    )
    say(f"\n{result.rms * 1e3:.2f} mrad RMS {_LABELS[result.scored]}", "bold")
    for name, error in result.others.items():
        say(f"{error * 1e3:.2f} mrad RMS {_LABELS[name]}")
