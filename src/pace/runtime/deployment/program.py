"""`PolicyRun`: the program that deploys a policy, under an operator's requests or a stage's script."""

import base64
import time
from dataclasses import replace
from pathlib import Path

from pace import __version__
from pace.errors import Notice, UnsafeError
from pace.record.io.bag.deployment import STEP_TOPIC, STEP_TYPE
from pace.record.io.bag.notes import Info
from pace.robot.snapshot import snapshot
from pace.runtime.console import NO_TERMINAL
from pace.runtime.deployment import checks, judge
from pace.runtime.deployment.deployment import MOVING_COMMAND, Deployment
from pace.runtime.deployment.plan import Plan
from pace.runtime.deployment.script import Script
from pace.runtime.deployment.state_machine import REQUESTS
from pace.runtime.loop import INTERRUPTION, PEER_ENDED, ControlLoop, Outcome, Program
from pace.runtime.messages import Log, RunStatus, Sample
from pace.trust import caveats

DISCOVERY_TIME = 30.0  # s that a busy computer may take to start the other parts of a run
NEXT_STEPS = {"passive": "stand_up", "hold": "walk", "walk": "lie_down", "damping": "reset"}
AT_REST = ("passive", "damping")


class PolicyRun(Program):
    requests = (*REQUESTS, "stop", "reset", "finish")

    def __init__(self, plan: Plan) -> None:
        self.plan, self.expects_simulator = plan, plan.simulated
        self.script: Script | None = None
        self._finishing = self._walked = False
        self._announced = self._mode = ""

    def prepare(self, log: Log) -> None:
        plan = self.plan
        if plan.stage:
            plan.record("", [judge.UNFINISHED])
        self._limits = plan.command_limits()
        log.info(f"commands are limited to {self._limits.describe(plan.policy.metadata)}")
        if not self._limits.shown:
            log.warning("even at those limits the policy trips a guard in simulation")
        for notice in caveats(plan.policy.metadata.dynamics):
            log.warning(notice.message)

    def start(self, loop: ControlLoop, sample: Sample) -> Info:
        plan, link, self._loop = self.plan, loop.link, loop
        self._check(sample)
        lockstep = link.simulator is not None and link.simulator.lockstep
        self.deployment = Deployment(plan.policy, plan.robot, self._limits, link.transit, lockstep, plan.simulated)
        self.monitor, self._rate, self._started_at = self.deployment.monitor, sample.rate, link.steady()
        self.on_sample(link.now(), sample)
        if plan.scripted or not plan.stage:
            self.script = Script(self.deployment, plan.seconds if plan.scripted else None, plan.stage == "sil")
        if plan.stage == "hil":
            for fault in ("delay:0", "loss:0", *(text for text in plan.injections if not text.startswith("dropout"))):
                link.inject(fault)
        return Info(
            pace=__version__,
            simulated=plan.simulated,
            firmware=plan.robot.firmware,
            robot=snapshot(plan.robot),
            rate=sample.rate,
            drive=sample.drive,
            lockstep=lockstep,
            sources=link.sources() | {STEP_TOPIC: (STEP_TOPIC.lstrip("/"), STEP_TYPE)},
            policy=base64.b64encode(plan.policy.content).decode(),
            stage=plan.stage,
            dynamics=plan.policy.metadata.dynamics,
        )

    def on_sample(self, now: float, sample: Sample) -> None:
        self.deployment.on_sample(now, sample)

    def step(self, now: float, has_sample: bool) -> None:
        deployment, loop, began = self.deployment, self._loop, time.perf_counter()
        if has_sample:
            step = None
            if deployment.is_due:
                self._read_inputs(now)
                step = deployment.step(now)
            deployment.send(loop.link.send)
            if step:
                loop.station.record_step(replace(step, compute_time=time.perf_counter() - began))
                self._advance_script(now)
            self.urgent = deployment.is_nearly_due
        for axes, buttons in loop.station.gamepad():
            for refusal in filter(None, map(loop.request, deployment.steering.on_gamepad(now, axes, buttons))):
                loop.station.log.warning(refusal)
        if deployment.mode != self._mode:
            loop.report()

    def request(self, now: float, name: str) -> str:
        deployment = self.deployment
        self._read_inputs(now)
        if not self.plan.scripted:  # the operator takes over
            self.script = None
        if name == "stop":
            deployment.damp(Notice("stop", "the operator stopped it"))
        elif name == "reset":
            return deployment.reset(now, self._loop.link.reset)
        elif name == "finish":
            deployment.request(now, "lie_down")
            self._finishing = True
        elif name != "confirm_support" and (refusal := self._unstoppable or (self._cut_short and PEER_ENDED.message)):
            return refusal
        else:
            return deployment.request(now, name)
        return ""

    def status(self, now: float) -> RunStatus:
        """It is also called when no samples come, so the guards are checked here too."""
        deployment = self.deployment
        self._supervise(now)
        mode, fault = deployment.mode, deployment.fault
        obstacle = deployment.obstacle(now) if mode == "passive" else None
        waiting = self._unstoppable or (obstacle.message if obstacle else "")
        text = f"damping: {fault.message}" if fault else f"waiting: {waiting}" if waiting else self._activity(now)
        # An obstacle's figures change all the time.
        if (kind := f"{mode} {obstacle.code if obstacle else text}") != self._announced:
            self._announced = kind
            self._loop.announce(mode, text, fault)
        self._mode, recorder = mode, self.monitor.recorder_problem(now)
        return RunStatus(
            phase=mode,
            text=text,
            question=self._question(bool(waiting)),
            fault=fault.code if fault else "",
            standing=mode not in AT_REST,
            supported=deployment.supported,
            troubled=bool(waiting or deployment.stopped_by or recorder or deployment.timing.recently_missed),
            figures={
                "latency, ms": f"{deployment.timing.newest * 1e3:.1f}",
                "missed deadlines": str(deployment.timing.missed),
                "tilt, rad": f"{deployment.sensors.tilt:.2f}",
                "recorder": recorder.message if recorder else "recording",
            },
        )

    @property
    def ended(self) -> bool:
        deployment = self.deployment
        if self._loop.station.interrupted or ((self._cut_short or self._finishing) and deployment.mode in AT_REST):
            return True
        return bool(self.plan.scripted and self.script and (self.script.done or deployment.fault))

    def end(self) -> Notice | None:
        deployment, station = self.deployment, self._loop.station
        reason = deployment.fault or (self.script.refusal if self.script else None)
        if self._cut_short and (not deployment.fault or deployment.fault.code in ("stale", "timeout")):
            reason = PEER_ENDED  # a controller manager that has ended is silent
        if (
            not reason
            and station.interrupted
            and (self.plan.scripted or not self.plan.stage or self._mode != "passive")
        ):
            reason = INTERRUPTION
        text = f"stopped: {reason.message}" if reason else "finished"
        self._loop.announce("end", text, reason)
        station.report(RunStatus("end", text, fault=reason.code if reason else ""))
        return reason

    def judge(self, fault: Notice | None, bag: Path | None) -> Outcome:
        plan, loop = self.plan, self._loop
        if not plan.stage:  # whoever steers the simulated robot by hand may try faults on it
            return Outcome(not (loop.station.interrupted or self._cut_short), fault, bag)
        found, figures = judge.of_walk(plan, self.deployment, bag, fault, self._walked, self._rate, loop.link.status)
        return judge.conclude(plan, loop.station.log, fault, bag, found, figures)

    def _check(self, sample: Sample) -> None:
        plan, about, link = self.plan, self.plan.policy.metadata, self._loop.link
        checks.require_same_world(plan.simulated, link.simulator is not None)
        if plan.stage == "hil" and not (link.simulator and link.simulator.realtime):
            raise UnsafeError("refused: hil needs a simulator that keeps real time, and this one waits for its program")
        checks.refuse(
            checks.against_controller(about, link.settings())
            + checks.against_rate(about, plan.robot, sample.drive, sample.rate)
        )

    @property
    def _cut_short(self) -> bool:
        return self._loop.station.peer_ended

    @property
    def _unstoppable(self) -> str:
        needs_operator = self.plan.stage == "free" and not self.plan.scripted
        return NO_TERMINAL if needs_operator and not self._loop.station.console.keyboard else ""

    def _read_inputs(self, now: float) -> None:
        deployment, link = self.deployment, self._loop.link
        if imu := link.imu():
            deployment.sensors.on_imu(now, imu)
        if odometry := link.odometry():
            deployment.sensors.on_odometry(now, odometry)
        if contact := link.contact():
            deployment.sensors.on_contact(now, contact)
        if (twist := self._loop.station.twist()) is not None:
            deployment.steering.on_twist(now, twist)

    def _advance_script(self, now: float) -> None:
        """Its timeouts start once the recorder and the console are there, however long those take to start."""
        is_complete = self.monitor.has_recorded and self.monitor.sample.may_run
        if self.script and (is_complete or self._loop.link.steady() - self._started_at > DISCOVERY_TIME):
            self.script.advance(now)

    def _supervise(self, now: float) -> None:
        """Check the guards, and bring the controller and the script into line with them."""
        deployment, link = self.deployment, self._loop.link
        self._read_inputs(now)
        deployment.check_guards(now)
        if self._cut_short:
            deployment.request(now, "lie_down")
            self.script = self.script if self.plan.scripted else None
            if self.script:
                self.script.cut_short(PEER_ENDED)
        if deployment.fault and not self.monitor.controller_fault:  # a stop that is on its way would undo a reset
            link.stop()
        elif not deployment.fault and deployment.starting and self.monitor.controller_fault:
            link.reset()
        if deployment.mode == "passive":  # no steps may be coming
            self._advance_script(now)
        if deployment.mode == "walk" != self._mode:
            self._walked = True
            for fault in (text for text in self.plan.injections if text.startswith("dropout")):
                link.inject(fault)

    def _question(self, waiting: bool) -> str:
        deployment = self.deployment
        if self.plan.scripted:
            return ""
        if deployment.awaits_support:
            return "confirm_support"
        is_asked = self.plan.stage == "free" and not waiting and not deployment.is_sinking
        return NEXT_STEPS.get(deployment.mode, "") if is_asked else ""

    def _activity(self, now: float) -> str:
        deployment = self.deployment
        mode, why = deployment.mode, deployment.stopped_by or (PEER_ENDED if self._cut_short else None)
        notes = [why.message] if why else []
        if deployment.awaits_support:
            notes.append("it balances on the spot until you take its weight in the harness, and confirm that")
        elif mode == "hold" and not self.plan.scripted and not deployment.steering.is_idle(now):
            notes.append(MOVING_COMMAND)
        elif mode == "stand_up" and self.monitor.sample.state == "proving":
            notes.append("nudging the joints, to prove the link and the drives")
        elif deployment.is_proving_sensors:
            notes.append("swaying the base, to prove the sensors")
        return ": ".join(filter(None, [mode.replace("_", " "), "; ".join(notes)]))
