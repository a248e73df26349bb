"""`Plan`: what a deployment is asked to do, refused before anything starts if it must not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pace.core.files import require_writable_folder
from pace.dynamics import load_dynamics
from pace.errors import InputError, UnsafeError
from pace.policy import Policy, load_policy
from pace.policy.policy import DEMO_POLICY, policy_file
from pace.policy.transfer_record import as_deployed, ladder_of
from pace.robot import Robot, load_robot
from pace.robot.firmware_units import in_si
from pace.runtime.deployment import checks
from pace.runtime.drivers.simulated.link import parse_impairment
from pace.runtime.ladder import Check, Ladder, Record
from pace.runtime.ros_control import confined, require_stated_drives, restrained
from pace.task.command_limits import CommandLimits, find_command_limits

WALKING_TIME = 30.0  # s
RESTRAINED_TORQUE = 0.3  # of the effort limit


@dataclass(frozen=True)
class Plan:
    stage: str  # empty to drive the simulated robot by hand
    simulated: bool
    robot: Robot
    policy: Policy
    ladder: Ladder
    waived: Sequence[str]
    seconds: float  # of walking, in sil and hil
    torque: float  # the share of the effort limits, in restrained
    injections: Sequence[str]

    @property
    def controlled(self) -> Robot:
        """The robot as its controller is set up."""
        return restrained(self.robot, self.torque) if self.stage == "restrained" else self.robot

    def command_limits(self) -> CommandLimits:
        """Later stages keep to those that passed `sil`. To find them takes seconds."""
        passed = self.ladder.command_limits() if self.stage != "sil" else None
        return passed or find_command_limits(self.policy, self.robot)

    def record(self, bag: str, found: Sequence[Check], figures: Mapping[str, Any] | None = None) -> Record:
        return self.ladder.write(self.stage, self.simulated, bag, self.waived, found, figures)


def make_plan(arguments: Mapping[str, str]) -> Plan:
    """`arguments` are those of deploy.launch.py. An empty one has its default."""
    given = {name: text for name, text in arguments.items() if text}
    stage, real, source = given.get("stage", ""), given.get("hardware") == "real", given.get("robot", "demo")
    skip, accept, injections = (
        [*filter(None, map(str.strip, given.get(key, "").split(",")))] for key in ("skip", "accept", "inject")
    )
    if real and stage not in ("restrained", "free"):
        raise InputError("a real robot needs stage:=restrained, and after that stage:=free")
    if real and source == "demo":
        raise InputError("the demo robot exists only in simulation; give your own with robot:=my_robot.yaml")
    if source != "demo" and "policy" not in given:
        raise InputError("the bundled policy is for the bundled robot; give your own with policy:=walk/policy.onnx")
    if set(accept) - {"fit"}:
        raise InputError(f"accept is '{given['accept']}'; only fit can be accepted")
    if injections and stage != "hil":
        raise InputError("inject serves only stage:=hil")
    for each in injections:
        parse_impairment(each)
    seconds, torque = (
        _number(given, "seconds", WALKING_TIME, 5, 3600),
        _number(given, "torque", RESTRAINED_TORQUE, 0.05, 1),
    )
    if "torque" in given and stage != "restrained":
        raise InputError("torque limits only stage:=restrained, and this stage would run at full torque; leave it out")
    if "seconds" in given and stage not in ("sil", "hil"):
        raise InputError("seconds ends only stage:=sil or hil, and this run would go on until you end it; leave it out")

    file = policy_file(Path(given.get("policy", DEMO_POLICY)).expanduser())
    robot, policy = load_robot(source), load_policy(file)
    fit = load_dynamics(given["dynamics"]) if "dynamics" in given else None
    if real and robot.gain_units == "firmware":
        require_stated_drives(robot, real)
    robot = in_si(robot, policy.metadata.dynamics or fit)
    require_stated_drives(robot, real)
    _require_controller(robot, stage)
    folder = Path(given.get("ladder", ladder_of(file))).expanduser()
    policy = as_deployed(policy, robot, folder, fit)
    about = policy.metadata
    checks.refuse(
        checks.against_robot(about, robot)
        + checks.against_rate(about, robot, robot.ros.effective_drive, robot.excitation.rate)
        + (checks.against_drivers(about.dynamics) or checks.against_drivers(fit) if real else [])
        + ([] if accept else checks.against_fit(about, robot, fit, real))
    )
    ladder = Ladder(folder, policy, robot)
    if stage:
        ladder.require_earlier(stage, not real, skip)
        require_writable_folder(ladder.folder, "ladder:=")
    return Plan(
        stage,
        not real,
        robot if real else confined(robot),
        policy,
        ladder,
        [*skip, *accept],
        seconds,
        torque,
        injections,
    )


def _require_controller(robot: Robot, stage: str) -> None:
    if robot.ros.controller != "pace":
        raise InputError("a policy needs the protection and damping of PACE's controller; set ros.controller to pace")
    if stage == "free" and robot.ros.drive == "position":
        raise UnsafeError("refused: drives that take only positions cannot damp, so a fault would leave them stiff")


def _number(given: Mapping[str, str], name: str, default: float, least: float, most: float) -> float:
    try:
        if least <= (value := float(given.get(name, default))) <= most:
            return value
    except ValueError:
        pass
    raise InputError(f"{name} is '{given[name]}'; give a number from {least:g} to {most:g}")
