"""`pace play`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_next, show_notices, show_table
from pace.cli.pages import page_output, require_html

if TYPE_CHECKING:
    from pace.evaluate import Play


def play(
    policy: Annotated[
        Path | None, typer.Argument(metavar="[POLICY]", help="Or the bundled demo, the default, or agile.")
    ] = None,
    dynamics: flag.DynamicsFlag = None,
    robot: Annotated[str | None, typer.Option(metavar="R", help="By default the one that the policy carries.")] = None,
    command: Annotated[
        str | None,
        typer.Option(metavar="VX,VY,WZ", help="m/s and rad/s; by default 0.5,0,0, or less for a slow policy."),
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Of each episode.")] = 10.0,
    episodes: Annotated[int, typer.Option(metavar="N", help="Without --command, each gets a random one.")] = 1,
    ground: Annotated[str, typer.Option(metavar="flat|rough|slope|boxes|stairs", help="What it walks on.")] = "flat",
    level: Annotated[int, typer.Option(metavar="1..6", help="How hard that ground is.")] = 3,
    step_height: Annotated[float | None, typer.Option(metavar="M", help="Climb one flight of such steps.")] = None,
    seed: flag.Seed = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the animated page here.")] = None,
    force: flag.Force = False,
    json: flag.Json = False,
) -> None:
    """Score a policy in simulation, and show it in MuJoCo's viewer or, with no display, in play.html."""
    import pace.evaluate
    from pace.dynamics import load_dynamics
    from pace.evaluate import viewer
    from pace.policy import load_policy
    from pace.report.play_page import write_play
    from pace.robot import load_robot

    require_html(out)
    if ground == "flat" or step_height:
        flag.warn_unused("this ground has no levels", level=level != 3)
    page = (
        page_output(out or Path("play.html"), "policy", [], force)
        if out or not (json or viewer.has_display())
        else None
    )
    loaded = load_policy(policy) if policy else load_policy()
    played = pace.evaluate.play(
        loaded,
        load_dynamics(dynamics) if dynamics else None,
        robot=load_robot(robot) if robot else None,
        command=flag.numbers("--command", command),
        seconds=seconds,
        episodes=episodes,
        ground=ground,
        level=level,
        step_height=step_height,
        seed=seed,
    )
    if page:
        show_notices(page.write(partial(write_play, played)))
    show_notices(played.warnings)
    scores = played.summary()
    if json:
        show_json(scores)
        return
    if played.scored.any():
        _show_scores(played)
    verdict = scores["verdict"]
    say(f"In simulation: {verdict['summary']}", "bold green" if verdict["status"] == "good" else "bold red")
    say("\n".join(f"  {line}" for line in verdict["reasons"]))
    if page:
        say(f"page: {page.path}")
    if verdict["status"] == "good":
        _show_next(policy, robot, loaded.metadata.imported is not None, dynamics)
    if not page:
        viewer.show(played)


def _show_next(policy: Path | None, robot: str | None, imported: bool, dynamics: Path | None) -> None:
    if policy and imported:
        show_next("pace", "transfer", policy, "--dynamics", dynamics or "FIT")
    else:
        show_next("pace", "deploy", policy or "demo", *flag.stated(robot=robot), "--stage", "sil")


def _show_scores(played: "Play") -> None:
    scores, gait = played.summary(), played.gait
    feet = zip(played.scene.robot.feet, gait.duty, gait.frequency, gait.clearance, strict=True)
    show_table(
        ["foot", "down", "steps, Hz", "clears, cm"],
        [(name, f"{duty:.0%}", f"{rate:.1f}", f"{100 * height:.1f}") for name, duty, rate, height in feet],
    )
    say(f"\nerror at each step: {scores['velocity_error']:.2f} m/s and {scores['yaw_error']:.2f} rad/s")
    for label, key, form in (
        ("cost of transport", "cost_of_transport", "{:.2f}"),
        ("touchdown speed", "touchdown_speed", "{:.2f} m/s"),
        ("time saturated", "saturated", "{:.1%}"),
        ("crossed", "crossed", "{:.0%}"),
    ):
        if scores.get(key) is not None:
            say(f"{label}: {form.format(scores[key])}")
    say()
