"""`run_excitation` and `run_policy`: a whole run through a driver, with no ROS."""

import logging
import math
import re
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.policy import load_policy
from pace.robot import Robot
from pace.robot.snapshot import restore, snapshot
from pace.runtime.attended import Walk
from pace.runtime.deployment.plan import Plan, check_limits, make_plan
from pace.runtime.deployment.program import PolicyRun
from pace.runtime.deployment.restrained import Restrained
from pace.runtime.driver import Driver
from pace.runtime.drivers import make_driver
from pace.runtime.drivers.checked import Description
from pace.runtime.drivers.simulated.driver import SimulatedRobot, for_drives, restored_robot
from pace.runtime.excitation.program import Excitation, ExcitationPlan
from pace.runtime.loop import Outcome
from pace.runtime.messages import Log
from pace.runtime.ros_control import require_stated_drives
from pace.runtime.session import LocalSession, ProcessSession, as_driven_by

_LOG = logging.getLogger("pace")


def run_excitation(
    robot: Robot,
    driver: Driver | str,
    out: str | Path,
    *,
    options: Mapping[str, str] | None = None,
    scale: float = 1.0,
    joints: Sequence[str] | None = None,
    signal: str = "chirp",
    dynamics: Dynamics | None = None,
    log: Log = _LOG,
) -> Outcome:
    """Preview an excitation, play it through a driver under the controller's guards, and record it.

    A real robot needs an operator at this program's terminal, who must see the `log`.

    Args:
        robot: From `load_robot`. Its rate and its kind of drive are replaced by the driver's.
        driver: The name of an installed one, or "FILE.py:CLASS". A simulated one may also be given as an object.
            It is closed at the end.
        out: The bag to make.
        options: For a driver that is given by its name.
        scale: Multiplies every amplitude.
        joints: Those to excite. By default, all.
        signal: "chirp" or, with `dynamics`, "designed".
        dynamics: An earlier fit, for a closer preview.
        log: Gets each step of the run, as a `logging.Logger` would.

    Raises:
        InputError: An argument cannot be used, or the driver does not match the robot.
        UnsafeError: The preview is not safe, or nobody could stop the robot.
    """
    with _open(driver, options, Path(out), log) as session:
        robot, simulated = as_driven_by(robot, session.driver), session.driver.simulated
        require_stated_drives(robot, real=not simulated)
        plan = ExcitationPlan(robot, scale, joints, signal, dynamics, not simulated, simulated)
        return session.run(Excitation(plan), robot, Walk())


def run_policy(
    policy: str | Path,
    stage: str,
    *,
    robot: Robot | None = None,
    driver: Driver | str | None = None,
    options: Mapping[str, str] | None = None,
    out: str | Path | None = None,
    seconds: float | None = None,
    command: Sequence[float] | None = None,
    torque: float | None = None,
    dynamics: Dynamics | None = None,
    true_dynamics: Dynamics | None = None,
    ladder: str | Path | None = None,
    skip: Sequence[str] = (),
    accept: Sequence[str] = (),
    log: Log = _LOG,
) -> Outcome:
    """Run one stage of the ladder under the controller's guards, and leave its record.

    A real robot needs an operator at this program's terminal, who must see the `log`. In simulation a script takes
    the operator's place.

    Args:
        policy: A `policy.onnx`, the folder of a training, or "demo" or "agile".
        stage: "sil", "hil", "restrained" or "free".
        robot: By default the one that the policy carries.
        driver: As for `run_excitation`. By default PACE's simulated robot, with the policy's fit.
        options: For a driver that is given by its name.
        out: The bag to make. By default one in bags/.
        seconds: Of walking. By default 30 in simulation, and on a real robot until the operator ends it.
        command: The vx, vy and wz at which a real robot walks. By default it steps on the spot.
        torque: In "restrained", the share of the effort limits that is left. By default 0.3.
        dynamics: The robot's current fit. The policy must have been trained on it, or have passed a transfer to it.
        true_dynamics: Those of PACE's simulated robot in "free", to rehearse on one that has changed since its fit.
        ladder: The folder of the stages' records. By default beside the policy.
        skip: Earlier stages that need not have passed.
        accept: ["fit"] runs a policy that was not trained on this robot's fit and model.
        log: Gets each step of the run, as a `logging.Logger` would.

    Raises:
        InputError: An argument cannot be used, or the driver does not match the robot.
        UnsafeError: The policy does not fit the robot, an earlier stage has not passed, or nobody could stop it.
    """
    if not stage:
        raise InputError("give the `stage`: sil, hil, restrained or free")
    if true_dynamics and (driver or stage != "free"):
        raise InputError("`true_dynamics` changes PACE's simulated robot; give it with `stage='free'` and no `driver`")
    if not (robot or (embedded := load_policy(policy).metadata.robot)):
        raise InputError("the policy does not carry its robot; give a robot file or a model with `robot`")
    stated = robot or restore(embedded)
    name = re.sub(r"[^\w-]", "_", f"{stated.name}_{stage}") + time.strftime("_%Y-%m-%d_%H-%M-%S")
    bag = Path(out or Path("bags", name))
    check_limits(stage, scripted=True, inject=(), seconds=seconds, torque=torque)

    def planned(about: Description | None) -> Plan:
        real = about is not None and not about.simulated
        _check_operation(stage, real, command)
        driven = as_driven_by(stated, about) if about else stated
        if real:
            _require_same_loop(stated, driven)
        return make_plan(
            policy,
            driven,
            stage,
            real=real,
            scripted=not real,
            seconds=None if real else seconds,
            torque=torque,
            dynamics=dynamics,
            ladder=ladder,
            skip=skip,
            accept=accept,
        )

    def run(session: LocalSession | ProcessSession, plan: Plan) -> Outcome:
        program = Restrained(plan, has_operator=not plan.simulated) if stage == "restrained" else PolicyRun(plan)
        return session.run(program, plan.controlled, Walk(command or (0.0, 0.0, 0.0), seconds or math.inf))

    if driver:
        with _open(driver, options, bag, log, realtime=stage == "hil") as session:
            return run(session, planned(session.driver))
    with _simulate(plan := planned(None), true_dynamics, bag, log) as session:
        return run(session, plan)


def _open(
    driver: Driver | str, options: Mapping[str, str] | None, bag: Path, log: Log, realtime: bool = False
) -> LocalSession | ProcessSession:
    if isinstance(driver, str):
        return ProcessSession(partial(make_driver, driver, dict(options or {})), bag, log, realtime)
    return LocalSession(driver, bag, log)


def _simulate(plan: Plan, true_dynamics: Dynamics | None, bag: Path, log: Log) -> LocalSession | ProcessSession:
    fit = for_drives(true_dynamics or plan.policy.metadata.dynamics, plan.robot)
    if plan.stage != "hil":
        return LocalSession(SimulatedRobot(plan.robot, fit, grounded=plan.stage != "restrained"), bag, log)
    if (stored := snapshot(plan.robot)) is None:
        raise InputError("this robot's model cannot be passed to another process; run hil with the launch files")
    return ProcessSession(partial(restored_robot, stored, fit), bag, log, realtime=True)


def _check_operation(stage: str, real: bool, command: Sequence[float] | None) -> None:
    if real and stage in ("sil", "hil"):
        raise InputError(f"{stage} runs on the simulated robot; leave out `driver`")
    if command and not (real and stage == "free"):
        raise InputError("`command` steers a real robot in `stage='free'`, and would have no effect; leave it out")
    if command and (len(command) != 3 or not all(map(math.isfinite, command))):
        raise InputError("`command` must be three numbers: vx, vy and wz")


def _require_same_loop(stated: Robot, driven: Robot) -> None:
    """The stages before ran with no driver, at the rate and on the kind of drive that the robot file states."""
    sides = [f"{robot.ros.effective_drive} at {robot.excitation.rate:g} Hz" for robot in (stated, driven)]
    if sides[0] != sides[1]:
        raise InputError(
            f"drives: robot file {sides[0]} | driver {sides[1]}; state the driver's as ros.drive and "
            "excitation.rate in the robot file, give that as `robot`, and run sil and hil with it"
        )
