"""`run_excitation` and `run_policy`: a whole run through a driver, with no ROS."""

import logging
import re
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pace.core.interrupts import deferred_interrupt
from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.policy import load_policy
from pace.robot import Robot
from pace.robot.snapshot import restore
from pace.runtime.deployment.plan import make_plan
from pace.runtime.deployment.program import PolicyRun
from pace.runtime.deployment.restrained import Restrained
from pace.runtime.driver import Driver
from pace.runtime.drivers import CheckedDriver, as_driven_by, require_simulated
from pace.runtime.drivers.simulated.driver import SimulatedRobot, for_drives
from pace.runtime.excitation.program import Excitation, ExcitationPlan
from pace.runtime.local import DriverLink, LocalStation
from pace.runtime.loop import ControlLoop, Outcome, Program
from pace.runtime.messages import Log, SimulatorInfo

_LOG = logging.getLogger("pace")


def run_excitation(
    robot: Robot,
    driver: Driver,
    out: str | Path,
    *,
    scale: float = 1.0,
    joints: Sequence[str] | None = None,
    signal: str = "chirp",
    dynamics: Dynamics | None = None,
    log: Log = _LOG,
) -> Outcome:
    """Preview an excitation, play it through a simulated driver under the controller's guards, and record it.

    Args:
        robot: From `load_robot`. Its rate and its kind of drive are replaced by the driver's.
        driver: It is closed at the end.
        out: The bag to make.
        scale: Multiplies every amplitude.
        joints: Those to excite. By default, all.
        signal: "chirp" or, with `dynamics`, "designed".
        dynamics: An earlier fit, for a closer preview.
        log: Gets each step of the run, as a `logging.Logger` would.

    Raises:
        InputError: An argument cannot be used, or the driver does not match the robot.
        UnsafeError: The preview is not safe, or the driver is not simulated or fails.
    """
    with closing(driver):
        require_simulated(driver)
        robot = as_driven_by(robot, driver)
        plan = ExcitationPlan(robot, scale, joints, signal, dynamics, has_operator=False, expects_simulator=True)
        return _run(Excitation(plan), robot, driver, Path(out), log)


def run_policy(
    policy: str | Path,
    stage: str,
    *,
    robot: Robot | None = None,
    driver: Driver | None = None,
    out: str | Path | None = None,
    seconds: float | None = None,
    torque: float | None = None,
    dynamics: Dynamics | None = None,
    ladder: str | Path | None = None,
    skip: Sequence[str] = (),
    accept: Sequence[str] = (),
    log: Log = _LOG,
) -> Outcome:
    """Run one stage of the ladder in simulation, under the controller's guards, and leave its record.

    Args:
        policy: A `policy.onnx`, the folder of a training, or "demo" or "agile".
        stage: "sil", "restrained" or "free". A script takes the operator's place.
        robot: By default the one that the policy carries.
        driver: A simulated one, which is closed at the end. By default PACE's own, with the policy's fit.
        out: The bag to make. By default one in bags/.
        seconds: Of walking. By default 30.
        torque: In "restrained", the share of the effort limits that is left. By default 0.3.
        dynamics: The robot's current fit. The policy must have been trained on it, or have passed a transfer to it.
        ladder: The folder of the stages' records. By default beside the policy.
        skip: Earlier stages that need not have passed.
        accept: ["fit"] runs a policy that was not trained on this robot's fit and model.
        log: Gets each step of the run, as a `logging.Logger` would.

    Raises:
        InputError: An argument cannot be used, or the driver does not match the robot.
        UnsafeError: The policy does not fit the robot, an earlier stage has not passed, or the driver fails.
    """
    try:
        if stage in ("", "hil"):
            raise InputError(
                "give the `stage` sil, restrained or free; hil needs the launch files' real-time simulator"
            )
        if not (robot or (embedded := load_policy(policy).metadata.robot)):
            raise InputError("the policy does not carry its robot; give a robot file or a model with `robot`")
        robot = robot or restore(embedded)
        if driver:
            require_simulated(driver)
            robot = as_driven_by(robot, driver)
        plan = make_plan(
            policy,
            robot,
            stage,
            scripted=True,
            seconds=seconds,
            torque=torque,
            dynamics=dynamics,
            ladder=ladder,
            skip=skip,
            accept=accept,
        )
        program = Restrained(plan, has_operator=False) if stage == "restrained" else PolicyRun(plan)
        fit = for_drives(plan.policy.metadata.dynamics, plan.robot)
        driver = driver or SimulatedRobot(plan.robot, fit, grounded=stage != "restrained")
        name = re.sub(r"[^\w-]", "_", f"{robot.name}_{stage}") + time.strftime("_%Y-%m-%d_%H-%M-%S")
        return _run(program, plan.controlled, driver, Path(out or Path("bags", name)), log)
    finally:
        if driver:
            driver.close()


def _run(program: Program, robot: Robot, driver: Driver, bag: Path, log: Log) -> Outcome:
    if isinstance(driver, SimulatedRobot):
        link = DriverLink(robot, driver, driver.info)
        station = LocalStation(link, bag, log, driver.on_status)
    else:
        link = DriverLink(robot, CheckedDriver(driver), SimulatorInfo(robot.servo_rate or 0.0))
        station = LocalStation(link, bag, log)
    with deferred_interrupt(lambda: setattr(station, "interrupted", True)):
        return ControlLoop(program, link, station).run()
