"""`pace validate`."""

import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.cli.corrections import with_correction_flags
from pace.cli.drift import report_drift
from pace.cli.fit_defaults import default_robot, in_order_of, read_as_fitted
from pace.cli.pages import page_output, require_html
from pace.cli.reading import reading_flags, with_reading_flags
from pace.cli.walk_output import show_walk
from pace.core.outputs import Output
from pace.errors import InputError

if TYPE_CHECKING:
    from pace.dynamics import Corrections
    from pace.evaluate.sim_to_real import SimToReal
    from pace.record import ReadOptions


@with_correction_flags
@with_reading_flags
def validate(
    reading: "ReadOptions",
    corrections: "Corrections | None",
    recording: Annotated[Path, typer.Argument(metavar="REC", help="A bag, a table, or a file of arrays.")],
    robot: flag.CarriedRobotFlag = None,
    dynamics: flag.DynamicsFlag = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="POLICY", help="The policy that ran: say why its run went wrong.")
    ] = None,
    traces: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Write time, measured and simulated.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="The page; by default REC_validation.html.")
    ] = None,
    payload: flag.Payload = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    gain_units: flag.GainUnits = None,
    effort_limit: flag.EffortLimit = None,
    servo_rate: flag.ServoRate = None,
    uncorrected: Annotated[bool, typer.Option("--uncorrected", help="Apply none of the fit's corrections.")] = False,
    force: flag.Force = False,
    json: flag.Json = False,
) -> None:
    """Replay a recording with fitted dynamics or, without --dynamics, with none.

    A deployment's bag is compared with a simulation of the same velocity commands.
    With --policy, the log may be from any runtime, and its targets are compared with the policy's own.
    """
    import pace.validate
    from pace.dynamics import Corrections, load_dynamics
    from pace.problem.embedded import robot_for, with_payload
    from pace.record.io.bag.deployment import read_deployed
    from pace.report.validation_page import LABELS, write_validation
    from pace.robot import load_robot

    require_html(out)
    if corrections or not dynamics:
        flag.warn_unused("no fit's corrections would apply", uncorrected=uncorrected)
    fit, named = load_dynamics(dynamics) if dynamics else None, load_robot(robot) if robot else None
    inputs = [recording, dynamics, *(named.files if named else ())]
    if policy:
        from pace.cli.postmortem import explain

        if any((traces, payload, kp, kd, gain_units, effort_limit, servo_rate, corrections, uncorrected)):
            raise InputError("--policy goes only with --robot, --dynamics, --out, --json and the flags that read a log")
        page = page_output(out or _page_of(recording), "run", [*inputs, policy], force) if out or not json else None
        explain(recording, policy, named, fit, reading, page, json)
        return
    traces_output = Output(traces, inputs, force, _are_traces) if traces else None
    if deployed := read_deployed(recording):
        from pace.evaluate.sim_to_real import compare_with_simulation

        if any(
            (payload, kp, kd, gain_units, effort_limit, servo_rate, corrections, uncorrected, *vars(reading).values())
        ):
            raise InputError("a deployment's bag takes only --robot, --dynamics, --traces, --out and --json")
        bag = recording if recording.is_dir() else recording.absolute().parent
        page = page_output(out or _page_of(bag), "deployment", inputs, force) if out or not json else None
        scores = _show_sim_to_real(compare_with_simulation(deployed, fit, named), traces_output, page, json)
        if deployed.info.stage not in ("sil", "hil"):  # whose robot is the fit itself
            scores |= report_drift(bag, "POLICY", named, fit, json)
        if json:
            show_json(scores)
        return
    page = page_output(out or _page_of(recording), "validation", inputs, force) if out or not json else None
    if reading.joints == [flag.MODEL]:
        reading = in_order_of(reading, named := named or default_robot(None, fit))
    recorded, reading = read_as_fitted(recording, reading, fit)
    model = named or (None if recorded.robot else default_robot(None, fit)) or robot_for(None, recorded)
    recorded = with_payload(recorded, model, payload) if payload else recorded
    drives = flag.drive_settings(kp, kd, effort_limit, servo_rate)
    drives["gain_units"] = gain_units
    result = pace.validate.validate(
        model,
        recorded,
        fit,
        joints=reading.joints,
        corrections=corrections or (Corrections() if uncorrected else None),
        **drives,
    )
    if traces_output:
        show_notices(traces_output.write(result.save_traces))
    if page:
        show_notices(page.write(partial(write_validation, result, model)))
    show_notices(result.warnings)
    if json:
        show_json(result.summary())
        return
    if result.walk:
        show_walk(
            result, page and page.path, [recording, *flag.stated(robot=robot, kp=kp, kd=kd), *reading_flags(reading)]
        )
        return
    show_table(
        ["joint", "RMS, mrad"],
        [(joint, f"{error * 1e3:.2f}") for joint, error in result.rms_by_joint.items()],
    )
    say(f"\n{result.rms * 1e3:.2f} mrad RMS {LABELS[result.scored]}", "bold")
    for name, error in result.others.items():
        say(f"{error * 1e3:.2f} mrad RMS {LABELS[name]}")
    if base := result.summary().get("base"):
        say(f"The base moved by its IMU: {base['angular_speed']:.2g} rad/s and {base['acceleration']:.2g} m/s² RMS.")
    say(f"page: {page and page.path}")
    if not dynamics:
        show_next("pace", "fit", recording, *flag.stated(robot=robot, kp=kp, kd=kd), *reading_flags(reading))
    elif fit and fit.verdict and fit.verdict.status != "bad" and set(model.driven) == set(fit.joints) and model.feet:
        show_next(
            "pace",
            "train",
            "--dynamics",
            dynamics,
            *flag.stated(robot=robot),
            "--out",
            "walk",
            why="if that error is like the fit's",
        )


def _page_of(recording: Path) -> Path:
    place = recording.resolve()
    return Path(f"{place.name if place.is_dir() else place.stem}_validation.html")


def _are_traces(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {"version.npy", "measured.npy", "simulated.npy"} <= set(archive.namelist())
    return False


def _show_sim_to_real(compared: "SimToReal", traces: Output | None, page: Output | None, json: bool) -> dict[str, Any]:
    from pace.report.sim_to_real_page import write_sim_to_real

    if traces:
        show_notices(traces.write(compared.save_traces))
    if page:
        show_notices(page.write(partial(write_sim_to_real, compared)))
    show_notices(compared.warnings)
    scores = compared.summary()
    if json:
        return scores
    labels = {"velocity_error": "velocity error, m/s", "yaw_error": "yaw error, rad/s", "torque_rms": "RMS torque, N m"}
    show_table(
        ["", "deployed (in simulation)" if compared.deployed.info.simulated else "real robot", "simulated"],
        [
            [label, *(f"{scores[side][key]:.3f}".replace("nan", "-") for side in ("measured", "simulated"))]
            for key, label in labels.items()
        ],
    )
    say(f"\nlatency: {compared.latency * 1e3:.1f} ms; trained for {compared.trained_latency * 1e3:.1f}")
    say(f"{scores['rms'] * 1e3:.1f} mrad RMS between the two gaits, brought into step", "bold")
    say(f"page: {page and page.path}")
    return scores
