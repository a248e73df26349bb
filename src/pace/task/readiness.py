"""Whether a policy is fit to deploy. It walks as in `pace play`, under the deployment's own guards."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.policy import Policy
from pace.robot import Robot
from pace.sim.terrain.stairs import one_flight
from pace.sim.terrain.tiles import EDGE
from pace.sim.walking import WalkingBatch
from pace.task.command_limits import CANDIDATES, CommandLimits
from pace.task.command_range import error_scale
from pace.task.criteria import sizes, violations
from pace.task.rollout import before_stairs, make_batch, pushes, standing, walk

SECONDS, STARTING = 4.0, 1.0  # of each robot's walk on flat ground, and of that which is not scored
AT_REST, AT_RANDOM = 6, 40  # robots, beside one for each corner, edge and face of the range of commands
MAX_ERROR, MAX_BIPED_ERROR = 0.11, 0.14  # m/s and rad/s; a biped sways at each step
MAX_COLLISIONS = 0.02  # of the time
MAX_DRIFT, MAX_LIFTED = 0.01, 0.01  # at a command of zero: m/s, and the share of the time with a foot in the air
LIFTED = 0.01  # of the base's height, from which a foot is in the air. A lightly loaded one may just lose contact
MIN_CLEARANCE = 0.04  # of the base's height, for each foot of the robots that go forward at full speed
SWING_TOP = 0.9  # the quantile of a foot's heights that stands for the top of its swing
TRIALS, MIN_SUCCESSES = 20, 0.9  # of the push, and of the step
CRUISE = 0.5  # of the forward range, in those
PUSH, BIPED_PUSH = 0.55, 0.2  # over the square root of gravity times the base's height
STEP = 1 / 6  # of the base's height
PATIENCE = 2.0  # times as long as the way over the step takes at the commanded speed
WANDERERS, CHANGES, HELD = 128, 3, 4.0  # robots; the random commands that each follows in turn; and the s of each

Log = dict[str, Any]


class Assessment(NamedTuple):
    passed: int  # trials, in their order: on flat ground, when pushed, at a step, and on a long walk
    shortcoming: str | None  # what it fails at in the next one. None if it is fit to deploy


def assess(policy: Policy, robot: Robot, with_step: bool = True) -> Assessment:
    """The same policy always gets the same answer."""
    random, trials = np.random.default_rng(0), [_on_flat_ground, _when_pushed, *[_at_a_step] * with_step]
    trials.append(_on_a_long_walk)  # last, since it takes longest
    for passed, trial in enumerate(trials):
        if shortcoming := trial(policy, robot, random):
            return Assessment(passed, shortcoming)
    return Assessment(len(trials), None)


def _on_flat_ground(policy: Policy, robot: Robot, random: np.random.Generator) -> str | None:
    about, ends = policy.metadata, [shares for shares in product((-1, 0, 1), repeat=3) if any(shares)]
    shares = np.vstack([np.zeros((AT_REST, 3)), random.uniform(-1, 1, (AT_RANDOM, 3)), ends])
    commands, batch = about.command_at(shares), _batch(policy, robot, len(shares))
    time = np.arange(0, SECONDS, batch.period)
    ramp = np.interp(time, [0, CANDIDATES[0][1]], [0, 1])  # the quickest that a deployment allows
    log = walk(policy, batch, standing(batch), ramp[:, None, None] * commands, random, until=_any_failed)
    if failure := _failure(log, commands):
        return failure
    scored = {name: log[name][:, time >= STARTING] for name in ("velocity", "lying", "at_limit", "height")}
    errors = sizes(scored["velocity"] - commands[:, None])[AT_REST : AT_REST + AT_RANDOM].mean(axis=(0, 1))
    allowed = (MAX_ERROR if len(robot.feet) > 2 else MAX_BIPED_ERROR) * error_scale(about.commands)
    scores = {
        "velocity_error": errors[0],
        "yaw_error": errors[1],
        "collisions": (scored["lying"] | scored["at_limit"]).mean(),
        "drift": sizes(scored["velocity"][:AT_REST].mean(axis=1))[:, 0].mean(),
        "lifted": (scored["height"][:AT_REST] > LIFTED * batch.scene.stance).any(axis=2).mean(),
    }
    limits = {
        "velocity_error": allowed[0],
        "yaw_error": allowed[1],
        "collisions": MAX_COLLISIONS,
        "drift": MAX_DRIFT,
        "lifted": MAX_LIFTED,
    }
    if found := violations(scores, limits):
        return found[0]
    clearance = np.quantile(scored["height"][shares[:, 0] == 1], SWING_TOP, axis=(0, 1))
    if clearance.min() < MIN_CLEARANCE * batch.scene.stance:
        return f"it shuffles, lifting {robot.feet[clearance.argmin()]} by {1000 * clearance.min():.0f} mm"
    return None


def _when_pushed(policy: Policy, robot: Robot, random: np.random.Generator) -> str | None:
    batch, turn = _batch(policy, robot, TRIALS), 2 * np.pi * np.arange(TRIALS) / TRIALS
    strength = (PUSH if len(robot.feet) > 2 else BIPED_PUSH) * error_scale(policy.metadata.commands)[0]
    speed, steps = strength * np.sqrt(GRAVITY * batch.scene.stance), round(SECONDS / batch.period)
    moments = random.uniform(STARTING, SECONDS / 2, TRIALS)
    wrenches = pushes(batch, speed * np.column_stack([np.cos(turn), np.sin(turn)]), moments, steps)
    log = walk(policy, batch, standing(batch), [_cruise(policy)] * steps, random, wrenches)
    return _too_few(f"it bears a push of {speed:.1f} m/s", ~(log["fallen"].any(axis=1) | (log["fault"][:, -1] != "")))


def _at_a_step(policy: Policy, robot: Robot, random: np.random.Generator) -> str | None:
    stance = _batch(policy, robot, 1).scene.stance
    batch, margin, command = _batch(policy, robot, TRIALS, STEP * stance), EDGE * stance, _cruise(policy)
    base = before_stairs(batch)
    steps = round((STARTING + PATIENCE * 3 * margin / command[0, 0]) / batch.period)
    log = walk(policy, batch, base, [command] * steps, random, until=lambda step: (step["place"][:, 0] > margin).all())
    sound = ~np.logical_or.accumulate(log["fallen"] | (log["fault"] != ""), axis=1)
    crossed = (sound & (log["place"][..., 0] > margin)).any(axis=1)
    return _too_few(f"it crosses a step of {100 * STEP * stance:.1f} cm", crossed)


def _on_a_long_walk(policy: Policy, robot: Robot, random: np.random.Generator) -> str | None:
    """A gait may topple once in some minutes, which the short walks seldom show."""
    batch, limits = _batch(policy, robot, WANDERERS), CommandLimits.as_trained(policy.metadata)
    commands = [np.zeros((WANDERERS, 3))]
    for wanted in policy.metadata.command_at(random.uniform(-1, 1, (CHANGES, WANDERERS, 3))):
        for _ in range(round(HELD / batch.period)):
            commands.append(limits.ramped(commands[-1], wanted, batch.period))
    log = walk(policy, batch, standing(batch), commands, random, until=_any_failed)
    failure = _failure(log, commands[log["fallen"].shape[1] - 1])
    return failure and f"on a long walk {failure}"


def _failure(log: Log, commands: Floats) -> str | None:
    """Of a walk that ended at its first one, under these commands."""
    if log["fallen"].any():
        return "it falls"
    if (tripped := np.flatnonzero(log["fault"][:, -1] != "")).size:
        command = ", ".join(f"{speed:.2g}" for speed in commands[tripped[0]])
        fault, joint = log["fault"][tripped[0], -1], log["joint"][tripped[0], -1]
        return f"it trips the guard '{fault}'{f' on {joint}' if joint else ''} at the command {command}"
    return None


def _batch(policy: Policy, robot: Robot, count: int, step: float = 0.0) -> WalkingBatch:
    about = policy.metadata
    return make_batch(policy, about.dynamics, robot, count, step > 0 and one_flight(step, 1), about.policy_latency)


def _cruise(policy: Policy) -> Floats:
    return np.tile([CRUISE * policy.metadata.command_limits[0], 0, 0], (TRIALS, 1))


def _any_failed(step: Log) -> bool:
    return bool(step["fallen"].any() or (step["fault"] != "").any())


def _too_few(what: str, succeeded: Any) -> str | None:
    return None if succeeded.mean() >= MIN_SUCCESSES else f"{what} in only {succeeded.sum()} of {len(succeeded)} trials"
