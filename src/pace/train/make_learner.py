"""Makes the learner of a training: a new one, one that starts from a policy, or one that a checkpoint holds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pace.dynamics import Dynamics
from pace.policy import Policy
from pace.policy.interface import Interface
from pace.policy.observations import OBSERVATIONS
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.sim.scene import make_scene
from pace.sim.terrain.tiles import REFERENCE_HEIGHT, HeightFunction, terrain_from
from pace.task.config import resolve_config
from pace.task.presets import Preset
from pace.task.rewards import Reward
from pace.task.scales import scales_for
from pace.task.user_task import Task
from pace.train import checkpoint
from pace.train.learner import Learner
from pace.train.selection import Selection
from pace.train.warm_start import start_from


@dataclass(frozen=True)
class Request:
    """`train` describes these."""

    robot: Robot
    fits: Sequence[Dynamics]
    preset: Preset
    interface: Interface
    seed: int
    randomise: str
    rough: bool
    start_from: Policy | None
    drives: tuple[PerJoint, PerJoint, PerJoint]
    force: bool
    rewards: Sequence[Reward]
    commands: tuple[float, float, float] | None
    task: Task


def make_learner(request: Request, saved: Path, threads: int) -> tuple[Selection, dict[str, Any], float]:
    """Returns it in its `Selection`, with the identity for its checkpoint and the seconds that it has trained for."""
    robot, preset, interface = request.robot, request.preset, request.interface
    if start := request.start_from and start_from(request.start_from):
        robot, preset, interface = start.posed(robot), start.settings(preset), start.interface(interface, robot)
    if earlier := checkpoint.load(saved) if saved.exists() else None:
        robot, preset = earlier.with_its_guesses(robot), earlier.settings(preset)
    setup = resolve_config(robot, request.fits, request.drives, request.randomise, preset.exact_physics, request.force)
    setup = replace(setup, rewards=request.rewards, task=request.task)
    identity = _identity(request, setup.robot, interface)
    scene = make_scene(setup.robot, setup.simulation)
    commands = request.commands or (start.policy.metadata.command_limits if start else None)
    scales = scales_for(scene, preset, next(iter(setup.fits), None), commands)
    if earlier:
        earlier.require(identity)
        learner = Learner(setup, preset, earlier.scales(scales), interface, request.rough, request.seed, threads)
        return Selection(learner, earlier.best), identity, earlier.restore(learner)
    scene.require_stance()
    scales = start.scales(scales) if start else scales
    learner = Learner(setup, preset, scales, interface, request.rough, request.seed, threads)
    if start:
        start.load_into(learner)
    return Selection(learner), identity, 0.0


def _identity(request: Request, robot: Robot, interface: Interface) -> dict[str, Any]:
    gains, limits = (
        ("effective_kp", "effective_kd"),
        ("lower", "upper", "effort_limit", "no_load_speed", "stall_torque"),
    )
    columns = [robot.column(name, robot.driven).tolist() for name in (*gains, "posture", *limits)]
    return {
        "preset": request.preset.name,
        "seed": request.seed,
        "randomise": request.randomise,
        "rough": request.rough,
        "robot": [robot.model_sha256, list(robot.driven), list(robot.feet), robot.policy_latency, *columns],
        "dynamics": [fit.sha256() for fit in request.fits],
        "observation": "linear_velocity" in dict(interface.layout),
        "observations": [name for name, _ in interface.layout if name in OBSERVATIONS] or None,
        "rewards": {reward.name: np.ravel(reward.weight).tolist() for reward in request.rewards} or None,
        "commands": request.commands and list(request.commands),
        "weight factors": dict(request.task.weight_factors) or None,
        "terrain": request.task.terrain and _fingerprint(request.task.terrain),
        "history": len(interface.history.steps),
        "joints": interface.joints,
        "start": request.start_from and request.start_from.sha256,
    }


def _fingerprint(height: HeightFunction) -> str:
    """Of the heights in whole millimetres, so that another processor's rounding does not change it."""
    millimetres = np.rint(1000 * terrain_from(height, REFERENCE_HEIGHT).heights).astype("<i8")
    return hashlib.sha256(millimetres.tobytes()).hexdigest()
