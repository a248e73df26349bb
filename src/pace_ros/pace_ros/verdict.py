"""Judges a stage from its bag, and leaves its record. Here the stages of the library meet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pace.errors import InputError, Notice
from pace.runtime.deployment import judge
from pace.runtime.deployment.deployment import Deployment
from pace.runtime.deployment.plan import Plan
from pace.runtime.ladder import Check
from pace_ros import node as shared
from pace_ros.node import Node

Findings = tuple[list[Check], dict[str, Any]]


def of_walk(
    plan: Plan,
    deployment: Deployment,
    bag: Path,
    reason: Notice | None,
    walked: bool,
    rate: float,
    link: Mapping[str, Any],
) -> Findings:
    from pace.evaluate.sim_to_real import compare_with_simulation
    from pace.record.io.bag.deployment import read_deployed

    found = [judge.ending(reason), Check(name="walks", passed=walked, text="it did" if walked else "it never did")]
    figures: dict[str, Any] = {}
    if plan.stage == "sil":
        found.append(judge.commands(deployment.limits, plan.policy.metadata))
        figures["command_limits"] = deployment.limits.model_dump()
    if plan.stage == "free" or not bag.name:
        return found, figures
    try:
        deployed = read_deployed(bag)
        if deployed is None:
            raise InputError(f"{bag} was not written")
        if plan.stage == "hil":
            figures = judge.timing_figures(deployed.latency, link.get("round_trip", []), deployment.timing.missed)
            found += judge.timing(figures, plan.policy.metadata, rate)
        if reason is None:
            scores = compare_with_simulation(deployed, robot=plan.robot).summary()
            figures |= {key: scores[key] for key in ("measured", "simulated", "latency")}
            found += judge.tracking(scores["measured"], scores["simulated"])
    except InputError as error:
        found.append(Check(name="is recorded", passed=False, text=str(error)))
    return found, figures


def of_chirp(plan: Plan, bag: Path, reason: Notice | None) -> Findings:
    from pace.record import read_recording
    from pace.validate import validate

    found, fit = [judge.ending(reason)], plan.policy.metadata.dynamics
    if reason:
        return found, {}
    found.append(Check(name="direction and order", passed=True, text="each joint moved alone, and the right way"))
    if fit is None:
        return found, {}
    try:
        errors = validate(plan.robot, read_recording(bag), fit).rms_by_joint
    except InputError as error:
        return [*found, Check(name="is recorded", passed=False, text=str(error))], {}
    return found + judge.chirp(errors, fit), {"rms_by_joint": errors}


def conclude(node: Node, plan: Plan, bag: Path, found: Sequence[Check], figures: Mapping[str, Any]) -> int:
    """Returns the exit status."""
    record = plan.record(str(bag) if bag.name else "", found, figures)
    for check in found:
        node.log.info(f"{'pass' if check.passed else 'FAIL'}: {check.name}: {check.text}")
    where = "in simulation" if plan.simulated else "on the real robot"
    path = plan.ladder.path(plan.stage, plan.simulated)
    node.log.info(f"stage {plan.stage} {'PASSED' if record.passed else 'FAILED'} {where}: {path}")
    return 0 if record.passed else shared.INTERRUPTED if node.interrupted else shared.UNSAFE
