"""Judges a stage from its bag, and leaves its record."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice
from pace.evaluate.sim_to_real import compare_with_simulation
from pace.policy.policy import Metadata
from pace.record import read_recording
from pace.record.io.bag.deployment import read_deployed
from pace.runtime.deployment.checks import max_latency
from pace.runtime.deployment.deployment import Deployment
from pace.runtime.deployment.plan import Plan
from pace.runtime.ladder import Check
from pace.runtime.loop import Outcome
from pace.runtime.messages import LinkStatus, Log
from pace.task.command_limits import CommandLimits
from pace.validate import validate

# A walk's errors may be this multiple of plain simulation's, and this much more; and never more than the last.
WORSE, SLACK, MAX_ERROR = 1.25, 0.02, 0.3
MAX_MISSED = 0.01  # of the steps
CHIRP_MARGIN = 3.0  # times the fit's own error
MIN_CHIRP_LIMIT = 0.003  # rad


Findings = tuple[list[Check], dict[str, Any]]


def of_walk(
    plan: Plan,
    deployment: Deployment,
    bag: Path | None,
    reason: Notice | None,
    walked: bool,
    rate: float,
    link: LinkStatus,
) -> Findings:
    found = [ending(reason), Check(name="walks", passed=walked, text="it did" if walked else "it never did")]
    figures: dict[str, Any] = {}
    if plan.stage == "sil":
        found.append(commands(deployment.limits, plan.policy.metadata))
        figures["command_limits"] = deployment.limits.model_dump()
    if not plan.scripted or not bag:
        return found, figures
    try:
        deployed = read_deployed(bag)
        if deployed is None:
            raise InputError(f"{bag} was not written")
        if plan.stage == "hil":
            figures = timing_figures(deployed.latency, link.round_trip, deployment.timing.missed)
            found += timing(figures, plan.policy.metadata, rate)
        if reason is None:
            scores = compare_with_simulation(deployed, robot=plan.robot).summary()
            figures |= {key: scores[key] for key in ("measured", "simulated", "latency")}
            found += tracking(scores["measured"], scores["simulated"])
    except InputError as error:
        found.append(Check(name="is recorded", passed=False, text=str(error)))
    return found, figures


def of_chirp(plan: Plan, bag: Path | None, reason: Notice | None) -> Findings:
    found, fit = [ending(reason)], plan.policy.metadata.dynamics
    if reason:
        return found, {}
    found.append(Check(name="direction and order", passed=True, text="each joint moved alone, and the right way"))
    if fit is None or bag is None:
        return found, {}
    try:
        errors = validate(plan.robot, read_recording(bag), fit).rms_by_joint
    except InputError as error:
        return [*found, Check(name="is recorded", passed=False, text=str(error))], {}
    return found + chirp(errors, fit), {"rms_by_joint": errors}


def conclude(
    plan: Plan, log: Log, fault: Notice | None, bag: Path | None, found: Sequence[Check], figures: Mapping[str, Any]
) -> Outcome:
    """Write the stage's record, and show it."""
    record = plan.record(str(bag or ""), found, figures)
    for check in found:
        log.info(f"{'pass' if check.passed else 'FAIL'}: {check.name}: {check.text}")
    where = "in simulation" if plan.simulated else "on the real robot"
    path = plan.ladder.path(plan.stage, plan.simulated)
    log.info(f"stage {plan.stage} {'PASSED' if record.passed else 'FAILED'} {where}: {path}")
    return Outcome(record.passed, fault, bag, record)


def ending(fault: Notice | None) -> Check:
    return Check(name="ends without a fault", passed=fault is None, text=fault.message if fault else "it did")


UNFINISHED = ending(Notice("cut_off", "the run did not finish"))


def commands(limits: CommandLimits, policy: Metadata) -> Check:
    text = limits.describe(policy) + ("" if limits.shown else "; even so it trips a guard, so train it further")
    return Check(name="bears its commands", passed=limits.shown, text=text)


def tracking(measured: Mapping[str, Any], simulated: Mapping[str, Any]) -> list[Check]:
    """Both hold the errors of one sequence of commands."""
    found = []
    for key, unit in (("velocity_error", "m/s"), ("yaw_error", "rad/s")):
        error, limit = measured[key], min(WORSE * simulated[key] + SLACK, MAX_ERROR)
        if key == "velocity_error" and np.isnan(error):  # a driver need not give the base's velocity
            continue
        text = f"{error:.3f} {unit} | at most {limit:.3f}; in plain simulation it is {simulated[key]:.3f}"
        found.append(Check(name=key.replace("_", " "), passed=bool(error <= limit), text=text))
    return found


def timing_figures(latency: Floats, link: Sequence[float], missed: int) -> dict[str, Any]:
    """`latency` is of each step. `link` is the median, and the 99th percentile, of the simulator's round trip."""
    latency = latency[np.isfinite(latency)]
    if not len(latency) or not link:
        return {}
    return {
        "policy_latency": float(np.median(latency)),
        "link_latency": link[0],
        "end_to_end_latency": float(np.median(latency)) + link[0],
        "jitter": float(np.percentile(latency, 99) - np.median(latency)) + link[1] - link[0],
        "steps": len(latency),
        "missed_deadlines": missed,
    }


def timing(figures: Mapping[str, Any], policy: Metadata, rate: float) -> list[Check]:
    """The link stands for the drives' bus, whose delay the fit found; no link can answer within less than a cycle."""
    if not figures:
        return [Check(name="end-to-end latency", passed=False, text="no step was answered")]
    limit = max_latency(policy, rate) + max(fitted_delay(policy.dynamics), 1 / rate) + 0.5 / rate
    latency, jitter, missed, steps = (
        figures[key] for key in ("end_to_end_latency", "jitter", "missed_deadlines", "steps")
    )
    parts = f"policy {figures['policy_latency'] * 1e3:.1f}, link {figures['link_latency'] * 1e3:.1f}"
    period = 1 / policy.policy_rate
    return [
        Check(name=name, passed=passed, text=text)
        for name, passed, text in (
            ("end-to-end latency", latency <= limit, f"{latency * 1e3:.1f} ms ({parts}) | at most {limit * 1e3:.1f}"),
            ("jitter", jitter <= period, f"{jitter * 1e3:.1f} ms | at most {period * 1e3:.1f}"),
            ("missed deadlines", missed <= MAX_MISSED * steps, f"{missed} of {steps} | at most {MAX_MISSED:.0%}"),
        )
    ]


def fitted_delay(dynamics: Dynamics | None) -> float:
    return float(np.min(dynamics.values(dynamics.joints).get("delay", 0))) if dynamics else 0.0


def chirp(errors: Mapping[str, float], fit: Dynamics) -> list[Check]:
    """`errors` are each joint's RMS between the chirp and its replay with the fit."""
    limit = max(CHIRP_MARGIN * (fit.rms.get("holdout") or fit.rms.get("train") or 0), MIN_CHIRP_LIMIT)
    advice = "; its gains, firmware or load have changed, so excite and fit again"
    return [
        Check(
            name=f"{joint} follows the fit",
            passed=error <= limit,
            text=f"{error * 1e3:.2f} mrad | at most {limit * 1e3:.2f}" + advice * (error > limit),
        )
        for joint, error in errors.items()
    ]
