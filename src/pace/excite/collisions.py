"""Finds links of a robot that touch each other, by kinematics alone."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from pace.core.arrays import Floats
from pace.robot import Robot
from pace.robot.model import tree
from pace.robot.model.defaults import plain_defaults

THICKNESS = 0.07  # the radius of a stand-in shape, in lengths of its link
TOUCH = 0.002  # m of overlap that a mere touch counts as
Pair = tuple[int, int]


class Collisions:
    """Joints other than `joints` stand where `parked` or their posture says."""

    def __init__(self, robot: Robot, joints: Sequence[str], parked: Mapping[str, float]) -> None:
        self._model, self.guessed_links = _with_shapes(robot)
        model = self._model
        self._data = mujoco.MjData(model)
        for joint in robot.joints:
            self._data.joint(joint.name).qpos = parked.get(joint.name, joint.posture)
        self._angles = [model.joint(name).qposadr[0] for name in joints]
        limb_of = {joint: number for number, limb in enumerate(tree.limbs(model)) for joint in limb}
        self._limb = [limb_of.get(min(tree.chain(model, body), default=-1)) for body in range(model.nbody)]
        self._chains = [tree.chain(model, body) for body in range(model.nbody)]
        self._moving = {model.joint(name).id for name in joints}
        # Passive joints are not moved here, so the shapes beyond one would be misplaced.
        passive = {model.joint(joint.name).id for joint in robot.joints if joint.passive}
        self._misplaced = [bool(chain & passive) for chain in self._chains]
        # Shapes of one limb, or of a limb and the base, often overlap by design.
        self._by_design: set[Pair] = set()
        touching = self.touching(robot.column("posture", joints))
        self._by_design = {pair for pair in touching if len({self._limb[body] for body in pair} - {None}) < 2}
        # Stand-ins that overlap at the model's zero say nothing of the real links.
        guessed = {model.body(name).id for name in self.guessed_links if name}
        self._by_design |= {pair for pair in self.touching(model.qpos0[self._angles]) if guessed.issuperset(pair)}

    def first(self, positions: Floats, parting: bool = False) -> tuple[int, str] | None:
        """The first row at which links touch, and which. With `parting`, those that touch in row 0 may."""
        allowed = self.touching(positions[0]) if parting else set()
        for row, position in enumerate(positions):
            for pair in sorted(self.touching(position) - allowed):
                return row, " and ".join(self._model.body(body).name or f"body {body}" for body in pair)
        return None

    def overlap(self, position: Floats) -> tuple[float, set[str]]:
        """How deep the links are in each other, in m and in all, and the joints between those that are."""
        pairs, model, contacts = self.touching(position), self._model, self._data.contact
        if not pairs:
            return 0.0, set()
        counted = [(min(pair), max(pair)) in pairs for pair in model.geom_bodyid[contacts.geom].tolist()]
        between = set().union(*(self._chains[one] ^ self._chains[other] for one, other in pairs))
        return float(np.sum(TOUCH - contacts.dist[counted])), {model.joint(joint).name for joint in between}

    def touching(self, position: Floats) -> set[Pair]:
        """As body ids."""
        model, data = self._model, self._data
        data.qpos[self._angles] = position
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if not data.ncon:
            return set()
        pairs = {(min(pair), max(pair)) for pair in model.geom_bodyid[data.contact.geom].tolist()}
        return {pair for pair in pairs - self._by_design if self._counts(*pair)}

    def _counts(self, one: int, other: int) -> bool:
        between = self._chains[one] ^ self._chains[other]
        return len(between) > 1 and bool(between & self._moving) and not self._misplaced[one] | self._misplaced[other]


def _with_shapes(robot: Robot) -> tuple[mujoco.MjModel, list[str]]:
    """The model with all its collision shapes able to touch, and a capsule along each moving link that has none."""
    spec, model = robot.spec.copy(), robot.model
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    shaped = set(model.body_weldid[model.geom_bodyid[solid]].tolist())
    for geom, collides, body in zip(spec.geoms, solid, model.geom_bodyid, strict=True):
        geom.contype = geom.conaffinity = int(collides and body != 0)
        geom.margin = 0
    guessed = []
    for index, body in enumerate(spec.bodies):
        if not model.body_weldid[index] or model.body_weldid[index] in shaped:
            continue
        for end in [*model.body_pos[model.body_parentid == index]] or [2 * model.body_ipos[index]]:
            if (length := np.linalg.norm(end)) > 0.01:
                capsule = body.add_geom(
                    plain_defaults(spec), type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=[0, 0, 0, *end], density=0
                )
                capsule.size, capsule.mass, capsule.margin = [THICKNESS * length, 0, 0], 0, 0
                capsule.contype = capsule.conaffinity = 1
                guessed.append(body.name)
    spec.option.disableflags, spec.memory = 0, -1
    return spec.compile(), list(dict.fromkeys(guessed))
