"""`pace import`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.errors import Notice

if TYPE_CHECKING:
    from pace.policy.importers.description import Description


def import_policy(
    network: Annotated[Path, typer.Argument(metavar="NETWORK", help="An ONNX or TorchScript file.")],
    robot: flag.RobotFlag,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What describes it; by default the one beside it or in it.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.onnx", help="By default policy.onnx.")] = None,
    joints: flag.Motors = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="The policy's, in place of the config's.")] = None,
    dynamics: Annotated[Path | None, typer.Option(metavar="D", help="To walk on; by default the model's own.")] = None,
    describe: Annotated[
        Path | None, typer.Option(metavar="FILE.yaml", help="Only write what the config says, to edit for --config.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Write it even if it falls, or over another file.")] = False,
    json: flag.Json = False,
) -> None:
    """Turn a policy of Isaac Lab, mjlab, MuJoCo Playground or another trainer into a policy.onnx, once it walks.

    TorchScript is a program, and the import runs it: import only a file that you would run.
    """
    from pace.dynamics import load_dynamics
    from pace.evaluate import importing
    from pace.evaluate.sim_to_sim import spelled
    from pace.robot import load_robot

    loaded = load_robot(robot)
    motors = flag.spelled_out(flag.names(joints), loaded)
    if describe:
        flag.warn_unused("--describe writes only the description", out=out, dynamics=dynamics)
        notices = importing.write_description(network, loaded, describe, config, motors, rate, force)
        show_notices(notices)
        say(f"Wrote {describe}. Edit it, and give it as --config.", "bold", stderr=json)
        if json:
            show_json({"description": str(describe), "warnings": list(map(asdict, notices))})
        return
    out, shown = out or Path("policy.onnx"), list[Notice]()

    def show(description: "Description", notices: Sequence[Notice]) -> None:
        if not json:
            _show_description(description)
        show_notices(notices)
        shown.extend(notices)

    fit = load_dynamics(dynamics) if dynamics else None
    imported = importing.import_policy(
        network, loaded, out, config=config, joints=motors, rate=rate, dynamics=fit, force=force, on_read=show
    )
    walked = imported.walked
    show_notices(notice for notice in imported.warnings if notice not in shown)
    if json:
        show_json(imported.summary())
        return
    say("\nIn simulation, as vx and vy in m/s and wz in rad/s:")
    rows = zip(walked.commands, walked.reached, walked.fell_at, strict=True)
    show_table(
        ["commanded", "reached"],
        [(spelled(asked), f"fell after {time:.1f} s" if time > 0 else spelled(got)) for asked, got, time in rows],
    )
    say(f"\nWrote {out}, from {network} and {imported.config}.", "bold")
    show_next("pace", "transfer", out, "--dynamics", dynamics or "FIT", why="with your robot's fit")


def _show_description(description: "Description") -> None:
    from pace.policy.interface import spread

    acting = description.acting
    scales = dict(zip(acting, spread(description.action_scale, len(acting)), strict=True))
    show_table(
        ["joint", "input", "action", "posture", "kp", "kd", "action scale"],
        [
            [name, str(at), str(acting.index(name)) if name in acting else "held"]
            + [f"{value:g}" for value in (*stated.values(), scales.get(name, 0))]
            for at, (name, stated) in enumerate(description.by_joint().items())
        ],
    )
    terms = ", ".join(
        f"{name} {size}"
        + f" ({term.delay} older)" * bool(term.delay)
        + f" ({', '.join(term.feet or ())})" * bool(term.feet)
        for term, (name, size) in zip(description.observation, description.layout, strict=True)
    )
    say(f"\nAt {description.rate:g} Hz it observes {description.inputs} numbers: {terms}.")
    if smoothing := description.action.smoothing:
        say(f"Each target keeps {smoothing:.0%} of the one before.")
    if speed := description.action.max_target_speed:
        say(f"Its targets move at {speed:g} rad/s at most.")
