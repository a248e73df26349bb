"""The deployment node. Its parameters are the arguments of deploy.launch.py."""

import base64
import math
import time
from pathlib import Path
from typing import Any

from pace_msgs.msg import PolicyStep, Sample
from std_msgs.msg import String

from pace import __version__
from pace.errors import Notice, UnsafeError
from pace.record.io.bag.deployment import STEP_TOPIC, STEP_TYPE
from pace.record.io.bag.notes import SAMPLE_TOPIC, Info, SegmentNote
from pace.runtime.deployment import checks
from pace.runtime.deployment.deployment import MOVING_COMMAND, Cycle, Deployment, Step
from pace.runtime.deployment.judge import UNFINISHED
from pace.runtime.deployment.plan import make_plan
from pace.runtime.deployment.script import Script
from pace.runtime.deployment.state_machine import REQUESTS
from pace.runtime.ros_control import imu_topic
from pace.trust import caveats
from pace_ros import node as shared
from pace_ros import verdict
from pace_ros.clock import steady_stamp
from pace_ros.controller import Controller, require_unclamped_commands
from pace_ros.health import Health
from pace_ros.inputs import Inputs
from pace_ros.node import Node, best_effort, nanoseconds, take

STATUS_PERIOD = 0.1  # s
RECORDER_TIMEOUT = 2.0  # s
QUIET_CYCLES = 2  # before a step
NEXT_STEPS = {"passive": "stand_up", "hold": "walk", "walk": "lie_down", "damping": "reset"}


class Deploy:
    def __init__(self, node: Node) -> None:
        self.node, self.plan = node, make_plan(node.texts())
        self.controller = Controller(node, self.plan.robot)
        self.simulator: dict[str, Any] = {}
        self.link: dict[str, Any] = {}
        self.recorder: dict[str, Any] = {}
        self.console: dict[str, Any] = {}
        self._heard_at, self._recorded_at, self._text, self._mode = 0.0, -math.inf, "", ""
        self._cut_short: Notice | None = None  # why it lies down and ends before its time
        self._finishing = self._walked = False
        self._info, self._note = (node.announcer(topic, shared.LATCHED) for topic in (shared.INFO, shared.SEGMENT))
        self._status = node.announcer(shared.STATUS)
        self._steps = node.ros.create_publisher(PolicyStep, "pace/step", 100)
        node.listen(shared.SIMULATOR_INFO, self.simulator.update, shared.LATCHED)
        node.listen(shared.CONSOLE_INFO, self.console.update, shared.LATCHED)
        node.listen(shared.RECORDER_STATUS, self._on_recorder)
        if self.plan.stage == "hil":
            node.listen(shared.LINK_STATUS, self.link.update)
            self._faults = node.ros.create_publisher(String, shared.FAULT, 10)

    def run(self) -> int:
        node, plan = self.node, self.plan
        if plan.stage:
            plan.record("", [UNFINISHED])
        limits = plan.command_limits()
        node.log.info(f"commands are limited to {limits.describe(plan.policy.metadata)}")
        if not limits.shown:
            node.log.warning("even at those limits the policy trips a guard in simulation")
        for notice in caveats(plan.policy.metadata.dynamics):
            node.log.warning(notice.message)
        require_unclamped_commands(node)
        sample = self.controller.connect()
        node.await_simulator(self.simulator, expected=plan.simulated)
        if node.interrupted:
            return shared.INTERRUPTED
        self._check(sample)
        if self.simulator.get("patience"):
            node.clock.follow(self.simulator["patience"])
        self.deployment = deployment = Deployment(
            plan.policy, plan.robot, limits, bool(self.simulator.get("lockstep")), plan.simulated
        )
        seconds = plan.seconds if plan.stage else None
        self.script = None if plan.stage == "free" else Script(deployment, seconds, plan.stage == "sil")
        self._open(sample)
        try:
            node.spin_until(lambda: node.interrupted or self._ended(), urgent=self._urgent)
        finally:
            for entity in self._timers:
                entity.cancel()
            node.ros.destroy_subscription(self._samples)
            self.controller.halt()
        reason = deployment.fault or self._cut_short or (self.script and self.script.refusal) or None
        if self._cut_short and reason and reason.code in ("stale", "timeout"):  # a manager that has ended is silent
            reason = self._cut_short
        if not reason and node.interrupted and (plan.stage != "free" or deployment.mode != "passive"):
            reason = Notice("interrupted", "it was interrupted")
        text = f"stopped: {reason.message}" if reason else "finished"
        self._say("end", text, reason)
        self._status({"phase": "end", "text": text, "question": "", "fault": reason and reason.code})
        node.spin_until(lambda: self.recorder.get("closed") or not self.recorder, 3)
        if not plan.stage:
            return shared.INTERRUPTED if node.interrupted else shared.UNSAFE if self._cut_short else 0
        bag = Path(self.recorder.get("bag", ""))
        found = verdict.of_walk(plan, deployment, bag, reason, self._walked, sample.rate, self.link)
        return verdict.conclude(node, plan, bag, *found)

    def _check(self, sample: Any) -> None:
        plan, about = self.plan, self.plan.policy.metadata
        if plan.simulated != bool(self.simulator):
            said = "is not the simulated one; add hardware:=real" if plan.simulated else "is simulated, and not real"
            raise UnsafeError(f"refused: this robot {said}")
        if plan.stage == "hil" and self.simulator["lockstep"]:
            raise UnsafeError("refused: hil needs a simulator in real time; start it with realtime:=true")
        if plan.stage == "free" and sample.drive == "position":
            raise UnsafeError("refused: drives that take only positions cannot damp")
        checks.refuse(
            checks.against_controller(about, self.controller.settings())
            + checks.against_rate(about, plan.robot, sample.drive, sample.rate)
        )
        self.node.log.info("this robot is SIMULATED: no hardware moves" if plan.simulated else "this is a REAL robot")

    def _open(self, sample: Any) -> None:
        node, plan, ros = self.node, self.plan, self.plan.robot.ros
        sources = {
            STEP_TOPIC: ("pace/step", STEP_TYPE),
            SAMPLE_TOPIC: (self.controller.sample_topic, "pace_msgs/msg/Sample"),
            "/imu": (imu_topic(plan.robot), "sensor_msgs/msg/Imu"),
            "/odom": (ros.odometry_topic, "nav_msgs/msg/Odometry"),
        }
        info = Info(
            pace=__version__,
            simulated=plan.simulated,
            firmware=plan.robot.firmware,
            rate=sample.rate,
            drive=sample.drive,
            lockstep=bool(self.simulator.get("lockstep")),
            sources={SAMPLE_TOPIC: sources[SAMPLE_TOPIC]} | sources,
            policy=base64.b64encode(plan.policy.content).decode(),
            stage=plan.stage,
            dynamics=plan.policy.metadata.dynamics,
        )
        self._info(info.model_dump(mode="json"))
        self._inputs, self._health = Inputs(node, plan.robot, self.deployment, self._request), Health(node, plan)
        for name in (*REQUESTS, "stop", "reset", "finish"):
            node.serve(f"pace/{name}", lambda name=name: self._request(name))  # type: ignore[misc]
        self._samples = node.ros.create_subscription(Sample, self.controller.sample_topic, self._hear, best_effort(64))
        self._timers = [node.timer(STATUS_PERIOD, self._report)]
        self._opened_at = time.monotonic()
        node.wind_down = lambda: setattr(self, "_cut_short", self._cut_short or shared.NODE_ENDED)
        if plan.stage == "hil":
            node.spin_until(self._faults.get_subscription_count, 2)
            self._inject("delay:0", "loss:0", *(each for each in plan.injections if not each.startswith("dropout")))

    def _ended(self) -> bool:
        deployment = self.deployment
        if (self._cut_short or self._finishing) and deployment.mode in ("passive", "damping"):
            return True
        return bool(self.script and self.plan.stage and (self.script.done or deployment.fault))

    def _urgent(self) -> Any:
        """No report or service may delay a step. Once samples cease, the guards' timer must run."""
        fresh = time.monotonic() - self._heard_at < self.deployment.period
        return self._samples if fresh and self.deployment.is_due_within(QUIET_CYCLES) else None

    def _hear(self, sample: Any) -> None:
        self._heard_at, deployment, clock = time.monotonic(), self.deployment, self.node.clock
        while sample:  # only the newest is answered
            clock.hear(sample.sequence / sample.rate)
            deployment.hear(
                now := clock(), Cycle(nanoseconds(sample.header.stamp), nanoseconds(sample.target_stamp), sample)
            )
            sample = take(self._samples)
        step = None
        if deployment.is_due:
            self._inputs.read(now)
            step = deployment.step(now)
        deployment.send(self._send)
        if step:
            self._record(step, time.monotonic() - self._heard_at)
            self._advance_script(now)
        if deployment.mode != self._mode:
            self._report()

    def _advance_script(self, now: float) -> None:
        """Its patience starts once the other nodes are there, however long they take to start."""
        complete = self._recorded_at > -math.inf and self.deployment.may_run
        if self.script and (complete or time.monotonic() - self._opened_at > shared.DISCOVERY_TIME):
            self.script.advance(now)

    def _send(self, step: Step) -> None:
        demand, stamp = step.demand, step.cycle.sample.header.stamp
        self.controller.send(stamp, self.plan.policy.metadata.joints, demand.target, demand.kp, demand.kd)

    def _record(self, step: Step, compute_time: float) -> None:
        sample, demand = step.cycle.sample, step.demand
        message = PolicyStep(header=sample.header, sequence=sample.sequence, mode=step.mode, compute_time=compute_time)
        message.policy_in_control, message.latency = bool(step.policy_in_control), self.deployment.timing.newest
        arrays = {name: getattr(step, name) for name in ("command", "base_velocity", "position", "effort")}
        arrays.update(observation=demand.observation, action=demand.action, requested=demand.target)
        for name, values in arrays.items():
            getattr(message, name).extend(values.tolist())
        self._steps.publish(message)

    def _request(self, name: str) -> tuple[bool, str]:
        now, deployment, refusal = self.node.clock(), self.deployment, ""
        self._inputs.read(now)
        if self.script and not self.plan.stage:  # the operator takes over
            self.script = None
        if name == "stop":
            deployment.damp(Notice("stop", "the operator stopped it"))
        elif name == "reset":
            refusal = deployment.reset(now, self.controller.reset)
        elif name == "finish":
            deployment.request(now, "lie_down")
            self._finishing = True
        elif name == "confirm_support":
            refusal = deployment.request(now, name)
        else:
            refusal = (
                self._unstoppable() or (self._cut_short and self._cut_short.message) or deployment.request(now, name)
            )
        self._report()
        return not refusal, refusal or "done"

    def _unstoppable(self) -> str:
        deaf = self.plan.stage == "free" and self.console.get("keyboard") is False
        return shared.NO_TERMINAL if deaf else ""

    def _report(self) -> None:
        now, deployment = self.node.clock(), self.deployment
        deployment.rival_commands = self.node.rivals(self.controller.target_topic)
        deployment.rivals = self.node.rivals(shared.HEARTBEAT, *self._inputs.sensor_topics)
        deployment.attended = self.console.get("attended", True)
        lost = self.recorder.get("error") or (
            "it is not receiving" if now - self._recorded_at > RECORDER_TIMEOUT else ""
        )
        deployment.recorder_problem = Notice("recorder", f"the recorder does not record: {lost}") if lost else None
        self._inputs.read(now)
        self._inputs.follow_twist()
        deployment.check_guards(now)
        if self._cut_short:
            deployment.request(now, "lie_down")
            if self.script and self.plan.stage:
                self.script.cut_short(self._cut_short)
            else:
                self.script = None
        mode, fault = deployment.mode, deployment.fault
        if fault and not deployment.controller_is_damping:  # a stop that is still on its way would undo a reset
            self.controller.stop()
        elif not fault and deployment.starting and deployment.controller_is_damping:
            self.controller.reset()
        if mode == "passive":  # no steps may be coming
            self._advance_script(now)
        if mode == "walk" != self._mode:
            self._walked = True
            self._inject(*(each for each in self.plan.injections if each.startswith("dropout")))
        obstacle = deployment.obstacle(now) if mode == "passive" else None
        waiting = self._unstoppable() or (obstacle.message if obstacle else "")
        text = f"damping: {fault.message}" if fault else f"waiting: {waiting}" if waiting else self._activity(now)
        # An obstacle's figures change all the time.
        if (kind := f"{mode} {obstacle.code if obstacle else text}") != self._text:
            self._text = kind
            self._say(mode, text, fault)
        self._mode = mode
        next_step = "" if waiting or deployment.is_sinking else NEXT_STEPS.get(mode, "")
        question = next_step if self.plan.stage == "free" else ""
        if deployment.awaits_support and not (self.script and self.plan.stage):
            question = "confirm_support"
        status = {"phase": mode, "text": text, "question": question, "fault": fault and fault.code}
        self._status(status | {"standing": mode not in ("passive", "damping"), "supported": deployment.supported})
        self._health.report(now, deployment, text, bool(waiting))

    def _activity(self, now: float) -> str:
        deployment = self.deployment
        mode, why = deployment.mode, deployment.stopped_by or self._cut_short
        notes = [why.message] if why else []
        if deployment.awaits_support:
            notes.append("it balances on the spot until you take its weight in the harness, and confirm that")
        elif mode == "hold" and not (self.script and self.plan.stage) and not deployment.steering.is_idle(now):
            notes.append(MOVING_COMMAND)
        elif mode == "stand_up" and deployment.controller_is_proving:
            notes.append("nudging the joints, to prove the link and the drives")
        elif deployment.is_proving_sensors:
            notes.append("swaying the base, to prove the sensors")
        return ": ".join(filter(None, [mode.replace("_", " "), "; ".join(notes)]))

    def _say(self, phase: str, text: str, reason: Notice | None) -> None:
        note = SegmentNote(stamp=steady_stamp(), phase=phase, text=text, reason=reason.code if reason else None)
        self._note(note.model_dump(mode="json"))
        if reason:
            self.node.log.error(text)
        else:
            self.node.log.info(text)

    def _inject(self, *faults: str) -> None:
        for fault in faults:
            self._faults.publish(String(data=fault))

    def _on_recorder(self, status: dict[str, Any]) -> None:
        if status["samples"] > self.recorder.get("samples", 0):
            self._recorded_at = self.node.clock()
        self.recorder = status


if __name__ == "__main__":
    shared.run("pace_deploy", lambda node: Deploy(node).run())
