"""The formats that `export` writes: PACE's own, and each `Exporter` that others add."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pace.core.registry import Registry, instance_of
from pace.errors import Notice
from pace.export import actuators, mjcf, urdf, vector
from pace.export.target import JOINT_TERMS, ExportedModel, Target
from pace.robot import Robot

TargetFor = Callable[[Robot, Sequence[str]], Target]


@dataclass(frozen=True)
class Exporter:
    """A format for another simulator. PACE converts the fit to the `terms` that it has, and reports what that costs."""

    name: str
    write: Callable[[ExportedModel], str | bytes]  # gives the file's content
    terms: tuple[str, ...] = JOINT_TERMS
    has_delay: bool = False  # on the command, by any time. `model["delay"]` then has it


def _target_for(given: Any) -> TargetFor:
    exporter = instance_of(Exporter)(given)

    def write(model: ExportedModel) -> tuple[bytes, list[Notice]]:
        content = exporter.write(model)
        return content.encode() if isinstance(content, str) else content, []

    return lambda *_: Target(write, exporter.terms, ("command",) if exporter.has_delay else ())


_OWN: dict[str, TargetFor] = {
    "mjcf": mjcf.target,
    "urdf": lambda *_: urdf.URDF,
    "isaaclab": lambda *_: actuators.ISAAC_LAB,
    "mjlab": lambda *_: actuators.MJLAB,
    "pace": lambda *_: vector.VECTOR,
    "pace-5n": lambda *_: vector.VECTOR_WITH_STATIC_FRICTION,
}
EXPORTERS = Registry("exporter", _target_for, _OWN.items())
