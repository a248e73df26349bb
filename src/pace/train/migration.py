"""Brings a checkpoint of an earlier format version up to today's."""

from typing import Any

import torch

_SERVO = "walkers.joints.servo."
_RENAMED = {
    **{name: name for name in ("kind", "level", "command", "action", "push", "time", "push_left", "tracked")},
    "down": "down",
    "foot_speeds": "foot_speeds",
    "sensor_bias": "senses.bias",
    "qpos": "walkers.qpos",
    "qvel": "walkers.qvel",
    "reading": "walkers.joints.reading",
    "sensed_velocity": _SERVO + "sensed",
}
_DELAY_LINES = {
    "delayed_actions": "walkers._latency",
    **{f"delayed_{name}": f"{_SERVO}_{name}_delay" for name in ("target", "velocity", "effort", "torque")},
}


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 keyed the world by attribute names, and named no preset. The solver's warm start is left behind."""
    old, settings = content["world"], content["identity"]["preset"]
    world = {name: old[key] for name, key in _RENAMED.items()}
    world["qacc_warmstart"] = torch.zeros_like(world["qvel"])
    world["height"] = old["walkers._centres"][:, 1, 2]
    for name, line in _DELAY_LINES.items():
        if (newest := old.get(f"{line}._head")) is not None:
            world[name] = old[f"{line}._ring"][0].roll(-newest, 0)
    identity = content["identity"] | {"preset": "paper" if settings["exact_physics"] else "laptop"}
    return content | {"version": 2, "identity": identity, "settings": settings, "world": world}


def from_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had one set of scales for every robot, one frame of observation, and the four rewards alone."""
    fixed = {"scaled": False, "collision_weight": (1.0, 1.0), "upright_reward": 0.0, "hint_weight": 0.0}
    settings = (
        content["settings"]
        | fixed
        | {
            "until_it_walks": False,
            "critic_first": 0,
            "agile": False,
            "mirrored": "too",
            "overspeed_weight": (0.0, 0.0),
            "tilt_weight": 0.0,
            "reach": 1.0,
        }
    )
    world = content["world"] | dict.fromkeys(("steps", "frames"), torch.zeros(()))
    identity = content["identity"] | {"history": 1, "joints": content["identity"]["robot"][1], "start": None}
    return content | {"version": 3, "identity": identity, "settings": settings, "world": world, "scales": {}}
