"""Fits a bag, and writes dynamics.json and report.html."""

from typing import Any

from pace_ros import launching

ARGUMENTS = {
    "bag": (None, "The bag to fit."),
    "robot": ("", "A robot file or model. By default, the one that the bag carries."),
    "holdout": ("", "Another recording to validate on."),
    "terms": ("auto", "The terms of the model: auto, paper, or names separated by commas."),
    "out": ("", "The folder for the results. By default BAG_fit."),
}


def actions(arguments: launching.Arguments) -> list[Any]:
    fit = launching.pace_node("fit", "", **{name: arguments[name] for name in ARGUMENTS})
    return [launching.discovery(arguments), *launching.last(fit, "the fit")]


def generate_launch_description() -> Any:
    return launching.describe(ARGUMENTS | {"network": launching.NETWORK}, actions)
