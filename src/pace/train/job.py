"""`train`: from a robot and its dynamics to `policy.onnx`."""

import importlib.util
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from pace import __version__
from pace.core.files import write_bytes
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
from pace.task.user_task import Task, load_task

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
    walks_well: bool | None = None  # it is fit to deploy. None where a given length ended it too early to tell
    shortcoming: str | None = None  # why it is not
    kept_from: int | None = None  # the iteration whose policy was delivered, where that was better than the last
    open_ended: bool = False  # it ends as soon as it is fit to deploy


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
    task: Task | str | Path | None = None,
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
        minutes: Train this long in all, earlier runs included. By default, until it is fit to deploy.
        iterations: Or this many iterations in all.
        seed: The same seed gives the same policy after as many iterations.
        randomise: The joint dynamics: "none", "narrow" for the fit's intervals, or "broad" for a range with no fit.
        rough: Whether there is a curriculum of stairs or rough ground.
        commands: The most vx and vy in m/s, and wz in rad/s. By default they follow from the legs and the drives.
        linear_velocity: Whether the policy observes the base's linear velocity.
        history: How many steps of observations it sees.
        joints: Names, patterns or "legs". The policy sees and drives these, and the others are held in their posture.
        rewards: More of them, beside PACE's own: each a `Reward`, or the name of an installed one.
        observations: More inputs for the policy: each an `Observation`, or the name of an installed one.
        task: Your changes to the weights, rewards, observations and terrain: a `Task`, or a Python file with one.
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
    task = load_task(task) if isinstance(task, str | Path) else task or Task()
    if task.terrain and (not rough or settings.curriculum == "speed and stairs"):
        conflict = "the preset has stairs of its own" if rough else "the training is to be on flat ground alone"
        raise InputError(f"`task` has a terrain, but {conflict}; drop one of the two")
    interface = choose_interface(robot, joints, linear_velocity, history, [*observations, *task.observations])
    top_speeds = None if commands is None else stated_range(commands)
    added = [REWARDS[name] for name in dict.fromkeys(map(REWARDS.name_of, [*task.rewards, *rewards]))]
    if not importlib.util.find_spec("rsl_rl"):
        raise InputError("training needs torch and rsl-rl; install them with `pip install '.[train]'` in PACE's folder")
    with working_in(out):
        _refuse_other_policy(out)
        from pace.train.make_learner import Request

        drives = (kp, kd, effort_limit)
        request = Request(
            robot,
            dynamics,
            settings,
            interface,
            seed,
            randomise,
            rough,
            start_from,
            drives,
            force,
            added,
            top_speeds,
            task,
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

    from pace.train import checkpoint
    from pace.train.export import describe, export
    from pace.train.make_learner import make_learner

    selection, identity, seconds = make_learner(request, out / CHECKPOINT, threads)
    learner = selection.learner
    for notice in learner.setup.notices:
        on_notice(notice)
    settings, embedded = learner.preset, snapshot(learner.setup.robot)
    choices = {"preset": asdict(settings), "seed": request.seed, "randomise": request.randomise, "rough": request.rough}
    choices |= {"rewards": identity["rewards"]} if request.rewards else {}
    choices |= {"weight_factors": identity["weight factors"]} if request.task.weight_factors else {}
    max_seconds = 60 * minutes if minutes else math.inf
    max_iterations = iterations or (math.inf if minutes else settings.iterations)
    curves: dict[str, float] = {}
    open_ended = settings.until_it_walks and not (minutes or iterations)

    def report() -> Training:
        left = min(
            max_seconds - seconds,
            (max_iterations - learner.iteration) * seconds / max(learner.iteration, 1) if seconds else math.inf,
        )
        samples = learner.iteration * settings.environments * settings.steps
        return Training(learner.iteration, samples, seconds, max(left, 0), curves, open_ended=open_ended)

    def latest() -> bytes:
        done = {"pace": __version__, "iterations": learner.iteration, "samples": report().samples, "seconds": seconds}
        done |= {"penalised": learner.penalised, "started_from": identity["start"]}
        return export(learner.agent, describe(learner, embedded, choices | done))

    def save() -> None:
        try:
            checkpoint.save(learner, identity, seconds, out / CHECKPOINT, selection.best)
        finally:  # a disk that is too full for the checkpoint may still take the policy
            write_bytes(out / POLICY, selection.best.policy if selection.best else latest())

    writer = SummaryWriter(str(out / CURVES), purge_step=learner.iteration + 1, flush_secs=10)
    interrupted = threading.Event()  # Ctrl-C ends a training between two iterations, where its state is whole
    with closing(writer), deferred_interrupt(interrupted.set), threadpool_limits(1):
        started, saved = time.monotonic() - seconds, seconds
        while seconds < max_seconds and learner.iteration < max_iterations and not interrupted.is_set():
            if selection.is_due(open_ended) and selection.consider(latest()) and open_ended:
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
        if interrupted.is_set():
            return replace(report(), interrupted=True)
        if not (open_ended or selection.is_mature):
            return report()
        chosen = selection.choose(latest())
        write_bytes(out / POLICY, chosen.policy)
    kept_from = chosen.iteration if chosen.iteration < learner.iteration else None
    return replace(report(), walks_well=not chosen.shortcoming, shortcoming=chosen.shortcoming, kept_from=kept_from)


def _preset(preset: str | Preset, minutes: float | None, iterations: int | None, seed: int) -> Preset:
    if isinstance(preset, str) and preset not in PRESETS:
        raise InputError(f"unknown `preset` '{preset}'; {suggestion(preset, PRESETS)}")
    for name, value in (("minutes", minutes), ("iterations", iterations)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"`{name}` is {value:g}; give more than 0")
    if not 0 <= seed < 2**63:
        raise InputError(f"`seed` is {seed}; give 0 or more")
    return PRESETS[preset] if isinstance(preset, str) else preset
