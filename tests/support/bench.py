"""A deployment with no ROS: the simulated robot, the controller's compiled law, and a clock that the test owns."""

import numpy as np

from pace.policy import load_policy
from pace.robot import load_robot
from pace.runtime.deployment.deployment import Cycle, Deployment
from pace.runtime.deployment.script import Script
from pace.runtime.deployment.sensors import Imu, Odometry
from pace.runtime.drivers.simulated.sensor_model import USUAL
from pace.task.command_limits import CommandLimits
from support.controlled import Controlled

ROBOT, POLICY = load_robot("demo"), load_policy()
BASE = ROBOT.model.body(ROBOT.base).name
RATE = 400


def trained_limits(policy, rise_time=0.25):
    return CommandLimits.as_trained(policy.metadata, rise_time)


class Bench(Controlled):
    def __init__(
        self, drive="gains", sensors=USUAL, seed=0, order=None, robot=ROBOT, policy=POLICY, limits=None, grounded=True
    ):
        super().__init__(robot, policy.metadata.dynamics, drive, sensors, seed, grounded, order)
        self.joints, self.base = policy.metadata.joints, robot.model.body(robot.base).name
        self.deployment = Deployment(policy, robot, limits or trained_limits(policy), lockstep=False)
        self.deployment.recorder_problem = None
        self.target_stamp, self.transit, self.on_the_way = 0, 2, []
        self.twist, self.alive, self.steps = None, True, []

    @property
    def height(self):
        return self.live.qpos[2]

    @property
    def tilt(self):
        return 2 * np.arcsin(min(np.hypot(*self.live.qpos[4:6]), 1))

    def mark(self):
        """`max_tilt` and `fastest_descent` are the base's since then."""
        super().mark()
        self.max_tilt = self.fastest_descent = 0.0

    def run(self, seconds, until=lambda: False):
        started = self.now
        while self.now - started < seconds and not until():
            self.cycle()
        return self.now - started

    def ask(self, request, mode):
        assert self.deployment.request(self.now, request) == ""
        self.run(60, lambda: self.deployment.mode in (mode, "damping"))
        assert self.deployment.mode == mode, self.deployment.fault

    def ready(self):
        """Its latency and its rate take a second to measure."""
        self.run(4, lambda: self.sequence % 40 == 1 and not self.deployment.obstacle(self.now))
        return self

    def stand(self):
        self.ready().ask("stand_up", "hold")
        return self

    def walk(self, twist=(0.5, 0, 0)):
        (self if self.deployment.mode == "hold" else self.stand()).ask("walk", "walk")
        self.twist = twist
        self.run(1.3)
        return self

    def play(self, seconds, to_the_ends=False):
        """As a stage does. Returns the script once it is done, and the base's height at each of its steps."""
        script, heights = Script(self.deployment, seconds, to_the_ends), []
        while not script.done:
            self.run(0.019)
            script.advance(self.now)
            heights.append(self.height)
        return script, heights

    def cycle(self):
        while self.on_the_way and self.on_the_way[0][0] <= self.sequence + 1:
            step = self.on_the_way.pop(0)[1]
            self.target_stamp = step.cycle.stamp
            self.command(self.joints, step.demand.target, step.demand.kp, step.demand.kd)
        sample = self.sense()
        if self.alive:
            self._node(self.now, Cycle(round(self.now * 1e9), self.target_stamp, sample))
        if gantry := self.live.gantry:
            gantry.mode, gantry.supported = self.deployment.mode, self.deployment.supported
        self.drive()

    def _node(self, now, cycle):
        deployment, silenced = self.deployment, self.live.silenced
        if "joints" in silenced:
            deployment.check_guards(now)
        else:
            deployment.hear(now, cycle)
        if deployment.is_due:
            imu, body, sensors = self.live.imu(), self.live.odometry(), deployment.sensors
            if "imu" not in silenced:
                sensors.on_imu(now, Imu(cycle.stamp, self.base, **vars(imu)))
            if "odometry" not in silenced:
                sensors.on_odometry(now, Odometry(cycle.stamp, self.base, body.orientation, body.linear_velocity))
            if self.twist is not None:
                deployment.steering.on_twist(now, self.twist)
            self.steps += filter(None, [deployment.step(now)])
            self.max_tilt = max(self.max_tilt, self.tilt)
            self.fastest_descent = max(self.fastest_descent, -self.live.qvel[2])
        deployment.send(lambda step: self.on_the_way.append((self.sequence + self.transit, step)))
        if deployment.fault:
            self.law.stop()
