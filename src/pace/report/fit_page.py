"""A fit's `report.html`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pace.actuator.terms import PAPER_TERMS, TERMS
from pace.core.diagnostics import Severity, diagnostic
from pace.dynamics import Dynamics
from pace.errors import Notice
from pace.fit import Fit
from pace.fit.residuals import breakdown
from pace.fit.selection import optional
from pace.fit.verdict import lacks_explanation
from pace.problem.score import rms_by_joint
from pace.report.cleaning import folded
from pace.report.load import load_sentence
from pace.report.numbers import plain, with_interval
from pace.report.page import write_page
from pace.report.plots import plots_within_budget

MAX_CHOICES = 10


def write_report(fit: Fit, path: str | Path) -> None:
    """Write a fit's report: one HTML file that needs no network.

    Args:
        fit: From `pace.fit.fit`.
        path: The file to write.

    Raises:
        InputError: The path cannot be written.
    """
    dynamics = fit.dynamics
    errors = {part: rms_by_joint(fit.traces, "fitted", held) for part, held in (("train", False), ("holdout", True))}
    judged = errors["holdout"] or errors["train"]
    delay = dynamics.parameters.get("delay")
    cleaning, notices = folded(dynamics.warnings, [trace.recording for trace in fit.traces])
    notices.sort(key=lambda notice: -get_args(Severity).index(diagnostic(notice.code).severity))
    is_unexplained = dynamics.verdict and lacks_explanation(dynamics.warnings, dynamics.verdict.causes)
    write_page(
        "fit.html",
        path,
        fit=fit,
        dynamics=dynamics,
        warnings=_grouped([notice for notice in notices if not notice.informs]),
        notes=_grouped([notice for notice in notices if notice.informs and notice.code != "servo_size"]),
        servos=[notice.message for notice in notices if notice.code == "servo_size"],
        cleaning=cleaning,
        breakdown=vars(breakdown(fit.traces)) if is_unexplained else {},
        modelled=_modelled(fit),
        terms=[name for name in dynamics.terms if not TERMS[name].shared],
        shared=[
            name
            for name in dynamics.terms
            if TERMS[name].shared and name != "delay" and not (TERMS[name].of_the_imu or TERMS[name].of_the_base)
        ],
        load=load_sentence(dynamics),
        of_the_imu=[name for name in dynamics.terms if TERMS[name].of_the_imu],
        choices=_choices(fit),
        pairs=_pairs(fit),
        cells=_cells(dynamics),
        errors=errors,
        delay=delay
        and with_interval(*(1e3 * float(np.sum(seconds or 0)) for seconds in (delay.value, delay.low, delay.high))),
        plots={
            "recordings": plots_within_budget(fit.traces),
            "worstJoint": max(judged, key=judged.__getitem__, default=dynamics.joints[0]),
            "convergence": list(fit.convergence),
        },
    )


def _grouped(notices: Sequence[Notice]) -> list[tuple[str | None, list[str]]]:
    """Messages of one kind under a title, where there are several."""
    groups: dict[str, list[str]] = {}
    for notice in notices:
        groups.setdefault(notice.code, []).append(notice.message)
    titles = {code: diagnostic(code).title or f"{messages[0]}; and more like it" for code, messages in groups.items()}
    return [(titles[code] if len(messages) > 2 else None, messages) for code, messages in groups.items()]


def _modelled(fit: Fit) -> dict[str, dict[str, str]]:
    """By term and joint, the values that the model file had, for each term of which it had any."""
    model, joints, found = fit.robot.model, fit.dynamics.joints, dict[str, dict[str, str]]()
    for name in fit.dynamics.terms:
        if field := TERMS[name].model_field:
            values = getattr(model, field)[[model.joint(joint).dofadr[0] for joint in joints]]
            found |= {name: dict(zip(joints, map(plain, values), strict=True))} if values.any() else {}
    return found


def _choices(fit: Fit) -> list[dict[str, Any]]:
    """The best models, and the plainest, in order of their error."""
    shown = [
        choice for at, choice in enumerate(fit.choices) if at < MAX_CHOICES or set(choice.terms) <= set(PAPER_TERMS)
    ]
    return [
        {
            "terms": [*optional(choice.terms), *["the delay on the torque"] * (choice.delay_position == "torque")],
            "rms": choice.rms,
            "believable": choice.plausible,
            "chosen": choice is shown[0],
        }
        for choice in sorted(shown, key=lambda candidate: candidate.rms)
    ]


def _pairs(fit: Fit) -> list[tuple[str, str | None]]:
    """Each joint with its twin, the left one first."""
    robot, joints = fit.robot, fit.dynamics.joints
    pairs: list[tuple[str, str | None]] = []
    for joint in joints:
        twin = robot.joint(joint).mirror
        if twin not in joints or twin is None:
            pairs.append((joint, None))
        elif not any(joint in pair for pair in pairs):
            pairs.append((joint, twin) if robot.leftward(joint) >= robot.leftward(twin) else (twin, joint))
    return pairs


def _cells(dynamics: Dynamics) -> dict[tuple[str, str], dict[str, Any]]:
    flagged = {(notice.parameter, notice.joint): notice.message for notice in dynamics.warnings}
    cells = {}
    for name, parameter in dynamics.parameters.items():
        columns = [
            np.broadcast_to(np.array(end), len(dynamics.joints))
            for end in (parameter.value, parameter.low, parameter.high)
        ]
        for joint, value, low, high in zip(dynamics.joints, *columns, strict=True):
            text, interval = with_interval(value, low, high)
            cells[name, joint] = {"value": text, "interval": interval, "warning": flagged.get((name, joint))}
    return cells
