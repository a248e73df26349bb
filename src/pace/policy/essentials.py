"""`Essentials`: what it takes to run a `policy.onnx`, read with neither pydantic nor MuJoCo."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from pace.actuator.servo import PROTECTION_BAND, SLIDE_SCALE, Limits
from pace.core.arrays import Floats
from pace.errors import MissingExtensionError
from pace.policy.file import lacks_metadata, open_network, read_entries, read_policy, require_matching
from pace.policy.layout import plain_layout, stored_layout
from pace.policy.network import Network
from pace.policy.spec import Spec, trained_commands

_OF_JOINTS = ("default_posture", "action_scale", "kp", "kd")
_ENTRIES = (
    *("version", "joints", "observation", "interface", *_OF_JOINTS, "limits", "robot"),
    *("policy_rate", "policy_latency", "command_limits", "command_range"),
)


@dataclass(frozen=True)
class Essentials:
    """Arrays follow `joints`."""

    network: Network
    spec: Spec
    joints: list[str]
    kp: Floats
    kd: Floats
    limits: Limits
    rate: float  # Hz
    latency: float  # s
    commands: Floats  # the least and the most, as (2, 3)
    imu_rpy: Sequence[float] | None


def read_essentials(path: Path) -> Essentials:
    network = open_network(read_policy(path), path)
    entries = read_entries(network, _ENTRIES, path)
    try:
        essentials = _essentials(network, entries)
    except MissingExtensionError as error:
        raise MissingExtensionError(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, ArithmeticError, ParseError) as error:
        raise lacks_metadata(network, path, "an entry is missing or damaged, and `pace play` says which") from error
    require_matching(network, essentials.spec.interface, path)
    return essentials


def _essentials(network: Network, entries: Mapping[str, Any]) -> Essentials:
    joints, robot = entries["joints"], entries["robot"]
    if interface := entries.get("interface"):
        layout = stored_layout(interface)
    else:
        layout = plain_layout(joints, "linear_velocity" in dict(entries["observation"]))
    posture, scale, kp, kd = (_finite(entries[name], len(joints)) for name in _OF_JOINTS)
    rate, latency = _finite([entries["policy_rate"], entries["policy_latency"]], 2).tolist()
    spec = Spec(layout, joints, posture, scale, 1 / rate, network.memory)
    commands = _finite(trained_commands(entries["command_limits"], entries.get("command_range")), 2, 3)
    imu_rpy = robot["settings"]["ros"].get("imu_rpy") if robot else None
    limits = _limits(entries["limits"], joints, robot)
    return Essentials(network, spec, joints, kp, kd, limits, rate, latency, commands, imu_rpy)


def _finite(values: Any, *shape: int) -> Floats:
    return np.asarray_chkfinite(values, dtype=float).reshape(shape)


def _limits(stored: Mapping[str, Any], joints: Sequence[str], robot: Mapping[str, Any] | None) -> Limits:
    """A limit that does not exist is stored as None."""
    lower, upper, effort = (
        np.array([none if limit is None else _finite(limit) for limit in stored[name]]).reshape(len(joints))
        for name, none in (("lower", -np.inf), ("upper", np.inf), ("effort_limit", np.inf))
    )
    band = _finite(robot["settings"]["protection_band"] if robot else PROTECTION_BAND)
    slides = _slides(fromstring(robot["mjcf"])) if robot else []
    unit_scale = np.where(np.isin(joints, slides), SLIDE_SCALE, 1)
    return Limits(lower, upper, band * unit_scale, effort, np.full(len(joints), np.inf), effort)


def _slides(mjcf: Element) -> list[str]:
    """The sliding joints of a model. A joint may have its type from a class of defaults."""

    def by_class(parent: Element, inherited: str) -> Iterator[tuple[str, str]]:
        for default in parent.findall("default"):
            kind = next((joint.attrib["type"] for joint in default.findall("joint[@type]")), inherited)
            yield default.get("class", "main"), kind
            yield from by_class(default, kind)

    def within(parent: Element, inherited: str) -> Iterator[str]:
        for element in parent:
            own = element.get("class") or element.get("childclass") or inherited
            if element.tag == "joint" and element.get("type", kinds.get(own)) == "slide":
                yield element.get("name", "")
            yield from within(element, own)

    kinds = dict(by_class(mjcf, "hinge"))
    return [name for world in mjcf.findall("worldbody") for name in within(world, "main")]
