"""`Policy`: a network, and all that is needed to run it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pace.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import InputError, explain
from pace.files import refuse_newer_format, require_file
from pace.policy.observation import State, layout, observe

FORMAT_VERSION: Final = 1
MAX_BYTES = 256 * 2**20
INPUT, OUTPUT = "observation", "action"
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
    limits: dict[str, list[float | None]]  # lower, upper, effort_limit and velocity_limit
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
        if any(len(each) != count for each in (self.default_posture, self.action_scale, self.kp, self.kd)):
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

    def act(self, state: State, command: Floats, last_action: Floats) -> tuple[Floats, Floats]:
        """The action and the joint targets, for arrays of `(robots, ...)`."""
        about = self.metadata
        posture = np.array(about.default_posture)
        observation = observe(about.observation, state, command, last_action, posture)
        action = self.session.run([OUTPUT], {INPUT: observation})[0].astype(float)
        return action, posture + action * about.action_scale


def load_policy(path: str | Path = DEMO_POLICY) -> Policy:
    """Read a `policy.onnx`, or the one in a training's folder. By default, the bundled robot's."""
    import onnxruntime

    path = Path(path) / "policy.onnx" if Path(path).is_dir() else Path(path)
    require_file(path, MAX_BYTES)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    advice = "give the policy.onnx of a `pace train`"
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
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
    return Policy(metadata, session)
