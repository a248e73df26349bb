"""`pace train`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pace.cli import options as flag
from pace.cli.console import say, show_next, show_notices
from pace.cli.fit_defaults import default_robot, required_robot
from pace.errors import INTERRUPTED

if TYPE_CHECKING:
    from pace.task.rewards import Reward
    from pace.train import Training

LINE_PERIOD = 20.0  # s between lines, where there is no terminal for a bar


def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where policy.onnx, the checkpoint and the curves go.")],
    robot: flag.CarriedRobotFlag = None,
    dynamics: Annotated[
        list[Path] | None, typer.Option(metavar="D", help="The dynamics.json of a fit. Several span a narrow range.")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="laptop|agile|paper", help="agile runs and climbs; paper needs a GPU.")
    ] = "laptop",
    minutes: Annotated[float | None, typer.Option(metavar="M", help="Train this long in all.")] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="Or this many iterations in all.")] = None,
    seed: flag.Seed = 0,
    randomise: Annotated[
        str, typer.Option("--randomise", "--randomize", metavar="none|narrow|broad", help="Of the joint dynamics.")
    ] = "none",
    flat: Annotated[bool, typer.Option("--flat", help="Leave out the curriculum of rough ground or stairs.")] = False,
    commands: Annotated[
        str | None, typer.Option(metavar="VX,VY,WZ", help="Top speeds; by default from the legs and the drives.")
    ] = None,
    linear_velocity: Annotated[bool, typer.Option(help="Whether the actor sees the base's linear velocity.")] = True,
    history: Annotated[int, typer.Option(metavar="N", help="How many steps of observations the actor sees.")] = 1,
    joints: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Names, patterns or 'legs' to drive; the others are held.")
    ] = None,
    rewards: Annotated[
        str | None, typer.Option(metavar="NAME[=WEIGHT],...", help="Add these rewards, from installed packages.")
    ] = None,
    observations: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Add these inputs, from installed packages.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="FILE.py[:NAME]", help="Your weights, rewards, observations and terrain.")
    ] = None,
    start_from: Annotated[Path | None, typer.Option(metavar="POLICY", help="Adapt this policy to the fit.")] = None,
    kp: flag.Kp = None,
    kd: flag.Kd = None,
    effort_limit: flag.EffortLimit = None,
    force: Annotated[bool, typer.Option("--force", help="Train on a fit whose verdict is bad.")] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Threads for the physics; all cores by default.")
    ] = None,
) -> None:
    """Train a policy in simulation until it is fit to deploy.

    The same command resumes a training that was stopped, and a larger --minutes extends one.
    """
    import pace.train
    from pace.dynamics import load_dynamics
    from pace.evaluate import play
    from pace.policy import load_policy
    from pace.robot.snapshot import restore
    from pace.task.command_range import error_scale
    from pace.task.rollout import robot_of
    from pace.trust import caveats

    fits = [load_dynamics(path) for path in dynamics or []]
    fit, earlier = next(iter(fits), None), load_policy(start_from) if start_from else None
    embedded = earlier and earlier.metadata.robot
    model = (default_robot(robot, fit) or restore(embedded)) if embedded else required_robot(robot, fit)
    drives = flag.drive_settings(kp, kd, effort_limit, None)
    del drives["servo_rate"]
    with _progress_bar() as progress:
        done = pace.train.train(
            model,
            fits,
            out,
            preset=preset,
            minutes=minutes,
            iterations=iterations,
            seed=seed,
            randomise=randomise,
            rough=not flat,
            commands=flag.numbers("--commands", commands),
            linear_velocity=linear_velocity,
            history=history,
            joints=flag.names(joints),
            rewards=[_reward(text) for text in flag.names(rewards) or ()],
            observations=flag.names(observations) or (),
            task=task,
            start_from=earlier,
            **drives,
            force=force,
            workers=workers,
            on_notice=lambda notice: show_notices([notice]),
            progress=progress,
        )
    say(f"{done.iteration} iterations, {done.samples:,} samples, {done.seconds / 60:.1f} minutes")
    policy = load_policy(out)
    say("commands: up to {:g} m/s forward, {:g} sideways and {:g} rad/s".format(*policy.metadata.commands[1]))
    say(f"policy: {out / 'policy.onnx'}\ncurves: {out / 'tensorboard'}")
    if done.interrupted:
        say("Stopped early. The same command resumes it.", "bold red")
        raise typer.Exit(INTERRUPTED)
    played = play(policy, robot=None if policy.metadata.robot else robot_of(policy, model), episodes=32, seconds=6)
    show_notices(notice for notice in played.warnings if notice.code != "default_motor")
    verdict, falls = played.scores["verdict"], played.scores["falls"]
    follows = played.scores["velocity_error"] < 0.2 * error_scale(policy.metadata.commands)[0]
    walks = verdict["status"] == "good" or (0 < falls < 0.1 and follows)
    walks = walks and done.walks_well is not False
    colour = "red" if not walks else "yellow" if any(map(caveats, fits)) else "green"
    say(f"On flat ground, in simulation: {verdict['summary']} {verdict['reasons'][0]}", f"bold {colour}")
    if done.kept_from:
        say(f"This is the policy of iteration {done.kept_from}, which did better in its trials than the last one.")
    if not walks:
        lacks = "is not fit to deploy" if verdict["status"] == "good" else "does not walk"
        why = f", since {done.shortcoming}" if done.shortcoming else ""
        say(f"It {lacks} yet{why}: run this again with more --minutes.", "bold red")
    elif done.walks_well:
        step = "" if flat or task else "crosses a step, "
        say(f"In simulated trials it also stands still, {step}bears a push, and trips no guard.", colour)
    if preset == "agile":
        say(f"Its forward commands have come to {policy.metadata.commands[1, 0]:g} m/s.")
    show_next("pace", "play", out / "policy.onnx")


def _reward(text: str) -> "Reward":
    from pace.task.rewards import REWARDS

    name, _, weight = text.partition("=")
    reward = REWARDS.find(name)
    return replace(reward, weight=(flag.numbers("--rewards", weight) or [0])[0]) if weight else reward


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
                f"off by {training.curves['tracking/velocity_error']:.2f} m/s, "
                f"{'at most ' * training.open_ended}{minutes}:{seconds:02} left"
            )
            bar.update(
                task, description=text, completed=training.seconds, total=training.seconds + training.seconds_left
            )
            if not console.is_terminal and training.seconds - printed > LINE_PERIOD:
                printed = training.seconds
                say(text, stderr=True)

        yield update
