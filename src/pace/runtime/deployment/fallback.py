"""The legs stand in for a sensor that has failed, for the second or two that the policy needs to stop."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.core.constants import GRAVITY
from pace.policy.observations import State
from pace.runtime.deployment.legs import Legs

SMOOTHING = 0.2  # s, of the legs' odometry
DOWN = 0.01  # m above the lowest foot, within which another is taken to be on the ground too


class Fallback:
    """Call `mend` once in each of the policy's periods. It takes the ground to be level."""

    def __init__(self, legs: Legs, period: float) -> None:
        self._legs, self._period = legs, period
        self._last: State | None = None

    def mend(self, state: State, command: Floats, no_imu: bool, no_odometry: bool, wrong_speeds: Mask) -> State:
        last = self._last or state
        if wrong_speeds.any():
            slope = (state.position - last.position) / self._period
            state = replace(state, velocity=np.where(wrong_speeds, slope, state.velocity))
        if no_imu:
            gravity = np.nan_to_num(last.gravity) if self._legs.hangs else self._gravity(state.position)
            state = replace(state, angular_velocity=np.array([0, 0, command[2]]), gravity=gravity)
            state = replace(state, accelerometer=-GRAVITY * gravity)
        if no_odometry:
            before, share = np.nan_to_num(last.linear_velocity), min(self._period / SMOOTHING, 1)
            state = replace(state, linear_velocity=before + share * (self._linear_velocity(state) - before))
        self._last = state
        return state

    def with_contact(self, state: State, feet: Sequence[str]) -> State:
        """With the lowest of these feet on the ground."""
        depth = self._legs.foot_places(state.position) @ state.gravity
        down = dict(zip(self._legs.feet, depth > depth.max() - DOWN, strict=True))
        return replace(state, foot_contact=np.array([down[foot] for foot in feet], dtype=float))

    def _gravity(self, position: Floats) -> Floats:
        """Square to the plane through the feet. With a constant one in its place, a policy rolls the robot over."""
        feet_b = self._legs.foot_places(position)
        x, y, _ = np.linalg.lstsq(np.column_stack([feet_b[:, :2], np.ones(len(feet_b))]), feet_b[:, 2], rcond=None)[0]
        return np.asarray(np.array([x, y, -1]) / np.sqrt(1 + x * x + y * y))

    def _linear_velocity(self, state: State) -> Floats:
        """The lowest foot is taken to stand still."""
        moment = self._period / 4
        feet_b, earlier_b = (self._legs.foot_places(state.position - ago * state.velocity) for ago in (0, moment))
        lowest = int(np.argmax(feet_b @ state.gravity))
        moving = (feet_b[lowest] - earlier_b[lowest]) / moment + np.cross(state.angular_velocity, feet_b[lowest])
        return np.asarray(np.nan_to_num(-moving))
