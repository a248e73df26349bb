"""`pace train`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pace.cli import options as flag
from pace.cli.console import say, show_notices
from pace.errors import INTERRUPTED

if TYPE_CHECKING:
    from pace.train import Training

LINE_PERIOD = 20.0  # s between lines, where there is no terminal for a bar


def train(
    robot: flag.RobotFlag,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where policy.onnx, the checkpoint and the curves go.")],
    dynamics: Annotated[
        list[Path] | None, typer.Option(metavar="D", help="The dynamics.json of a fit. Several span a narrow range.")
    ] = None,
    preset: Annotated[str, typer.Option(metavar="laptop|paper", help="The paper's sizes need a GPU.")] = "laptop",
    minutes: Annotated[float | None, typer.Option(metavar="M", help="Train this long in all.")] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="Or this many iterations in all.")] = None,
    seed: flag.Seed = 0,
    randomise: Annotated[
        str, typer.Option("--randomise", "--randomize", metavar="none|narrow|broad", help="Of the joint dynamics.")
    ] = "none",
    flat: Annotated[bool, typer.Option("--flat", help="Leave out the curriculum of rough ground.")] = False,
    linear_velocity: Annotated[bool, typer.Option(help="Whether the actor sees the base's linear velocity.")] = True,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    effort_limit: flag.EffortLimit = None,
    force: Annotated[bool, typer.Option("--force", help="Train on a fit whose verdict is bad.")] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Threads for the physics; all cores by default.")
    ] = None,
) -> None:
    """Train a walking policy in simulation.

    The same command resumes a training that was stopped, and a larger --minutes extends one.
    """
    import pace.train
    from pace.dynamics import load_dynamics
    from pace.evaluate import play
    from pace.policy import load_policy
    from pace.robot import load_robot

    model, drives = load_robot(robot), flag.drive_settings(kp, kd, effort_limit, None)
    del drives["servo_rate"]
    with _progress_bar() as progress:
        done = pace.train.train(
            model,
            [load_dynamics(path) for path in dynamics or []],
            out,
            preset=preset,
            minutes=minutes,
            iterations=iterations,
            seed=seed,
            randomise=randomise,
            rough=not flat,
            linear_velocity=linear_velocity,
            **drives,
            force=force,
            workers=workers,
            on_notice=lambda notice: show_notices([notice]),
            progress=progress,
        )
    say(f"{done.iteration} iterations, {done.samples:,} samples, {done.seconds / 60:.1f} minutes")
    say(f"policy: {out / 'policy.onnx'}\ncurves: {out / 'tensorboard'}")
    if done.interrupted:
        say("Stopped early. The same command resumes it.", "bold red")
        raise typer.Exit(INTERRUPTED)
    played = play(load_policy(out), robot=model, episodes=32, seconds=6)
    show_notices(notice for notice in played.warnings if notice.code != "default_motor")
    scores = played.scores
    walks = scores["falls"] < 0.1 and scores["velocity_error"] < 0.2
    say(
        f"On flat ground, in simulation, it is off by {scores['velocity_error']:.2f} m/s and {scores['yaw_error']:.2f} "
        f"rad/s, and falls in {played.fell.sum()} of {len(played.fell)} episodes."
        + ("" if walks else " It does not walk yet: run this again with more --minutes."),
        "bold green" if walks else "bold red",
    )


@contextmanager
def _progress_bar() -> Iterator[Callable[["Training"], None]]:
    console, printed = Console(stderr=True), -math.inf
    with Progress(
        BarColumn(20),
        TextColumn("{task.description}"),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("starting", total=None)

        def update(training: "Training") -> None:
            nonlocal printed
            minutes, seconds = divmod(round(training.seconds_left), 60)
            text = (
                f"iteration {training.iteration}: reward {training.curves['reward/total']:.3f}, "
                f"off by {training.curves['tracking/velocity_error']:.2f} m/s, {minutes}:{seconds:02} left"
            )
            bar.update(
                task, description=text, completed=training.seconds, total=training.seconds + training.seconds_left
            )
            if not console.is_terminal and training.seconds - printed > LINE_PERIOD:
                printed = training.seconds
                say(text, stderr=True)

        yield update
