"""Saves all that a training holds, so that it resumes exactly where it was."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pace.control import DelayLine, Servo
from pace.errors import InputError
from pace.files import whole
from pace.sim.joints import Joints
from pace.sim.senses import Senses
from pace.sim.walkers import Walkers
from pace.train.environment import Environment
from pace.train.learner import Learner

FORMAT_VERSION = 1
_PROGRESS = ("iteration", "penalised", "velocity_error")


def _memory(holder: object, path: str = "") -> Iterator[tuple[str, object, str]]:
    """Each array and counter of the environment and its parts: a key, its holder and its name."""
    for name, value in vars(holder).items():
        if isinstance(value, Environment | Walkers | Senses | Joints | Servo | DelayLine):
            yield from _memory(value, f"{path}{name}.")
        elif (isinstance(value, np.ndarray) and value.dtype.kind in "bif") or name == "_head":
            yield path + name, holder, name


def save(learner: Learner, identity: dict[str, Any], seconds: float, path: Path) -> None:
    world = {key: getattr(holder, name) for key, holder, name in _memory(learner.environment)}
    content = {
        "version": FORMAT_VERSION,
        "identity": identity,
        "seconds": seconds,
        **{name: getattr(learner, name) for name in _PROGRESS},
        "networks": learner.ppo.save(),
        "observation": learner.observation.to_dict(),
        "on_terrain": learner.environment.scene.terrain is not None,
        "world": {key: torch.tensor(each) if isinstance(each, np.ndarray) else each for key, each in world.items()},
        "random": learner.environment.random.bit_generator.state,
        "torch_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state_all() if learner.device == "cuda" else [],
    }
    with whole(path) as draft, draft.open("wb") as file:
        torch.save(content, file)


def resume(learner: Learner, identity: dict[str, Any], path: Path) -> float:
    """Returns the seconds that it had trained for."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        version, made_with = content["version"], dict(content["identity"])
    except Exception as error:  # zip, pickle and torch each fail in many ways of their own
        raise InputError(f"{path} is damaged; delete it to start afresh, or choose another --out") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which this PACE does not read; upgrade PACE")
    if other := [name for name in identity if identity[name] != made_with.get(name)]:
        raise InputError(f"{path.parent} holds a training with another {' and '.join(other)}; choose another --out")
    for name in _PROGRESS:
        setattr(learner, name, content[name])
    if content["on_terrain"]:
        learner.enter_stage()
    learner.ppo.load(content["networks"], None, strict=True)
    learner.observation.update({name: each.to(learner.device) for name, each in content["observation"].items()})
    for key, holder, name in list(_memory(learner.environment)):
        saved = content["world"][key]
        if isinstance(saved, torch.Tensor):
            getattr(holder, name)[...] = saved.numpy()
        else:
            setattr(holder, name, saved)
    learner.environment.random.bit_generator.state = content["random"]
    torch.set_rng_state(content["torch_random"])
    if learner.device == "cuda":
        torch.cuda.set_rng_state_all(content["cuda_random"][: torch.cuda.device_count()])
    return float(content["seconds"])
