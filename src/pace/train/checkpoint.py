"""Saves all that a training holds, so that it resumes exactly where it was."""

import io
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from pace.core.files import write_bytes
from pace.errors import InputError
from pace.robot import Robot
from pace.task.presets import Preset
from pace.task.scales import Scales
from pace.train.learner import Learner
from pace.train.migration import from_version_1, from_version_2

FORMAT_VERSION = 3
_PROGRESS = ("iteration", "penalised", "velocity_error")


def save(learner: Learner, identity: dict[str, Any], seconds: float, path: Path) -> None:
    """`identity` is what a training must share with this one to resume it."""
    content = {
        "version": FORMAT_VERSION,
        "identity": identity,
        "settings": asdict(learner.preset),
        "scales": asdict(learner.scales),
        "seconds": seconds,
        **{name: getattr(learner, name) for name in _PROGRESS},
        "networks": learner.agent.get_state(),
        "observation": learner.observation,
        "on_terrain": learner.environment.scene.terrain is not None,
        "world": {name: torch.tensor(array) for name, array in learner.environment.get_state().items()},
        "random": learner.environment.random.bit_generator.state,
        "torch_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state_all() if learner.device == "cuda" else [],
    }
    torch.save(content, buffer := io.BytesIO())  # to a full disk it would fail with an error of its own
    write_bytes(path, buffer.getvalue())


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    content: dict[str, Any]

    def require(self, identity: dict[str, Any]) -> None:
        """Refuses another training than its own."""
        if other := [name for name in identity if identity[name] != self.content["identity"].get(name)]:
            raise InputError(
                f"{self.path.parent} holds a training with another {' and '.join(other)}; choose another `out`"
            )

    def with_its_guesses(self, robot: Robot) -> Robot:
        """The gains, posture and feet that it was started with, where nothing states them and PACE guesses."""
        model, joints, feet, _, kp, kd, posture, *_ = self.content["identity"]["robot"]
        if (model, joints) != (robot.model_sha256, list(robot.driven)):
            return robot
        changed = {joint.name: joint for joint in robot.joints}
        for at, joint in enumerate(map(robot.joint, joints)):
            changed[joint.name] = replace(
                joint,
                effective_kp=kp[at] if joint.kp is None else joint.effective_kp,
                effective_kd=kd[at] if joint.kd is None else joint.effective_kd,
                posture=joint.posture if joint.unsolved_posture is None else posture[at],
            )
        return replace(robot, joints=tuple(changed.values()), feet=tuple(robot.made_from[1].feet or feet))

    def settings(self, current: Preset) -> Preset:
        """Those that it was started with, whatever the preset has become since. A newer setting has today's value."""
        stored = self.content["settings"]
        return replace(current, **{name: stored[name] for name in vars(current) if name in stored})

    def scales(self, current: Scales) -> Scales:
        return replace(current, **self.content["scales"])

    def restore(self, learner: Learner) -> float:
        """Returns the seconds that it had trained for."""
        content = self.content
        for name in _PROGRESS:
            setattr(learner, name, content[name])
        if content["on_terrain"]:
            learner.enter_stage()
        learner.agent.set_state(content["networks"])
        learner.observation.update({name: tensor.to(learner.device) for name, tensor in content["observation"].items()})
        learner.environment.set_state({name: tensor.numpy() for name, tensor in content["world"].items()})
        learner.environment.random.bit_generator.state = content["random"]
        torch.set_rng_state(content["torch_random"])
        if learner.device == "cuda":
            torch.cuda.set_rng_state_all(content["cuda_random"][: torch.cuda.device_count()])
        return float(content["seconds"])


def load(path: Path) -> Checkpoint:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        content = from_version_1(content) if content["version"] == 1 else content
        content = from_version_2(content) if content["version"] == 2 else content
        version, content["identity"] = content["version"], dict(content["identity"])
    except Exception as error:  # zip, pickle and torch each fail in many ways of their own
        raise InputError(f"{path} is damaged; delete it to start afresh, or choose another `out`") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which this PACE does not read; upgrade PACE")
    return Checkpoint(path, content)
