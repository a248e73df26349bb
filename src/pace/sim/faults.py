"""A simulated robot that can be made to fail as real ones do, to test the guards and to rehearse."""

import math
from dataclasses import replace

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError, suggestion
from pace.sim.live import Body, LiveRobot

FAULTS = ("none", "freeze", "nan", "silence", "reverse", "unplug", "swing", "tip")
BODY_SENSORS = ("imu", "odometry")
TIPPING = 1.2  # rad of roll
IMU_NOISE = 0.005  # rad/s


class FaultyRobot(LiveRobot):
    silenced: tuple[str, ...] = ()  # joints, imu or odometry: for whoever publishes them
    _swinging = False
    _stuck: Floats | None = None
    _stuck_body: Body | None = None
    _affected: list[int]
    _sign: Floats | float = 1.0  # of the torque that an effort drive gives

    def inject(self, fault: str) -> None:
        """One of `FAULTS`. The first four strike every joint, or one thing: "freeze:FL_hip", "silence:odometry".

        `unplug` freezes the joints and the IMU together, as a plugin does whose cable is pulled.
        """
        kind, _, part = fault.partition(":")
        if kind not in FAULTS:
            raise InputError(f"unknown fault '{kind}'; {suggestion(kind, FAULTS)}")
        if part and part not in (*self.joints, *BODY_SENSORS):
            raise InputError(f"unknown joint or sensor '{part}'; {suggestion(part, (*self.joints, *BODY_SENSORS))}")
        self.silenced = (part if part in BODY_SENSORS else "joints",) * (kind == "silence")
        self._swinging, self._stuck_body = kind == "swing", None
        self._affected = [at for at, name in enumerate(self.joints) if part in ("", name)]
        self._stuck = {"freeze": np.array(super().read()), "nan": np.full((2, len(self.joints)), np.nan)}.get(kind)
        if part in BODY_SENSORS:
            spoilt = {"angular_velocity" if part == "imu" else "linear_velocity": np.full(3, np.nan)}
            self._stuck_body = {"freeze": self.body(), "nan": replace(self.body(), **spoilt)}.get(kind)
        if kind == "unplug":
            self._stuck, self._stuck_body = np.array(super().read()), self.body()
        self._sign = np.where(np.isin(range(len(self.joints)), self._affected) & (kind == "reverse"), -1.0, 1.0)
        if kind == "tip" and self.grounded:
            self.qpos[2] *= 1.5
            self.qpos[3:7] = math.cos(TIPPING / 2), math.sin(TIPPING / 2), 0, 0

    def step(self, target: Floats, kp: Floats, kd: Floats, effort: Floats) -> None:
        super().step(target, kp, kd, self._sign * effort)

    def read(self) -> tuple[Floats, Floats]:
        reading = np.array(super().read())
        if self._stuck is not None:
            reading[:, self._affected] = self._stuck[:, self._affected]
        return reading[0], reading[1]

    def body(self) -> Body:
        body = super().body()
        error = IMU_NOISE * self._random.standard_normal(3)
        error[0] += self._swinging * math.sin(5 * self.time)
        return self._stuck_body or replace(body, angular_velocity=body.angular_velocity + error)
