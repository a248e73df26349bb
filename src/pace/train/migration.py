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


def from_version_3(content: dict[str, Any]) -> dict[str, Any]:
    """Version 3 ran Adam, exported its latest weights, and had no finish but that of the entropy."""
    old, networks = content["settings"], content["networks"]
    if old["agile"]:
        _widen_critic(content, 3)
    settings = old | {
        "curriculum": "speed and stairs" if old["agile"] else "tiles",
        "groups": 1,
        "optimizer": "adam",
        "mixed_precision": False,
        "centred_rewards": False,
        "averaging": 1,
        "final_std": 0.12 if old.get("quiet_from") else None,
        "finish_centre": old["entropy_centre"],
        "final_energy": 1.0,
        "lifting_weight": 0.0,
        "standing_weight": 0.0,
        "hint_weight": (old["hint_weight"], 0.0),
        "kl": (old["kl"], old["kl"]),
        "error_weight": 0.0,
        "standing_share": 0.08,
        "slow_share": 0.0,
        "narrowest": 1.0,
        "foot_scan": (),
    }
    layers = {key.removeprefix("mlp."): value for key, value in networks["actor_state_dict"].items() if "mlp." in key}
    world = content["world"] | {
        "push_limit": torch.tensor(0.5),
        **dict.fromkeys(("bearing", "stalled"), torch.zeros(())),
    }
    stretches = dict.fromkeys(("flat_stretch", "finish_stretch", "daring"), 1.0)
    return content | {
        "version": 4,
        "scales": content["scales"] | stretches | {"clock_stops_below": None},
        "settings": settings,
        "networks": networks | {"averaged_state_dict": layers},
        "groups": [{"world": world, "random": content["random"], "observation": content["observation"]}],
        "mean_reward": 0.0,
        "best": None,
    }


def _widen_critic(content: dict[str, Any], added: int) -> None:
    """For further inputs at its end, which have no weight yet."""
    networks, pad = content["networks"], torch.nn.functional.pad
    critic = networks["critic_state_dict"]
    shape = critic["mlp.0.weight"].shape
    fills = {"mlp.0.weight": 0, "obs_normalizer._mean": 0, "obs_normalizer._var": 1, "obs_normalizer._std": 1}
    for key, fill in fills.items():
        critic[key] = pad(critic[key], (0, added), value=fill)
    for moments in networks["optimizer_state_dict"]["state"].values():
        moments |= {key: pad(moment, (0, added)) for key, moment in moments.items() if moment.shape == shape}
    content["observation"]["critic"] = pad(content["observation"]["critic"], (0, added))


MIGRATIONS = {1: from_version_1, 2: from_version_2, 3: from_version_3}
