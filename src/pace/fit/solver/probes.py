"""The steps by which parameters are differentiated, and the replays that take them where the linearised step cannot."""

from dataclasses import dataclass

import numpy as np

from pace.actuator.terms import TERMS, gear
from pace.core.arrays import Floats, Ints, Mask
from pace.fit.solver.space import SHARED, Space

# The finite-difference step, in resolutions. At 1e-2 its truncation error stalls a fit with a torque scale.
PROBE = 1e-4
IMPACT_PROBE = 0.02  # where there is play: a step that moves only a few impacts by a tick would see just those


@dataclass(frozen=True)
class LimbProbes:
    """Arrays have a row for each of the limb's columns of the Jacobian."""

    parameters: Ints
    candidates: Ints
    per_unit: Floats  # (columns, the limb's joints) one over the step, on the joints whose change is put down to it


@dataclass(frozen=True)
class Probes:
    vectors: Floats  # (candidates, parameters); the first is the origin
    limbs: list[LimbProbes]


def probe_steps(space: Space, origin: Floats) -> Floats:
    """Small steps, away from the nearer bound. A term that shows only at a finite size is tried at that size."""
    has_play = gear(space.values(origin), (len(space.joints),)).play.any()
    size = np.where(has_play | space.of(name for name in space.terms if TERMS[name].switches), IMPACT_PROBE, PROBE)
    small = size * space.resolution(origin) * np.where(origin > (space.low + space.high) / 2, -1, 1)
    return np.where(space.zero_gradient(origin), space.probe_value - origin, small)


def plan_probes(space: Space, limbs: tuple[Ints, ...], origin: Floats, wanted: Mask, rough: bool) -> Probes:
    """Limbs are independent, so one replay probes a parameter of each.

    In a `rough` plan, some terms are tried on all joints at once, and each joint's change is put down to its own.
    """
    steps, local = probe_steps(space, origin), [name for name in space.terms if TERMS[name].screened_at_once]
    at_once = wanted & space.zero_gradient(origin) & space.of(local if rough else ())
    shared = np.flatnonzero(wanted & (space.limb == SHARED) & ~space.idle(origin))
    together = list(dict.fromkeys(space.term[at_once]))
    planned = []
    for number, joints in enumerate(limbs):
        wide, alone = (np.flatnonzero(mask & (space.limb == number)) for mask in (at_once, wanted & ~at_once))
        candidates = (
            1 + np.arange(len(shared)),
            [1 + len(shared) + together.index(name) for name in space.term[wide]],
            1 + len(shared) + len(together) + np.arange(len(alone)),
        )
        parameters = np.concatenate([shared, wide, alone])
        seen_on = ~at_once[parameters, None] | (space.joint[parameters, None] == joints)
        planned.append(
            LimbProbes(parameters, np.concatenate(candidates).astype(int), seen_on / steps[parameters, None])
        )
    vectors = np.tile(origin, (1 + max(plan.candidates.max(initial=0) for plan in planned), 1))
    for plan in planned:
        vectors[plan.candidates, plan.parameters] = (origin + steps)[plan.parameters]
    return Probes(vectors, planned)
