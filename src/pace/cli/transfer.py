"""`pace transfer`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.cli.pages import page_output, require_html
from pace.errors import InputError, Notice


def transfer(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="From `pace import` or `pace train`.")],
    dynamics: Annotated[Path, typer.Option(metavar="D", help="The dynamics.json of your robot's fit.")],
    trained_on: Annotated[
        Path | None, typer.Option(metavar="D0", help="By default the fit that it carries, or the model's own joints.")
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="R", help="With its gains, limits and latency; by default the policy's.")
    ] = None,
    base_mass: Annotated[
        float | None, typer.Option(metavar="KG", help="Ask what this load, beyond the model's mass, would do.")
    ] = None,
    base_com: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Its place on the base, in m; by default the centre of mass.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="The page; by default transfer.html.")] = None,
    ladder: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the record that deployment reads; by default beside it.")
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="On each of the two; more take longer.")] = 64,
    seed: flag.Seed = 0,
    force: Annotated[
        bool, typer.Option("--force", help="Go by a bad fit, or write over a file of another kind.")
    ] = False,
    json: flag.Json = False,
) -> None:
    """Say whether a policy will work on your robot, by walking it in simulation on the robot's fit."""
    import pace.evaluate
    from pace.dynamics import load_dynamics
    from pace.policy import load_policy
    from pace.policy.transfer_record import ladder_of
    from pace.report import transfer_page
    from pace.robot import load_robot

    require_html(out)
    if base_mass is not None:
        flag.warn_unused("--base-mass only asks, and leaves no record", ladder=ladder)
    page = page_output(out or Path("transfer.html"), "transfer", [], force) if out or not json else None
    result = pace.evaluate.transfer(
        load_policy(policy),
        load_dynamics(dynamics),
        load_dynamics(trained_on) if trained_on else None,
        robot=load_robot(robot) if robot else None,
        base_mass=base_mass,
        base_com=flag.numbers("--base-com", base_com),
        trials=trials,
        seed=seed,
        force=force,
    )
    show_notices(result.warnings)
    record = None
    try:
        record = None if result.is_what_if else result.record().save(ladder or ladder_of(policy))
    except InputError as error:  # the answer is worth having all the same
        show_notices([Notice("no_record", f"deployment needs a record: {error} with --ladder")])
    if page:
        show_notices(page.write(partial(transfer_page.write_transfer, result)))
    if json:
        show_json(result.summary())
        return
    verdict = result.verdict()
    colour = "red" if not result.good else "yellow" if result.reservations else "green"
    show_table(*transfer_page.side_by_side(result))
    say(f"\n{verdict['summary']}", f"bold {colour}")
    for line in (*verdict["reasons"], *transfer_page.margin_lines(result), *verdict["next_steps"]):
        say(f"  {line}")
    say(f"page: {page and page.path}")
    if record and result.good:
        given = flag.stated(robot=robot, dynamics=dynamics, ladder=ladder)
        show_next("pace", "deploy", policy, *given, "--stage", "sil")
