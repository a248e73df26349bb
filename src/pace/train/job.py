"""`train`: from a robot and its dynamics to `policy.onnx`."""

import importlib.util
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from pace import __version__
from pace.core.interrupts import deferred_interrupt
from pace.core.outputs import working_in
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, suggestion
from pace.policy.observations import Observation
from pace.policy.policy import Policy, load_policy
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.robot.snapshot import snapshot
from pace.sim.replay import worker_count
from pace.task.command_range import stated_range
from pace.task.presets import PRESETS, Preset
from pace.task.rewards import REWARDS, Reward
from pace.task.scales import choose_interface

if TYPE_CHECKING:
    from pace.train.make_learner import Request

POLICY, CHECKPOINT, CURVES = "policy.onnx", "checkpoint.pt", "tensorboard"
SAVE_PERIOD = 30.0  # s


@dataclass(frozen=True)
class Training:
    """How far a training has come."""

    iteration: int
    samples: int
    seconds: float
    seconds_left: float
    curves: dict[str, float]
    interrupted: bool = False
    walks_well: bool | None = None  # None where a length was given, and so it was not evaluated
    shortcoming: str | None = None  # why it failed its last evaluation


def train(
    robot: Robot,
    dynamics: Sequence[Dynamics],
    out: str | Path,
    *,
    preset: str | Preset = "laptop",
    minutes: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    randomise: str = "none",
    rough: bool = True,
    commands: Sequence[float] | None = None,
    linear_velocity: bool = True,
    history: int = 1,
    joints: Sequence[str] | None = None,
    rewards: Sequence[str | Reward] = (),
    observations: Sequence[str | Observation] = (),
    start_from: Policy | None = None,
    kp: PerJoint = None,
    kd: PerJoint = None,
    effort_limit: PerJoint = None,
    force: bool = False,
    workers: int | None = None,
    on_notice: Callable[[Notice], None] = lambda _: None,
    progress: Callable[[Training], None] = lambda _: None,
) -> Training:
    """Train a walking policy, resuming whatever `out` holds. Ctrl-C saves and returns.

    Args:
        robot: From `load_robot`.
        dynamics: One fit, or none for the model's own values. Several span a "narrow" range.
        out: The folder for policy.onnx, the checkpoint and the curves.
        preset: "laptop"; "agile", for running and stairs; or "paper", whose sizes need a GPU.
        minutes: Train this long in all, earlier runs included. By default, until it walks well.
        iterations: Or this many iterations in all.
        seed: The same seed gives the same policy after as many iterations.
        randomise: The joint dynamics: "none", "narrow" for the fit's intervals, or "broad" for a range with no fit.
        rough: Whether there is a curriculum of rough ground, or with "agile" of stairs.
        commands: The most vx and vy in m/s, and wz in rad/s. By default they follow from the legs and the drives.
        linear_velocity: Whether the policy observes the base's linear velocity.
        history: How many steps of observations it sees.
        joints: Names, patterns or "legs". The policy sees and drives these, and the others are held in their posture.
        rewards: More of them, beside PACE's own: each a `Reward`, or the name of an installed one.
        observations: More inputs for the policy: each an `Observation`, or the name of an installed one.
        start_from: A policy of this robot to adapt. It brings its own observations, joints and posture.
        kp: N m/rad, for each joint or one for all, in place of the robot's.
        kd: N m s/rad, likewise.
        effort_limit: N m, likewise.
        force: Train on a fit that is not to be trusted.
        workers: Threads for the physics. None is one for each core.
        on_notice: Called with each warning.
        progress: Called after each iteration.

    Raises:
        InputError: An argument cannot be used, the robot cannot stand, or `out` holds another training.
        UnsafeError: The fit is not to be trusted.
    """
    out, settings = Path(out), _preset(preset, minutes, iterations, seed)
    interface = choose_interface(robot, joints, linear_velocity, history, observations)
    top_speeds = None if commands is None else stated_range(commands)
    added = [REWARDS[name] for name in dict.fromkeys(map(REWARDS.name_of, rewards))]
    if not importlib.util.find_spec("rsl_rl"):
        raise InputError("training needs torch and rsl-rl; install them with `pip install '.[train]'` in PACE's folder")
    with working_in(out):
        _refuse_other_policy(out)
        from pace.train.make_learner import Request

        drives = (kp, kd, effort_limit)
        request = Request(
            robot, dynamics, settings, interface, seed, randomise, rough, start_from, drives, force, added, top_speeds
        )
        return _run(request, out, minutes, iterations, worker_count(workers), on_notice, progress)


def _refuse_other_policy(out: Path) -> None:
    """A training replaces only the policy of its own checkpoint, which it goes on from."""
    if not (out / POLICY).exists():
        return
    if not (out / CHECKPOINT).exists():
        raise InputError(f"{out / POLICY} exists, with no checkpoint to resume it from; choose another `out`")
    if load_policy(out / POLICY).metadata.imported:
        raise InputError(
            f"{out / POLICY} is an imported policy, and not this training's; move it, or choose another `out`"
        )


def _run(
    request: "Request",
    out: Path,
    minutes: float | None,
    iterations: int | None,
    threads: int,
    on_notice: Callable[[Notice], None],
    progress: Callable[[Training], None],
) -> Training:
    from torch.utils.tensorboard import SummaryWriter

    from pace.train import checkpoint, evaluation
    from pace.train.export import describe, export
    from pace.train.make_learner import make_learner

    learner, identity, seconds = make_learner(request, out / CHECKPOINT, threads)
    for notice in learner.setup.notices:
        on_notice(notice)
    settings, embedded = learner.preset, snapshot(learner.setup.robot)
    choices = {"preset": asdict(settings), "seed": request.seed, "randomise": request.randomise, "rough": request.rough}
    choices |= {"rewards": identity["rewards"]} if request.rewards else {}
    max_seconds = 60 * minutes if minutes else math.inf
    max_iterations = iterations or (math.inf if minutes else settings.iterations)
    curves: dict[str, float] = {}
    shortcoming: str | None = None
    walks = False if settings.until_it_walks and not (minutes or iterations) else None

    def report(interrupted: bool = False) -> Training:
        left = min(
            max_seconds - seconds,
            (max_iterations - learner.iteration) * seconds / max(learner.iteration, 1) if seconds else math.inf,
        )
        samples = learner.iteration * settings.environments * settings.steps
        return Training(learner.iteration, samples, seconds, max(left, 0), curves, interrupted, walks, shortcoming)

    def save() -> None:
        done = {"pace": __version__, "iterations": learner.iteration, "samples": report().samples, "seconds": seconds}
        done |= {"penalised": learner.penalised, "started_from": identity["start"]}
        try:
            checkpoint.save(learner, identity, seconds, out / CHECKPOINT)
        finally:  # a disk that is too full for the checkpoint may still take the policy
            export(learner.agent.actor, describe(learner, embedded, choices | done), out / POLICY)

    writer = SummaryWriter(str(out / CURVES), purge_step=learner.iteration + 1, flush_secs=10)
    interrupted = threading.Event()  # Ctrl-C ends a training between two iterations, where its state is whole
    with closing(writer), deferred_interrupt(interrupted.set), threadpool_limits(1):
        started, saved = time.monotonic() - seconds, seconds
        while seconds < max_seconds and learner.iteration < max_iterations and not interrupted.is_set():
            if walks is not None and evaluation.is_due(learner):
                shortcoming = evaluation.shortcoming(learner)
                if walks := shortcoming is None:
                    break
            curves = learner.iterate()
            seconds = time.monotonic() - started
            for name, value in curves.items():
                writer.add_scalar(name, value, learner.iteration)
            if seconds - saved > SAVE_PERIOD:
                save()
                saved = seconds
            progress(report())
        save()
    return report(interrupted.is_set())


def _preset(preset: str | Preset, minutes: float | None, iterations: int | None, seed: int) -> Preset:
    if isinstance(preset, str) and preset not in PRESETS:
        raise InputError(f"unknown `preset` '{preset}'; {suggestion(preset, PRESETS)}")
    for name, value in (("minutes", minutes), ("iterations", iterations)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"`{name}` is {value:g}; give more than 0")
    if not 0 <= seed < 2**63:
        raise InputError(f"`seed` is {seed}; give 0 or more")
    return PRESETS[preset] if isinstance(preset, str) else preset
