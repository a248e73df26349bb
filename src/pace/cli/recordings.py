"""`pace inspect` and `pace convert`."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.cli.reading import reading_flags, with_reading_flags
from pace.core.outputs import Output
from pace.errors import InputError, Notice

if TYPE_CHECKING:
    from pace.record import ReadOptions

Source = Annotated[Path, typer.Argument(metavar="REC", help="A bag, a table, or a file of arrays.")]


@with_reading_flags
def inspect(
    reading: "ReadOptions",
    recording: Source,
    json: flag.Json = False,
) -> None:
    """Say what a recording holds, and what is wrong with it or missing from it."""
    import numpy as np

    from pace.record.columns import name_columns
    from pace.record.imu import shows_motion
    from pace.record.read import survey

    names = flag.spelled_out(reading.joints, None)
    found = survey(recording, reading)
    usable = found.recording and (name_columns(found.recording, names) if names else found.recording)
    notices = list(usable.notices if usable else found.notices)
    if usable is None:
        notices.append(Notice("nothing_to_fit", f"{found.problem}"))
    else:
        found.joints = usable.joints
        if not usable.named:
            notices.append(Notice("unnamed", "it names no joints; a fit needs them, in column order, as --joints"))
        if usable.gain_units == "firmware":
            notices.append(Notice("firmware_gains", "its gains are the firmware's numbers: see --gain-units firmware"))
        elif usable.kp is None or usable.kd is None:
            notices.append(
                Notice("no_gains", "it holds no gains; a fit needs them as --kp and --kd, or in a robot file")
            )
    if json:
        summary = {
            "topics": found.topics,
            "joints": list(found.joints),
            "samples": found.samples,
            "duration": found.duration,
        }
        show_json(summary | {"warnings": [asdict(notice) for notice in notices]})
        return
    if found.topics:
        show_table(
            ["topic", "type", "messages"],
            [(name, found.types[name], str(count)) for name, count in found.topics.items()],
            2,
        )
        say()
    if usable:
        columns = [usable.position, usable.target, usable.kp, usable.kd]
        spans = [
            [
                joint,
                *(
                    ""
                    if column is None
                    else " to ".join(dict.fromkeys(f"{x:.4g}" for x in np.quantile(column[:, at], [0, 1])))
                    for column in columns
                ),
            ]
            for at, joint in enumerate(usable.joints)
        ]
        show_table(["joint", "position", "target", "kp", "kd"], spans)
        held = f", {usable.holdout.mean():.0%} held out" if usable.holdout.any() else ""
        origin = ", simulated" if usable.simulated else ""
        say(f"\n{found.samples} samples in {found.duration:.2f} s, at {1 / usable.period:.1f} Hz{held}{origin}")
        if imu := usable.imu:
            motion = "moved" if shows_motion(imu.time, imu.gyro, imu.accel) else "stood still"
            say(f"an IMU at {1 / np.median(np.diff(imu.time)):.0f} Hz, by which the base {motion}")
    elif found.joints:
        say(f"{found.samples} states in {found.duration:.2f} s, of: {', '.join(found.joints)}")
    show_notices(notices)
    if usable:
        lacking = ([] if usable.robot else ["--robot", "ROBOT"]) + ([] if usable.named else ["--joints", "A,B,..."])
        show_next("pace", "fit", recording, *lacking, *reading_flags(reading))


@with_reading_flags
def convert(
    reading: "ReadOptions",
    recording: Source,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .npz or .csv file, or a bag folder to make.")],
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    force: flag.Force = False,
) -> None:
    """Write a recording as .npz, as CSV or as a bag, in seconds and radians, with commands beside states."""
    from pace.record import read_recording, write_recording
    from pace.record.columns import name_columns
    from pace.record.gains import Overrides, settle_gains
    from pace.record.io.csv_writer import lost_in_csv

    output = Output(out, [recording], force)
    if out.suffix.lower() == ".mcap" and recording.is_dir() and recording.resolve() == out.resolve().parent:
        raise InputError(f"{out} would become a part of the bag that it is made from; write it to another folder")
    names = flag.spelled_out(reading.joints, None)
    result = read_recording(recording, reading)
    result = name_columns(result, names) if names else result
    if kp and result.gain_units == "firmware":
        result = replace(result, kp=None, kd=None, gain_units="si")
    overrides = Overrides(names, flag.numbers("--kp", kp), flag.numbers("--kd", kd))
    (result,), disagreements = settle_gains([result], overrides)
    kept = output.write(partial(write_recording, result))
    lost = lost_in_csv(result) if out.suffix.lower() == ".csv" else []
    show_notices([*result.notices, *disagreements, *lost, *kept])
    say(f"{len(result.time)} samples of {len(result.joints)} joints: {out}")
    show_next(
        "pace",
        "fit",
        out,
        *([] if result.robot and out.suffix.lower() not in (".npz", ".csv") else ["--robot", "ROBOT"]),
    )
