"""`Emulator`: the targets that a supposed runtime would have sent, on a run's logged readings.

Each step gets its last action from the logged targets, so no difference is carried into the next step, and a log may
start anywhere.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np

from pace.core.arrays import Floats, Ints, Mask, latest
from pace.policy import Policy
from pace.policy.interface import spread
from pace.policy.observations import OBSERVATIONS, State
from pace.postmortem.mistakes import Mistake, NoFilter, Signals
from pace.postmortem.run import Run
from pace.robot import Robot

# The signals that are estimated where a log lacks them, each on these of its axes.
ESTIMATED_AXES = {"gravity": slice(2)} | dict.fromkeys(
    ("command", "linear_velocity", "angular_velocity", "accelerometer", "foot_contact"), slice(None)
)
SPARE = 5  # steps that are kept beyond the policy's history, for a term that comes late or is filtered
# Steps back over which hidden actions are computed again. A joint's limit hides a few, and a clip may hide most.
BEHIND_LIMIT, BEHIND_CLIP = 3, 12
WARM_UP = 50  # steps in which a recurrent network forgets its unknown state
AT_LIMIT = 2e-3  # rad
OUTLIERS = 0.15  # of the steps: those behind a lost row, or in a blend
WILD = 0.7  # rad RMS from the posture, beyond which no target of a walk lies
PROBE = 1e-2


@dataclass(frozen=True, eq=False)
class Runtime:
    """What the program on the robot is supposed to have done."""

    lag: float = 0.0  # s from its readings to the row with their targets
    mistakes: tuple[Mistake, ...] = ()
    start: float = 0.0  # s that its gait's clock read at the first step
    estimates: Floats | None = None  # (steps, axes), added to the guess of each signal that the log lacks


class Emulator:
    """Of at most `count` steps. Targets are `(steps, actions)`. `rough` computes no hidden action again."""

    def __init__(self, run: Run, policy: Policy, robot: Robot, count: int, rough: bool = False) -> None:
        self.run, self.policy, self.robot, self.spec = run, policy, robot, policy.spec
        interface, joints = self.spec.interface, policy.metadata.joints
        self.acting = [joints.index(name) for name in interface.acting]
        self.scale = self.spec.action_scale[self.acting]
        self.offset = self.spec.targets(0 * self.scale)[self.acting]
        terms = {term.term.removeprefix("absolute_") for term in interface.observation}
        self.terms = terms if terms.isdisjoint(OBSERVATIONS) else terms | {*run.signals}
        self.unlogged = [name for name in run.unlogged if name in self.terms]
        self.axes = [
            (name, axis)
            for name in self.unlogged
            for axis in np.eye(run.signals[name].shape[1])[ESTIMATED_AXES.get(name, slice(0))]
        ]

        self._window = self._windows(count)  # rows, as (steps, ages), the newest first
        self._warm = WARM_UP * bool(self.spec.memory)
        self._recovers = not (rough or self.spec.memory)
        self.rows = self._window[self._warm :, 0]
        self._sent = run.target[self._window][..., self.acting]
        self._held = self._held_by_limits()
        self.logged = self._sent[self._warm :, 0]
        # A policy that has diverged misses by as much more as its targets are larger.
        self._weight = 1 / np.sqrt(np.mean((self.logged - self.offset) ** 2, axis=1, keepdims=True) / WILD**2).clip(1)
        self._readings = lru_cache(4)(self._read)

    @cached_property
    def spread(self) -> float:
        """The size of the logged targets' motion, in the measure of `error`."""
        return typical((self.logged - np.median(self.logged, axis=0)) * self._weight)

    def error(self, runtime: Runtime) -> float:
        return typical(self.residual(runtime))

    def residual(self, runtime: Runtime) -> Floats:
        """A target that protection held back agrees with any that lies farther out."""
        missed = np.nan_to_num(self.targets(runtime) - self.logged, nan=1e3, posinf=1e3, neginf=-1e3)
        smoothing = self._filters(runtime) * (self.spec.interface.action.smoothing or 0)
        missed *= self._weight / np.prod([1 - smoothing, *(mistake.attenuation for mistake in runtime.mistakes)])
        return np.where(missed * self._held[self._warm :, 0] > 0, 0, missed)

    def targets(self, runtime: Runtime) -> Floats:
        sent, hidden = self._sent, (self._held != 0) | (self.scale == 0)
        for mistake in reversed(runtime.mistakes):
            sent, hidden = mistake.undone(sent, hidden)
        before = np.concatenate([sent[:, 1:], sent[:, -1:]], axis=1)
        if filters := self._filters(runtime):
            sent, at_top_speed = self._unfiltered(sent, before)
            hidden = hidden | at_top_speed
        actions = (sent - self.offset) / np.where(self.scale == 0, np.inf, self.scale)
        signals = self._with_estimates(self._readings(runtime.lag), runtime.estimates)
        signals |= {"clock": signals["clock"] + runtime.start, "last_target": before}
        is_clipped = hidden.sum() > np.count_nonzero(self._held)
        for age in range(self._recovers * (BEHIND_CLIP if is_clipped else BEHIND_LIMIT), 0, -1):
            if len(steps := np.flatnonzero(hidden[:, age].any(axis=1))):
                own = self._actions(runtime, signals, actions, steps, age)
                actions[steps, age] = np.where(hidden[steps, age], own, actions[steps, age])
        targets = self.spec.targets(self._actions(runtime, signals, actions, slice(None), 0))[:, self.acting]
        if filters:
            targets = self.spec.filtered(targets, before[:, 0])
        for mistake in runtime.mistakes:
            targets = mistake.sent(targets, self._sent[:, 1])
        return targets[self._warm :]

    def slopes(self, runtime: Runtime) -> Floats:
        """Of each step's residual by its estimates, as `(steps, actions, axes)`."""
        estimates, residual = self._estimates(runtime), self.residual(runtime)
        probed = [replace(runtime, estimates=estimates + PROBE * axis) for axis in np.eye(len(self.axes))]
        return np.stack([self.residual(other) - residual for other in probed], axis=-1) / PROBE

    def estimated(self, runtime: Runtime, iterations: int) -> Runtime:
        """With the unlogged signals that suit each step's targets best, by damped Gauss-Newton."""
        for _ in range(iterations if self.axes else 0):
            slopes, estimates = self.slopes(runtime), self._estimates(runtime)
            normal = slopes.mT @ slopes + 1e-4 * np.eye(len(self.axes))
            change = np.linalg.solve(normal, slopes.mT @ self.residual(runtime)[..., None])[..., 0]
            estimates[self._warm :] -= change.clip(-0.5, 0.5)
            runtime = replace(runtime, estimates=estimates)
        return runtime

    def _filters(self, runtime: Runtime) -> bool:
        leaves_it_out = any(isinstance(mistake, NoFilter) for mistake in runtime.mistakes)
        return self.spec.interface.action.is_filtered and not leaves_it_out

    def _unfiltered(self, sent: Floats, before: Floats) -> tuple[Floats, Mask]:
        """The inverse of the policy's own filter, and where its limit on the speed has hidden the action."""
        action = self.spec.interface.action
        most = (action.max_target_speed or np.inf) * self.spec.period
        return before + (sent - before) / (1 - (action.smoothing or 0)), np.abs(sent - before) > most - AT_LIMIT

    def _estimates(self, runtime: Runtime) -> Floats:
        return np.zeros((len(self._window), len(self.axes))) if runtime.estimates is None else runtime.estimates.copy()

    def _with_estimates(self, signals: Mapping[str, Floats], estimates: Floats | None) -> Signals:
        changed = dict(signals)
        for (name, axis), values in zip(self.axes, () if estimates is None else estimates.T, strict=False):
            changed[name] = changed[name] + values[:, None, None] * axis
        return changed

    def _actions(self, runtime: Runtime, signals: Signals, actions: Floats, steps: Ints | slice, age: int) -> Floats:
        spec, width = self.spec, self.spec.depth + SPARE
        seen = {name: signal[steps, age : age + width] for name, signal in signals.items()}
        seen["last_action"], order = actions[steps, age + 1 : age + 1 + width], spec.order
        for mistake in runtime.mistakes:
            seen, order = mistake.observed(seen), mistake.stacked(order)
        seen = {name: signal[:, : spec.depth] for name, signal in seen.items()}
        sensed = {field.name: seen[field.name] for field in fields(State) if field.name in seen}
        state = State(**sensed | {"position": seen["position"] + spec.posture})
        frames = spec.frame(state, seen["command"], seen["last_action"], seen["clock"], seen["last_target"])
        observation = np.ascontiguousarray(frames.reshape(len(frames), -1)[:, order])
        if spec.memory:
            memory = np.zeros((1, spec.memory), np.float32)
            action = np.vstack([self.policy.decide(row[None], memory) for row in observation])
        else:
            action = self.policy.decide(observation)
        return action.clip(*ends) if (ends := spec.interface.action.clip) else action

    def _read(self, lag: float) -> Signals:
        """As `(steps, ages, ...)`. The position is less the posture."""
        run = self.run
        at = run.time[self._window] - lag
        before = latest(at + 1e-9, run.time[:-1])
        share = ((at - run.time[before]) / np.diff(run.time)[before]).clip(0, 1)[..., None]
        read = {name: rows[before] * (1 - share) + rows[before + 1] * share for name, rows in run.signals.items()}
        if run.orientation is not None:
            read["orientation"] = run.orientation[before + (share[..., 0] > 0.5)]
        clock = np.round((run.time[self._window] - run.time[run.steps[0]]) / self.spec.period) * self.spec.period
        return read | {"position": read["position"] - self.spec.posture, "clock": clock}

    def _windows(self, count: int) -> Ints:
        """Only steps whose history is in the log. A recurrent network's follow one another."""
        steps, spec = self.run.steps, self.spec
        resumes = np.diff(self.run.time[steps], prepend=-np.inf) > 1.9 * self.run.step_period
        first = np.maximum.accumulate(np.arange(len(steps)) * resumes)
        chosen = np.flatnonzero(np.arange(len(steps)) - first > spec.depth)
        if spec.memory:
            chosen = np.arange(len(steps))[-count - WARM_UP :]
        elif len(chosen) > count:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, count, replace=False))
        ages = np.arange(spec.depth + SPARE + BEHIND_CLIP + 1)
        return np.asarray(steps[np.maximum(chosen[:, None] - ages, first[chosen, None])])

    def _held_by_limits(self) -> Floats:
        """1 where an upper limit may have held the target back, and -1 for a lower one."""
        limits, clip = self.robot.limits(self.spec.interface.acting), self.spec.interface.action.target_clip
        position, held = self.run.signals["position"][self._window][..., self.acting], np.zeros(self._sent.shape)
        for end, (side, limit) in enumerate(((-1, limits.lower), (1, limits.upper))):
            in_band = side * (limit - position) < limits.band
            at_limit: Mask = (np.abs(self._sent - limit) < AT_LIMIT) | (in_band & (side * (self._sent - limit) > 0))
            if clip:
                at_limit |= np.abs(self._sent - spread(clip[end], len(limit))) < AT_LIMIT
            held[at_limit] = side
        return held


def typical(residual: Floats) -> float:
    """The mean of the steps' RMS, less the worst steps."""
    sizes = np.sort(np.sqrt(np.mean(residual**2, axis=1)))
    return float(sizes[: len(sizes) - int(OUTLIERS * len(sizes))].mean())
