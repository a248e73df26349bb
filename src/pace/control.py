"""The actuator that every stage shares.

    target ─► protect ─► [command delay] ─► PD ─► saturate ─► [torque delay] ─► terms ─► joint

Positions here are encoder readings. Only the physics sees the bias.
"""

from dataclasses import dataclass, replace

import numpy as np

from pace.arrays import Floats, Mask
from pace.dynamics import DelayPosition
from pace.terms import Values, acting, strength, total_delay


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
        return Limits(**{name: np.tile(each, (count, 1)) for name, each in vars(self).items()})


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


def with_fade(limits: Limits, values: Values) -> Limits:
    """With the torque-speed line that the terms give."""
    for term, value in acting(values, "shape_no_load_speed"):
        limits = replace(limits, no_load_speed=term.shape_no_load_speed(value, limits.no_load_speed))
    return limits


def implicit_damping(kp: Floats, kd: Floats, step: float) -> Floats:
    """The damping to integrate implicitly, and cancel explicitly, for a drive far faster than `step`.

    Half of kd makes the PD's damping trapezoidal, so that it adds no false inertia. The kp part
    keeps the loop stable as the joint's inertia goes to zero.
    """
    return 0.5 * (kd + kp * step)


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


class Servo:
    """From protected target to joint torque, for a batch of robots. Call `torque` once a tick.

    `values` are `(..., joints)`, and every array passed to `torque` broadcasts to that shape.
    """

    def __init__(
        self, values: Values, delay_position: DelayPosition, limits: Limits, tick: float, shape: tuple[int, ...] = ()
    ) -> None:
        self._limits = limits = with_fade(limits, values)
        self._least, self._tick = -limits.effort, tick
        self._speed_limited = bool(np.isfinite(limits.no_load_speed).any())
        self._shaping = acting(values, "shape_torque")
        self._kd_terms = {term.name: value for term, value in acting(values, "shape_kd")}
        self._sensing, self.sensed = acting(values, "sense_velocity"), np.zeros(shape)
        self._target_delay = self._velocity_delay = self._effort_delay = self._torque_delay = None
        if (ticks := total_delay(values) / tick).any():
            if delay_position == "command":
                self._target_delay, self._velocity_delay, self._effort_delay = (DelayLine(ticks) for _ in range(3))
            else:
                self._torque_delay = DelayLine(ticks)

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
        if self._target_delay:
            target = self._target_delay(target)
        if target_velocity is not None and self._velocity_delay:
            target_velocity = self._velocity_delay(target_velocity)
        self.sensed = self.sense(velocity)
        torque = pd_torque(kp, self.true_kd(kd), target, position, self.sensed, target_velocity)
        if effort is not None:
            torque += self._effort_delay(effort) if self._effort_delay else effort
        if self._speed_limited:
            least, most = torque_range(velocity, self._limits)
        else:
            least, most = self._least, self._limits.effort
        np.minimum(np.maximum(torque, least, out=torque), most, out=torque)
        self._last = torque, least, most
        if self._torque_delay:
            torque = self._torque_delay(torque)
        return self.shape(torque)

    def get_state(self) -> dict[str, Floats]:
        """What it remembers from tick to tick. The keys are part of the checkpoint's format."""
        held = {name: line.history for name, line in self._delay_lines().items()}
        return {"sensed_velocity": self.sensed} | {name: each for name, each in held.items() if each is not None}

    def set_state(self, state: dict[str, Floats]) -> None:
        self.sensed = state["sensed_velocity"]
        for name, line in self._delay_lines().items():
            line.history = state.get(name)

    def _delay_lines(self) -> dict[str, DelayLine]:
        lines = {
            "delayed_target": self._target_delay,
            "delayed_velocity": self._velocity_delay,
            "delayed_effort": self._effort_delay,
            "delayed_torque": self._torque_delay,
        }
        return {name: line for name, line in lines.items() if line}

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
