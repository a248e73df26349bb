"""Compares all that a trainer has left about one network: its metadata, its configs, and the run's params/env.yaml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from pace.core.yaml_file import read_yaml
from pace.errors import InputError, Notice
from pace.policy.importers import mjlab
from pace.policy.importers.description import Description
from pace.policy.importers.isaac_lab import Articulation
from pace.policy.importers.mjlab import Mjlab, NetworkMetadata
from pace.policy.importers.unitree import TERMS
from pace.policy.interface import spelled, spread
from pace.policy.layout import Numbers

# People round when they write a config: Unitree's have gains to one decimal, and angles to two.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCES = 0.01, {"kp": 0.05, "kd": 0.05, "posture": 0.005, "action scale": 0.005}

# What a source says, by key and then by joint or term. A key that is about the whole policy has the one entry "".
Claims = dict[str, dict[str, Numbers | str]]
_ByPattern = float | dict[str, float] | None


def claims_of(description: Description) -> Claims:
    joints, acting, terms = description.by_joint(), description.acting, description.observation
    return {
        **{key: {name: own[key] for name, own in joints.items()} for key in ("kp", "kd", "posture")},
        "action scale": dict(zip(acting, spread(description.action_scale, len(acting)), strict=True)),
        "action clip": {"": clip[1] if (clip := description.action.clip) else "none"},
        "rate": {"": description.rate},
        "input": {str(at): name for at, name in enumerate(description.joints)},
        "observation": {"": " ".join(term.term for term in terms)},
        "scale": {term.term: term.scale for term in terms},
        "history": {term.term: len(description.steps(term)) for term in terms},
    }


def claims_of_metadata(config: Mjlab, known_joints: Sequence[str]) -> Claims:
    """Only what it states. It lacks the rate, and early releases of mjlab left out the scales and the history."""
    stated = config.parse(NetworkMetadata, dict(config.content))
    joints, terms = stated.joint_names, [mjlab.TERMS.get(name, name) for name in stated.observation_names]

    def by_joint(values: Sequence[float]) -> dict[str, Numbers | str]:
        values = [*values] * len(joints) if len(values) == 1 else values
        return dict(zip(joints, values, strict=True)) if len(values) == len(joints) else {}

    kp, kd = by_joint(stated.joint_stiffness), by_joint(stated.joint_damping)
    with_gains = [name for name in kp if name in kd and (kp[name], kd[name]) != mjlab.MOTOR_GAINS]
    lengths = [max(length, 1) for length in stated.observation_terms_history_length]
    return {
        "kp": {name: kp[name] for name in with_gains},
        "kd": {name: kd[name] for name in with_gains},
        "posture": by_joint(stated.default_joint_pos),
        "action scale": by_joint(stated.action_scale),
        "input": {str(at): name for at, name in enumerate(joints) if name in known_joints},
        "observation": {"": " ".join(terms)} if set(stated.observation_names) <= set(mjlab.TERMS) else {},
        "scale": dict(zip(terms, stated.observation_terms_scale, strict=False)),
        "history": dict(zip(terms, lengths, strict=False)),
    }


def disagreements(ours: Claims, our_name: object, theirs: Claims, their_name: object) -> Iterator[Notice]:
    for key in (our for our in ours if our in theirs):
        shared = (name for name in ours[key] if name in theirs[key])
        if wrong := [name for name in shared if not _agree(key, ours[key][name], theirs[key][name])]:
            sides = (claims[key][wrong[0]] for claims in (ours, theirs))
            one, other = (side if isinstance(side, str) else spelled(side) for side in sides)
            what = f"{key} {wrong[0]}" if key == "input" else f"{key} of {wrong[0]}".removesuffix(" of ")
            more = f" and {len(wrong) - 1} more" if len(wrong) > 1 else ""
            yield Notice("sources_differ", f"{what}{more}: {our_name} has {one} | {their_name} has {other}")


def _agree(key: str, one: Numbers | str, other: Numbers | str) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    if 1 not in (np.size(one), np.size(other)) and np.size(one) != np.size(other):
        return False
    return bool(np.allclose(one, other, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCES.get(key, 0)))


class _Action(BaseModel):
    scale: _ByPattern = None


class _Term(BaseModel):
    scale: Numbers | None = None


class _Environment(BaseModel):
    """As Isaac Lab dumps it."""

    decimation: int
    sim: dict[str, Any]
    scene: dict[str, Any] = {}
    actions: dict[str, _Action | None] = {}
    observations: dict[str, dict[str, Any] | None] = {}


def claims_of_environment(path: Path, joints: Sequence[str]) -> Claims:
    """As much of a run's env.yaml as is laid out in Isaac Lab's way. mjlab's yields only the rate and the action."""
    claims: Claims = {}
    with suppress(ValidationError, re.error):
        run = _Environment.model_validate(read_yaml(path))
        with suppress(TypeError, KeyError, ValueError, ZeroDivisionError):
            claims["rate"] = {"": 1 / run.decimation / float(run.sim.get("dt") or run.sim["mujoco"]["timestep"])}
        if len(actions := list(filter(None, run.actions.values()))) == 1:
            claims["action scale"] = _by_joint(actions[0].scale, joints)
        terms = {
            name: section
            for name, section in (run.observations.get("policy") or {}).items()
            if name in TERMS and section
        }
        claims["scale"] = {TERMS[name]: _Term.model_validate(term).scale or 1 for name, term in terms.items()}
        robot = Articulation.model_validate(run.scene.get("robot"))
        claims |= {"posture": _by_joint(robot.init_state.joint_pos, joints), "kp": {}, "kd": {}}
        for actuator in robot.actuators.values():
            own = list(_by_joint(dict.fromkeys(actuator.joint_names_expr, 0.0), joints))
            claims["kp"] |= _by_joint(actuator.stiffness, own)
            claims["kd"] |= _by_joint(actuator.damping, own)
    return claims


def _by_joint(stated: _ByPattern, joints: Sequence[str]) -> dict[str, Numbers | str]:
    patterns: Mapping[str, float] = {".*": stated} if isinstance(stated, float) else stated or {}
    return {name: value for pattern, value in patterns.items() for name in joints if re.fullmatch(pattern, name)}


def states_normaliser(agent: object) -> bool:
    """Each release of rsl_rl has its own key for that in agent.yaml."""

    def is_set(section: object, *keys: str) -> bool:
        return isinstance(section, dict) and is_set(section.get(keys[0]), *keys[1:]) if keys else section is True

    places = (["empirical_normalization"], ["policy", "actor_obs_normalization"], ["actor", "obs_normalization"])
    return any(is_set(agent, *keys) for keys in places)


def refusal(found: Sequence[Notice]) -> InputError:
    advice = "Correct the one that is wrong, or name the config that holds with `config`"
    return InputError("\n  ".join(["the trainer's files disagree", *(notice.message for notice in found), advice]))
