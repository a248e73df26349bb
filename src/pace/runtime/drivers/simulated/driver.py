"""`SimulatedRobot`: PACE's own simulation as a `Driver`."""

from typing import Any

import numpy as np

from pace.dynamics import Dynamics, Parameter
from pace.robot import Robot
from pace.robot.snapshot import restore
from pace.runtime.driver import Command, Reading
from pace.runtime.drivers.simulated.faults import FaultyRobot
from pace.runtime.drivers.simulated.sensor_model import USUAL, SensorModel
from pace.runtime.messages import RunStatus, SimulatorInfo
from pace.sim.convert import with_delay_moved

BODY_RATE = {True: 200.0, False: 50.0}  # Hz of the IMU and odometry: for a base that moves, and for a clamped one


class SimulatedRobot:
    """Each `read` but the first advances it by one period, under the last command. `live` has its true state."""

    simulated = True

    def __init__(
        self,
        robot: Robot,
        dynamics: Dynamics | None,
        grounded: bool = False,
        sensors: SensorModel = USUAL,
        noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.live = FaultyRobot(robot, dynamics, noise, seed, grounded, sensors)
        self.joints, self.rate, self.drive = list(self.live.joints), self.live.rate, robot.ros.effective_drive
        self.info = SimulatorInfo(self.live.servo_rate or 0.0, self.live.integrator)
        self.body_period = max(round(self.rate / BODY_RATE[grounded or robot.mount == "ropes"]), 1)  # in cycles
        self._unset, self._cycles = np.full(len(self.joints), np.nan), 0
        # Position drives start with a target of zero, as some hardware plugins do.
        first = np.zeros(len(self.joints)) if self.drive == "position" else self._unset
        self._command = first, self._unset, self._unset, self._unset

    def read(self) -> Reading:
        live = self.live
        if self._cycles:
            self.step()
        self._cycles += 1
        body: dict[str, Any] = {}
        if self._cycles % self.body_period == 0:
            if "imu" not in live.silenced:
                imu = live.imu()
                body |= {"gyro": imu.angular_velocity, "accel": imu.acceleration, "quat": imu.orientation}
            if live.grounded and "odometry" not in live.silenced:
                body["linear_velocity"] = live.odometry().linear_velocity
            body["contact"] = live.contact()
        return Reading(self._cycles / self.rate + live.stamp_error(), *live.read(), **body)

    def write(self, command: Command) -> None:
        unset = self._unset
        by_effort = self.drive == "effort"
        self._command = (
            (unset, unset, unset, command.effort) if by_effort else (command.position, command.kp, command.kd, unset)
        )

    def step(self) -> None:
        self.live.step(*self._command)

    def close(self) -> None:
        """There is nothing to release."""

    def on_status(self, status: RunStatus) -> None:
        """A biped's gantry is worked as an operator would work it."""
        if gantry := self.live.gantry:
            gantry.mode, gantry.supported = status.phase, status.supported


def restored_robot(snapshot: Any, dynamics: Dynamics | None) -> SimulatedRobot:
    """On the ground. A `Robot` cannot be sent to another process, but its snapshot can."""
    return SimulatedRobot(restore(snapshot), dynamics, grounded=True)


def for_drives(fit: Dynamics | None, robot: Robot) -> Dynamics | None:
    """A drive that takes only torques can delay only those, so a fit's delay is moved there."""
    if not fit or robot.ros.effective_drive != "effort" or fit.delay_position == "torque":
        return fit
    gains = (robot.column(gain, fit.joints) for gain in ("effective_kp", "effective_kd"))
    return fit.with_values(with_delay_moved(fit.values(fit.joints), "command", *gains), delay_position="torque")


def with_less_delay(fit: Dynamics | None, seconds: float) -> Dynamics | None:
    """For a robot behind a link whose own cycle is a part of the fitted delay, which must not count twice."""
    if not fit or "delay" not in fit.parameters:
        return fit
    delay = Parameter(value=max(float(np.min(fit.parameters["delay"].value)) - seconds, 0))
    return fit.model_copy(update={"parameters": fit.parameters | {"delay": delay}})
