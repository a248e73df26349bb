"""What a real robot's encoders and IMU make of its motion."""

import math
from collections import deque
from dataclasses import dataclass

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.robot.model import tree


@dataclass(frozen=True)
class SensorModel:
    """The defaults are exact sensors. Noise and bias are standard deviations."""

    bits: int | None = None  # of an encoder, over one turn of its joint
    noise: float = 0.0  # in counts
    speed_span: float = 0.0  # s over which the speed is a difference of positions; 0 if the drive measures it
    speed_noise: float = 0.0  # rad/s, of a measured speed
    speed_step: float = 0.0  # rad/s to which it is rounded
    state_period: float = 0.0  # s between new joint states, where they come more slowly than the loop runs
    stamp_jitter: float = 0.0  # s
    gyro_noise: float = 0.0  # rad/s
    gyro_bias: float = 0.0
    accel_noise: float = 0.0  # m/s²
    accel_bias: float = 0.0
    heading: float = 0.0  # rad: the yaw that the IMU gives for the direction in which the robot starts

    @property
    def count(self) -> float:
        """In rad."""
        return math.tau / 2**self.bits if self.bits else 0.0


EXACT = SensorModel()
USUAL = SensorModel(
    bits=14,
    noise=0.5,
    speed_noise=0.02,
    speed_step=0.004,
    stamp_jitter=5e-5,
    gyro_noise=0.005,
    gyro_bias=0.005,
    accel_noise=0.03,
    accel_bias=0.03,
    heading=2.0,
)


def draw_sensors(seed: int) -> SensorModel:
    """One robot's sensors, out of the range that drives and IMUs have. Four in ten have no noise on the joints."""
    random = np.random.default_rng(seed)
    quiet, measured = random.random() < 0.4, random.random() < 0.5
    return SensorModel(
        bits=int(random.choice([12, 14, 14, 16])),
        noise=0.0 if quiet else float(np.exp(random.uniform(np.log(0.1), np.log(1.5)))),
        speed_span=0.0 if measured else random.uniform(0.004, 0.01),
        speed_noise=0.0 if quiet else random.uniform(0, 0.1),
        speed_step=float(random.choice([0.004, 0.015, 0.03])),
        state_period=float(random.choice([0, 0, 0.004, 0.005])),
        stamp_jitter=random.uniform(0, 5e-4),
        gyro_noise=random.uniform(0.002, 0.02),
        gyro_bias=random.uniform(0, 0.03),
        accel_noise=random.uniform(0.02, 0.2),
        accel_bias=random.uniform(0, 0.15),
        heading=random.uniform(-math.pi, math.pi),
    )


class Encoders:
    """`unit_scale` is each joint's, and `noise` is further noise in rad. Call `sample` once in each `period`."""

    def __init__(
        self, model: SensorModel, unit_scale: Floats, noise: float, period: float, random: np.random.Generator
    ) -> None:
        self._model, self._unit_scale, self._period, self._random = model, unit_scale, period, random
        self._count, self._noise = model.count * unit_scale, math.hypot(model.noise * model.count, noise) * unit_scale
        self._edges = self._count * random.random(len(unit_scale))  # no joint's zero lies in the middle of a count
        self._recent = deque[Floats](maxlen=max(round(model.speed_span / period), 1) + 1)
        self._state: tuple[Floats, Floats] | None = None
        self._age = 0.0

    def sample(self, position: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        model, (position_noise, speed_noise) = self._model, self._random.standard_normal((2, len(position)))
        position = position + self._noise * position_noise
        if model.bits:
            position = np.rint((position - self._edges) / self._count) * self._count + self._edges
        if model.speed_span:
            self._recent.append(position)
            velocity = (position - self._recent[0]) / (max(len(self._recent) - 1, 1) * self._period)
        else:
            velocity = velocity + model.speed_noise * self._unit_scale * speed_noise
            if model.speed_step:
                velocity = np.rint(velocity / (step := model.speed_step * self._unit_scale)) * step
        self._age += self._period
        if self._state is None or self._age >= model.state_period - 1e-9:
            self._state, self._age = (position, velocity), min(self._age - model.state_period, self._period)
        return self._state


@dataclass(frozen=True)
class ImuReading:
    """In the IMU's own axes."""

    orientation: Floats  # w, x, y and z
    angular_velocity: Floats
    acceleration: Floats


class ImuUnit:
    """`mounting` is its orientation on the base, as a quaternion."""

    def __init__(self, model: SensorModel, mounting: Floats, random: np.random.Generator) -> None:
        self.mounting, self._random, self._north = mounting, random, tree.quaternion((0, 0, model.heading))
        self._noise = np.array([[model.gyro_noise], [model.accel_noise]])
        self._bias = np.array([[model.gyro_bias], [model.accel_bias]]) * random.standard_normal((2, 3))

    def sample(self, orientation: Floats, angular_velocity_b: Floats, acceleration_b: Floats) -> ImuReading:
        vectors = np.array([angular_velocity_b, acceleration_b]) @ tree.rotation(self.mounting)
        gyro, accel = vectors + self._bias + self._noise * self._random.standard_normal((2, 3))
        return ImuReading(product(self._north, product(orientation, self.mounting)), gyro, accel)


def product(first: Floats, second: Floats) -> Floats:
    """Of two quaternions."""
    result = np.empty(4)
    mujoco.mju_mulQuat(result, first, second)
    return result
