"""The candidates whose replays make a Jacobian. Limbs are independent, so one candidate probes a parameter of each."""

from dataclasses import dataclass

import numpy as np

from pace.arrays import Floats, Ints, Mask
from pace.fit.space import SHARED, Space
from pace.terms import TERMS, gear

# The finite-difference step, in resolutions. At 1e-2 its truncation error stalls a fit with a torque scale.
PROBE = 1e-4
IMPACT_PROBE = 0.02  # where there is play: a step that moves only a few impacts by a tick would see just those


@dataclass(frozen=True)
class LimbProbes:
    """Arrays have a row for each of the limb's columns of the Jacobian."""

    parameters: Ints
    candidates: Ints
    seen_on: Mask  # (columns, the limb's joints)


@dataclass(frozen=True)
class Probes:
    vectors: Floats  # (candidates, parameters); the first is the origin
    steps: Floats  # (parameters, parameters) how each parameter's probe moves the vector
    limbs: list[LimbProbes]


def plan_probes(space: Space, limbs: tuple[Ints, ...], origin: Floats, free: Mask, screening: bool) -> Probes:
    """In a `screening`, some terms are tried on all joints at once, and each joint's change is put down to its own."""
    size = IMPACT_PROBE if gear(space.values(origin), (len(space.joints),)).play.any() else PROBE
    steps = np.diag(size * space.resolution(origin) * np.where(origin > (space.low + space.high) / 2, -1, 1))
    # A term that shows only at a finite size is tried at that size, with the armature that it mimics put back.
    armature, asleep = np.flatnonzero(space.of(["armature"])), space.asleep(origin)
    for index in np.flatnonzero(free & asleep):
        steps[index, index] = space.telling[index]
        if len(armature) and free[its := armature[space.joint[index]]]:
            steps[index, its] = space.telling[index] * space.mimicked_armature[index]
    at_once = free & asleep & space.of(name for name in space.terms if screening and TERMS[name].screened_at_once)
    shared = np.flatnonzero(free & (space.limb == SHARED) & ~space.idle(origin))
    together = list(dict.fromkeys(space.term[at_once]))

    planned = []
    for number, joints in enumerate(limbs):
        wide, alone = (np.flatnonzero(each & (space.limb == number)) for each in (at_once, free & ~at_once))
        candidates = (
            1 + np.arange(len(shared)),
            [1 + len(shared) + together.index(name) for name in space.term[wide]],
            1 + len(shared) + len(together) + np.arange(len(alone)),
        )
        parameters = np.concatenate([shared, wide, alone])
        seen_on = ~at_once[parameters, None] | (space.joint[parameters, None] == joints)
        planned.append(LimbProbes(parameters, np.concatenate(candidates).astype(int), seen_on))
    vectors = np.tile(origin, (1 + max(each.candidates.max(initial=0) for each in planned), 1))
    vectors[1 : 1 + len(shared)] += steps[shared]
    for each in planned:
        np.add.at(vectors, each.candidates[len(shared) :], steps[each.parameters[len(shared) :]])
    return Probes(vectors, steps, planned)
