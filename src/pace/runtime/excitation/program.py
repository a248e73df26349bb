"""`Excitation`: the program that previews a signal, and then plays it on a suspended robot."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from pace import __version__
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, UnsafeError, listing
from pace.excite.design import designed
from pace.excite.plan import Segment, chosen_joints, scaled, standard_run
from pace.excite.preview import Preview, preview
from pace.record.io.bag.notes import Info
from pace.record.io.bag.write import ODOMETRY_TOPIC
from pace.robot import Robot
from pace.robot.snapshot import snapshot
from pace.runtime.console import NO_TERMINAL
from pace.runtime.excitation.guard import PEER_TIMEOUT, MotionGuard
from pace.runtime.excitation.routine import Phase, Routine, Setpoint
from pace.runtime.loop import INTERRUPTION, PEER_ENDED, ControlLoop, Program
from pace.runtime.messages import Log, RunStatus, Sample, Targets
from pace.runtime.monitor import Monitor
from pace.runtime.ros_control import require_stated_drives


@dataclass(frozen=True)
class ExcitationPlan:
    robot: Robot
    scale: float = 1.0  # of every amplitude
    joints: Sequence[str] | None = None  # to excite; by default all
    signal: str = "chirp"
    dynamics: Dynamics | None = None  # an earlier fit, for a closer preview
    has_operator: bool = True  # to arm the robot, and to confirm each joint. Only a simulated one may have none
    expects_simulator: bool = False

    def __post_init__(self) -> None:
        scaled(self.robot, self.scale)
        chosen_joints(self.robot, self.joints)
        if self.signal not in ("chirp", "designed") or (self.signal == "designed" and not self.dynamics):
            raise InputError("the signal must be chirp or, with a fit of this robot as `dynamics`, designed")


class Excitation(Program):
    requests = ("arm", "confirm", "stop")

    def __init__(self, plan: ExcitationPlan) -> None:
        self.plan, self.expects_simulator = plan, plan.expects_simulator
        self.excited = chosen_joints(plan.robot, plan.joints)
        self._stop_request: Notice | None = None
        self._ticked_at = -math.inf

    def prepare(self, log: Log) -> None:
        """The preview needs the live robot's rate and posture, so it waits for `start`."""

    def start(self, loop: ControlLoop, sample: Sample) -> Info | None:
        self._loop, self._joints = loop, list(sample.name)
        self._check(sample)
        robot = self.plan.robot
        if sample.rate:  # the preview is of the loop that really runs
            excitation = robot.excitation.model_copy(update={"rate": sample.rate})
            robot = replace(robot, excitation=excitation, ros=robot.ros.model_copy(update={"drive": sample.drive}))
        self.timeout = 1 / robot.excitation.rate
        self.monitor = Monitor(robot, self._joints, PEER_TIMEOUT + robot.ros.sensor_timeout)
        if not self._await_positions(sample):
            return None
        seen, scale = self._preview(robot, sample)
        self._kp, self._kd = (robot.column(gain, self._joints) for gain in ("effective_kp", "effective_kd"))
        self._guard = MotionGuard(scaled(robot, scale), self.monitor)
        solid = loop.link.simulator is None
        self.routine = Routine(seen, self._guard, self._enter, loop.link.reset, solid)
        return self._describe(robot, sample, seen.segments, scale)

    def step(self, now: float, has_sample: bool) -> None:
        link, station, routine = self._loop.link, self._loop.station, self.routine
        if station.interrupted:
            routine.stop(INTERRUPTION)
        elif self._is_unstoppable:  # the console may have announced that only after the start
            routine.stop(Notice("emergency_stop", NO_TERMINAL))
        elif reason := self._stop_request or (PEER_ENDED if station.peer_ended else None):
            routine.stop(reason)
        # A simulation waits for each target. One that answered no new reading would let it run ahead of the loop.
        if now - self._ticked_at < (0.5 if has_sample else 1) * self.timeout:
            return
        self._ticked_at = now
        if imu := link.imu():
            self._guard.on_imu(now, imu)
        if not self.plan.has_operator:
            routine.answer(routine.phase.question)
        if setpoint := routine.tick(now):
            link.send(self._targets(setpoint))

    def request(self, now: float, name: str) -> str:
        if name == "stop":
            self._stop_request = Notice("stop", "the operator stopped it")
        elif not self.routine.answer(name):
            return f"there is nothing to {name} now: {self.routine.phase.text}"
        return ""

    def status(self, now: float) -> RunStatus:
        phase = self.routine.phase
        question = phase.question if self.plan.has_operator else ""
        return RunStatus(phase.name, phase.text, question, phase.reason.code if phase.reason else "")

    @property
    def ended(self) -> bool:
        return self.routine.phase.name == "end"

    @property
    def hold(self) -> Targets | None:
        """It stops pushing against what blocks a joint. After any other fault, the reading may be what is wrong."""
        last, reason = self.routine.setpoint, self.routine.phase.reason
        blocked = reason is not None and reason.code == "tracking"
        return self._targets(Setpoint(self.monitor.position) if blocked else last) if last else None

    def end(self) -> Notice | None:
        return self.routine.phase.reason

    def _check(self, sample: Sample) -> None:
        is_real = self._loop.link.simulator is None
        if missing := [name for name in self.excited if name not in sample.name]:
            raise InputError(
                f"the controller has no {listing(missing)}; choose among {listing(sample.name)} with `joints`"
            )
        if is_real and not self.plan.has_operator:
            raise UnsafeError("refused: this robot is not the simulated one, so an operator must confirm each step")
        require_stated_drives(self.plan.robot, is_real)
        if self._is_unstoppable:
            raise UnsafeError(f"refused: {NO_TERMINAL}")

    @property
    def _is_unstoppable(self) -> bool:
        return self._loop.link.simulator is None and not self._loop.station.console.keyboard

    def _await_positions(self, first: Sample) -> bool:
        link, station = self._loop.link, self._loop.station
        self.monitor.on_sample(link.now(), first)
        if problem := self.monitor.reading_problem(link.now()):
            station.log.info(f"waiting: {problem.message}")
        while self.monitor.reading_problem(link.now()) and not station.interrupted:
            for sample in link.receive(self.timeout, urgent=False):
                self.monitor.on_sample(link.now(), sample)
        return not station.interrupted

    def _preview(self, robot: Robot, sample: Sample) -> tuple[Preview, float]:
        """Also returns the scale that it is played at."""
        plan, is_designed = self.plan, self.plan.signal == "designed"
        if is_designed:
            self._loop.station.log.info("designing the signal")
        run = standard_run(robot, sample.drive != "position", "designed" if is_designed else "chirp")
        segments = designed(robot, self.excited, run, plan.dynamics, self._parked())
        return self._safe_preview(robot, segments, plan.scale), plan.scale

    def _safe_preview(self, robot: Robot, segments: Sequence[Segment], scale: float) -> Preview:
        log = self._loop.station.log
        log.info("previewing the motion in MuJoCo")
        seen = preview(robot, self.excited, segments, scale, self.plan.dynamics, self._parked())
        for notice in seen.notices:
            log.warning(notice.message)
        seen.require_safe()
        return seen

    def _parked(self) -> dict[str, float]:
        positions = zip(self._joints, self.monitor.position.tolist(), strict=True)
        return {name: position for name, position in positions if name not in self.excited}

    def _describe(self, robot: Robot, sample: Sample, segments: Sequence[Segment], scale: float) -> Info:
        link, simulator = self._loop.link, self._loop.link.simulator
        servo_rate = simulator.servo_rate or None if simulator else robot.servo_rate
        return Info(
            pace=__version__,
            simulated=simulator is not None,
            firmware=robot.firmware,
            servo_rate=sample.rate if sample.drive == "effort" else servo_rate,
            integrator=simulator.integrator or None if simulator else None,
            robot=snapshot(robot),
            payload=dict(robot.payload),
            joints=self.excited,
            rate=robot.excitation.rate,
            drive=sample.drive,
            signal={"scale": scale, "segments": list(map(asdict, segments)), **robot.excitation.model_dump()},
            lockstep=simulator is not None and simulator.lockstep and link.guarded,
            sources={topic: source for topic, source in link.sources().items() if topic != ODOMETRY_TOPIC},
        )

    def _targets(self, setpoint: Setpoint) -> Targets:
        scale = setpoint.gain_scale
        return Targets(self._loop.link.stamp(), self._joints, setpoint.target, scale * self._kp, scale * self._kd)

    def _enter(self, phase: Phase) -> None:
        scale = phase.segment.gain_scale if phase.segment else 1
        kp, kd = (dict(zip(self._joints, scale * gain, strict=True)) for gain in (self._kp, self._kd))
        quiet, holdout = (
            bool(phase.question and not self.plan.has_operator),
            bool(phase.segment and phase.segment.holdout),
        )
        self._loop.announce(phase.name, phase.text, phase.reason, quiet, holdout=holdout, kp=kp, kd=kd)
        self._loop.report()
