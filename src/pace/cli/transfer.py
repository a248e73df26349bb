"""`pace transfer`."""

from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.errors import InputError, Notice


def transfer(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="From `pace import` or `pace train`.")],
    dynamics: Annotated[Path, typer.Option(metavar="D", help="The dynamics.json of your robot's fit.")],
    trained_on: Annotated[
        Path | None, typer.Option(metavar="D0", help="By default the fit that it carries, or the model's own joints.")
    ] = None,
    robot: Annotated[str | None, typer.Option(metavar="R", help="By default the one that the policy carries.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="The page; by default transfer.html.")] = None,
    ladder: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the record that deployment reads; by default beside it.")
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="On each of the two; more take longer.")] = 64,
    seed: flag.Seed = 0,
    force: Annotated[bool, typer.Option("--force", help="Go by a fit that is not to be trusted.")] = False,
    json: flag.Json = False,
) -> None:
    """Say whether a policy will work on your robot, by walking it in simulation on the robot's fit."""
    import pace.evaluate
    from pace.dynamics import load_dynamics
    from pace.files import require_writable_folder
    from pace.policy import load_policy
    from pace.policy.transfer_record import ladder_of
    from pace.report import transfer_page
    from pace.robot import load_robot

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}; the page's name ends in .html")
    if page := out or (None if json else Path("transfer.html")):
        require_writable_folder(page.parent)
    result = pace.evaluate.transfer(
        load_policy(policy),
        load_dynamics(dynamics),
        load_dynamics(trained_on) if trained_on else None,
        robot=load_robot(robot) if robot else None,
        trials=trials,
        seed=seed,
        force=force,
    )
    show_notices(result.warnings)
    record = None
    try:
        record = result.record().save(ladder or ladder_of(policy))
    except InputError as error:  # the answer is worth having all the same
        show_notices([Notice("no_record", f"deployment needs a record: {error} with --ladder")])
    if page:
        transfer_page.write_transfer(result, page)
    if json:
        show_json(result.summary())
        return
    verdict = result.verdict()
    colour = "red" if not result.good else "yellow" if result.may_trip else "green"
    show_table(*transfer_page.side_by_side(result))
    say(f"\n{verdict['summary']}", f"bold {colour}")
    for line in (*verdict["reasons"], *transfer_page.margin_lines(result), *verdict["next_steps"]):
        say(f"  {line}")
    say(f"page: {page}")
    if record and result.good:
        given = {
            "robot": result.robot.source or "ROBOT",
            "policy": policy,
            "dynamics": dynamics,
            "ladder": ladder,
            "stage": "sil",
        }
        show_next("ros2", "launch", "pace", "deploy.launch.py", *(f"{k}:={v}" for k, v in given.items() if v))
