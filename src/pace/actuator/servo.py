"""The actuator that every stage shares.

    target ─► protect ─► slew, filter, profile ─► [command delay] ─► PD ─► saturate ─► [torque delay] ─► terms ─► joint

Positions here are encoder readings. Only the physics sees the bias.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pace.actuator.terms import Values, acting, strength, total_delay
from pace.actuator.terms.term import Tick
from pace.core.arrays import Floats, Mask

DelayPosition = Literal["command", "torque"]

PROTECTION_BAND = 0.05  # rad, where a robot file states none
SLIDE_SCALE = 0.1  # m that stand in for one radian on a sliding joint

# Of kp · step², the inertia that steadies a fast drive: with and without `midpoint`. A quarter is the least that does.
STEADYING = {True: 0.3, False: 0.5}


@dataclass(frozen=True)
class Limits:
    """What each joint may do, as `(joints,)`. A limit that does not exist is infinite."""

    lower: Floats
    upper: Floats
    band: Floats  # protection starts this far inside a limit
    effort: Floats
    no_load_speed: Floats  # where the torque-speed line reaches zero
    stall_torque: Floats  # where that line meets zero speed

    def tiled(self, count: int) -> "Limits":
        """As `(count, joints)`: on short rows, NumPy takes several times as long to broadcast."""
        return Limits(**{name: np.tile(var, (count, 1)) for name, var in vars(self).items()})


def protect(target: Floats, position: Floats, limits: Limits) -> Floats:
    """Pull a target that lies beyond a limit back to it, as the joint crosses the band before the limit."""
    limited = np.minimum(np.maximum(target, limits.lower), limits.upper)
    beyond = target - limited
    room = (limited - position) * np.sign(beyond) / limits.band
    protected: Floats = target - np.minimum(np.maximum(1 - room, 0), 1) * beyond
    return protected


def pd_torque(
    kp: Floats, kd: Floats, target: Floats, position: Floats, velocity: Floats, target_velocity: Floats | None = None
) -> Floats:
    """The PD law, before saturation. With a fitted drive, `kd` is that of `true_kd`."""
    torque = target - position
    torque *= kp
    torque -= kd * velocity
    if target_velocity is not None:
        torque += kd * target_velocity
    return torque


def true_kd(values: Values, kd: Floats) -> Floats:
    """The kd that a drive with these terms applies when it is given `kd`."""
    for term, value in acting(values, "shape_kd"):
        kd = term.shape_kd(value, kd)
    return kd


def acting_gains(values: Values, kp: Floats, kd: Floats) -> tuple[Floats, Floats]:
    """The stiffness and damping that the joint feels from a drive with these terms and gains."""
    return strength(values) * kp, strength(values) * true_kd(values, kd)


def torque_range(velocity: Floats, limits: Limits) -> tuple[Floats, Floats]:
    """The least and most torque that the drive can give at this speed."""
    lined = np.isfinite(limits.no_load_speed) & np.isfinite(limits.stall_torque)
    stall = np.where(lined, limits.stall_torque, np.inf)
    speed = lined * velocity / limits.no_load_speed
    return np.clip(-stall * (1 + speed), -limits.effort, 0), np.clip(stall * (1 - speed), 0, limits.effort)


def limits_with(limits: Limits, values: Values) -> Limits:
    """With the effort limit and the torque-speed line that the terms give."""
    for term, value in acting(values, "shape_effort"):
        effort, stall = (term.shape_effort(value, limit) for limit in (limits.effort, limits.stall_torque))
        limits = replace(limits, effort=effort, stall_torque=stall)
    for term, value in acting(values, "shape_no_load_speed"):
        limits = replace(limits, no_load_speed=term.shape_no_load_speed(value, limits.no_load_speed))
    return limits


class DelayLine:
    """Delays each element of a signal by its own number of ticks, linear between ticks.

    It starts filled with its first input.
    """

    def __init__(self, ticks: Floats) -> None:
        whole = np.floor(ticks).astype(np.intp)
        self._fraction = ticks - whole
        self._length = int(whole.max()) + 2
        # Each input is written twice, so that the history is always one slice, newest first.
        self._ring = np.empty((2, self._length, *ticks.shape))
        self._flat = self._ring.reshape(-1)
        newer = whole * ticks.size + np.arange(ticks.size).reshape(ticks.shape)
        self._taps = np.stack([newer, newer + ticks.size])
        self._head: int | None = None

    def __call__(self, value: Floats) -> Floats:
        if self._head is None:
            self._ring[:] = value
        self._head = ((self._head or 0) - 1) % self._length
        self._ring[:, self._head] = value
        taps = self._flat[self._head * self._fraction.size :].take(self._taps)
        newer, delayed = taps[0], taps[1]
        delayed -= newer
        delayed *= self._fraction
        delayed += newer
        return delayed  # type: ignore[no-any-return]

    @property
    def history(self) -> Floats | None:
        """The inputs that it holds, newest first; None before the first."""
        return None if self._head is None else np.roll(self._ring[0], -self._head, axis=0)

    @history.setter
    def history(self, inputs: Floats | None) -> None:
        self._head = None if inputs is None else 0
        if inputs is not None:
            self._ring[:] = inputs[np.minimum(np.arange(self._length), len(inputs) - 1)]


class TargetShaper:
    """What a drive's firmware makes of the targets that it is given. Call it once a tick."""

    def __init__(self, values: Values, tick: Tick, midpoint: bool = False) -> None:
        self._tick, self._midpoint = tick, midpoint
        self._smoothing, self._profiling = acting(values, "shape_target"), acting(values, "target_speed")
        self._leading = acting(values, "lead_target")
        self.terms = [term.name for term, _ in (*self._smoothing, *self._profiling)]
        self.state: dict[str, Floats] = {}  # by those terms: what each remembers

    def __call__(self, target: Floats) -> Floats:
        for term, value in self._smoothing:
            before, last = self.state.get(term.name, (target, target))
            given, target = target, term.shape_target(value, target, before, last, self._tick)
            self.state[term.name] = np.stack(np.broadcast_arrays(given, target))
            if self._midpoint:
                target = term.held_target(value, target, last, self._tick)
        for term, value in self._profiling:
            last, speed = self.state.get(term.name, (target, 0 * target))
            speed = term.target_speed(value, target - last, speed, self._tick)
            target = last + speed * self._tick
            self.state[term.name] = np.stack(np.broadcast_arrays(target, speed))
            for leading, lead in self._leading:
                target = leading.lead_target(lead, target, speed)
        return target


class Servo:
    """From protected target to joint torque, for a batch of robots. Call `torque` once a tick.

    `values` are `(..., joints)`, and every array passed to `torque` broadcasts to that shape.

    With `midpoint` it stands for a drive that runs all the time. The physics takes a tick's torque for the mean from
    half a tick before it to half a tick after, and gives a velocity that is half a tick old. So the commands are half
    a tick later, and a delayed velocity half a tick sooner.
    """

    def __init__(
        self,
        values: Values,
        delay_position: DelayPosition,
        limits: Limits,
        tick: Tick,
        shape: tuple[int, ...] = (),
        midpoint: bool = False,
    ) -> None:
        self.limits = limits = limits_with(limits, values)
        self._least, self._tick, self._midpoint = -limits.effort, tick, midpoint
        self._speed_limited = bool(np.isfinite(limits.no_load_speed).any())
        self._shaping, self._lagging = acting(values, "shape_torque"), acting(values, "lag_torque")
        self._shaper = TargetShaper(values, tick, midpoint)
        self._filtered: dict[str, Floats] = {}  # by term: what its filter remembers
        self._kd_terms = {term.name: value for term, value in acting(values, "shape_kd")}
        self._sensing, self.sensed = acting(values, "sense_velocity"), np.zeros(shape)
        ticks = total_delay(values) / tick + np.zeros(shape)
        feedback = ticks * (midpoint and delay_position == "torque")
        command = ticks + 0.5 if midpoint else ticks * (delay_position == "command")
        delays = dict.fromkeys(("delayed_target", "delayed_velocity", "delayed_effort"), command) | {
            "delayed_torque": ticks * (not midpoint and delay_position == "torque"),
            "delayed_position": feedback,
            "delayed_sensed": (feedback - 0.5).clip(0),
        }
        self._lines = {name: DelayLine(delay) for name, delay in delays.items() if delay.any()}
        self._stale = (0.5 - feedback).clip(0)  # ticks by which the velocity that it goes by is too old

    def torque(
        self,
        target: Floats,
        position: Floats,
        velocity: Floats,
        kp: Floats,
        kd: Floats,
        target_velocity: Floats | None = None,
        effort: Floats | None = None,
    ) -> Floats:
        """`effort` is a torque that is commanded beside the target, or in its place."""
        late = self._delayed
        target = late("delayed_target", self._shaper(target))
        if target_velocity is not None:
            target_velocity = late("delayed_velocity", target_velocity)
        torque = pd_torque(kp, self.true_kd(kd), target, *self.feedback(position, velocity), target_velocity)
        if effort is not None:
            torque += late("delayed_effort", effort)
        if self._speed_limited:
            least, most = torque_range(velocity, self.limits)
        else:
            least, most = self._least, self.limits.effort
        np.minimum(np.maximum(torque, least, out=torque), most, out=torque)
        self._last = torque, least, most
        return self.shape(self.deliver(torque))

    def feedback(self, position: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """The position and the velocity that the PD law goes by in this tick. It is linear in both."""
        self.sensed = self.sense(velocity)
        return self._delayed("delayed_position", position), self._delayed("delayed_sensed", self.sensed)

    def deliver(self, torque: Floats) -> Floats:
        """What leaves the drive in this tick, before `shape`, when the PD law gives `torque`. It is linear."""
        torque = self._delayed("delayed_torque", torque)
        for term, value in self._lagging:
            before, last = self._filtered.get(term.name, (torque, torque))
            given, torque = torque, term.lag_torque(value, torque, before, last, self._tick)
            self._filtered[term.name] = np.stack(np.broadcast_arrays(given, torque))
        return torque

    @property
    def has_memory_in_loop(self) -> bool:
        """Whether `feedback` or `deliver` depend on earlier ticks."""
        return bool(self._sensing or self._lagging or {"delayed_position", "delayed_torque"} & set(self._lines))

    def _delayed(self, name: str, signal: Floats) -> Floats:
        return line(signal) if (line := self._lines.get(name)) else signal

    def implicit_damping(self, kp: Floats, kd: Floats) -> Floats:
        """The damping to integrate implicitly, and cancel explicitly, for a drive far faster than the tick.

        The kd part makes the PD's damping trapezoidal, so that it adds no false inertia. The kp part
        keeps the loop stable as the joint's inertia goes to zero.
        """
        return np.asarray(self._stale * self.true_kd(kd) + STEADYING[self._midpoint] * kp * self._tick)

    def get_state(self) -> dict[str, Floats]:
        """What it remembers from tick to tick. The keys are part of the checkpoint's format."""
        held = {name: each for name, line in self._lines.items() if (each := line.history) is not None}
        return {"sensed_velocity": self.sensed} | held | self._shaper.state | self._filtered

    def set_state(self, state: dict[str, Floats]) -> None:
        self.sensed = state["sensed_velocity"]
        self._shaper.state = {name: state[name] for name in self._shaper.terms if name in state}
        self._filtered = {term.name: state[term.name] for term, _ in self._lagging if term.name in state}
        for name, line in self._lines.items():
            line.history = state.get(name)

    def sense(self, velocity: Floats) -> Floats:
        """The velocity that the drive would go by, and report, in the next tick."""
        for term, value in self._sensing:
            velocity = term.sense_velocity(value, velocity, self.sensed, self._tick)
        return velocity

    def true_kd(self, kd: Floats) -> Floats:
        return true_kd(self._kd_terms, kd) if self._kd_terms else kd

    @property
    def saturated(self) -> Mask:
        """Where the last tick's torque was at the drive's limit."""
        torque, least, most = self._last
        return (torque <= least) | (torque >= most)

    def shape(self, torque: Floats) -> Floats:
        """Apply the model's terms to the torque that the drive means to give."""
        for term, value in self._shaping:
            torque = term.shape_torque(value, torque)
        return torque
