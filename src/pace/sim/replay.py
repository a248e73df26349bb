"""Replays commands through the `Servo` on many copies of the robot at once."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pace.actuator.servo import DelayPosition, pd_torque, protect
from pace.actuator.terms import Values, acting, clock_rate, in_effect, memory, stacked
from pace.actuator.terms.imu import base_motion
from pace.core.arrays import Floats, Ints, sliced
from pace.dynamics import Simulation
from pace.errors import InputError
from pace.sim.model import MountedModel
from pace.sim.mounts.moved import MOVED_DOFS
from pace.sim.simulator import Simulator
from pace.sim.transmission import Transmission

# Far above any real joint, and far below the point where MuJoCo resets a whole robot. A limb that
# diverges scores badly, and its neighbours never notice.
MAX_SPEED = 500.0
# Python threads, each stepping its own batch while the others run the servo. More than this
# wait on the interpreter lock, so further cores go to the batches' own threads.
MAX_LANES = 4
MIN_LANE_ROWS = 12  # a smaller batch steps so quickly that handing over the lock costs more


@dataclass(frozen=True)
class CommandSequence:
    """What the servo is given at each tick, as `(ticks, joints)`."""

    target: Floats
    kp: Floats
    kd: Floats
    target_velocity: Floats | None = None
    imu: Floats | None = None  # (ticks, 9) for a base that it moves: see `pace.actuator.terms.imu`
    effort: Floats | None = None  # the feed-forward torque

    def of_joints(self, columns: Ints) -> "CommandSequence":
        own = {name: signal for name, signal in vars(self).items() if name != "imu" and signal is not None}
        return replace(self, **{name: signal.take(columns, axis=1) for name, signal in own.items()})

    def feed_forward(self, ticks: Ints) -> tuple[Floats | None, Floats | None]:
        """The velocity target and the torque at these ticks, where there are any."""
        velocity, effort = (None if signal is None else signal[ticks] for signal in (self.target_velocity, self.effort))
        return velocity, effort

    def asked_torque(self, position: Floats, velocity: Floats, kd: Floats | None = None) -> Floats:
        """At every tick, with no delay and no limit. `kd` replaces the stated one."""
        torque = pd_torque(
            self.kp, self.kd if kd is None else kd, self.target, position, velocity, self.target_velocity
        )
        return torque if self.effort is None else torque + self.effort


@dataclass(frozen=True)
class InitialState:
    """Where and how each row of a batch starts."""

    tick: Ints  # (rows,) into the drive
    earliest: Ints  # (rows,) the delay line is filled with no tick from before this one
    position: Floats  # (rows, history, joints) encoder readings, of which the last is at `tick`
    velocity: Floats

    @classmethod
    def afresh(cls, tick: Ints, position: Floats, velocity: Floats) -> Self:
        """Start with no history, from `(rows, joints)` states."""
        return cls(tick, tick, position[:, None], velocity[:, None])

    def rows(self, rows: slice | Ints) -> "InitialState":
        return InitialState(self.tick[rows], self.earliest[rows], self.position[rows], self.velocity[rows])


def history_ticks(values: Values, simulation: Simulation) -> int:
    """How many past ticks bear on a drive's torque."""
    seconds = memory(values) + simulation.tick / 2 * simulation.is_midpoint
    return int(seconds / simulation.tick) + 1 if seconds else 0


def worker_count(workers: int | None) -> int:
    """The number of threads to use: by default, one for each core that this process may run on."""
    if workers is not None and workers < 1:
        raise InputError(f"`workers` is {workers}; give 1 or more, or leave it out to use every core")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(workers or cores, cores)


def replay(
    mounted: MountedModel,
    commands: CommandSequence,
    values: Values,
    delay_position: DelayPosition,
    initial: InitialState,
    ticks: int,
    workers: int = 1,
    protected: bool = True,
    base: Floats | None = None,
) -> Floats:
    """Encoder readings as `(rows, ticks, joints)`, for `values` of `(rows, joints)`.

    Reading k is taken before target k acts. A row in which MuJoCo gave up is all NaN. No row
    depends on another, or on `workers`. Pass `protected=False` for targets that have yet to go
    through joint-limit protection. `base` is filled with a free base's `Simulator.base_state` after each tick.
    """
    count = len(initial.tick)
    readings = np.empty((count, ticks, len(mounted.joints)))
    # Rotors make a step twice as slow, and a shaped target needs a long history, so only rows that need them get them.
    shaped = np.zeros(count, dtype=bool)
    for _, value in acting(values, "shape_target") + acting(values, "target_speed"):
        shaped |= value.any(axis=1)
    needs = list(zip(Transmission.each_of(values, mounted.joints, mounted.shared_motors, count), shaped, strict=True))
    for need in dict.fromkeys(needs):
        mounted.model_with(need[0])
        rows = sliced(np.flatnonzero([own_need == need for own_need in needs]))
        own, filled = in_effect({name: value[rows] for name, value in values.items()}), readings[rows]
        felt = None if base is None else base[rows]
        lane = partial(_Lane, mounted, commands, delay_position)
        _run_lanes(lane, own, initial.rows(rows), filled, felt, protected, workers)
        if not isinstance(rows, slice):  # they were copies
            readings[rows] = filled
            if base is not None:
                base[rows] = felt
    return readings


def _run_lanes(
    make: Callable[[Values, InitialState, int], "_Lane"],
    values: Values,
    initial: InitialState,
    readings: Floats,
    base: Floats | None,
    protected: bool,
    workers: int,
) -> None:
    count = len(initial.tick)
    lanes = max(1, min(workers, MAX_LANES, count // MIN_LANE_ROWS))
    edges = np.linspace(0, count, lanes + 1).astype(int)
    stop = threading.Event()

    def run(lane: int) -> None:
        rows = slice(edges[lane], edges[lane + 1])
        own = {name: value[rows] for name, value in values.items()}
        threads = min(len(range(lane, workers, lanes)), count)
        make(own, initial.rows(rows), threads).run(
            readings[rows], None if base is None else base[rows], protected, stop
        )

    with ThreadPoolExecutor(MAX_LANES) as pool:
        try:
            others = [pool.submit(run, lane) for lane in range(1, lanes)]
            run(0)
            for other in others:
                other.result()
        finally:
            stop.set()


def play(
    mounted: MountedModel,
    sequences: Sequence[CommandSequence],
    variants: Sequence[Values],
    delay_position: DelayPosition,
    protected: bool = True,
    base: Floats | None = None,
) -> Floats:
    """Replay each sequence, from rest at its first target, as `(sequences, variants, ticks, joints)`.

    The sequences have one length, and each variant's values are `(joints,)`. `base` is as for `replay`, in that shape.
    """
    commands = CommandSequence(
        *(np.vstack([getattr(sequence, key) for sequence in sequences]) for key in ("target", "kp", "kd"))
    )
    length, joints = sequences[0].target.shape
    starts = np.repeat(length * np.arange(len(sequences)), len(variants))
    initial = InitialState.afresh(starts, commands.target[starts], np.zeros((len(starts), joints)))
    values = stacked([*variants] * len(sequences), joints)
    by_row = None if base is None else base.reshape(len(starts), length, -1)
    readings = replay(mounted, commands, values, delay_position, initial, length, worker_count(None), protected, by_row)
    return readings.reshape(len(sequences), len(variants), length, joints)


class _Lane:
    """One batch of the rows, stepped by one thread."""

    def __init__(
        self,
        mounted: MountedModel,
        commands: CommandSequence,
        delay_position: DelayPosition,
        values: Values,
        initial: InitialState,
        threads: int,
    ) -> None:
        if (clock := clock_rate(values)).ndim:
            initial = replace(initial, velocity=initial.velocity / clock[:, None])
        self.commands, self.initial, count = commands, initial, len(initial.tick)
        self.simulator = Simulator(mounted, values, delay_position, count, threads)
        self.values = values
        if mounted.base_dofs == MOVED_DOFS:
            self.simulator.move_base(next(self._base_motions(initial.tick[None])))
        self.simulator.place(np.arange(count), initial.position[:, -1], initial.velocity[:, -1])

    def run(self, readings: Floats, base: Floats | None, protected: bool, stop: threading.Event) -> None:
        commands, simulator = self.commands, self.simulator
        ticks = np.minimum(self.initial.tick + np.arange(readings.shape[1])[:, None], len(commands.target) - 1)
        gain_changes = self._gain_changes(ticks)
        motions = self._base_motions(ticks) if simulator.mounted.base_dofs == MOVED_DOFS else None
        self._recall_history()
        for k, tick in enumerate(ticks):
            if stop.is_set():
                return
            if gain_changes[k]:
                simulator.set_gains(commands.kp[tick], commands.kd[tick])
            if motions:
                simulator.move_base(next(motions))
            position, velocity = simulator.read()
            readings[:, k] = position
            if not np.vdot(velocity, velocity) < MAX_SPEED**2:
                simulator.slow_to(MAX_SPEED)
            target = commands.target.take(tick, axis=0)
            if not protected:
                target = protect(target, position, simulator.limits)
            simulator.step(target, *commands.feed_forward(tick))
            if base is not None:
                base[:, k] = simulator.base_state()
        readings[simulator.diverged] = np.nan

    def _base_motions(self, ticks: Ints) -> Iterator[Floats]:
        assert self.commands.imu is not None
        for some in np.array_split(ticks, ticks.size // 4096 + 1):
            yield from base_motion(self.commands.imu, some, self.values, self.simulator.mounted.simulation.tick)

    def _gain_changes(self, ticks: Ints) -> list[bool]:
        kp, kd = self.commands.kp, self.commands.kd
        span = slice(max(ticks.min() - 1, 0), ticks.max() + 1)
        changed = np.zeros(len(kp), dtype=bool)
        changed[span][1:] = (np.diff(kp[span], axis=0) != 0).any(axis=1) | (np.diff(kd[span], axis=0) != 0).any(axis=1)
        return [True, *np.asarray(changed[ticks[1:]].any(axis=1)).tolist()]

    def _recall_history(self) -> None:
        """Fill the servo's delay line and filter."""
        commands, initial, servo = self.commands, self.initial, self.simulator.servo
        ticks = min(initial.position.shape[1] - 1, history_ticks(self.values, self.simulator.mounted.simulation))
        servo.sensed = initial.velocity[:, -1 - ticks]
        for back in range(ticks, 0, -1):
            tick = np.maximum(initial.tick - back, initial.earliest)
            state = initial.position[:, -1 - back], initial.velocity[:, -1 - back]
            servo.torque(
                commands.target[tick], *state, commands.kp[tick], commands.kd[tick], *commands.feed_forward(tick)
            )
