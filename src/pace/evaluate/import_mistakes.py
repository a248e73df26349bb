"""The usual mistakes in a policy's config. Each is undone in turn, to find the one after which the policy walks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.dynamics import Dynamics
from pace.errors import InputError, listing
from pace.evaluate.sim_to_sim import SimToSim, check_sim_to_sim
from pace.policy import Policy
from pace.policy.importers.description import Description
from pace.policy.importers.motors import breadth_first
from pace.policy.importers.onnx_file import has_normaliser
from pace.policy.importers.source import metadata_of
from pace.policy.interface import spelled, spread
from pace.policy.layout import Numbers
from pace.policy.network import Network
from pace.robot import Robot
from pace.robot.model import tree

MAX_ERROR_LEFT = 0.85  # of the walk's error, by a correction that mends it
# What trainers multiply each term by. The first is legged_gym's.
USUAL_SCALES: dict[str, Sequence[Numbers]] = {
    "linear_velocity": (2, 1),
    "angular_velocity": (0.25, 1),
    "gravity": (1, GRAVITY, -1),
    "command": ([2, 2, 0.25], 1),
    "position": (1,),
    "velocity": (0.05, 1),
    "accelerometer": (1, 1 / GRAVITY, -1),
}
FACTORS = (0.25, 0.5, 2, 4)  # by which the action's scale is tried
# The standard deviation of each term over a training, in SI units. The last action's is that of its target.
USUAL_SPREADS: dict[str, Numbers] = {
    "linear_velocity": [0.45, 0.25, 0.2],
    "angular_velocity": [1.5, 1.0, 0.5],
    "gravity": [0.13, 0.13, 0.05],
    "command": [0.5, 0.25, 0.45],
    "position": 0.22,
    "velocity": 3.0,
}
TARGET_SPREAD = 0.33


@dataclass(frozen=True)
class Correction:
    mistake: str  # what would be wrong, and what to do
    description: Description


@dataclass(frozen=True)
class Mended:
    mistake: str
    walked: SimToSim


def find_mistake(
    policy: Policy, description: Description, robot: Robot, dynamics: Dynamics | None, walked: SimToSim
) -> Mended | None:
    """The correction under which the policy follows its commands best, if that is much better than it `walked`."""
    tried = [
        (_described(policy, correction.description, robot), correction.mistake)
        for correction in corrections(description, robot)
    ]
    if not has_normaliser(policy.content):
        mistake = "the network seems to lack its observation normaliser; export it again, with the normaliser inside"
        tried.append(((_normalised(policy), description.applied_to(robot)), mistake))
    mended = [
        Mended(mistake, check_sim_to_sim(changed[0], dynamics, changed[1], stop_at_a_fall=True))
        for changed, mistake in tried
        if changed
    ]
    better = [
        candidate
        for candidate in mended
        if candidate.walked.keeps_speed and candidate.walked.error < MAX_ERROR_LEFT * walked.error
    ]
    return min(better, key=lambda candidate: candidate.walked.error, default=None)


def _described(policy: Policy, description: Description, robot: Robot) -> tuple[Policy, Robot] | None:
    """The same network under another description; None if that puts a joint's posture outside its limits."""
    try:
        posed = description.applied_to(robot)
    except InputError:
        return None
    return replace(policy, metadata=metadata_of(description, posed, policy.metadata.imported)), posed


def corrections(description: Description, robot: Robot) -> list[Correction]:
    return [*_orders(description, robot), *_scales(description), *_histories(description)]


def usual_orders(joints: Sequence[str], robot: Robot) -> dict[str, list[str]]:
    by_model, isaac_lab = sorted(joints, key=robot.driven.index), breadth_first(robot, joints)
    depth = {name: len(tree.chain(robot.model, robot.model.joint(name).bodyid[0])) for name in joints}
    return {
        "the model's order": by_model,
        "the model's order, with right before left": [robot.joint(name).mirror or name for name in by_model],
        "Isaac Lab's order, from the base outward": isaac_lab,
        "the model's order, from the base outward": sorted(by_model, key=depth.__getitem__),
        "alphabetical order": sorted(joints),
        "this order with left and right exchanged": [robot.joint(name).mirror or name for name in joints],
    }


def _orders(description: Description, robot: Robot) -> Iterator[Correction]:
    joints, seen = description.joints, [description]
    for name, order in usual_orders(joints, robot).items():
        if sorted(order) != sorted(joints):
            continue
        mistake = f"the network seems to have its joints in {name}: {listing(order, 60)}; correct the config"
        # The config's lists may follow the network, or the names that stand beside them.
        for changed in (_renamed(description, order), _rearranged(description, order)):
            if changed not in seen:
                seen.append(changed)
                yield Correction(mistake, changed)


def _renamed(description: Description, order: Sequence[str]) -> Description:
    names = dict(zip(description.joints, order, strict=True))

    def renamed(section: Any) -> Any:
        return section.model_copy(update={"joints": section.joints and [names[joint] for joint in section.joints]})

    parts = {"observation": list(map(renamed, description.observation)), "action": renamed(description.action)}
    return description.model_copy(update=parts | {"joints": list(order)})


def _rearranged(description: Description, order: Sequence[str]) -> Description:
    def moved(section: Any, *keys: str) -> Any:
        lists = {key: own for key in keys if isinstance(own := getattr(section, key), list) and len(own) == len(order)}
        places = [description.joints.index(name) for name in order]
        return section.model_copy(update={key: [own[at] for at in places] for key, own in lists.items()})

    changed: Description = moved(_renamed(description, order), "posture", "kp", "kd", "action_scale")
    return changed.model_copy(update={"action": moved(changed.action, "offset")})


def _scales(description: Description) -> Iterator[Correction]:
    def with_scales(scales: dict[str, Numbers]) -> Description:
        terms = [
            term.model_copy(update={"scale": scales.get(term.term, term.scale)}) for term in description.observation
        ]
        return description.model_copy(update={"observation": terms})

    for term in description.observation:
        for scale in USUAL_SCALES.get(term.term, ()):
            if not np.allclose(term.scale, scale, rtol=0.3):
                sides = (
                    f"the scale of {term.term} seems to be {spelled(scale)}, and the config has {spelled(term.scale)}"
                )
                in_si = term.term == "gravity" and GRAVITY in (scale, *np.round(np.ravel(term.scale), 2))
                unit = (
                    f" (the network takes gravity {'in m/s²' if scale == GRAVITY else 'of unit length, not in m/s²'})"
                )
                yield Correction(f"{sides}{unit * in_si}; correct it", with_scales({term.term: scale}))
    for name, scales in (
        ("legged_gym's", {term: usual[0] for term, usual in USUAL_SCALES.items()}),
        ("all 1", dict.fromkeys(USUAL_SCALES, 1)),
    ):
        terms = [term for term in description.observation if term.term in scales]
        if sum(not np.allclose(term.scale, scales[term.term], rtol=0.3) for term in terms) > 1:
            right = ", ".join(f"{term.term} {spelled(scales[term.term])}" for term in terms)
            mistake = f"the observation's scales seem to be {name}: {right}; correct them"
            yield Correction(mistake, with_scales(dict(scales)))
    for factor in FACTORS:
        scale = np.multiply(description.action_scale, factor).tolist()
        sides = f"the action scale seems to be {spelled(scale)}, and the config has {spelled(description.action_scale)}"
        yield Correction(f"{sides}; correct it", description.model_copy(update={"action_scale": scale}))


def _histories(description: Description) -> Iterator[Correction]:
    steps = [term.steps or description.history.steps for term in description.observation]
    if max(map(len, steps)) == 1:
        return
    terms = [
        term.model_copy(update={"steps": own[::-1]}) for term, own in zip(description.observation, steps, strict=True)
    ]
    mistake = "the history seems to run the other way in time; reverse its steps"
    yield Correction(mistake, description.model_copy(update={"observation": terms}))
    if all(own == steps[0] for own in steps):
        by = "term" if description.history.by == "frame" else "frame"
        history = description.history.model_copy(update={"by": by})
        mistake = f"the history seems to be laid out by {by}, and the config has it by {description.history.by}"
        yield Correction(f"{mistake}; correct it", description.model_copy(update={"history": history}))


class _NormalisedNetwork(Network):
    def __init__(self, network: Network, mean: Floats, deviation: Floats) -> None:
        self._network, self._mean, self._deviation, self.memory = network, mean, deviation, network.memory

    def __call__(self, observation: NDArray[np.float32], memory: NDArray[np.float32] | None = None) -> Floats:
        return self._network(((observation - self._mean) / self._deviation).astype(np.float32), memory)


def _normalised(policy: Policy) -> Policy:
    """With the usual statistics in place of its own, which are lost. On those, a robust policy walks."""
    spec, means, deviations = policy.spec, [], []
    middle = policy.metadata.commands.mean(axis=0)
    usual_means = {"gravity": np.array([0, 0, -1]), "command": middle, "linear_velocity": middle * [1, 1, 0]}
    acting_scale = np.abs([spec.action_scale[policy.metadata.joints.index(name)] for name in spec.interface.acting])
    for term in spec.interface.observation:
        scale = np.array(spread(term.scale, spec.interface.size(term)))
        usual = (
            TARGET_SPREAD / acting_scale.clip(1e-3) if term.term == "last_action" else USUAL_SPREADS.get(term.term, 1)
        )
        means.append(scale * usual_means.get(term.term, 0))
        deviations.append(np.where(scale == 0, 1, np.abs(scale)) * usual)
    mean, deviation = (np.tile(np.concatenate(parts), spec.depth)[spec.order] for parts in (means, deviations))
    return replace(policy, network=_NormalisedNetwork(policy.network, mean, deviation))
