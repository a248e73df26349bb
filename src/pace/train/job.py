"""`train`: from a robot and its dynamics to `policy.onnx`."""

import importlib.util
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from pace import __version__
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, suggestion
from pace.files import require_writable_folder
from pace.policy.interface import Interface, plain_interface
from pace.policy.policy import Metadata, Policy, joint_entries
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.robot.snapshot import snapshot
from pace.sim.replay import worker_count
from pace.sim.scene import make_scene
from pace.train.conditions import Setup, settle
from pace.train.presets import PRESETS, Preset
from pace.train.task import choose_interface, scales_for, with_clock

if TYPE_CHECKING:
    from pace.train.learner import Learner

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
    walks_well: bool | None = None  # None where a length was given, and so it was not examined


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
    linear_velocity: bool = True,
    history: int = 1,
    joints: Sequence[str] | None = None,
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
        preset: "laptop", or "paper", whose sizes need a GPU.
        minutes: Train this long in all, earlier runs included. By default, until it walks well.
        iterations: Or this many iterations in all.
        seed: The same seed gives the same policy after as many iterations.
        randomise: The joint dynamics: "none", "narrow" for the fit's intervals, or "broad" for a range with no fit.
        rough: Whether there is a curriculum of rough ground.
        linear_velocity: Whether the policy observes the base's linear velocity.
        history: How many steps of observations it sees.
        joints: Names, patterns or "legs". The policy sees and drives these, and the others are held in their posture.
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
    setup = settle(robot, dynamics, (kp, kd, effort_limit), randomise, settings.exact_physics, force)
    interface = choose_interface(robot, joints, linear_velocity, history)
    require_writable_folder(out)
    if (out / POLICY).exists() and not (out / CHECKPOINT).exists():
        raise InputError(f"{out / POLICY} exists, with no checkpoint to resume it from; choose another --out")
    if not importlib.util.find_spec("rsl_rl"):
        raise InputError("training needs torch and rsl-rl; install them with `pip install '.[train]'` in PACE's folder")
    from torch.utils.tensorboard import SummaryWriter

    from pace.train import checkpoint, exam, start
    from pace.train.export import export
    from pace.train.learner import Learner

    if begun := start_from and start.start_from(start_from):
        settings, robot, interface = begun.settings(settings), begun.posed(robot), _own(begun.policy, interface, robot)
    if earlier := checkpoint.load(out / CHECKPOINT) if (out / CHECKPOINT).exists() else None:
        settings, robot = earlier.settings(settings), earlier.with_its_guesses(robot)
    if begun or earlier:
        setup = settle(robot, dynamics, (kp, kd, effort_limit), randomise, settings.exact_physics, force)
    identity = {
        "preset": settings.name,
        "seed": seed,
        "randomise": randomise,
        "rough": rough,
        "robot": _robot_identity(setup.robot),
        "dynamics": [fit.sha256() for fit in dynamics],
        "observation": "linear_velocity" in dict(interface.layout),
        "history": len(interface.history.steps),
        "joints": interface.joints,
        "start": start_from and start_from.sha256,
    }
    if earlier:
        earlier.require(identity)
    scene = make_scene(setup.robot, setup.simulation)
    if not earlier:
        scene.require_stance()
    scales = scales_for(scene, settings)
    scales = origin.scales(scales) if (origin := earlier or begun) else scales
    learner = Learner(setup, settings, scales, interface, rough, seed, worker_count(workers))
    seconds = earlier.restore(learner) if earlier else 0.0
    if begun and not earlier:
        begun.load_into(learner)
    for notice in setup.notices:
        on_notice(notice)
    carried = snapshot(setup.robot)
    choices = {"preset": asdict(settings), "seed": seed, "randomise": randomise, "rough": rough}
    most_seconds = 60 * minutes if minutes else math.inf
    most_iterations = iterations or (math.inf if minutes else settings.iterations)
    curves: dict[str, float] = {}
    walks = False if settings.until_it_walks and not (minutes or iterations) else None

    def report(interrupted: bool = False) -> Training:
        left = min(
            most_seconds - seconds,
            (most_iterations - learner.iteration) * seconds / max(learner.iteration, 1) if seconds else math.inf,
        )
        samples = learner.iteration * settings.environments * settings.steps
        return Training(learner.iteration, samples, seconds, max(left, 0), curves, interrupted, walks)

    def save() -> None:
        checkpoint.save(learner, identity, seconds, out / CHECKPOINT)
        done = {"pace": __version__, "iterations": learner.iteration, "samples": report().samples, "seconds": seconds}
        done |= {"penalised": learner.penalised, "started_from": identity["start"]}
        export(learner.ppo.actor, _metadata(setup, learner, carried, choices | done), out / POLICY)

    writer = SummaryWriter(str(out / CURVES), purge_step=learner.iteration + 1, flush_secs=10)
    with closing(writer), _deferred_interrupt() as interrupted, threadpool_limits(1):
        started, saved = time.monotonic() - seconds, seconds
        while seconds < most_seconds and learner.iteration < most_iterations and not interrupted.is_set():
            if walks is not None and exam.is_due(learner) and (walks := exam.walks_well(learner)):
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
        raise InputError(f"unknown --preset '{preset}'; {suggestion(preset, PRESETS)}")
    for flag, value in (("--minutes", minutes), ("--iterations", iterations)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{flag} is {value:g}; give more than 0")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed is {seed}; give 0 or more")
    return PRESETS[preset] if isinstance(preset, str) else preset


def _own(policy: Policy, asked: Interface, robot: Robot) -> Interface:
    own = with_clock(policy.metadata.full_interface, None)
    if asked not in (own, plain_interface(robot.driven)):
        raise InputError("--start-from keeps what its policy sees; drop --history, --joints and --no-linear-velocity")
    return own


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C ends a training between two iterations, where its state is whole."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return
    before = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)


def _robot_identity(robot: Robot) -> list[Any]:
    stated = (
        "effective_kp",
        "effective_kd",
        "posture",
        "lower",
        "upper",
        "effort_limit",
        "no_load_speed",
        "stall_torque",
    )
    columns = [robot.column(name, robot.driven).tolist() for name in stated]
    return [robot.model_sha256, list(robot.driven), list(robot.feet), robot.policy_latency, *columns]


def _metadata(setup: Setup, learner: "Learner", carried: dict[str, Any] | None, training: dict[str, Any]) -> Metadata:
    robot, environment, fit = setup.robot, learner.environment, next(iter(setup.fits), None)
    interface = environment.spec.interface
    is_plain = interface in (plain_interface(robot.driven, sees_speed) for sees_speed in (True, False))
    return Metadata(
        version=1 if is_plain else 2,
        interface=None if is_plain else interface,
        **joint_entries(robot, robot.driven),
        observation=environment.spec.layout,
        action_scale=environment.spec.action_scale.tolist(),
        policy_rate=1 / environment.batch.period,
        servo_rate=fit.simulation.servo_rate if fit else robot.servo_rate,
        command_limits=learner.scales.commands,
        policy_latency=robot.policy_latency,
        firmware=(fit.made_from.get("firmware") if fit else "") or robot.firmware,
        dynamics_sha256=fit.sha256() if fit else None,
        dynamics=fit,
        robot=carried,
        training=training,
    )
