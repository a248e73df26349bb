"""`Plan`: what a deployment is asked to do, refused before anything starts if it must not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pace.core.files import require_writable_folder
from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.policy import Policy, load_policy
from pace.policy.file import policy_file
from pace.policy.policy import DEMO_POLICY
from pace.policy.robot_settings import require_feet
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
    scripted: bool  # a script takes the operator's place, and ends the run
    seconds: float  # of walking, under a script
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


def make_plan(
    policy_path: str | Path | None = None,
    robot: Robot | str = "demo",
    stage: str = "",
    *,
    real: bool = False,
    scripted: bool = False,
    skip: Sequence[str] = (),
    accept: Sequence[str] = (),
    inject: Sequence[str] = (),
    dynamics: Dynamics | None = None,
    ladder: str | Path | None = None,
    seconds: float | None = None,
    torque: float | None = None,
) -> Plan:
    """docs/deploy.md describes the arguments. sil and hil are always `scripted`."""
    scripted = scripted or stage in ("sil", "hil")
    if real and stage not in ("restrained", "free"):
        raise InputError("a real robot needs `stage='restrained'`, and after that `stage='free'`")
    if real and robot == "demo":
        raise InputError("the demo robot exists only in simulation; give your own with `robot='my_robot.yaml'`")
    if robot != "demo" and not policy_path:
        raise InputError("the bundled policy is for the bundled robot; give your own with `policy='walk/policy.onnx'`")
    if set(accept) - {"fit"}:
        raise InputError(f"`accept` is '{','.join(accept)}'; only fit can be accepted")
    check_limits(stage, scripted, inject, seconds, torque)

    file = policy_file(Path(policy_path or DEMO_POLICY).expanduser())
    robot, policy, fit = load_robot(robot) if isinstance(robot, str) else robot, load_policy(file), dynamics
    if real and robot.gain_units == "firmware":
        require_stated_drives(robot, real)
    robot = in_si(robot, policy.metadata.dynamics or fit)
    require_stated_drives(robot, real)
    _require_controller(robot)
    folder = Path(ladder or ladder_of(file)).expanduser()
    policy = as_deployed(policy, robot, folder, fit)
    about = policy.metadata
    require_feet(robot, about.full_interface.feet)
    checks.refuse(
        checks.against_robot(about, robot)
        + checks.against_rate(about, robot, robot.ros.effective_drive, robot.excitation.rate)
        + (checks.against_drivers(about.dynamics) or checks.against_drivers(fit) if real else [])
        + ([] if accept else checks.against_fit(about, robot, fit, real))
    )
    records = Ladder(folder, policy, robot)
    if stage:
        records.require_earlier(stage, not real, skip)
        require_writable_folder(folder, "ladder")
    return Plan(
        stage=stage,
        simulated=not real,
        robot=robot if real else confined(robot),
        policy=policy,
        ladder=records,
        waived=[*skip, *accept],
        scripted=scripted,
        seconds=seconds or WALKING_TIME,
        torque=torque or RESTRAINED_TORQUE,
        injections=inject,
    )


def check_limits(
    stage: str, scripted: bool, inject: Sequence[str], seconds: float | None, torque: float | None
) -> None:
    if inject and stage != "hil":
        raise InputError("`inject` serves only `stage='hil'`")
    for text in inject:
        parse_impairment(text)
    for name, value, low, high in (("seconds", seconds, 5, 3600), ("torque", torque, 0.05, 1)):
        if value is not None and not low <= value <= high:
            raise InputError(f"`{name}` is {value:g}; give a number from {low:g} to {high:g}")
    if torque and stage != "restrained":
        raise InputError(
            "`torque` limits only `stage='restrained'`, and this stage would run at full torque; leave it out"
        )
    if seconds and (not scripted or stage == "restrained"):
        raise InputError("`seconds` is the length of a scripted walk, and would not end this run; leave it out")


def _require_controller(robot: Robot) -> None:
    if robot.ros.controller != "pace":
        raise InputError("a policy needs the protection and damping of PACE's controller; set ros.controller to pace")
