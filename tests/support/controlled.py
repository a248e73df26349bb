"""The simulated robot behind the controller's compiled law, on the robot's own clock."""

from collections import deque
from dataclasses import replace

import numpy as np

from pace.runtime.driver import Command
from pace.runtime.drivers.simulated.driver import SimulatedRobot
from pace.runtime.drivers.simulated.sensor_model import USUAL, SensorModel
from pace.runtime.link import Station
from pace.runtime.local import DriverLink
from pace.runtime.messages import RecorderStatus

FINE = SensorModel(bits=24, noise=500, gyro_noise=0.005)  # 0.2 mrad of noise, and an exact speed


def with_ros(robot, **settings):
    return replace(robot, ros=robot.ros.model_copy(update=settings))


class Watched(SimulatedRobot):
    """It lists its joints in this `order`.

    `travel` and `top_speed` are the most that any joint has really done since `mark`, whatever its encoder says.
    """

    def __init__(self, robot, dynamics, sensors=USUAL, seed=0, grounded=False, order=None):
        super().__init__(robot, dynamics, grounded, sensors, seed=seed)
        self._order = np.arange(len(self.joints)) if order is None else np.array(order)
        self.joints = [self.joints[at] for at in self._order]
        self.mark()

    @property
    def angles(self):
        return self.live.qpos[-len(self.joints) :].copy()

    def mark(self):
        self._marked, self.travel, self.top_speed = self.angles, 0.0, 0.0

    def read(self):
        reading = super().read()
        self.travel = max(self.travel, np.abs(self.angles - self._marked).max())
        self.top_speed = max(self.top_speed, np.abs(self.live.qvel[-len(self.joints) :]).max())
        return replace(reading, position=reading.position[self._order], velocity=reading.velocity[self._order])

    def write(self, command):
        super().write(Command(*np.array(list(vars(command).values()))[:, self._order.argsort()]))


class Network(DriverLink):
    """A link with a network's faults. Targets take `delay` cycles to act, and a silent robot's samples are lost."""

    transit = delay = 2

    def __init__(self, robot, driver):
        super().__init__(robot, driver, driver.info)
        self.published_twice, self._on_the_way, self._sequence = ([], []), deque(), 0

    def send(self, targets):
        self._on_the_way.append((self._sequence + self.delay, targets))

    def receive(self, timeout=0, urgent=False):
        while self._on_the_way and self._on_the_way[0][0] <= self._sequence + 1:
            super().send(self._on_the_way.popleft()[1])
        (sample,) = super().receive(timeout, urgent)
        self._sequence = sample.sequence
        return [] if "joints" in self.driver.live.silenced else [sample]

    def second_publishers(self, odometry):
        return self.published_twice


class Lines(list):
    """A log."""

    info = warning = error = list.append


class Desk(Station):
    """An operator whom the test plays, and a recorder that keeps what it is given in lists."""

    interrupted = False

    def __init__(self, driver):
        self._driver, self.log, self.notes, self.steps = driver, Lines(), [], []
        self.recorder, self.recording, self.velocity_command = RecorderStatus("bag"), True, None

    def open(self, info, requests, on_request):
        self.info = info

    def note(self, note):
        self.notes.append(note)

    def record_step(self, step):
        self.steps.append(step)

    def report(self, status):
        self.status = status
        self.recorder = replace(self.recorder, samples=self.recorder.samples + self.recording)
        self._driver.on_status(status)

    def close(self):
        pass

    def twist(self):
        return self.velocity_command
