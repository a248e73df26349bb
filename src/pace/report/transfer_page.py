"""The page of `pace transfer`, and the table that the terminal shares with it."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pace.evaluate import Transfer
from pace.evaluate.transfer_study.trials import Scores
from pace.report.page import write_page

# The heading of each figure, its format, and where it comes from.
FIGURES: dict[str, tuple[str, Callable[[Scores], float | None]]] = {
    "trials": ("{:.0f}", lambda scores: scores.trials),
    "falls": ("{:.0%}", lambda scores: scores.falls),
    "stopped by a guard": ("{:.0%}", lambda scores: scores.stops),
    "velocity error, m/s": ("{:.2f}", lambda scores: scores.velocity_error),
    "yaw rate error, rad/s": ("{:.2f}", lambda scores: scores.yaw_error),
    "time saturated": ("{:.1%}", lambda scores: scores.saturated),
    "power, W": ("{:.0f}", lambda scores: scores.power),
    "cost of transport": ("{:.2f}", lambda scores: scores.cost_of_transport),
    "steps, Hz": ("{:.1f}", lambda scores: float(np.mean(scores.gait.frequency))),
    "feet down": ("{:.0%}", lambda scores: float(np.mean(scores.gait.duty))),
    "feet clear, cm": ("{:.1f}", lambda scores: 100 * float(np.mean(scores.gait.clearance))),
    "touchdown speed, m/s": ("{:.2f}", lambda scores: scores.gait.touchdown_speed),
}
BY_TERM = ("falls", "stopped by a guard", "velocity error, m/s", "time saturated")


def side_by_side(result: Transfer) -> tuple[list[str], list[list[str]]]:
    sides = {"trained on" if result.reference else "the model's own": result.trained_on, "the fit": result.fitted}
    sides |= {"its intervals": result.intervals} if result.intervals else {}
    if result.alternatives:
        sides["worst at these gains"] = max(result.alternatives.values(), key=result.criteria.strain)
    most = result.criteria
    limits = ["", f"{most.failed:.0%}", "with falls", f"{most.velocity_error:.2f}", f"{most.yaw_error:.2f}"]
    limits += [f"{most.saturated:.1%}"]
    limits += [""] * (len(FIGURES) - len(limits))
    rows = [
        [name, *(_cell(name, side) for side in sides.values()), most]
        for name, most in zip(FIGURES, limits, strict=True)
    ]
    return ["", *sides, "at most"], rows


def margin_lines(result: Transfer) -> list[str]:
    lines = []
    for name, margin in result.margins.items():
        factor, unit = (1e3, "ms") if name == "delay" else (100, "% of each drive's effort limit")
        if margin.fails_at is not None:
            size = f"between {margin.bears * factor:g} and {margin.fails_at * factor:g} {unit}"
        else:
            size = f"at least {margin.bears * factor:g} {unit}" if margin.bears else "too close to chance to measure"
        lines.append(f"{name.capitalize()} margin: {size}.")
    return lines


def write_transfer(result: Transfer, path: str | Path) -> None:
    (headings, rows), trained = side_by_side(result), result.policy.metadata.commands
    widest = max((effect.strain for effect in result.by_term.values()), default=0)
    terms = [
        {
            "name": name,
            "bar": max(effect.strain, 0) / max(widest, 1),
            "cells": [_cell(figure, scores) for scores in (effect.alone, effect.without) for figure in BY_TERM],
        }
        for name, effect in result.by_term.items()
    ]
    write_page(
        "transfer.html",
        path,
        result=result,
        verdict=result.verdict(),
        commands=np.transpose(result.command_limits.ends if result.command_limits.shown else trained).tolist(),
        headings=headings,
        rows=rows,
        margins=margin_lines(result),
        terms=terms,
        by_term=BY_TERM,
    )


def _cell(figure: str, scores: Scores) -> str:
    form, read = FIGURES[figure]
    value = read(scores)
    return "–" if value is None or math.isnan(value) else form.format(value)
