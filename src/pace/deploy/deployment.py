"""`Deployment`: a guarded policy between the controller's samples and its targets. `now` is steady seconds."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.arrays import Floats
from pace.deploy import checks
from pace.deploy.crouch import crouch
from pace.deploy.sensors import Sensors
from pace.deploy.state_machine import REQUESTS, Demand, StateMachine
from pace.deploy.steering import Steering
from pace.deploy.timing import MOST_MISSED, WINDOW, Timing
from pace.errors import Notice
from pace.policy import Policy
from pace.robot import Robot
from pace.robot.ros_control import controller_fault

RESET_TIME = 2.0  # s that the controller gets to clear its fault
REST = 0.5, 0.03  # s in which no joint of a robot at rest moves by this many rad
RATE_WINDOW = 1.0  # s over which the control rate is measured
RATE_TOLERANCE = 0.05
TRANSIT = 2  # cycles that an answer takes when it is sent at once
MOVING_COMMAND = "a velocity command is not zero, and the robot would walk off; send zero, or stop what publishes it"


@dataclass(frozen=True)
class Cycle:
    """One sample of the controller. `sample` has the fields of pace_msgs/Sample."""

    stamp: int
    target_stamp: int
    sample: Any


@dataclass(frozen=True)
class Step:
    cycle: Cycle
    mode: str
    policy_in_control: bool
    command: Floats
    base_velocity: Floats
    position: Floats
    effort: Floats
    demand: Demand


class Deployment:
    """Give it each cycle. When one `is_due`, give `sensors` their newest readings and call `step`; then `send`.

    In `lockstep` a simulation waits for each step, so time is counted in cycles.
    """

    def __init__(self, policy: Policy, robot: Robot, lockstep: bool, simulated: bool = False) -> None:
        about = policy.metadata
        self._policy, self._robot, self._lockstep = policy, robot, lockstep
        self.period = 1 / about.policy_rate
        self.sensors = Sensors(robot, about.joints, "linear_velocity" in dict(about.observation))
        self.steering = Steering(robot.ros, about)
        self.timing = Timing(self.period, about.policy_latency)
        self.fault: Notice | None = None  # latched until a reset
        # Until a simulated robot first stands, a fault of its controller comes from nodes that start out of step.
        self.starting = simulated
        self.rivals: list[str] = []  # topics with a second publisher
        self.recorder_problem: Notice | None = Notice("recorder", "the recorder is not receiving")
        self._crouch = crouch(robot, about.joints, np.array(about.default_posture))
        self._machine: StateMachine | None = None
        self._cycle: Cycle | None = None
        self._unsent: deque[tuple[int, Step]] = deque()
        self._due = self._reset_at = -math.inf
        self._counted, self._measured_rate = (0.0, 0), math.nan
        self._least_move = REST[1] * robot.column("travel", about.joints)
        self._moved_at, self._moved_to = 0.0, np.zeros(len(about.joints))

    @property
    def mode(self) -> str:
        return "damping" if self.fault else self._machine.mode if self._machine else "passive"

    @property
    def controller_is_damping(self) -> bool:
        return self._cycle is not None and bool(self._cycle.sample.fault)

    @property
    def controller_is_proving(self) -> bool:
        return self._cycle is not None and self._cycle.sample.state == "proving"

    @property
    def may_run(self) -> bool:
        return self._cycle is not None and bool(self._cycle.sample.may_run)

    @property
    def clock(self) -> float:
        """Seconds of the controller's cycles."""
        return float(self._cycle.sample.sequence / self._cycle.sample.rate) if self._cycle else 0.0

    @property
    def is_sinking(self) -> bool:
        """A robot that stood up while it is still on its way down would topple over its legs."""
        return self.fault is not None and 0 <= self.clock - self._moved_at < REST[0]

    def hear(self, now: float, cycle: Cycle) -> None:
        was_damping, sample, self._cycle = self.controller_is_damping, cycle.sample, cycle
        self.sensors.hear_joints(now, sample.name, sample.position, sample.velocity)
        if sample.fault == "frozen" and not was_damping:
            self.sensors.liveness.hear_frozen(sample.fault_joint)
        if not self.fault or (np.abs(self.sensors.position - self._moved_to) > self._least_move).any():
            self._moved_at, self._moved_to = self.clock, self.sensors.position
        self.timing.hear_cycle(cycle.target_stamp, self._time(cycle))
        if not 0 <= (elapsed := cycle.stamp / 1e9 - self._counted[0]) < RATE_WINDOW:
            self._measured_rate = (sample.sequence - self._counted[1]) / elapsed if self._counted[1] else math.nan
            self._counted = cycle.stamp / 1e9, sample.sequence
        if not sample.fault:
            self._reset_at = -math.inf
        elif self.starting:
            self.damp(None)
        elif now - self._reset_at > RESET_TIME:
            self.damp(controller_fault(sample.fault, sample.fault_joint))

    @property
    def is_due(self) -> bool:
        return self.is_due_within(0)

    def is_due_within(self, cycles: int) -> bool:
        return self._cycle is not None and self.clock + (cycles + 0.5) / self._cycle.sample.rate >= self._due

    def step(self, now: float) -> Step | None:
        """Nothing is sent while the controller damps, or before it hears the emergency stop."""
        assert self._cycle is not None
        cycle, sample = self._cycle, self._cycle.sample
        self._due = self._due + self.period if self.clock - self._due < self.period else self.clock + self.period
        self.check_guards(now)
        if self.fault or sample.fault or not sample.may_run:
            return None
        self._machine = machine = self._machine or StateMachine(self._policy, self._robot, self._crouch)
        if self.steering.let_go(now):
            machine.request("hold")
        if self.recorder_problem and machine.mode != "passive":  # no reason to drop the robot
            machine.request("lie_down")
        command = self.steering.advance(now, self.period, machine.steerable)
        demand = machine.step(self.sensors.state(), command, sample.state == "following" and any(sample.kp))
        if not np.isfinite(demand.target).all():
            self.damp(Notice("nan", "the policy's action is not a number"))
            return None
        self.timing.answered(cycle.stamp, self._time(cycle))
        measured = self.sensors.planar_velocity(now), self.sensors.position, self.sensors.by_name(sample.effort)
        step = Step(cycle, machine.mode, machine.share == 1, command, *measured, demand)
        # A policy that was trained with more latency than this computer has gets what it expects.
        held_back = max(round(self._policy.metadata.policy_latency * sample.rate) - TRANSIT, 0)
        self._unsent.append((sample.sequence + held_back, step))
        return step

    def send(self, publish: Callable[[Step], None]) -> None:
        while self._unsent and self._cycle and self._unsent[0][0] <= self._cycle.sample.sequence:
            publish(self._unsent.popleft()[1])

    def check_guards(self, now: float) -> None:
        """The guards. Call it also when no cycles come."""
        if self.mode in ("passive", "damping"):
            return
        limit = self._robot.ros.tilt_limit
        if problem := self.sensors.problem(now, moving=self.mode == "walk") or self._rival():
            self.damp(problem)
        elif self.sensors.tilt > limit:
            self.damp(Notice("tilt", f"the base tilts by {self.sensors.tilt:.2f} rad, past the limit of {limit:g}"))
        elif self.timing.overrun:
            self.damp(Notice("deadline", f"more than {MOST_MISSED} of the last {WINDOW} steps missed their deadline"))

    def damp(self, reason: Notice | None) -> None:
        """The first cause is the one that is kept."""
        self.fault, self._machine = self.fault or reason, None
        self._unsent.clear()
        self.timing.pause()

    def reset(self, now: float, reset_controller: Callable[[], None]) -> str:
        """Returns why not, or nothing."""
        if self.fault and (dead := self.sensors.liveness.problem(now)):
            return dead.message
        if self.is_sinking:
            return "the robot is still moving; reset it once it has come to rest"
        if self.fault:
            reset_controller()
            self.fault, self._reset_at = None, now
        return ""

    def obstacle(self, now: float) -> Notice | None:
        """What forbids standing up."""
        if problem := self.fault or self.sensors.problem(now):
            return problem
        assert self._cycle is not None
        sample, about, sensors = self._cycle.sample, self._policy.metadata, self.sensors
        if sample.fault:
            return controller_fault(sample.fault, sample.fault_joint)
        if not sample.may_run:
            return controller_fault("emergency_stop", damping=False)
        if problem := (
            self._rival()
            or self.recorder_problem
            or sensors.problem_at_rest()
            or checks.against_posture(self._robot, about.joints, sensors.position, sensors.velocity)
        ):
            return problem
        if (latency := self.timing.latency) is None or (math.isnan(self._measured_rate) and not self._lockstep):
            return Notice("measuring", "measuring the latency")
        if not self._lockstep and abs(self._measured_rate / sample.rate - 1) > RATE_TOLERANCE:
            sides = f"stated {sample.rate:g} Hz | measured {self._measured_rate:.0f} Hz"
            return Notice("rate", f"control rate: {sides}; the controller manager cannot keep up")
        if self.timing.overrun:
            return Notice("deadline", "steps miss their deadline; unload the computer")
        return checks.against_latency(about, latency, sample.rate)

    def request(self, now: float, name: str) -> str:
        """One of `REQUESTS`. Returns why not, or nothing."""
        if self.fault:
            return f"it is damping, because {self.fault.message}; reset it first"
        if name in ("stand_up", "walk") and self.steering.let_go(now):
            return "hold the gamepad's dead-man button"
        if name == "stand_up" and self.mode == "passive" and (obstacle := self.obstacle(now)):
            return obstacle.message
        if name == "walk" and self.mode == "hold" and not self.steering.is_idle(now):
            return MOVING_COMMAND
        if not (self._machine and self._machine.request(name)):
            return f"{name} follows {' or '.join(REQUESTS[name])}, and the mode is {self.mode}"
        self.starting = False
        return ""

    def _rival(self) -> Notice | None:
        return Notice("second_publisher", f"another node also publishes {self.rivals[0]}") if self.rivals else None

    def _time(self, cycle: Cycle) -> float:
        return float(cycle.sample.sequence / cycle.sample.rate) if self._lockstep else cycle.stamp / 1e9
