"""Short, small trials of a signal, and how a joint's motion in them is set beside the preview's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.excite.plan import Segment
from pace.robot import Robot

TRIAL_SHARES = (0.25, 0.5)  # of the amplitude
TRIAL_TIME = 2.5  # s
SAMPLING = 0.004  # s at least between readings, so that a fast loop does not turn encoder noise into speed
SPEED_MEMORY = 0.02  # s over which the size of the speed is averaged: a spike fades, and chatter stays
MARGIN = 1.3  # times the prediction that a joint may move
MIN_FOLLOWING = 0.5  # of the prediction, less what friction takes
SWING_NOISE, SPEED_NOISE = 0.01, 0.5  # rad and rad/s that encoders may add


@dataclass(frozen=True)
class Extent:
    """How much each joint moved, as `(joints,)`."""

    swing: Floats  # half the distance between its extremes, which no sag or encoder bias changes
    speed: Floats  # the most, averaged over `SPEED_MEMORY`


@dataclass(frozen=True)
class Prediction:
    """Over all variants of the robot, for the excited joints. The mappings go by the share of a trial."""

    trials: Mapping[float, Extent]  # the most
    min_swing: Mapping[float, Floats]  # of the joint or its target
    run: Extent  # the most, in all segments at the full amplitude


def trial(robot: Robot, segment: Segment) -> tuple[Robot, Segment]:
    """The signal's whole band in a short time. A log sweep would leave the top of it to the fade."""
    duration = segment.duration or robot.excitation.duration
    short = min(TRIAL_TIME, duration)
    tones = tuple(replace(tone, seconds=tone.seconds * short / duration) for tone in segment.tones)
    linear = replace(robot, excitation=robot.excitation.model_copy(update={"sweep": "linear"}))
    return linear, replace(segment, duration=short, tones=tones, holdout=False)


class Meter:
    """Takes the `Extent` of a motion, reading by reading. It serves the preview and the robot alike."""

    def __init__(self, time: float, position: Floats) -> None:
        self._time = time
        self._position = self._lowest = self._highest = position
        self._speed = self._fastest = np.zeros_like(position)

    def add(self, time: float, position: Floats, velocity: Floats) -> None:
        """Where the velocity is NaN, it comes from the positions."""
        if (elapsed := time - self._time) < SAMPLING:
            return
        speed = np.abs(np.where(np.isnan(velocity), (position - self._position) / elapsed, velocity))
        self._speed = self._speed + (speed - self._speed) * elapsed / (elapsed + SPEED_MEMORY)
        self._fastest = np.maximum(self._fastest, self._speed)
        self._lowest, self._highest = np.minimum(self._lowest, position), np.maximum(self._highest, position)
        self._time, self._position = time, position

    @property
    def extent(self) -> Extent:
        return Extent((self._highest - self._lowest) / 2, self._fastest)


class PredictionCheck:
    """Names the joint that is furthest from a prediction, with both figures."""

    def __init__(self, robot: Robot, joints: Sequence[str]) -> None:
        self._joints, self._unit_scale = [robot.joint(name) for name in joints], robot.column("unit_scale", joints)

    def excess(self, measured: Extent, predicted: Extent) -> Notice | None:
        for verb, per, value, most, noise in (
            ("swung by", "", measured.swing, predicted.swing, SWING_NOISE),
            ("reached", "/s", measured.speed, predicted.speed, SPEED_NOISE),
        ):
            ratio = value / (MARGIN * most + noise * self._unit_scale)
            if ratio.max() > 1:
                return self._notice(int(ratio.argmax()), verb, per, value, "at most", most)
        return None

    def shortfall(self, measured: Extent, least: Floats, slack: Floats) -> Notice | None:
        """`slack` is how far each target can move while friction holds its joint."""
        lacking = (MIN_FOLLOWING * least - slack / 2 - measured.swing) / self._unit_scale
        if lacking.max() > 0:
            return self._notice(int(lacking.argmax()), "swung by only", "", measured.swing, "at least", least)
        return None

    def _notice(self, at: int, verb: str, per: str, value: Floats, bound: str, predicted: Floats) -> Notice:
        joint = self._joints[at]
        unit = ("m" if joint.sliding else "rad") + per
        message = f"{joint.name} {verb} {value[at]:.3g} {unit}, where the preview has {bound} {predicted[at]:.3g}"
        return Notice("unpredicted", message, joint=joint.name)
