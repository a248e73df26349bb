"""pace-sim2real's parameter vector, in both of its layouts."""

import io
import json
import pickle
import zipfile
from functools import partial

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError, Notice
from pace.export.target import ISAAC_FRICTION, JOINT_TERMS, ExportedModel, Target

AT_REST = 0.01  # rad/s; with this Stribeck speed, stiction acts as PhysX's static friction does

_DYNAMIC_FRICTION = Notice(
    "pace_sim2real_version",
    "use pace-sim2real from 27c364c on; f8ec8b8 sets only static friction, which leaves a moving joint with none",
)


def _write(model: ExportedModel, separate_dynamic_friction: bool) -> tuple[bytes, list[Notice]]:
    """Each term over all joints in turn, the torque's delay in steps, and perhaps dynamic over static friction."""
    static, steps = model["friction"] + model["stiction"], np.round(model["delay"][:1] / model.simulation.step)
    parts = [model["armature"], model["damping"], static, model["bias"], steps]
    if separate_dynamic_friction:
        parts.append(np.divide(model["friction"], static, out=np.ones_like(static), where=static > 0))
    vector, suffix, file = np.concatenate(parts), model.out.suffix.lower(), io.BytesIO()
    if suffix in (".pt", ".pth"):
        _save_tensor(file, vector)
    elif suffix == ".npy":
        np.save(file, vector)
    elif suffix in (".json", ""):
        content = {"joint_order": list(model.joints), "params": vector.tolist(), "sim_dt": model.simulation.step}
        content["separate_dynamic_friction"] = separate_dynamic_friction
        file.write(json.dumps({"version": 1, **content, "notes": list(model.notes)}, indent=2).encode() + b"\n")
    else:
        raise InputError(f"--to pace does not write {suffix} files; name a .pt, .npy or .json file")
    order = Notice("joint_order", f"the values are in this order, which --joints changes: {', '.join(model.joints)}")
    return file.getvalue(), [order, ISAAC_FRICTION, _DYNAMIC_FRICTION]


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


VECTOR = Target(partial(_write, separate_dynamic_friction=False), (*JOINT_TERMS, "bias"), ("torque",), np.round)
VECTOR_WITH_STATIC_FRICTION = Target(
    partial(_write, separate_dynamic_friction=True),
    (*VECTOR.terms, "stribeck"),
    ("torque",),
    np.round,
    stribeck_speed=AT_REST,
)
