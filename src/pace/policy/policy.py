"""`Policy`: a network, and all that is needed to run it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pace.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import InputError, explain
from pace.files import refuse_newer_format, require_file
from pace.policy.spec import Spec, layout

FORMAT_VERSION: Final = 1
MAX_BYTES = 256 * 2**20
INPUT, OUTPUT = "observation", "action"
LIMITS = ("lower", "upper", "effort_limit", "velocity_limit")
LATENCY_RANGE = (0.5, 1.5)  # of `policy_latency`, in training
DEMO_POLICY = Path(__file__).parent / "bundled" / "demo.onnx"


class Metadata(BaseModel):
    """Each field is one entry of the ONNX file's metadata, as JSON. Lists follow `joints`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: Literal[1] = FORMAT_VERSION
    joints: list[str]
    observation: list[tuple[str, int]]
    default_posture: list[float]
    action_scale: list[float]  # a target is the posture plus this times the action
    kp: list[float]
    kd: list[float]
    policy_rate: float = Field(ge=1, le=1000)
    servo_rate: float | None  # None for drives with a fast loop of their own
    limits: dict[str, list[float | None]]  # by the names in LIMITS
    command_limits: tuple[float, float, float]
    policy_latency: float = Field(ge=0, le=0.1)
    firmware: str
    dynamics_sha256: str | None
    dynamics: Dynamics | None
    robot: dict[str, Any] | None  # see `pace.robot.snapshot`
    training: dict[str, Any]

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
        if any(len(each) != count for each in lists):
            raise ValueError("a list does not have one entry for each joint")
        if self.observation not in (layout(count, True), layout(count, False)):
            raise ValueError("its observation layout is unknown")
        return self

    def entries(self) -> dict[str, str]:
        return {name: json.dumps(value) for name, value in self.model_dump(mode="json").items()}


@dataclass(frozen=True, eq=False)
class Policy:
    metadata: Metadata
    session: Any  # of onnxruntime
    content: bytes = b""  # of its file

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def spec(self) -> Spec:
        about = self.metadata
        return Spec(about.observation, np.array(about.default_posture), np.array(about.action_scale))

    def decide(self, observation: NDArray[np.float32]) -> Floats:
        """The network's action, for an observation of `(robots, observations)`."""
        return np.asarray(self.session.run([OUTPUT], {INPUT: observation})[0], dtype=float)


def load_policy(path: str | Path = DEMO_POLICY) -> Policy:
    """Read a policy.

    Args:
        path: A `policy.onnx`, or the folder of a training. By default, the bundled robot's policy.

    Raises:
        InputError: The file is missing, damaged, of a newer format, or lacks PACE's metadata.
    """
    path = policy_file(path)
    require_file(path, MAX_BYTES)
    return parse_policy(path.read_bytes(), path)


def policy_file(path: str | Path) -> Path:
    return Path(path) / "policy.onnx" if Path(path).is_dir() else Path(path)


def parse_policy(data: bytes, path: Path) -> Policy:
    """`path` is where it came from."""
    import onnxruntime

    # For a program that imported onnxruntime before PACE, and for Windows builds that ignore the environment.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    advice = "give the policy.onnx of a `pace train`"
    try:
        session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        entries = session.get_modelmeta().custom_metadata_map
        content = {name: json.loads(entries[name]) for name in Metadata.model_fields if name in entries}
    except Exception as error:  # onnxruntime has an exception for each of its status codes
        raise InputError(f"{path} is damaged, or is not ONNX; {advice}") from error
    refuse_newer_format(path, content, FORMAT_VERSION)
    try:
        metadata = Metadata.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path} lacks PACE's metadata ({explain(error)}); {advice}") from error
    ends = [(each.name, each.shape[1:]) for each in (*session.get_inputs(), *session.get_outputs())]
    if ends != [(INPUT, [sum(size for _, size in metadata.observation)]), (OUTPUT, [len(metadata.joints)])]:
        raise InputError(f"the network in {path} does not match its metadata; {advice}")
    return Policy(metadata, session, data)
