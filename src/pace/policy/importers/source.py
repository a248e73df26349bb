"""`Source`: a network of another trainer with its config, and the policy that the two make for a robot."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pace.core.files import sha256
from pace.core.yaml_file import read_yaml
from pace.errors import InputError
from pace.policy.importers import BESIDE_A_NETWORK, ENVIRONMENT_FILES, find_config, onnx_file, read_config, torchscript
from pace.policy.importers.description import AGENT_FILES, Commands, Config, Description, files_beside, read_action_clip
from pace.policy.importers.evidence import (
    Claims,
    claims_of,
    claims_of_environment,
    claims_of_metadata,
    disagreements,
    refusal,
    states_normaliser,
)
from pace.policy.importers.mjlab import Mjlab
from pace.policy.interface import spread
from pace.policy.policy import Metadata, Origin, Policy, joint_entries, parse_policy
from pace.robot import Robot
from pace.robot.snapshot import snapshot


class Source:
    """Until `policy` is called, nothing of the network runs."""

    def __init__(self, network: Path, config: Path | None) -> None:
        self.path, self.is_program = network, torchscript.is_torchscript(network)
        self._model = None if self.is_program else onnx_file.read_onnx(network)
        entries = onnx_file.entries_of(self._model) if self._model else {}
        if "dynamics_sha256" in entries:
            raise InputError(f"{network} is a policy of PACE already; give it to `pace play` or `pace transfer`")
        self._weights = onnx_file.weight_files(self._model, network) if self._model else []
        self.config = read_config(config, entries, network) if config else find_config(network, entries)
        self._entries, self._config_is_named = entries, config is not None

    def describe(self, robot: Robot, motors: Sequence[str] | None, rate: float | None) -> Description:
        """What the config says. Where another source disagrees, that is refused, unless the user named the config."""
        description = self.config.describe(robot, motors, rate)
        ours = claims_of(description)
        if rate is not None:
            del ours["rate"]
        found = [
            notice
            for name, theirs in self._other_sources(robot, motors, description)
            for notice in disagreements(ours, self.config.path, theirs, name)
        ]
        if found and not self._config_is_named:
            raise refusal(found)
        self.config.notices += [replace(notice, message=f"{notice.message}; the first is taken") for notice in found]
        return description

    def _other_sources(
        self, robot: Robot, motors: Sequence[str] | None, description: Description
    ) -> Iterator[tuple[object, Claims]]:
        """One that cannot be read says nothing: the config itself is what must be whole."""
        motors = motors if self.config.numbers_motors else None
        for path in files_beside(self.path, BESIDE_A_NETWORK):
            with suppress(InputError):
                if not path.samefile(self.config.path):
                    yield path, claims_of(read_config(path, self._entries).describe(robot, motors, None))
        if Mjlab.recognises(self._entries) and not isinstance(self.config, Mjlab):
            with suppress(InputError):
                yield f"the metadata of {self.path}", claims_of_metadata(Mjlab(self.path, self._entries), robot.driven)
        for path in files_beside(self.path, ENVIRONMENT_FILES):
            with suppress(InputError):
                if not path.samefile(self.config.path):
                    yield path, claims_of_environment(path, description.joints)
        for path in files_beside(self.path, AGENT_FILES):
            with suppress(InputError):
                if clip := read_action_clip(path):
                    yield path, {"action clip": {"": clip[1]}}

    def normaliser_is_stated_in(self) -> Path | None:
        """The run's agent.yaml, if by that the actor's observations were normalised."""
        for path in files_beside(self.path, AGENT_FILES):
            with suppress(InputError):
                if states_normaliser(read_yaml(path)):
                    return path
        return None

    @property
    def files(self) -> list[Path]:
        return [self.path, *self._weights, *self.config.files]

    def policy(self, description: Description, robot: Robot) -> Policy:
        """`robot` has the description's stance."""
        interface = description.interface()
        if self._model:
            onnx_file.load_weights(self._model, self.path)
        model = self._model or torchscript.convert(self.path, interface)
        origin = Origin(format=self.config.format, network=self.path.name, sha256=sha256([self.path, *self._weights]))
        entries = metadata_of(description, robot, origin).entries()
        return parse_policy(onnx_file.as_policy(model, interface, entries, self.path), self.path)


def open_config(path: Path) -> Config:
    """A config, or the one that belongs to a network."""
    return (
        read_config(path, {}) if path.suffix.lower() in (".yaml", ".yml", ".py", ".xml") else Source(path, None).config
    )


def metadata_of(description: Description, robot: Robot, origin: Origin | None) -> Metadata:
    joints: Sequence[str] = [*description.joints, *(name for name in robot.driven if name not in description.joints)]
    scale = dict(zip(description.acting, spread(description.action_scale, len(description.acting)), strict=True))
    commands = description.commands or Commands()
    ends = np.transpose([commands.vx, commands.vy, commands.wz])
    least, most = np.minimum(ends[0], 0), np.maximum(ends[1], 0)  # whatever it was trained on, it is told to stand
    return Metadata(
        version=description.version,
        **joint_entries(robot, joints),
        observation=description.layout,
        action_scale=[scale.get(name, 0) for name in joints],
        policy_rate=description.rate,
        servo_rate=robot.servo_rate,
        command_limits=np.maximum(-least, most).tolist(),
        policy_latency=robot.policy_latency,
        firmware=robot.firmware,
        dynamics_sha256=None,
        dynamics=None,
        robot=snapshot(robot),
        training={},
        interface=description.interface(),
        command_range=(least.tolist(), most.tolist()),
        imported=origin,
    )
