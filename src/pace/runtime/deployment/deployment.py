"""`Deployment`: a guarded policy between the controller's samples and its targets. `now` is steady seconds.

A fault gets the gentlest answer that is still safe. A `Trouble` stops the walk, and lays the robot down if it lasts.
Only a danger, with which it can no longer be held up, damps it where it stands.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.errors import Notice
from pace.policy import Policy
from pace.robot import Robot
from pace.runtime.deployment import checks
from pace.runtime.deployment.fallback import Fallback
from pace.runtime.deployment.legs import Legs
from pace.runtime.deployment.sensor_proof import SensorProof
from pace.runtime.deployment.sensors import Sensors
from pace.runtime.deployment.state_machine import REQUESTS, StateMachine
from pace.runtime.deployment.steering import Steering
from pace.runtime.deployment.timing import MAX_MISSED, WINDOW, Timing
from pace.runtime.faults import untrusted_speeds
from pace.runtime.messages import PolicyStep, Sample, Targets
from pace.runtime.monitor import Monitor
from pace.runtime.rest import Rest
from pace.task.command_limits import CommandLimits

RESET_TIME = 2.0  # s that the controller gets to clear its fault
RATE_WINDOW = 1.0  # s over which the control rate is measured
RATE_TOLERANCE = 0.05
RECORDER_TIMEOUT = 2.0  # s
QUIET_CYCLES = 2  # before a step, in which nothing else is served
TROUBLE_TIMEOUT = 3.0  # s for which a trouble that may pass is waited out, standing
LONGEST_BLIND_BALANCE = 1.0  # s for which a biped's policy is left to balance it with no IMU
MIN_FELT_TILT = 1.0  # rad; a hard start or stop tilts an accelerometer by nearly this much
WATCH_PERIOD = 0.25  # s
UNATTENDED = Notice("unattended", "the operator's terminal does not answer")
MOVING_COMMAND = "a velocity command is not zero, and the robot would walk off; send zero, or stop what publishes it"


@dataclass(frozen=True)
class Trouble:
    notice: Notice
    timeout: float  # s after which the robot lies down


class Deployment:
    """Give it each sample. When a step `is_due`, give `sensors` their newest readings and call `step`; then `send`.

    `transit` is the link's. In `lockstep` a simulation waits for each step, so time is counted in cycles.
    """

    def __init__(
        self, policy: Policy, robot: Robot, limits: CommandLimits, transit: int, lockstep: bool, simulated: bool
    ) -> None:
        about = policy.metadata
        self._policy, self._robot, self._transit, self._lockstep = policy, robot, transit, lockstep
        self.period = 1 / about.policy_rate
        self.monitor = Monitor(robot, about.joints, RECORDER_TIMEOUT, about.full_interface.needs_odometry)
        self._feet = about.full_interface.feet
        self.sensors = Sensors(robot, self.monitor, self._feet)
        self.limits, self.steering = limits, Steering(robot.ros, limits)
        self.timing = Timing(self.period, about.policy_latency)
        self.fault: Notice | None = None  # latched until a reset
        # Until a simulated robot first stands, a fault of its controller comes from nodes that start out of step.
        self.starting = simulated
        self.stopped_by: Notice | None = None  # the trouble that ended the last walk or stand
        self.supported = True  # it needs no balancing, or its harness bears it
        legs = Legs(robot, about.joints, np.array(about.default_posture))
        self._crouch, self._proof = legs.crouch(), SensorProof(legs, self.period)
        self._fallback = Fallback(legs, self.period)
        self._sensors_proved = self._sway_is_spoilt = False
        self._wrong_sensor: Notice | None = None
        self._troubled_since = self._blind_since = math.inf
        self._machine: StateMachine | None = None
        self._unsent: deque[tuple[int, Targets]] = deque()  # each with the cycle in which it is to leave
        self._due = self._stepped_at = self._reset_at = self._watched_at = -math.inf
        self._counted, self._measured_rate = (0.0, 0), math.nan
        self._rest = Rest(legs.unit_scale)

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
    def clock(self) -> float:
        return self.monitor.sample.clock

    @property
    def is_sinking(self) -> bool:
        """A robot that stood up while it is still on its way down would topple over its legs."""
        return self.fault is not None and self._rest.is_settling(self.clock)

    def on_sample(self, now: float, sample: Sample) -> None:
        monitor = self.monitor
        monitor.on_sample(now, sample)
        self._rest.update(self.clock, monitor.position, damping=self.fault is not None)
        self.timing.on_cycle(sample.target_stamp, self._time(sample))
        if not 0 <= (elapsed := sample.stamp / 1e9 - self._counted[0]) < RATE_WINDOW:
            self._measured_rate = (sample.sequence - self._counted[1]) / elapsed if self._counted[1] else math.nan
            self._counted = sample.stamp / 1e9, sample.sequence
        if not sample.fault:
            self._reset_at = -math.inf
        elif self.starting:
            self.damp(None)
        elif now - self._reset_at > RESET_TIME:
            self.damp(monitor.controller_fault)

    @property
    def is_due(self) -> bool:
        return self.clock + 0.5 / self.monitor.sample.rate >= self._due

    @property
    def is_nearly_due(self) -> bool:
        """Never in the cycle of a step, so that even a slow loop leaves time to serve the operator."""
        is_near = self.clock + (QUIET_CYCLES + 0.5) / self.monitor.sample.rate >= self._due
        return is_near and self.clock != self._stepped_at

    def step(self, now: float) -> PolicyStep | None:
        """Nothing is sent while the controller damps, or before it hears the emergency stop."""
        monitor, sample, self._stepped_at = self.monitor, self.monitor.sample, self.clock
        self._due = self._due + self.period if self.clock - self._due < self.period else self.clock + self.period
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
        state = self._fallback.mend(
            sensors.state(), command, no_imu, no_odometry, untrusted_speeds(monitor.speed_ratios)
        )
        if no_contact := bool(sensors.contact_problem(now)):
            state = self._fallback.with_contact(state, self._feet)
        machine.hurried = no_imu or no_odometry or no_contact
        demand = machine.step(state, command, sample.state == "following" and any(sample.kp))
        self.supported = machine.supported
        if was_swaying or machine.swaying:
            self._prove_sensors(now, began=not was_swaying, ended=not machine.swaying)
        self.timing.answered(sample.stamp, self._time(sample))
        # A policy that was trained with more latency than this computer has gets what it expects.
        held_back = max(round(self._policy.metadata.policy_latency * sample.rate) - self._transit, 0)
        targets = Targets(sample.stamp, monitor.joints, demand.target, demand.kp, demand.kd)
        self._unsent.append((sample.sequence + held_back, targets))
        return PolicyStep(
            stamp=sample.stamp,
            sequence=sample.sequence,
            mode=machine.mode,
            policy_in_control=bool(machine.share == 1),
            command=command,
            base_velocity=sensors.planar_velocity(now),
            observation=demand.observation,
            action=demand.action,
            requested=demand.target,
            position=monitor.position,
            effort=monitor.in_order(sample.effort),
            latency=self.timing.newest,
        )

    def send(self, publish: Callable[[Targets], None]) -> None:
        while self._unsent and self._unsent[0][0] <= self.monitor.sample.sequence:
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
        self._wrong_sensor = self.monitor.speed_problem() or self.sensors.wrong_imu or self._wrong_sensor
        if danger := self._danger(now):
            self.damp(self._wrong_sensor or danger)
            return
        troubles = self._troubles(now)
        lasting = [trouble for trouble in troubles if math.isfinite(trouble.timeout)]
        self._troubled_since = min(self._troubled_since, now) if lasting else math.inf
        if troubles:
            worst = min(troubles, key=lambda trouble: trouble.timeout)
            request = "lie_down" if now - self._troubled_since >= worst.timeout else "hold"
            if self._machine.request(request):
                self.stopped_by = worst.notice

    def damp(self, reason: Notice | None) -> None:
        """The first cause is the one that is kept."""
        self.fault, self._machine = self.fault or reason, None
        self._unsent.clear()
        self.timing.pause()

    def reset(self, now: float, reset_controller: Callable[[], None]) -> str:
        """Returns why not, or nothing."""
        if self.fault and (dead := self.monitor.liveness.problem(now)):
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
        monitor, sample, about = self.monitor, self.monitor.sample, self._policy.metadata
        if problem := (
            self.fault
            or monitor.joints_problem(now)
            or monitor.controller_fault
            or monitor.heartbeat_problem
            or monitor.second_commander
            or next((trouble.notice for trouble in self._troubles(now)), None)
            or self.sensors.problem_at_rest()
            or checks.against_posture(self._robot, about.joints, monitor.position, monitor.velocity)
        ):
            return problem
        if (latency := self.timing.latency) is None or (math.isnan(self._measured_rate) and not self._lockstep):
            return Notice("measuring", "measuring the latency")
        if not self._lockstep and abs(self._measured_rate / sample.rate - 1) > RATE_TOLERANCE:
            sides = f"stated {sample.rate:g} Hz | measured {self._measured_rate:.0f} Hz"
            return Notice("rate", f"control rate: {sides}; the control loop cannot keep up")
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
        if problem := self.monitor.joints_problem(now) or self.monitor.second_commander:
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
            (self._wrong_sensor or self.monitor.speed_problem(), 0),
            (self.sensors.imu_problem(now), TROUBLE_TIMEOUT),  # the tilt guard is blind without it
            (self.sensors.odometry_problem(now), math.inf),
            (self.sensors.contact_problem(now), math.inf),
            (self._failed_policy(), 0),
            (self.monitor.second_publisher, TROUBLE_TIMEOUT),
            (self.monitor.recorder_problem(now), 0),
            (None if self.monitor.console.attended else UNATTENDED, TROUBLE_TIMEOUT),
            (Notice("deadline", late) if self.timing.overrun else None, TROUBLE_TIMEOUT),
        )
        return [Trouble(notice, timeout) for notice, timeout in found if notice]

    def _failed_policy(self) -> Notice | None:
        failed = self._machine is not None and self._machine.policy_failed
        return Notice("nan", "the policy's action is not a number") if failed else None

    def _prove_sensors(self, now: float, began: bool, ended: bool) -> None:
        """One step of the sway. After a gap in the IMU it proves nothing, and is played again."""
        sensors = self.sensors
        gap = sensors.imu_problem(now) is not None or len(sensors.imu_rows) < 2
        self._sway_is_spoilt = gap or (self._sway_is_spoilt and not began)
        if not ended:
            self._proof.record(sensors.imu_rows[-1], self.monitor.position)
        elif self._proof.is_recorded and not self._sway_is_spoilt and not self._wrong_sensor:
            sensors.wrong_imu = self._proof.verdict(sensors.mounting)
            self._sensors_proved = sensors.wrong_imu is None

    def _time(self, sample: Sample) -> float:
        return sample.clock if self._lockstep else sample.stamp / 1e9
