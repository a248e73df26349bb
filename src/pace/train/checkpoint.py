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
from pace.train.migration import MIGRATIONS
from pace.train.selection import Candidate

FORMAT_VERSION = 4
_PROGRESS = ("iteration", "penalised", "velocity_error", "mean_reward")


def save(learner: Learner, identity: dict[str, Any], seconds: float, path: Path, best: Candidate | None = None) -> None:
    """`identity` is what a training must share with this one to resume it. `best` is that of `Selection`."""
    content = {
        "version": FORMAT_VERSION,
        "identity": identity,
        "settings": asdict(learner.preset),
        "scales": asdict(learner.scales),
        "seconds": seconds,
        "best": best and tuple(best),
        **{name: getattr(learner, name) for name in _PROGRESS},
        "networks": learner.agent.get_state(),
        "on_terrain": learner.environment.scene.terrain is not None,
        "groups": [collector.get_state() for collector in learner.collectors],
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

    @property
    def best(self) -> Candidate | None:
        return Candidate(*self.content["best"]) if self.content["best"] else None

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
        for collector, state in zip(learner.collectors, content["groups"], strict=True):
            collector.set_state(state)
        torch.set_rng_state(content["torch_random"])
        if learner.device == "cuda":
            torch.cuda.set_rng_state_all(content["cuda_random"][: torch.cuda.device_count()])
        return float(content["seconds"])


def load(path: Path) -> Checkpoint:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        while content["version"] in MIGRATIONS:
            content = MIGRATIONS[content["version"]](content)
        version, content["identity"] = content["version"], dict(content["identity"])
    except Exception as error:  # zip, pickle and torch each fail in many ways of their own
        raise InputError(f"{path} is damaged; delete it to start afresh, or choose another `out`") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which this PACE does not read; upgrade PACE")
    return Checkpoint(path, content)
