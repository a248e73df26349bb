"""A simulated robot that fails, or is set up wrongly, as real ones do and are: to test guards, and to rehearse."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.errors import InputError, suggestion
from pace.robot.model import tree
from pace.runtime.drivers.simulated.robot import Body, LiveRobot
from pace.runtime.drivers.simulated.sensor_model import ImuReading, product

BODY_SENSORS = ("imu", "odometry")
TIPPING = 1.2  # rad of roll
QUATERNION_MISTAKES: dict[str, Callable[[Floats], Floats]] = {
    "xyzw": lambda turn: np.roll(turn, -1),
    "inverse": lambda turn: turn * [1, -1, -1, -1],
    "identity": lambda _: np.array([1.0, 0, 0, 0]),
}


@dataclass
class _Fault:
    """What is wrong now. Each function changes what passes between the robot and its controller."""

    silenced: tuple[str, ...] = ()
    motors: Ints | None = None  # for each motor, the command that it gets
    torque_sign: Floats | float = 1.0
    joints: Callable[[Floats], Floats] | None = None  # of position and velocity, as two rows
    imu: Callable[[ImuReading], ImuReading] | None = None
    odometry: Callable[[Body], Body] | None = None


class FaultyRobot(LiveRobot):
    _fault = _Fault()

    @property
    def silenced(self) -> tuple[str, ...]:
        """joints, imu or odometry: for whoever publishes them."""
        return self._fault.silenced

    def inject(self, fault: str) -> None:
        """KIND or KIND:ARGUMENT, in place of the fault before it. docs/ros.md lists them."""
        kinds: dict[str, Callable[[str], _Fault]] = {
            "none": lambda _: _Fault(),
            "freeze": self._freeze,
            "nan": self._nan,
            "silence": self._silence,
            "unplug": lambda _: replace(self._freeze("imu"), joints=self._freeze("").joints),
            "stick": lambda part: self._stuck_at(np.array(LiveRobot.read(self)), self._struck(part), speed_too=False),
            "reverse": lambda part: _Fault(torque_sign=np.where(self._struck(part), -1.0, 1.0)),
            "speed": self._scale_speed,
            "swap_commands": lambda pairs: _Fault(motors=self._swapped(pairs)),
            "swap_joints": self._swap_joints,
            "turn_imu": self._turn_imu,
            "quaternion": self._mistake_quaternion,
            "gyro": self._mistake_gyro,
            "swing": self._swing,
            "tip": self._tip,
        }
        kind, _, argument = fault.partition(":")
        if kind not in kinds:
            raise InputError(f"unknown fault '{kind}'; {suggestion(kind, kinds)}")
        self._fault = kinds[kind](argument)

    def step(self, target: Floats, kp: Floats, kd: Floats, effort: Floats) -> None:
        motors = slice(None) if self._fault.motors is None else self._fault.motors
        super().step(target[motors], kp[motors], kd[motors], self._fault.torque_sign * effort[motors])

    def read(self) -> tuple[Floats, Floats]:
        position, velocity = self._fault.joints(np.array(super().read())) if self._fault.joints else super().read()
        return position, velocity

    def imu(self) -> ImuReading:
        return self._fault.imu(super().imu()) if self._fault.imu else super().imu()

    def odometry(self) -> Body:
        return self._fault.odometry(self.body()) if self._fault.odometry else self.body()

    def _struck(self, part: str) -> Floats:
        """1 for the named joint, or for all if none is named."""
        return np.eye(len(self.joints))[self._column(part)] if part else np.ones(len(self.joints))

    def _column(self, joint: str) -> int:
        if joint not in self.joints:
            raise InputError(f"unknown joint or sensor '{joint}'; {suggestion(joint, (*self.joints, *BODY_SENSORS))}")
        return self.joints.index(joint)

    @staticmethod
    def _stuck_at(reading: Floats, struck: Floats, speed_too: bool = True) -> _Fault:
        stuck = np.outer([1, speed_too], struck)
        return _Fault(joints=lambda live: np.where(stuck, reading, live))

    def _freeze(self, part: str) -> _Fault:
        imu, body = super().imu(), self.body()
        if part in BODY_SENSORS:
            return _Fault(imu=lambda _: imu) if part == "imu" else _Fault(odometry=lambda _: body)
        return self._stuck_at(np.array(super().read()), self._struck(part))

    def _nan(self, part: str) -> _Fault:
        if part == "imu":
            return _Fault(imu=lambda imu: replace(imu, angular_velocity=np.full(3, np.nan)))
        if part == "odometry":
            return _Fault(odometry=lambda body: replace(body, linear_velocity=np.full(3, np.nan)))
        return self._stuck_at(np.array(np.nan), self._struck(part))

    def _silence(self, part: str) -> _Fault:
        if part not in BODY_SENSORS:
            self._struck(part)
        return _Fault(silenced=(part if part in BODY_SENSORS else "joints",))

    def _scale_speed(self, argument: str) -> _Fault:
        factor, _, part = argument.partition(":")
        factors = np.where(self._struck(part), _numbers(factor, 1, "speed:FACTOR or speed:FACTOR:JOINT"), 1)
        return _Fault(joints=lambda live: np.array([live[0], factors * live[1]]))

    def _swapped(self, pairs: str) -> Ints:
        columns, order = [self._column(name) for name in pairs.split(",")], np.arange(len(self.joints))
        if len(columns) % 2:
            raise InputError(f"cannot swap '{pairs}'; give the joints in pairs, separated by commas")
        order[columns] = np.reshape(columns, (-1, 2))[:, ::-1].ravel()
        return order

    def _swap_joints(self, pairs: str) -> _Fault:
        order = self._swapped(pairs)
        return _Fault(motors=order, joints=lambda live: live[:, order])

    def _turn_imu(self, angles: str) -> _Fault:
        turn = tree.quaternion(_numbers(angles, 3, "turn_imu:ROLL,PITCH,YAW"))
        axes = tree.rotation(turn)
        return _Fault(
            imu=lambda imu: ImuReading(
                product(imu.orientation, turn), imu.angular_velocity @ axes, imu.acceleration @ axes
            )
        )

    def _mistake_quaternion(self, mistake: str) -> _Fault:
        if mistake not in QUATERNION_MISTAKES:
            raise InputError(f"unknown mistake '{mistake}' of a quaternion; {suggestion(mistake, QUATERNION_MISTAKES)}")
        return _Fault(imu=lambda imu: replace(imu, orientation=QUATERNION_MISTAKES[mistake](imu.orientation)))

    def _mistake_gyro(self, mistake: str) -> _Fault:
        if mistake == "world":
            return _Fault(
                imu=lambda imu: replace(imu, angular_velocity=tree.rotation(imu.orientation) @ imu.angular_velocity)
            )
        factor = _numbers(mistake, 1, "gyro:FACTOR or gyro:world")
        return _Fault(imu=lambda imu: replace(imu, angular_velocity=factor * imu.angular_velocity))

    def _swing(self, _: str) -> _Fault:
        def swung(imu: ImuReading) -> ImuReading:
            return replace(imu, angular_velocity=imu.angular_velocity + np.array([math.sin(5 * self.time), 0, 0]))

        return _Fault(imu=swung)

    def _tip(self, _: str) -> _Fault:
        if self.grounded:
            self.qpos[2] *= 1.5
            self.qpos[3:7] = math.cos(TIPPING / 2), math.sin(TIPPING / 2), 0, 0
        return _Fault()


def _numbers(text: str, count: int, form: str) -> Floats:
    try:
        return np.asarray_chkfinite(text.split(","), dtype=float).reshape(count)
    except ValueError as error:
        raise InputError(f"cannot read '{text}' in a fault; write {form}") from error
