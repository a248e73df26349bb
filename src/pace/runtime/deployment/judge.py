"""What a stage must show to pass."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import Notice
from pace.policy.policy import Metadata
from pace.runtime.deployment.checks import max_latency
from pace.runtime.ladder import Check
from pace.task.command_limits import CommandLimits

# A walk's errors may be this multiple of plain simulation's, and this much more; and never more than the last.
WORSE, SLACK, MAX_ERROR = 1.25, 0.02, 0.3
MAX_MISSED = 0.01  # of the steps
CHIRP_MARGIN = 3.0  # times the fit's own error
MIN_CHIRP_LIMIT = 0.003  # rad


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
        text = f"{error:.3f} {unit} | at most {limit:.3f}; without ROS it is {simulated[key]:.3f}"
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
