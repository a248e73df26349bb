"""A deployment with no ROS: the simulated robot, the controller's compiled law, and a clock that the test owns."""

from collections import deque
from types import SimpleNamespace

import numpy as np

from pace.deploy.deployment import Cycle, Deployment
from pace.deploy.sensors import Imu, Odometry
from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.ros_control import controller_parameters
from pace.sim.faults import FaultyRobot
from pace_ros.compiled_law import CompiledLaw

ROBOT, POLICY = load_robot("demo"), load_policy()
BASE = ROBOT.model.body(ROBOT.base).name
RATE = 400


def drive_command(out, drive):
    """What the simulated drives are sent, from the law's outputs."""
    unset = np.full(len(out["effort"]), np.nan)
    if drive == "effort":
        return unset, unset, unset, out["effort"]
    return out["drive_position"], out["drive_kp"], out["drive_kd"], unset


class Bench:
    def __init__(self, order=None, count=None, drive="effort", robot=ROBOT, policy=POLICY):
        """With a `count`, in rad, the encoders are that coarse and have no noise, and velocity is their difference."""
        self.live = FaultyRobot(robot, policy.metadata.dynamics, 0 if count else 2e-4, 0, True)
        self.order = np.arange(len(robot.driven)) if order is None else np.array(order)
        self.joints, self.base = policy.metadata.joints, robot.model.body(robot.base).name
        self.back = np.argsort(self.order)
        self.count, self.counted = count, deque(maxlen=5)
        self.drive, joints = drive, [robot.driven[at] for at in self.order]
        self.law = CompiledLaw(controller_parameters(robot) | {"joints": joints, "drive": drive})
        self.deployment = Deployment(policy, robot, lockstep=False)
        self.deployment.recorder_problem = None
        self.sequence, self.target_stamp, self.transit, self.on_the_way = 0, 0, 2, []
        self.twist, self.pressed, self.alive, self.steps = None, False, True, []

    @property
    def now(self):
        return 1 + self.sequence / RATE

    @property
    def angles(self):
        """The true ones, whatever the encoders say."""
        return self.live.qpos[7:].copy()

    def run(self, seconds, until=lambda: False):
        started = self.now
        while self.now - started < seconds and not until():
            self.cycle()
        return self.now - started

    def ask(self, request, mode):
        assert self.deployment.request(self.now, request) == ""
        self.run(40, lambda: self.deployment.mode == mode)
        assert self.deployment.mode == mode, self.deployment.fault

    def walk(self, twist=(0.5, 0, 0)):
        self.run(2.1)
        self.ask("stand_up", "hold")
        self.ask("walk", "walk")
        self.twist = twist
        self.run(1)
        return self

    def cycle(self):
        self.sequence += 1
        now, law = self.now, self.law
        law.heartbeat(now, not self.pressed)
        while self.on_the_way and self.on_the_way[0][0] <= self.sequence:
            step = self.on_the_way.pop(0)[1]
            self.target_stamp = step.cycle.stamp
            for values in zip(self.joints, step.demand.target, step.demand.kp, step.demand.kd, strict=True):
                law.command(now, *values)
        position, velocity = (each[self.order] for each in self.live.read())
        if self.count:
            self.counted.append(position := np.round(position / self.count) * self.count)
            velocity = (position - self.counted[0]) * RATE / 4
        out = law.update(now, position, velocity)
        state, fault, joint = law.status
        sample = SimpleNamespace(sequence=self.sequence, rate=RATE, name=law.joints, fault=fault, fault_joint=joint)
        vars(sample).update(out, position=position, velocity=velocity, may_run=law.may_run(now), state=state)
        if self.alive:
            self._node(now, Cycle(round(now * 1e9), self.target_stamp, sample))
        if self.live.gantry:
            self.live.gantry.mode = self.deployment.mode
        self.live.step(*(each[self.back] for each in drive_command(out, self.drive)))

    def _node(self, now, cycle):
        deployment, silenced = self.deployment, self.live.silenced
        if "joints" in silenced:
            deployment.check_guards(now)
        else:
            deployment.hear(now, cycle)
        if deployment.is_due:
            body, sensors = self.live.body(), deployment.sensors
            if "imu" not in silenced:
                sensors.hear_imu(
                    now, Imu(cycle.stamp, self.base, body.orientation, body.angular_velocity, body.acceleration)
                )
            if "odometry" not in silenced:
                sensors.hear_odometry(now, Odometry(cycle.stamp, self.base, body.orientation, body.linear_velocity))
            if self.twist is not None:
                deployment.steering.hear_twist(now, self.twist)
            self.steps += filter(None, [deployment.step(now)])
        deployment.send(lambda step: self.on_the_way.append((self.sequence + self.transit, step)))
        if deployment.fault:
            self.law.stop()
