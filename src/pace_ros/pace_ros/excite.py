"""The excitation node. Parameters: those of excite.launch.py, and a controller to use."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np
from sensor_msgs.msg import Imu

from pace import __version__
from pace.dynamics import load_dynamics
from pace.errors import InputError, Notice, UnsafeError, listing
from pace.excite.design import designed
from pace.excite.plan import Segment, Signal, chosen_joints, scaled, standard_run
from pace.excite.preview import Preview, preview
from pace.record.io.bag.notes import Info, SegmentNote
from pace.robot import Robot, load_robot
from pace.robot.links import loaded, parse_payload
from pace.robot.snapshot import snapshot
from pace.runtime.excitation.routine import Phase, Routine
from pace.runtime.monitor import SafetyMonitor
from pace.runtime.ros_control import confined, imu_topic, require_stated_drives, with_long_timeouts
from pace_ros import node as shared
from pace_ros.controller import require_unclamped_commands
from pace_ros.links import LINKS, PaceLink
from pace_ros.node import Node, best_effort

STATUS_PERIOD = 0.1  # s


class ExcitationNode:
    def __init__(self, node: Node, robot: Robot | None = None) -> None:
        self.node, self.scale = node, node.number("scale", 1)
        self.robot = robot or load_robot(node.text("robot", "demo"))
        if node.text("hardware") == "sim" or node.text("confirm") == "auto":
            self.robot = confined(self.robot)
        controller = node.text("controller", self.robot.ros.controller)
        if node.text("hardware") == "sim" and controller in ("forward_position", "pid"):
            self.robot = with_long_timeouts(self.robot)
        if node.text("payload"):
            self.robot = loaded(self.robot, parse_payload(self.robot, node.text("payload")))
        self.planned, self.signal = scaled(self.robot, self.scale), node.text("signal", "chirp")
        self.excited = chosen_joints(self.robot, node.names("joints"))
        self.dynamics = load_dynamics(node.text("dynamics")) if node.text("dynamics") else None
        if self.signal not in ("chirp", "designed") or (self.signal == "designed" and not self.dynamics):
            raise InputError("signal must be chirp or, with a fit of this robot as dynamics:=, designed")
        self.confirm = node.text("confirm", "operator")
        if self.confirm not in ("operator", "auto"):
            raise InputError(f"confirm is '{self.confirm}'; give operator or, in simulation, auto")
        self.simulator: dict[str, Any] = {}
        self.routine: Routine | None = None
        self.stopped: Notice | None = None
        self._ticked_at = 0.0
        self.recorder: dict[str, Any] = {}
        self.console: dict[str, Any] = {}
        self._info, self._note = (
            node.announcer(shared.INFO, shared.LATCHED),
            node.announcer(shared.SEGMENT, shared.LATCHED),
        )
        self._status = node.announcer(shared.STATUS)
        self.link = LINKS[controller](node, self.robot)
        node.listen(shared.SIMULATOR_INFO, self.simulator.update, shared.LATCHED)
        node.listen(shared.CONSOLE_INFO, self.console.update, shared.LATCHED)
        node.listen(shared.RECORDER_STATUS, self._on_recorder)
        node.serve("pace/arm", lambda: self._answer("arm"))
        node.serve("pace/confirm", lambda: self._answer("confirm"))
        node.serve("pace/stop", self._stop)

    def run(self) -> int:
        node, monitor = self.node, self._connect()
        if monitor is None:
            return shared.INTERRUPTED
        seen = self._preview(self._segments())
        self._info(self._describe(seen.segments).model_dump(mode="json"))
        self.routine = routine = Routine(
            seen.robot,
            self.excited,
            seen.segments,
            monitor,
            self._enter,
            self.link.reset,
            seen.prediction,
            solid=not self.simulator,
        )
        node.ros.create_subscription(Imu, imu_topic(self.robot), self._on_imu, best_effort(1))
        node.wind_down = lambda: setattr(self, "stopped", shared.NODE_ENDED)
        node.timer(STATUS_PERIOD, self._report)
        ticks = node.timer(1 / self.robot.excitation.rate, self._tick)
        try:
            node.spin_until(lambda: routine.phase.name == "end")
        finally:
            ticks.cancel()
            if routine.demand:
                self.link.halt(routine.demand, routine.phase.reason)
        node.spin_until(lambda: self.recorder.get("closed") or not self.recorder, 2)
        if routine.phase.reason is None:
            return 0
        return shared.INTERRUPTED if routine.phase.reason.code == "interrupted" else shared.UNSAFE

    def _segments(self) -> list[Segment]:
        if self.signal == "designed":
            self.node.log.info("designing the signal")
        run = standard_run(self.robot, self.link.drive != "position", cast(Signal, self.signal))
        return designed(self.robot, self.excited, run, self.dynamics, self._parked())

    def _parked(self) -> dict[str, float]:
        assert self.link.monitor is not None
        found = zip(self.link.monitor.joints, self.link.monitor.position.tolist(), strict=True)
        return {name: at for name, at in found if name not in self.excited}

    def _connect(self) -> SafetyMonitor | None:
        node, link = self.node, self.link
        require_unclamped_commands(node)
        link.connect()
        node.await_simulator(self.simulator, expected=node.text("hardware") == "sim")
        if node.interrupted:
            return None
        if missing := [name for name in self.excited if name not in link.joints]:
            raise InputError(
                f"the controller has no {listing(missing)}; choose among {listing(link.joints)} with joints"
            )
        if self.confirm == "auto" and not self.simulator:
            raise UnsafeError("confirm is auto, and this robot is not the simulated one; an operator must confirm")
        require_stated_drives(self.robot, real=not self.simulator)
        node.log.info("this robot is SIMULATED: no hardware moves" if self.simulator else "this is a REAL robot")
        if self._unstoppable:
            raise UnsafeError(f"refused: {shared.NO_TERMINAL}")
        if self.simulator.get("patience") and (self._lockstep or not self.simulator["lockstep"]):
            node.clock.follow(self.simulator["patience"])
        if link.rate:  # the preview is of the loop that really runs
            excitation = self.robot.excitation.model_copy(update={"rate": link.rate})
            self.robot = replace(
                self.robot, excitation=excitation, ros=self.robot.ros.model_copy(update={"drive": link.drive})
            )
        link.monitor = monitor = SafetyMonitor(self.planned, link.joints)
        node.log.info(f"waiting for the states of {listing(link.joints, 4)}")
        node.spin_until(lambda: node.interrupted or not monitor.sensor_problem(node.clock()))
        return None if node.interrupted else monitor

    def _preview(self, segments: list[Segment]) -> Preview:
        self.node.log.info("previewing the motion in MuJoCo")
        seen = preview(self.robot, self.excited, segments, self.scale, self.dynamics, self._parked())
        for notice in seen.notices:
            self.node.log.warning(notice.message)
        seen.require_safe()
        return seen

    def _describe(self, segments: Sequence[Segment]) -> Info:
        link = self.link
        servo_rate = link.rate if link.drive == "effort" else self.simulator.get("servo_rate", self.robot.servo_rate)
        return Info(
            pace=__version__,
            simulated=bool(self.simulator),
            firmware=self.robot.firmware,
            servo_rate=servo_rate,
            integrator=self.simulator.get("integrator"),
            robot=snapshot(self.robot),
            payload=dict(self.robot.payload),
            joints=self.excited,
            rate=link.rate or self.robot.excitation.rate,
            drive=link.drive,
            signal={"scale": self.scale, "segments": list(map(asdict, segments)), **self.robot.excitation.model_dump()},
            lockstep=self._lockstep,
            sources=link.sources | {"/imu": (imu_topic(self.robot), "sensor_msgs/msg/Imu")},
        )

    @property
    def _lockstep(self) -> bool:
        return bool(self.simulator.get("lockstep")) and isinstance(self.link, PaceLink)

    @property
    def _unstoppable(self) -> bool:
        return not self.simulator and self.console.get("keyboard") is False

    def _tick(self) -> None:
        assert self.routine is not None
        if self._unstoppable:  # the console may have announced that only after the start
            self.routine.stop(Notice("emergency_stop", shared.NO_TERMINAL))
        if self.node.interrupted or self.stopped:
            self.routine.stop(self.stopped or Notice("interrupted", "it was interrupted"))
        if self.confirm == "auto":
            self.routine.answer(self.routine.phase.question)
        # A simulation waits for each target. One that answered no new reading would let it run ahead of this node.
        before, self._ticked_at = self._ticked_at, self.node.clock()
        if self._ticked_at != before and (demand := self.routine.tick(self._ticked_at)):
            self.link.send(demand)

    def _enter(self, phase: Phase) -> None:
        scale = phase.segment.gain_scale if phase.segment else 1
        kp, kd = (
            dict(zip(self.link.joints, scale * self.robot.column(gain, self.link.joints), strict=True))
            for gain in ("effective_kp", "effective_kd")
        )
        note = SegmentNote(
            stamp=self.link.stamp(),
            phase=phase.name,
            text=phase.text,
            reason=phase.reason.code if phase.reason else None,
            holdout=bool(phase.segment and phase.segment.holdout),
            kp=kp,
            kd=kd,
        )
        self._note(note.model_dump(mode="json"))
        if phase.reason:
            self.node.log.error(phase.text)
        elif not (phase.question and self.confirm == "auto"):
            self.node.log.info(phase.text)
        self._report()

    def _report(self) -> None:
        assert self.routine is not None and self.link.monitor is not None
        phase = self.routine.phase
        self.link.monitor.rivals = self.node.rivals(self.link.command_topic, shared.HEARTBEAT, imu_topic(self.robot))
        question = phase.question if self.confirm == "operator" else ""
        self._status({"phase": phase.name, "text": phase.text, "question": question})

    def _on_recorder(self, status: dict[str, Any]) -> None:
        self.recorder = status
        if self.link.monitor:
            self.link.monitor.on_recorder(self.node.clock(), status["samples"], status["error"])

    def _on_imu(self, imu: Any) -> None:
        assert self.link.monitor is not None
        vectors = (np.array([each.x, each.y, each.z]) for each in (imu.angular_velocity, imu.linear_acceleration))
        self.link.monitor.on_imu(self.node.clock(), *vectors)

    def _answer(self, question: str) -> tuple[bool, str]:
        if self.routine and self.routine.answer(question):
            return True, "done"
        return False, f"there is nothing to {question} now: {self.routine.phase.text if self.routine else 'starting'}"

    def _stop(self) -> tuple[bool, str]:
        self.stopped = Notice("stop", "the stop service was called")
        self.node.interrupted |= self.routine is None
        return True, "stopping"


if __name__ == "__main__":
    shared.run("pace_excite", lambda node: ExcitationNode(node).run())
