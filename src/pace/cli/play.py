"""`pace play`."""

from pathlib import Path
from typing import Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.errors import InputError


def play(
    policy: Annotated[Path | None, typer.Argument(metavar="[POLICY]", help="By default the bundled robot's.")] = None,
    dynamics: flag.DynamicsFlag = None,
    robot: Annotated[str | None, typer.Option(metavar="R", help="By default the one that the policy carries.")] = None,
    command: Annotated[str | None, typer.Option(metavar="VX,VY,WZ", help="m/s and rad/s; by default 0.5,0,0.")] = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Of each episode.")] = 10.0,
    episodes: Annotated[int, typer.Option(metavar="N", help="Without --command, each gets a random one.")] = 1,
    ground: Annotated[str, typer.Option(metavar="flat|rough|slope|boxes|stairs", help="What it walks on.")] = "flat",
    level: Annotated[int, typer.Option(metavar="1..6", help="How hard that ground is.")] = 3,
    seed: flag.Seed = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the animated page here.")] = None,
    json: flag.Json = False,
) -> None:
    """Score a policy in simulation, and show it in MuJoCo's viewer or, with no display, in play.html."""
    import pace.evaluate
    from pace.dynamics import load_dynamics
    from pace.evaluate import viewer
    from pace.policy import load_policy
    from pace.report.play_page import write_play
    from pace.robot import load_robot

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}; the page's name ends in .html")
    played = pace.evaluate.play(
        load_policy(policy) if policy else load_policy(),
        load_dynamics(dynamics) if dynamics else None,
        robot=load_robot(robot) if robot else None,
        command=flag.numbers("--command", command),
        seconds=seconds,
        episodes=episodes,
        ground=ground,
        level=level,
        seed=seed,
    )
    page = out or (None if json or viewer.has_display() else Path("play.html"))
    if page:
        write_play(played, page)
    show_notices(played.warnings)
    scores, gait = played.summary(), played.gait
    if json:
        show_json(scores)
        return
    feet = zip(played.scene.robot.feet, gait.duty, gait.frequency, gait.clearance, strict=True)
    show_table(
        ["foot", "down", "steps, Hz", "clears, cm"],
        [(name, f"{duty:.0%}", f"{rate:.1f}", f"{100 * height:.1f}") for name, duty, rate, height in feet],
    )
    say("\nvelocity: {:.2f}, {:.2f} m/s and {:.2f} rad/s".format(*scores["velocity"]))
    say(f"tracking error: {scores['velocity_error']:.2f} m/s and {scores['yaw_error']:.2f} rad/s")
    for label, key, form in (
        ("cost of transport", "cost_of_transport", "{:.2f}"),
        ("touchdown speed", "touchdown_speed", "{:.2f} m/s"),
        ("time saturated", "saturated", "{:.1%}"),
        ("crossed its tile", "crossed", "{:.0%}"),
    ):
        if scores.get(key) is not None:
            say(f"{label}: {form.format(scores[key])}")
    say(
        f"It fell in {played.fell.sum()} of {episodes} simulated episodes.",
        "bold red" if scores["fell"] else "bold green",
    )
    if page:
        say(f"page: {page}")
    else:
        viewer.show(played)
