"""The stages from simulation to hardware, and the record that each leaves for a policy."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import BaseModel, ValidationError

from pace import __version__
from pace.core.advice import argument
from pace.core.files import printable, read_record, write_text
from pace.errors import InputError, UnsafeError, explain, suggestion
from pace.policy import Policy
from pace.robot import Robot
from pace.runtime.description import description_sha256
from pace.runtime.ros_control import controller_parameters
from pace.task.command_limits import CommandLimits

FORMAT_VERSION: Final = 1
STAGES = ("sil", "hil", "restrained", "free")
# The keys of the robot file's `ros` section that decide what a policy senses, and that the controller is not given.
SENSING = ("description", "imu_topic", "imu_sensor", "imu_rpy", "odometry_topic", "odometry_twist", "tilt_limit")


class Check(BaseModel):
    name: str
    passed: bool
    text: str  # what was measured, beside what is allowed


class Record(BaseModel):
    version: Literal[1] = FORMAT_VERSION
    pace: str = __version__
    stage: str
    passed: bool
    simulated: bool
    date: str
    policy_sha256: str
    robot_sha256: str  # of its model, firmware note, controller's settings and sensors' settings
    description_sha256: str | None = None  # of the file that `ros.description` names, where that could be read
    bag: str
    waived: list[str]  # the stages skipped, and the mismatches accepted
    checks: list[Check]
    figures: dict[str, Any]


@dataclass(frozen=True)
class Ladder:
    """`folder` holds STAGE.json, and the same as JUnit in STAGE.xml. Each run of a stage replaces its record."""

    folder: Path
    policy: Policy
    robot: Robot

    def require_earlier(self, stage: str, simulated: bool, skip: Sequence[str]) -> None:
        for name in (stage, *skip):
            if name not in STAGES:
                raise InputError(f"unknown stage '{name}'; {suggestion(name, STAGES)}")
        earlier = [name for name in STAGES[: STAGES.index(stage)] if name not in skip]
        if lacking := {name: why for name in earlier if (why := self._lack(name, simulated))}:
            reasons = "; ".join(f"{name} {why}" for name, why in lacking.items())
            raise UnsafeError(
                f"refused: by the records in {self.folder}, {reasons}. "
                f"Run {argument('stage', next(iter(lacking)))} first, or add {argument('skip', [*skip, *lacking])}"
            )

    def write(
        self,
        stage: str,
        simulated: bool,
        bag: str,
        waived: Sequence[str],
        checks: Sequence[Check],
        figures: Mapping[str, Any] | None = None,
    ) -> Record:
        """A rehearsal in simulation is kept apart from what ran on the real robot."""
        record = Record(
            stage=stage,
            passed=all(check.passed for check in checks),
            simulated=simulated,
            date=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            policy_sha256=self.policy.sha256,
            robot_sha256=self._robot_sha256(),
            description_sha256=self._description_sha256,
            bag=bag,
            waived=list(waived),
            checks=list(checks),
            figures=dict(figures or {}),
        )
        path = self.path(stage, simulated)
        write_text(path.with_suffix(".xml"), _junit(record))
        write_text(path, record.model_dump_json(indent=2) + "\n")
        return record

    def command_limits(self) -> CommandLimits | None:
        """Those that passed `sil`, if that ran with this policy and this robot."""
        stored = None if self._lack("sil", True) else self._read("sil", True).figures.get("command_limits")
        try:
            return CommandLimits.model_validate(stored) if stored else None
        except ValidationError as error:
            raise InputError(f"{self.path('sil', True)}: {explain(error)}; run that stage again") from error

    def path(self, stage: str, simulated: bool) -> Path:
        return self.folder / (f"{stage}_rehearsal.json" if simulated and stage in STAGES[2:] else f"{stage}.json")

    def _lack(self, stage: str, simulated: bool) -> str:
        if not self.path(stage, simulated).exists():
            return "has run only in simulation" if self.path(stage, True).exists() else "has not run"
        record = self._read(stage, simulated)
        if record.policy_sha256 != self.policy.sha256:
            return "ran with another policy"
        if record.robot_sha256 != self._robot_sha256():
            return "ran with other settings of the robot"
        if len({record.description_sha256, self._description_sha256} - {None}) > 1:
            return "ran with another ros.description"
        return "" if record.passed else "failed"

    def _read(self, stage: str, simulated: bool) -> Record:
        return read_record(self.path(stage, simulated), Record, FORMAT_VERSION, "run that stage again")

    @cached_property
    def _description_sha256(self) -> str | None:
        return description_sha256(self.robot)

    def _robot_sha256(self) -> str:
        robot = self.robot
        # The inertias follow from the model, and their last digits differ between computers.
        settings = {
            name: controller_parameter
            for name, controller_parameter in controller_parameters(robot).items()
            if not name.endswith(".inertia")
        }
        settings |= robot.ros.model_dump(include=set(SENSING), exclude_defaults=True)
        facts = [robot.model_sha256, robot.firmware, robot.excitation.rate, settings]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _junit(record: Record) -> str:
    name, failures = f"pace.{record.stage}", sum(not check.passed for check in record.checks)
    counts = {"tests": str(len(record.checks)), "failures": str(failures), "errors": "0", "timestamp": record.date[:19]}
    suite = SubElement(suites := Element("testsuites"), "testsuite", counts, name=name)
    for check in record.checks:
        case = SubElement(suite, "testcase", classname=name, name=check.name)
        if not check.passed:
            SubElement(case, "failure", message=printable(check.text))
        SubElement(case, "system-out").text = printable(check.text)
    indent(suites)
    return f"{tostring(suites, 'utf-8', xml_declaration=True).decode()}\n"
