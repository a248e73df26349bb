"""Python modules for mjlab and Isaac Lab, each with an actuator class that runs the drive of `pace.actuator.servo`."""

import math
import re
from typing import Any

import jinja2
import numpy as np

from pace.actuator.servo import limits_with
from pace.actuator.terms import members
from pace.actuator.terms.load import LOAD_TERMS
from pace.core.arrays import Floats
from pace.core.files import printable
from pace.errors import InputError, Notice
from pace.export.target import (
    BASE_TERMS,
    ISAAC_FRICTION,
    JOINT_TERMS,
    LINK_TERMS,
    ExportedModel,
    Target,
    substeps_notice,
)
from pace.robot.links import MIN_SPREAD

_DRIVE_TERMS = (
    *("torque_scale", "torque_offset", "kd_scale", "torque_fade"),
    *("velocity_filter", "target_filter", "target_slew", "joint_delay"),
)
NO_LIMIT = 1e9  # as Isaac Lab writes it


def _write_mjlab(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    """One actuator for each joint. mjlab's encoder reads the angle plus its bias, so the sign turns."""
    names = [name.rpartition("/")[2] for name in model.joints]
    if clashing := [joint for joint, name in zip(model.joints, names, strict=True) if names.count(name) > 1]:
        raise InputError(f"mjlab ignores a name up to its last '/', so it confuses {clashing}; rename them")
    columns = _gains(model) | {
        "effort_limit": model.column("effort_limit").clip(max=NO_LIMIT),
        "armature": model["armature"],
        "frictionloss": model["friction"],
        "viscous_damping": model["damping"],
    }
    named = ("load_friction", "stiction", "stribeck_speed", "mass_scale")
    columns |= {name: model[name] for name in named if name in model.values}
    if (shift := np.column_stack([model[name] for name in members(["link_com"])])).any():
        columns["com_shift"] = shift
    actuators = [
        {
            "target_names_expr": (re.escape(name),),
            **{key: column[at] for key, column in columns.items()},
            "drive": drive,
        }
        for at, (name, drive) in enumerate(zip(names, _drives(model), strict=True))
    ]
    if "base_mass" in model.values:  # on one actuator only, since each would add it
        actuators[0]["base_load"] = np.array([model[name][0] for name in LOAD_TERMS])
    bias = dict(zip(names, -model["bias"], strict=True))
    content = {"actuators": actuators, "bias": bias, "simulation": model.simulation, "min_spread": MIN_SPREAD}
    return _render("mjlab", model, **content), []


def _write_isaac_lab(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    """One group for all joints. Its settings go by regular expressions, but for `drives`."""

    def by_pattern(column: Floats) -> dict[str, float]:
        return dict(zip(map(re.escape, model.joints), column, strict=True))

    settings = _gains(model) | {
        "armature": model["armature"],
        "friction": model["friction"],
        "dynamic_friction": model["friction"],
        "viscous_friction": model["damping"],
    }
    columns: dict[str, Any] = {key: by_pattern(column) for key, column in settings.items()}
    columns["drives"] = dict(zip(model.joints, _drives(model), strict=True))
    limit = by_pattern(model.column("effort_limit").clip(max=NO_LIMIT))
    newton = Notice("isaac_actuators", "from Isaac Lab 3.0 on, give SimulationCfg use_newton_actuators=False")
    module = _render("isaaclab", model, columns=columns, effort_limit=limit, substeps=model.simulation.substeps)
    return module, [ISAAC_FRICTION, newton, substeps_notice(model)]


def _gains(model: ExportedModel) -> dict[str, Floats]:
    """As the drive is given them, with no fitted scale: a policy takes these to the robot."""
    return {"stiffness": model.column("effective_kp"), "damping": model.column("effective_kd")}


def _drives(model: ExportedModel) -> list[dict[str, float]]:
    """For each joint, those of the template's DRIVE_TERMS that act."""
    limits = limits_with(model.robot.limits(model.joints), model.values)
    lined = np.isfinite(limits.no_load_speed) & np.isfinite(limits.stall_torque)
    drives: list[dict[str, float]] = []
    for at in range(len(model.joints)):
        named = ("torque_scale", "torque_offset", "kd_scale", "target_filter", "velocity_filter")
        drive = {name: model[name][at] for name in named if name in model.values}
        if model.target_delay:
            drive["command_delay"] = np.float64(model.target_delay)
        if delay := model["delay"][at]:
            drive[f"{model.delay_position}_delay"] = delay
        if slew := model["target_slew"][at]:
            drive["target_speed"] = 1 / slew
        if lined[at]:
            drive |= {"stall_torque": limits.stall_torque[at], "no_load_speed": limits.no_load_speed[at]}
        drives.append(drive)
    return drives


def _render(target: str, model: ExportedModel, **content: Any) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pace.export"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["literal"] = _literal
    step = model.simulation.tick
    notes = [" ".join(printable(line).split()) for line in model.notes]
    history = math.ceil(max(model["delay"].max(), model.target_delay) / step) + 2
    template = templates.get_template(f"{target}.py.jinja")
    return template.render(notes=notes, step=step, history=history, **content).encode()


def _literal(value: object) -> str:
    """As Python source. Apart from the notes, all of the user's text enters a module here."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, np.ndarray):
        return f"({', '.join(map(_literal, value))})"
    if isinstance(value, np.floating):
        return repr(float(f"{value:.7g}") + 0)
    return repr(value)


ISAAC_LAB = Target(_write_isaac_lab, (*JOINT_TERMS, *_DRIVE_TERMS), ("command", "torque"), has_substeps=True)
MJLAB = Target(
    _write_mjlab,
    (*ISAAC_LAB.terms, *LINK_TERMS, *BASE_TERMS, "bias", "load_friction", "stribeck"),
    ("command", "torque"),
)
