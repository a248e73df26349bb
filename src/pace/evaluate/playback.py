"""`play`: runs a policy with no exploration noise, and scores it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, suggestion
from pace.evaluate.following import judge
from pace.policy import Policy
from pace.policy.robot_settings import with_settings_of
from pace.robot import Robot
from pace.robot.energy import default_motor_notices
from pace.sim.drives import overruled_by
from pace.sim.other_gains import unseen_gains_notices
from pace.sim.scene import Scene
from pace.sim.terrain import tiles as terrain
from pace.sim.terrain.stairs import Stairs, one_flight
from pace.sim.walking import WalkingBatch
from pace.task.gait import Gait, describe_gait
from pace.task.rollout import before_stairs, make_batch, standing, walk
from pace.trust import caveats

DEFAULT_SPEED, DEFAULT_SHARE = 0.5, 2 / 3  # m/s forward; or that share of the policy's top speed, if it is less
STARTING = 1.0  # s that are not scored, in which the robot gets going
TOPPLING = 1.0  # s before a fall, which are not scored either
MAX_SAMPLES = 2_000_000
MAX_STEP_HEIGHT = 0.5  # m


@dataclass(frozen=True)
class Play:
    """Arrays are `(episodes, samples, ...)`. An episode's scores leave out its start, and all from a fall on."""

    scene: Scene
    period: float
    commands: Floats  # (episodes, 3)
    velocity: Floats  # vx, vy and wz in the base frame
    down: Mask
    qpos: Floats  # (samples, nq) of the first episode
    fell_at: Floats  # (episodes,) s; NaN where it did not
    scored: Mask
    scores: dict[str, Any]
    gait: Gait
    warnings: Sequence[Notice]

    @property
    def fell(self) -> Mask:
        return np.isfinite(self.fell_at)

    def summary(self) -> dict[str, Any]:
        """What `pace play` prints as JSON."""
        gait = {"feet": list(self.scene.robot.feet), **asdict(self.gait)}
        speed = gait.pop("touchdown_speed")
        return self.scores | {"touchdown_speed": speed, "gait": gait, "warnings": list(map(asdict, self.warnings))}


def play(
    policy: Policy,
    dynamics: Dynamics | None = None,
    *,
    robot: Robot | None = None,
    command: Sequence[float] | None = None,
    seconds: float = 10.0,
    episodes: int = 1,
    ground: str = "flat",
    level: int = 3,
    step_height: float | None = None,
    seed: int = 0,
) -> Play:
    """Walk a policy in simulation, with sensor noise and latency, and score it.

    Args:
        policy: From `load_policy`.
        dynamics: Of the simulated joints. By default those that it was trained on.
        robot: By default the one that the policy carries. Its gains, limits and latency are simulated.
        command: vx and vy in m/s, and wz in rad/s. By default 0.5 m/s forward, or two thirds of a slower
            policy's top speed; in several episodes, random.
        seconds: Of each episode.
        episodes: How many robots walk.
        ground: "flat", "rough", "slope", "boxes" or "stairs".
        level: How hard that ground is, from 1 to 6.
        step_height: m. The stairs are then one straight flight, which every episode is sent up.
        seed: Of the noise and of the commands.

    Raises:
        InputError: An argument cannot be used, or the robot is not the policy's.
    """
    policy, differences = with_settings_of(policy, robot)
    about = policy.metadata
    _check(command, seconds, episodes, ground, level, seed)
    if episodes * seconds * about.policy_rate > MAX_SAMPLES or seconds * about.policy_rate < 1:
        most = MAX_SAMPLES / about.policy_rate
        raise InputError(f"`episodes` and `seconds` must give this policy one step, and at most {most:,.0f} s in all")
    flight = _flight(ground, step_height)
    dynamics, random = dynamics or about.dynamics, np.random.default_rng(seed)
    batch = make_batch(policy, dynamics, robot, episodes, flight or ground != "flat", about.policy_latency)
    scene = batch.scene
    forward = min(DEFAULT_SPEED, round(DEFAULT_SHARE * about.commands[1, 0], 3))
    commands = np.tile(np.array((forward, 0, 0) if command is None else command, dtype=float), (episodes, 1))
    if command is None and episodes > 1 and not flight:
        commands = about.command_at(random.uniform(-1, 1, (episodes, 3)))
    base = before_stairs(batch) if flight else standing(batch)
    if isinstance(scene.terrain, terrain.Terrain):
        base[:, :2] = scene.terrain.centre(np.array([terrain.KINDS.index(ground)]), np.array([level - 1]))
        base[:, 3], base[:, 6] = np.cos(turn := np.pi * np.arange(episodes) / episodes), np.sin(turn)
    log = walk(policy, batch, base, [commands] * round(seconds / batch.period), random)
    played = _score(batch, commands, log, policy, dynamics)
    differences = [
        replace(difference, message=f"{difference.message}; the robot file's is simulated")
        for difference in differences
    ]
    return replace(played, warnings=[*differences, *played.warnings])


def _check(command: Sequence[float] | None, seconds: float, episodes: int, ground: str, level: int, seed: int) -> None:
    if command is not None and (len(command) != 3 or not np.abs(command).max() < 100):
        raise InputError("`command` needs three numbers, VX,VY,WZ, in m/s and rad/s, such as 0.5,0,0")
    if not 0.1 <= seconds <= 3600:
        raise InputError(f"`seconds` is {seconds:g}; give 0.1 to 3600")
    if episodes < 1:
        raise InputError(f"`episodes` is {episodes}; give 1 or more")
    if ground not in terrain.KINDS:
        raise InputError(f"unknown `ground` '{ground}'; {suggestion(ground, terrain.KINDS)}")
    if not 1 <= level <= terrain.LEVELS or seed < 0:
        raise InputError(f"give a `level` of 1 to {terrain.LEVELS}, and a `seed` of 0 or more")


def _flight(ground: str, step_height: float | None) -> Stairs | None:
    if step_height is None:
        return None
    if ground not in ("flat", "stairs"):
        raise InputError(f"`step_height` is of stairs, and `ground` is {ground}; give `ground='stairs'`")
    if not 0 < step_height <= MAX_STEP_HEIGHT:
        raise InputError(f"`step_height` is {step_height:g}; give metres, more than 0 and at most {MAX_STEP_HEIGHT:g}")
    return one_flight(step_height)


def _across(scene: Scene, place: Floats) -> Mask:
    """Where each robot is at the top of the flight, or at the edge of its tile."""
    margin = terrain.EDGE * scene.stance
    if isinstance(scene.terrain, Stairs):
        return scene.terrain.on_landing(np.nan_to_num(place), margin)
    edge = scene.terrain.tile / 2 - margin if scene.terrain else np.inf
    return np.asarray(np.abs(place - place[:, :1]).max(axis=2) > edge)


def _score(
    batch: WalkingBatch, commands: Floats, log: dict[str, Any], policy: Policy, dynamics: Dynamics | None
) -> Play:
    scene, period = batch.scene, batch.period
    left = np.logical_or.accumulate(_across(scene, log["place"]), axis=1)
    fallen = np.logical_or.accumulate(log["fallen"] & ~left, axis=1)
    steps, fell = np.arange(fallen.shape[1]), fallen[:, -1]
    fell_at = np.where(fell, (fallen.argmax(axis=1) + 1) * period, np.nan)
    first = min(round(STARTING / period), len(steps) // 2)
    scored = ~left & (steps >= first) & ~(steps * period >= fell_at[:, None] - TOPPLING)
    error = log["velocity"] - commands[:, None]

    def mean(values: Floats, among: Mask = scored) -> Floats:
        return values[among].mean(axis=0) if among.any() else np.full(values.shape[among.ndim :], np.nan)

    reached = np.array([mean(*episode) for episode in zip(log["velocity"], scored, strict=True)])
    scores = {
        "verdict": judge(
            commands, reached, fell_at, float(np.nan_to_num(mean(log["lying"]))), policy.metadata.commands
        ),
        "fell": bool(fell.any()),
        "falls": float(fell.mean()),
        "fell_at": float(np.nanmin(fell_at)) if fell.any() else None,
        "command": commands.mean(axis=0).tolist(),
        "velocity": mean(log["velocity"]).tolist(),
        "velocity_error": float(mean(np.linalg.norm(error[..., :2], axis=2))),
        "yaw_error": float(mean(np.abs(error[..., 2]))),
        "power": float(mean(log["power"])),
        "cost_of_transport": cost_of_transport(scene, batch.mass.mean(), log["power"], log["velocity"], scored),
        "saturated": float(mean(log["saturated"])),
    } | ({"crossed": float((left & ~fallen)[:, -1].mean())} if scene.terrain else {})
    gait = describe_gait(log["down"], log["height"], log["speed"], period, scored)
    warnings = _warnings(policy, dynamics, commands, gait, scene.robot) + _guard_notices(log, ~fell, period)
    return Play(
        scene,
        period,
        commands,
        log["velocity"],
        log["down"],
        log["qpos"][0],
        fell_at,
        scored,
        scores,
        gait,
        warnings,
    )


def _guard_notices(log: dict[str, Any], stayed_up: Mask, period: float) -> list[Notice]:
    tripped = (log["fault"] != "") & stayed_up[:, None]
    if not tripped.any():
        return []
    step, episode = np.argwhere(tripped.T)[0]
    what = f"{log['fault'][episode, step]} of {log['joint'][episode, step]}".removesuffix(" of ")
    count = f"in {tripped[:, -1].sum()} of {len(tripped)} episodes, first " if len(tripped) > 1 else ""
    message = f"a deployment's guard on the {what} would damp the robot {count}after {(step + 1) * period:.1f} s"
    return [Notice("guard", f"{message}. A deployment ramps its commands, which may avoid that")]


def cost_of_transport(scene: Scene, mass: float, power: Floats, velocity: Floats, scored: Mask) -> float | None:
    """Arrays are `(runs, samples, ...)`, with one command to a run. None for a robot that hardly moves."""
    # Its own sway takes a robot nowhere, so the distance goes by each run's mean velocity.
    distance = np.linalg.norm(np.where(scored[..., None], velocity[..., :2], 0).sum(axis=1), axis=1).sum()
    weight = mass * -scene.mounted.model.opt.gravity[2]
    return float(power[scored].sum() / (weight * distance)) if distance > 0.02 * scored.sum() else None


def fast_gait_notices(dynamics: Dynamics | None, gait: Gait) -> list[Notice]:
    covered, fastest = dynamics.made_from.get("excited_up_to_hz") if dynamics else None, max(gait.frequency)
    if not covered or not fastest > covered:
        return []
    message = f"the gait steps at {fastest:.1f} Hz, and the fit's excitation reached only {covered:.2g} Hz"
    return [Notice("fast_gait", f"{message}; record a chirp up to {2 * fastest:.0f} Hz, and fit again")]


def _warnings(policy: Policy, dynamics: Dynamics | None, commands: Floats, gait: Gait, robot: Robot) -> list[Notice]:
    (least, most), found = policy.metadata.commands, fast_gait_notices(dynamics, gait)
    if ((commands < least) | (commands > most)).any():
        message = "the policy was trained from {:g},{:g},{:g} up to {:g},{:g},{:g} only".format(*least, *most)
        found.append(Notice("untrained_command", message))
    found += unseen_gains_notices(dynamics, robot, "the policy", robot.driven) if dynamics else []
    return found + caveats(dynamics) + overruled_by(dynamics, robot) + default_motor_notices(robot, "the power")
