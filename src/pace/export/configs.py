"""Actuator settings for Isaac Lab and mjlab, as Python; and pace-sim2real's parameter vector."""

import io
import json
import math
import pickle
import re
import zipfile
from collections.abc import Sequence

import numpy as np

from pace.arrays import Floats
from pace.control import acting_gains, with_fade
from pace.errors import InputError, Notice
from pace.export.target import ExportedModel
from pace.files import printable
from pace.terms import strength

ISAAC_FRICTION = "friction is a torque, as from Isaac Sim 5.0 on; 4.5 takes it for a coefficient, and has no damping"


def _drives(model: ExportedModel) -> dict[str, Floats]:
    """A drive's strength shows in its gains and in its limit."""
    kp, kd = acting_gains(model.values, model.column("effective_kp"), model.column("effective_kd"))
    return {
        "stiffness": kp,
        "damping": kd,
        "effort_limit": (strength(model.values) * model.column("effort_limit")).clip(max=1e9),
        "armature": model["armature"],
    }


def _steps(model: ExportedModel) -> list[int]:
    return [round(delay / model.simulation.step) for delay in model["delay"].tolist()]


def _module(model: ExportedModel, advice: Sequence[str], imports: str, body: Sequence[str]) -> bytes:
    head = [f"# {' '.join(printable(line).split())}" for line in (*model.notes, *advice)]
    return "\n".join([*head, "", imports, "", f"SIM_DT = {model.simulation.step!r}", "", *body, ""]).encode()


def isaac_lab(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    """One group for each delay. Names are regular expressions there."""
    friction = {
        "friction": model["friction"],
        "dynamic_friction": model["friction"],
        "viscous_friction": model["damping"],
    }
    columns, steps, body = _drives(model) | friction, _steps(model), ["ACTUATORS = {"]
    for delay in sorted(set(steps)):
        names = {re.escape(name): at for at, name in enumerate(model.joints) if steps[at] == delay}
        body += [f'    "pace_{delay}": DelayedPDActuatorCfg(', f"        joint_names_expr={list(names)!r},"]
        for key, column in columns.items():
            body += [
                f"        {key}={{",
                *(f"            {name!r}: {column[at]:.6g}," for name, at in names.items()),
                "        },",
            ]
        body += [f"        min_delay={delay},", f"        max_delay={delay},", "    ),"]
    advice = ["Give ACTUATORS to ArticulationCfg, and SIM_DT to the simulation.", f"The {ISAAC_FRICTION}."]
    notices = [Notice("isaac_version", f"the {ISAAC_FRICTION}")]
    if np.isfinite(model.column("no_load_speed")).any():
        notices.append(
            Notice("torque_speed", "a DelayedPDActuator has no torque-speed line, so the robot file's is lost")
        )
    return _module(model, advice, "from isaaclab.actuators import DelayedPDActuatorCfg", [*body, "}"]), notices


def mjlab(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    """One actuator for each joint. mjlab's encoder reads the angle plus its bias, so the sign turns."""
    columns = _drives(model) | {"frictionloss": model["friction"], "viscous_damping": model["damping"]}
    limits, body, kinds = with_fade(model.robot.limits(model.joints), model.values), ["ACTUATORS = ("], set()
    for at, (name, delay) in enumerate(zip(model.joints, _steps(model), strict=True)):
        line = {
            "saturation_effort": strength(model.values) * limits.stall_torque,
            "velocity_limit": limits.no_load_speed,
        }
        lined = all(math.isfinite(each[at]) for each in line.values())
        kinds.add(kind := "DcMotorActuatorCfg" if lined else "IdealPdActuatorCfg")
        body += [f"    {kind}(", f"        target_names_expr=({re.escape(name)!r},),"]
        body += [f"        {key}={column[at]:.6g}," for key, column in (columns | line if lined else columns).items()]
        body += [f"        delay_min_lag={delay},", f"        delay_max_lag={delay},", "    ),"]
    biases = (f"    {name!r}: {0 - bias:.6g}," for name, bias in zip(model.joints, model["bias"], strict=True))
    advice = [
        "Give ACTUATORS to EntityArticulationInfoCfg, and SIM_DT to MujocoCfg, with the Euler integrator.",
        "Write ENCODER_BIAS into the entity's data.encoder_bias, in place of randomising it.",
    ]
    imports = f"from mjlab.actuator import {', '.join(sorted(kinds))}"
    return _module(model, advice, imports, [*body, ")", "", "ENCODER_BIAS = {", *biases, "}"]), []


def pace_sim2real(model: ExportedModel) -> tuple[bytes, list[Notice]]:
    """Each term over all joints in turn, and then the torque's delay in steps."""
    vector = np.concatenate([*(model[name] for name in ("armature", "damping", "friction", "bias")), _steps(model)[:1]])
    order = Notice("joint_order", f"the values are in this order, which --joints changes: {', '.join(model.joints)}")
    suffix, file = model.out.suffix.lower(), io.BytesIO()
    if suffix in (".pt", ".pth"):
        _save_tensor(file, vector)
    elif suffix == ".npy":
        np.save(file, vector)
    elif suffix in (".json", ""):
        content = {"joint_order": list(model.joints), "params": vector.tolist(), "sim_dt": model.simulation.step}
        file.write(json.dumps({"version": 1, **content, "notes": list(model.notes)}, indent=2).encode() + b"\n")
    else:
        raise InputError(f"--to pace does not write {suffix} files; name a .pt, .npy or .json file")
    return file.getvalue(), [order, Notice("isaac_version", f"the {ISAAC_FRICTION}")]


def _save_tensor(file: io.BytesIO, vector: Floats) -> None:
    """As `torch.save` does, for a computer that has no torch."""

    def plain(*values: object) -> bytes:
        return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)

    storage = b"(" + plain("storage") + b"ctorch\nFloatStorage\n" + plain("0", "cpu", len(vector)) + b"tQ"
    arguments = storage + plain(0, (len(vector),), (1,), False) + b"ccollections\nOrderedDict\n)R"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mean/data.pkl", b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + arguments + b"tR.")
        archive.writestr("mean/data/0", vector.astype("<f4").tobytes())
        archive.writestr("mean/byteorder", "little")
        archive.writestr("mean/version", "3\n")
