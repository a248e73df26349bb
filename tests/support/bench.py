"""A policy in the `ControlLoop`, on the simulated robot, with the test as its operator."""

from dataclasses import dataclass, replace

import numpy as np

from pace.policy import load_policy
from pace.robot import load_robot
from pace.runtime.deployment.plan import Plan
from pace.runtime.deployment.program import PolicyRun
from pace.runtime.deployment.script import Script
from pace.runtime.drivers.simulated.sensor_model import USUAL
from pace.runtime.loop import ControlLoop
from pace.runtime.messages import ConsoleStatus
from pace.task.command_limits import CommandLimits
from support.controlled import Desk, Network, Watched, with_ros

ROBOT, POLICY = load_robot("demo"), load_policy()
BASE = ROBOT.model.body(ROBOT.base).name
RATE = 400


def trained_limits(policy, rise_time=0.25):
    return CommandLimits.as_trained(policy.metadata, rise_time)


@dataclass(frozen=True)
class PlanWithLimits(Plan):
    limits: CommandLimits  # to find them takes seconds

    def command_limits(self):
        return self.limits


class Bench:
    """`stated` are keys of the robot file's `ros` section that the deployment is told, and the robot does not have."""

    def __init__(
        self,
        drive="gains",
        sensors=USUAL,
        seed=0,
        order=None,
        robot=ROBOT,
        policy=POLICY,
        limits=None,
        grounded=True,
        dynamics=None,
        **stated,
    ):
        self.robot = robot = with_ros(robot, drive=drive)
        self.driver = Watched(robot, dynamics or policy.metadata.dynamics, sensors, seed, grounded, order)
        self.link, self.desk, limits = Network(robot, self.driver), Desk(self.driver), limits or trained_limits(policy)
        plan = PlanWithLimits("", True, with_ros(robot, **stated), policy, None, [], False, 0, 0, [], limits)
        self.loop = ControlLoop(PolicyRun(plan), self.link, self.desk)
        assert self.loop.start()
        self.program, self.deployment = self.loop.program, self.loop.program.deployment
        self.live, self.law, self.steps = self.driver.live, self.link.controller.law, self.desk.steps
        self.program.script, self.deployment.starting, self.alive = None, False, True
        self.mark()

    @property
    def now(self):
        return self.link.now()

    @property
    def height(self):
        return self.live.body().position[2]

    def mark(self):
        """`max_tilt` and `fastest_descent` are the base's since then."""
        self.max_tilt = self.fastest_descent = 0.0

    def run(self, seconds, until=lambda: False):
        """While it is not `alive`, only the controller and the robot go on."""
        started = self.now
        while self.now - started < seconds and not until():
            self.loop.cycle() if self.alive else self.link.receive()
            self.max_tilt = max(self.max_tilt, 2 * np.arcsin(min(np.hypot(*self.live.qpos[4:6]), 1)))
            self.fastest_descent = max(self.fastest_descent, -self.live.qvel[2])
        return self.now - started

    def steer(self, twist):
        self.desk.velocity_command = twist

    def fail_recorder(self, error):
        self.desk.recorder = replace(self.desk.recorder, error=error)

    def attend(self, attended):
        self.desk.console = ConsoleStatus(attended=attended)
        self.loop.report()

    def publish_twice(self, commands=(), sensors=()):
        self.link.published_twice = commands, sensors
        self.loop.report()

    def ask(self, request, mode):
        assert self.loop.request(request) == ""
        self.run(60, lambda: self.deployment.mode in (mode, "damping"))
        assert self.deployment.mode == mode, self.deployment.fault

    def ready(self):
        """Its latency and its rate take a second to measure."""
        self.run(0.1)
        self.run(4, lambda: self.desk.status.text == "passive")
        return self

    def stand(self):
        self.ready().ask("stand_up", "hold")
        return self

    def walk(self, twist=(0.5, 0, 0)):
        (self if self.deployment.mode == "hold" else self.stand()).ask("walk", "walk")
        self.steer(twist)
        self.run(1.3)
        return self

    def play(self, seconds, to_the_ends=False):
        """As a stage does. Returns the script once it is done, and the base's height at each of its steps."""
        self.program.script, heights = (script := Script(self.deployment, seconds, to_the_ends)), []
        while not (script.done or self.deployment.fault):
            self.run(0.019)
            heights.append(self.height)
        return script, heights
