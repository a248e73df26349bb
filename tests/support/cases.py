"""A simulated recording on disk, with its model and its true dynamics."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import models, truth

LEG = models.mjcf(models.leg())


@dataclass
class Case:
    model: Path
    file: Path
    arrays: dict
    truth: dict
    rate: int

    @property
    def flags(self):
        return ["--robot", self.model, "--servo-rate", self.rate]

    def variant(self, name, **changes):
        """The same recording with some arrays replaced, or with None left out."""
        path = self.file.with_name(name)
        np.savez(path, **{key: value for key, value in (self.arrays | changes).items() if value is not None})
        return path


def make_case(
    folder,
    xml=LEG,
    name="run",
    seed=0,
    joints=None,
    kp=25.0,
    kd=0.6,
    scale=1.0,
    noise=2e-4,
    delay_position="command",
    dynamics=None,
    target=None,
    rate=200,
    **motion,
):
    random, joints = np.random.default_rng(seed), joints or truth.joint_names(xml)
    true = truth.random_dynamics(random, len(joints), scale) | (dynamics or {})
    target = truth.chirp(len(joints), rate=rate, **motion)[1] if target is None else target
    position = truth.simulate(xml, joints, target, kp, kd, true, 1 / rate, delay_position)
    arrays = {
        "time": np.arange(len(target)) / rate,
        "target": target,
        "position": position + noise * random.standard_normal(position.shape),
        "joints": np.array(joints),
        "kp": kp * np.ones(len(joints)),
        "kd": kd * np.ones(len(joints)),
    }
    (folder / f"{name}.xml").write_text(xml)
    np.savez(folder / f"{name}.npz", **arrays)
    return Case(folder / f"{name}.xml", folder / f"{name}.npz", arrays, true, rate)


def codes(result, code=None):
    """The codes of a command's warnings or, given a code, the (parameter, joint) of each warning with it."""
    if code:
        return {(each["parameter"], each["joint"]) for each in result["warnings"] if each["code"] == code}
    return {each["code"] for each in result["warnings"]}


GO2_JOINTS = [f"{leg}_{joint}_joint" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")]
