"""Which shapes of a walking robot collide: each with the ground, and each limb's with those of the other limbs."""

from itertools import combinations

import mujoco

from pace.robot.model import tree

GROUND_BIT = 1
LIMB_BITS = 30  # MuJoCo's masks have 32 bits
TOUCHING = 0.002  # m


def collision_masks(model: mujoco.MjModel, data: mujoco.MjData) -> dict[str, tuple[int, int]]:
    """The `contype` and `conaffinity` of each shape, by its name. `data` is in the posture.

    A shape that touches another limb in the posture is too coarse to be believed, and meets only the ground.
    """
    limbs = _limbs(model)
    bits = {
        geom: 2 << number % LIMB_BITS
        for number, limb in enumerate(limbs)
        for geom in range(model.ngeom)
        if limb & tree.chain(model, model.geom_bodyid[geom])
    }
    coarse = {
        geom
        for pair in combinations(bits, 2)
        if bits[pair[0]] != bits[pair[1]] and mujoco.mj_geomDistance(model, data, *pair, TOUCHING, None) < TOUCHING
        for geom in pair
    }
    every = sum(set(bits.values()))
    masks = {geom: (bit, GROUND_BIT | every - bit) for geom, bit in bits.items() if geom not in coarse}
    return {model.geom(geom).name: masks.get(geom, (0, GROUND_BIT)) for geom in range(model.ngeom)}


def _limbs(model: mujoco.MjModel) -> list[set[int]]:
    """The joints of each limb. A waist that carries several limbs is in none, and a closed linkage is one limb."""
    chains = [tree.chain(model, body) for body in range(model.nbody)]
    ends = {frozenset(chain) for chain in chains if not any(chain < other for other in chains)}
    trunk = {joint for one, other in combinations(ends, 2) for joint in one & other if _is_long_fork(one, other)}
    return [set(limb) for limb in tree.limbs(model, trunk)]


def _is_long_fork(one: frozenset[int], other: frozenset[int]) -> bool:
    """Whether both branches are longer than the stem, as arms are on a waist, and as fingers and toes are not."""
    return min(len(one - other), len(other - one)) > len(one & other)
