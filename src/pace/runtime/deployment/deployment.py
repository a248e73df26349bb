"""`Deployment`: a guarded policy between the controller's samples and its targets. `now` is steady seconds.

A fault gets the gentlest answer that is still safe. A `Trouble` stops the walk, and lays the robot down if it lasts.
Only a danger, with which it can no longer be held up, damps it where it stands.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.errors import Notice
from pace.policy import Policy
from pace.robot import Robot
from pace.runtime.deployment import checks
from pace.runtime.deployment.fallback import Fallback
from pace.runtime.deployment.legs import Legs
from pace.runtime.deployment.sensor_proof import SensorProof
from pace.runtime.deployment.sensors import Sensors
from pace.runtime.deployment.state_machine import REQUESTS, Demand, StateMachine
from pace.runtime.deployment.steering import Steering
from pace.runtime.deployment.timing import MAX_MISSED, WINDOW, Timing
from pace.runtime.ros_control import NO_HEARTBEAT, controller_fault
from pace.task.command_limits import CommandLimits

RESET_TIME = 2.0  # s that the controller gets to clear its fault
REST = 0.5, 0.03  # s in which no joint of a robot at rest moves by this many rad
RATE_WINDOW = 1.0  # s over which the control rate is measured
RATE_TOLERANCE = 0.05
TRANSIT = 2  # cycles that an answer takes when it is sent at once
PATIENCE = 3.0  # s for which a trouble that may pass is waited out, standing
LONGEST_BLIND_BALANCE = 1.0  # s for which a biped's policy is left to balance it with no IMU
MIN_FELT_TILT = 1.0  # rad; a hard start or stop tilts an accelerometer by nearly this much
WATCH_PERIOD = 0.25  # s
UNATTENDED = Notice("unattended", "the operator's terminal does not answer")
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


@dataclass(frozen=True)
class Trouble:
    notice: Notice
    patience: float  # s after which the robot lies down


class Deployment:
    """Give it each cycle. When one `is_due`, give `sensors` their newest readings and call `step`; then `send`.

    In `lockstep` a simulation waits for each step, so time is counted in cycles.
    """

    def __init__(
        self, policy: Policy, robot: Robot, limits: CommandLimits, lockstep: bool, simulated: bool = False
    ) -> None:
        about = policy.metadata
        self._policy, self._robot, self._lockstep = policy, robot, lockstep
        self.period = 1 / about.policy_rate
        self.sensors = Sensors(robot, about.joints, "linear_velocity" in dict(about.observation))
        self.limits, self.steering = limits, Steering(robot.ros, limits)
        self.timing = Timing(self.period, about.policy_latency)
        self.fault: Notice | None = None  # latched until a reset
        # Until a simulated robot first stands, a fault of its controller comes from nodes that start out of step.
        self.starting = simulated
        self.stopped_by: Notice | None = None  # the trouble that ended the last walk or stand
        self.rivals: list[str] = []  # topics of the heartbeat or of a sensor that have a second publisher
        self.rival_commands: list[str] = []  # the same of the targets
        self.attended = True  # a key of the operator's would be heard
        self.supported = True  # it needs no balancing, or its harness bears it
        self.recorder_problem: Notice | None = Notice("recorder", "the recorder is not receiving")
        legs = Legs(robot, about.joints, np.array(about.default_posture))
        self._crouch, self._proof = legs.crouch(), SensorProof(legs, self.period)
        self._fallback = Fallback(legs, self.period)
        self._sensors_proved = self._sway_is_spoilt = False
        self._wrong_sensor: Notice | None = None
        self._troubled_since = self._blind_since = math.inf
        self._machine: StateMachine | None = None
        self._cycle: Cycle | None = None
        self._unsent: deque[tuple[int, Step]] = deque()
        self._due = self._reset_at = self._watched_at = -math.inf
        self._counted, self._measured_rate = (0.0, 0), math.nan
        self._min_move = REST[1] * legs.unit_scale
        self._moved_at, self._moved_to = 0.0, np.zeros(len(about.joints))

    @property
    def mode(self) -> str:
        return "damping" if self.fault else self._machine.mode if self._machine else "passive"

    @property
    def is_proving_sensors(self) -> bool:
        return self._machine is not None and self._machine.swaying

    @property
    def awaits_support(self) -> bool:
        return self._machine is not None and self._machine.awaits_support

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
        self.sensors.on_joints(now, sample.name, sample.position, sample.velocity)
        if sample.fault == "frozen" and not was_damping:
            self.sensors.liveness.on_frozen(sample.fault_joint)
        if not self.fault or (np.abs(self.sensors.position - self._moved_to) > self._min_move).any():
            self._moved_at, self._moved_to = self.clock, self.sensors.position
        self.timing.on_cycle(cycle.target_stamp, self._time(cycle))
        if not 0 <= (elapsed := cycle.stamp / 1e9 - self._counted[0]) < RATE_WINDOW:
            self._measured_rate = (sample.sequence - self._counted[1]) / elapsed if self._counted[1] else math.nan
            self._counted = cycle.stamp / 1e9, sample.sequence
        if not sample.fault:
            self._reset_at = -math.inf
        elif self.starting:
            self.damp(None)
        elif now - self._reset_at > RESET_TIME:
            self.damp(controller_fault(sample))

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
        self.sensors.on_speed_ratios(sample.speed_ratio)
        self.check_guards(now)
        if self.fault or sample.fault or not sample.may_run:
            return None
        self._machine = machine = self._machine or StateMachine(self._policy, self._robot, self._crouch)
        machine.proof = None if self._sensors_proved else self._proof
        if self.steering.let_go(now):
            machine.request("hold")
        command = self.steering.advance(now, self.period, machine.steerable)
        sensors, was_swaying = self.sensors, machine.swaying
        # A biped has a better chance with a doubtful IMU than with none.
        no_imu = bool(sensors.imu_problem(now) or (sensors.wrong_imu and self.supported))
        no_odometry = bool(sensors.odometry_problem(now))
        state = self._fallback.mend(sensors.state(), command, no_imu, no_odometry, sensors.wrong_speeds)
        machine.hurried = no_imu or no_odometry
        demand = machine.step(state, command, sample.state == "following" and any(sample.kp))
        self.supported = machine.supported
        if was_swaying or machine.swaying:
            self._prove_sensors(now, began=not was_swaying, ended=not machine.swaying)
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
        # After the targets have left, so that it adds nothing to their latency.
        if not self._unsent and self.clock - self._watched_at > WATCH_PERIOD and self.mode in ("hold", "walk"):
            self._watched_at = self.clock
            self.sensors.watch_imu()

    def check_guards(self, now: float) -> None:
        """The guards. Call it also when no cycles come."""
        if self._machine is None or self.fault:
            return
        if self.mode == "passive":
            self._troubled_since = math.inf
            if self._wrong_sensor:  # it has lain down, and the mistake is there to stay
                self.damp(self._wrong_sensor)
            return
        self._wrong_sensor = self.sensors.speed_problem() or self.sensors.wrong_imu or self._wrong_sensor
        if danger := self._danger(now):
            self.damp(self._wrong_sensor or danger)
            return
        troubles = self._troubles(now)
        lasting = [trouble for trouble in troubles if math.isfinite(trouble.patience)]
        self._troubled_since = min(self._troubled_since, now) if lasting else math.inf
        if troubles:
            worst = min(troubles, key=lambda trouble: trouble.patience)
            request = "lie_down" if now - self._troubled_since >= worst.patience else "hold"
            if self._machine.request(request):
                self.stopped_by = worst.notice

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
            self.fault, self._reset_at, self.stopped_by, self.supported = None, now, None, True
            if self._wrong_sensor:
                self._wrong_sensor, self.sensors.wrong_imu, self._sensors_proved = None, None, False
        return ""

    def obstacle(self, now: float) -> Notice | None:
        """What forbids standing up."""
        if problem := self.fault or self.sensors.joints_problem(now):
            return problem
        assert self._cycle is not None
        sample, about, sensors = self._cycle.sample, self._policy.metadata, self.sensors
        if sample.fault or not sample.may_run:
            return controller_fault(sample) or NO_HEARTBEAT
        if problem := (
            _second_publisher(self.rival_commands)
            or next((trouble.notice for trouble in self._troubles(now)), None)
            or sensors.problem_at_rest()
            or checks.against_posture(self._robot, about.joints, sensors.position, sensors.velocity)
        ):
            return problem
        if (latency := self.timing.latency) is None or (math.isnan(self._measured_rate) and not self._lockstep):
            return Notice("measuring", "measuring the latency")
        if not self._lockstep and abs(self._measured_rate / sample.rate - 1) > RATE_TOLERANCE:
            sides = f"stated {sample.rate:g} Hz | measured {self._measured_rate:.0f} Hz"
            return Notice("rate", f"control rate: {sides}; the controller manager cannot keep up")
        return checks.against_latency(about, latency, sample.rate)

    def request(self, now: float, name: str) -> str:
        """One of `REQUESTS`. Returns why not, or nothing."""
        if self.fault:
            return f"it is damping, because {self.fault.message}; reset it first"
        if name in ("stand_up", "walk") and self.steering.let_go(now):
            return "hold the gamepad's dead-man button"
        if name == "stand_up" and self.mode == "passive" and (obstacle := self.obstacle(now)):
            return obstacle.message
        if name == "walk" and (self.mode == "hold" or self.awaits_support):
            if troubles := self._troubles(now):
                return troubles[0].notice.message
            if not self.steering.is_idle(now):
                return MOVING_COMMAND
        if not (self._machine and self._machine.request(name)):
            return f"{name} follows {' or '.join(REQUESTS[name])}, and the mode is {self.mode}"
        self.starting = False
        if name in ("stand_up", "walk"):
            self.stopped_by = None
        return ""

    def _danger(self, now: float) -> Notice | None:
        """What leaves no way to hold the robot up."""
        sensors, limit = self.sensors, self._robot.ros.tilt_limit
        if problem := sensors.joints_problem(now) or _second_publisher(self.rival_commands):
            return problem
        # The orientation is the quicker of the two, but it may be the sensor that is wrong.
        felt = sensors.felt_tilt if sensors.felt_tilt > MIN_FELT_TILT else 0
        if (tilt := max(felt, 0 if sensors.wrong_imu and self.supported else sensors.tilt)) > limit:
            return Notice("tilt", f"the base tilts by {tilt:.2f} rad, past the limit of {limit:g}")
        no_imu = None if self.supported else sensors.imu_problem(now)
        self._blind_since = min(self._blind_since, now) if no_imu else math.inf
        if now - self._blind_since > LONGEST_BLIND_BALANCE:
            return no_imu
        return None if self.supported else self._failed_policy()

    def _troubles(self, now: float) -> list[Trouble]:
        """What forbids walking."""
        late = f"more than {MAX_MISSED} of the last {WINDOW} steps missed their deadline; unload the computer"
        found = (
            (self._wrong_sensor or self.sensors.speed_problem(), 0),
            (self.sensors.imu_problem(now), PATIENCE),  # the tilt guard is blind without it
            (self.sensors.odometry_problem(now), math.inf),
            (self._failed_policy(), 0),
            (_second_publisher(self.rivals), PATIENCE),
            (self.recorder_problem, 0),
            (None if self.attended else UNATTENDED, PATIENCE),
            (Notice("deadline", late) if self.timing.overrun else None, PATIENCE),
        )
        return [Trouble(notice, patience) for notice, patience in found if notice]

    def _failed_policy(self) -> Notice | None:
        failed = self._machine is not None and self._machine.policy_failed
        return Notice("nan", "the policy's action is not a number") if failed else None

    def _prove_sensors(self, now: float, began: bool, ended: bool) -> None:
        """One step of the sway. After a gap in the IMU it proves nothing, and is played again."""
        sensors = self.sensors
        gap = sensors.imu_problem(now) is not None or len(sensors.imu_rows) < 2
        self._sway_is_spoilt = gap or (self._sway_is_spoilt and not began)
        if not ended:
            self._proof.record(sensors.imu_rows[-1], sensors.position)
        elif self._proof.is_recorded and not self._sway_is_spoilt and not self._wrong_sensor:
            sensors.wrong_imu = self._proof.verdict(sensors.mounting)
            self._sensors_proved = sensors.wrong_imu is None

    def _time(self, cycle: Cycle) -> float:
        return float(cycle.sample.sequence / cycle.sample.rate) if self._lockstep else cycle.stamp / 1e9


def _second_publisher(topics: list[str]) -> Notice | None:
    return Notice("second_publisher", f"another node also publishes {topics[0]}") if topics else None
