"""`Policy`: a network, and all that is needed to run it."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import MissingExtensionError, explain, missing_extension
from pace.policy.file import (
    BUNDLED_POLICIES,
    lacks_metadata,
    open_network,
    policy_file,
    read_entries,
    read_policy,
    require_matching,
)
from pace.policy.interface import Interface, plain_interface
from pace.policy.network import Network
from pace.policy.spec import Spec, trained_commands
from pace.robot import Robot

LIMITS = ("lower", "upper", "effort_limit", "velocity_limit")
LATENCY_RANGE = (0.5, 1.5)  # of `policy_latency`, in training
DEMO_POLICY = BUNDLED_POLICIES["demo"]
_SINCE_VERSION_2 = ("interface", "command_range", "imported")

Command = tuple[float, float, float]


class Origin(BaseModel):
    """Where an imported policy came from."""

    format: str
    network: str  # the file's name
    sha256: str


class Metadata(BaseModel):
    """Each field is one entry of the ONNX file's metadata, as JSON. Lists follow `joints`.

    A policy is written as the oldest version that can hold it, which programs on robots may already read.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: Literal[1, 2, 3] = 1
    joints: list[str]
    observation: list[tuple[str, int]]
    default_posture: list[float]
    action_scale: list[float]  # a target is the posture plus this times the action
    kp: list[float]
    kd: list[float]
    policy_rate: float = Field(ge=1, le=1000)
    servo_rate: float | None  # None for drives with a fast loop of their own
    limits: dict[str, list[float | None]]  # by the names in LIMITS
    command_limits: Command
    policy_latency: float = Field(ge=0, le=0.1)
    firmware: str
    dynamics_sha256: str | None
    dynamics: Dynamics | None
    robot: dict[str, Any] | None  # see `pace.robot.snapshot`
    training: dict[str, Any]
    interface: Interface | None = None  # where it is not the plain one
    command_range: tuple[Command, Command] | None = None  # the least and the most, where they are not ± the limits
    imported: Origin | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.joints)
        if set(self.limits) != set(LIMITS) or len(set(self.joints)) != count:
            raise ValueError("its limits are incomplete, or it names a joint twice")
        lists: tuple[list[Any], ...] = (
            self.default_posture,
            self.action_scale,
            self.kp,
            self.kd,
            *self.limits.values(),
        )
        if any(len(entry) != count for entry in lists):
            raise ValueError("a list does not have one entry for each joint")
        interface = self.full_interface
        if self.observation != interface.layout or not set(interface.joints) <= set(self.joints):
            raise ValueError("its observation layout is unknown")
        if self.version == 1 and any(getattr(self, name) for name in _SINCE_VERSION_2):
            raise ValueError("it has entries that version 1 lacks")
        if self.interface and self.version < self.interface.version:
            raise ValueError(f"its interface has entries that version {self.version} lacks")
        return self

    @property
    def full_interface(self) -> Interface:
        return self.interface or plain_interface(self.joints, "linear_velocity" in dict(self.observation))

    @property
    def commands(self) -> Floats:
        """The least and the most vx, vy and wz that it was trained on, as `(2, 3)`."""
        return trained_commands(self.command_limits, self.command_range)

    def command_at(self, shares: Floats) -> Floats:
        """Shares are `(..., 3)`: 1 is the most that it was trained on, -1 the least, and 0 standing."""
        least, most = self.commands
        return np.asarray(np.where(shares < 0, -shares * least, shares * most) + 0.0)

    def entries(self) -> dict[str, str]:
        content = self.model_dump(mode="json", exclude=set(_SINCE_VERSION_2) if self.version == 1 else None)
        return {name: json.dumps(value) for name, value in content.items()}


def joint_entries(robot: Robot, joints: Sequence[str]) -> dict[str, Any]:
    """The entries of `Metadata` that describe these joints of a robot."""
    posture, kp, kd = (robot.column(key, joints).tolist() for key in ("posture", "effective_kp", "effective_kd"))
    limits = {
        name: [limit if math.isfinite(limit) else None for limit in robot.column(name, joints).tolist()]
        for name in LIMITS
    }
    return {"joints": list(joints), "default_posture": posture, "kp": kp, "kd": kd, "limits": limits}


@dataclass(frozen=True, eq=False)
class Policy:
    metadata: Metadata
    network: Network
    content: bytes = b""  # of its file

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def spec(self) -> Spec:
        about = self.metadata
        posture, scale = np.array(about.default_posture), np.array(about.action_scale)
        return Spec(about.full_interface, about.joints, posture, scale, 1 / about.policy_rate, self.network.memory)

    def decide(self, observation: NDArray[np.float32], memory: NDArray[np.float32] | None = None) -> Floats:
        """The network's action, for an observation of `(robots, observations)` and the `Stepper`'s memory."""
        return self.network(observation, memory)

    def on(self, fit: Dynamics) -> "Policy":
        """As if it had been trained on this fit, once it has been shown to walk on it. Its file stays the same."""
        changes = {"dynamics": fit, "dynamics_sha256": fit.sha256(), "servo_rate": fit.simulation.servo_rate}
        changes["firmware"] = fit.made_from.get("firmware") or self.metadata.firmware
        return replace(self, metadata=self.metadata.model_copy(update=changes))


def load_policy(path: str | Path = DEMO_POLICY) -> Policy:
    """Read a policy.

    Args:
        path: A `policy.onnx`, the folder of a training, or one of the bundled robot's: "demo", the default, or "agile".

    Raises:
        InputError: The file is missing, damaged, of a newer format, or lacks PACE's metadata.
    """
    path = policy_file(path)
    return parse_policy(read_policy(path), path)


def parse_policy(data: bytes, path: Path) -> Policy:
    """`path` is where it came from."""
    network = open_network(data, path)
    try:
        metadata = Metadata.model_validate(read_entries(network, Metadata.model_fields, path))
    except ValidationError as error:
        if missing := missing_extension(error):
            raise MissingExtensionError(f"{path}: {missing}") from error
        raise lacks_metadata(network, path, explain(error)) from error
    require_matching(network, metadata.full_interface, path)
    return Policy(metadata, network, data)
