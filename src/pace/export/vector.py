"""pace-sim2real's parameter vector, in both of its layouts."""

import io
import json
import pickle
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.core.arrays import Floats
from pace.errors import InputError, Notice
from pace.export.target import ISAAC_FRICTION, JOINT_TERMS, ExportedModel, Target, substeps_notice

AT_REST = 0.01  # rad/s; with this Stribeck speed, stiction acts as PhysX's static friction does
MAX_JOINTS = 64
DELAY_MODES: dict[str, DelayPosition] = {"command": "command", "effort": "torque"}  # by pace-sim2real's names
_TENSOR_FILES = ["mean/data.pkl", "mean/data/0", "mean/byteorder", "mean/version"]


def _write(model: ExportedModel, separate_dynamic_friction: bool) -> tuple[bytes, list[Notice]]:
    """Each term over all joints in turn, the delay in steps, and perhaps dynamic over static friction."""
    static, steps = model["friction"] + model["stiction"], np.round(model["delay"][:1] / model.simulation.tick)
    parts = [model["armature"], model["damping"], static, model["bias"], steps]
    if separate_dynamic_friction:
        parts.append(np.divide(model["friction"], static, out=np.ones_like(static), where=static > 0))
    vector, suffix, file = np.concatenate(parts), model.out.suffix.lower(), io.BytesIO()
    mode = next(name for name, position in DELAY_MODES.items() if position == model.delay_position)
    if suffix in (".pt", ".pth"):
        _save_tensor(file, vector)
    elif suffix == ".npy":
        np.save(file, vector)
    elif suffix in (".json", ""):
        content = {"joint_order": list(model.joints), "params": vector.tolist(), "sim_dt": model.simulation.tick}
        content |= {"separate_dynamic_friction": separate_dynamic_friction, "delay_mode": mode}
        file.write(json.dumps({"version": 1, "notes": list(model.notes), **content}, indent=2).encode() + b"\n")
    else:
        raise InputError(f"`to='pace'` does not write {suffix} files; name a .pt, .npy or .json file")
    order = Notice("joint_order", f"the values are in this order, which `joints` changes: {', '.join(model.joints)}")
    version = Notice(
        "pace_sim2real_version",
        f'use pace-sim2real 0.2.0 or later, with delay_mode="{mode}" and a max_delay of at least {steps[0]:g}. '
        '0.1.2 has only the mode "effort"; `delay_mode` chooses',
    )
    return file.getvalue(), [order, ISAAC_FRICTION, version, substeps_notice(model)]


def is_vector(path: Path) -> bool:
    """Whether it is an earlier export as .pt or .npy, which have no place for a head."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist() == _TENSOR_FILES
    with suppress(ValueError):
        array = np.lib.format.open_memmap(path, "r")
        return bool(array.ndim == 1 and array.size <= 5 * MAX_JOINTS + 1 and 1 in (array.size % 4, array.size % 5))
    return False


def _save_tensor(file: io.BytesIO, vector: Floats) -> None:
    """As `torch.save` does, for a computer that has no torch."""

    def plain(*values: object) -> bytes:
        return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)

    storage = b"(" + plain("storage") + b"ctorch\nFloatStorage\n" + plain("0", "cpu", len(vector)) + b"tQ"
    arguments = storage + plain(0, (len(vector),), (1,), False) + b"ccollections\nOrderedDict\n)R"
    tensor = b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + arguments + b"tR."
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in zip(
            _TENSOR_FILES, (tensor, vector.astype("<f4").tobytes(), b"little", b"3\n"), strict=True
        ):
            archive.writestr(name, content)


VECTOR = Target(
    partial(_write, separate_dynamic_friction=False), (*JOINT_TERMS, "bias"), ("command",), np.round, has_substeps=True
)
VECTOR_WITH_STATIC_FRICTION = Target(
    partial(_write, separate_dynamic_friction=True),
    (*VECTOR.terms, "stribeck"),
    ("command",),
    np.round,
    stribeck_speed=AT_REST,
    has_substeps=True,
)
