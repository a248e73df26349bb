"""Another explanation that fits as well in the air, and how far it differs on the ground."""

from collections.abc import Iterator

import mujoco
import numpy as np

from pace.actuator.terms import TERMS, strength
from pace.core.arrays import Floats
from pace.errors import Notice
from pace.fit.estimate import Estimate
from pace.fit.selection import optional
from pace.fit.solver.space import Space
from pace.problem.match import Problem
from pace.robot import Robot, links
from pace.robot.model import tree

ALIKE = 1.1  # times the chosen model's error
MIN_DIFFERENCE = 0.05  # of a drive's strength
PAYLOAD_SHARE = 0.25  # of a limb's mass


def ambiguities(problem: Problem, space: Space, estimate: Estimate) -> Iterator[Notice]:
    """Only a drive's strength matters on the ground, where the load is far above the limb's own."""
    values, candidates, ones = space.values(estimate.best.vector), dict[str, Floats](), space.scale.full(1)
    ours = ones * strength(values)
    for choice in estimate.choices[1:]:
        chosen = estimate.choices[0]
        if choice.rms < ALIKE * chosen.rms and not set(chosen.terms) <= set(choice.terms):
            other = " and ".join(family for family in optional(choice.terms) if family not in optional(chosen.terms))
            if other and np.isfinite(choice.cost) and choice.delay_position == chosen.delay_position:
                candidates.setdefault(other, ones * strength(space.values(choice.vector)))
    if not problem.has_known_mass and not problem.servos:
        # Multiplying a limb's masses and all its torques alike changes no motion.
        for name, term in TERMS.items():
            if term.lookalike and (estimate.free & space.of([name])).any():
                common = np.ones_like(ours)
                for limb in problem.mounted.limbs:
                    common[limb] = np.median(values[name][limb])
                candidates = {term.lookalike: ours / common} | candidates
    for other, theirs in candidates.items():
        if np.abs(ours / theirs - 1).max() > MIN_DIFFERENCE:
            yield _notice(problem, other, ours, theirs, space.scale.kp)
            return


def _notice(problem: Problem, other: str, ours: Floats, theirs: Floats, kp: Floats) -> Notice:
    mounted, ratio = problem.mounted, theirs / ours - 1
    sag = np.abs(stance_torque(problem.robot, mounted.joints) / kp * (1 / theirs - 1 / ours))
    at = int(sag.argmax() if sag.any() else np.abs(ratio).argmax())
    limb = next(limb for limb in mounted.limbs if at in limb)
    standing = ""
    if sag.any():
        standing = f", so that standing it would sag by {sag[at] * 1e3:.0f} mrad {'less' if ratio[at] > 0 else 'more'}"
    mass = float(f"{PAYLOAD_SHARE * mounted.links.mass[limb].sum():.1g}")
    message = (
        f"a model with {other} explains the data as well. With it, {mounted.joints[at]} would be {abs(ratio[at]):.0%} "
        f"{'stronger' if ratio[at] > 0 else 'weaker'}{standing}. To decide, record again with "
        f"about {mass:g} kg fixed to each foot, and add `loaded='REC'` `payload='KG'`"
    )
    return Notice("ambiguous", message, other, mounted.joints[at])


def stance_torque(robot: Robot, joints: tuple[str, ...]) -> Floats:
    """In the posture, with the weight shared evenly among the feet."""
    model = robot.model
    data, torque, jacobian = tree.posed(model, robot.posture), np.zeros(model.nv), np.zeros((3, model.nv))
    for foot in map(data.body, robot.feet):
        point = foot.xpos + foot.xmat.reshape(3, 3) @ links.tip(model, foot.name)
        mujoco.mj_jac(model, data, jacobian, None, point, foot.id)
        torque += model.opt.gravity @ jacobian * model.body_mass.sum() / len(robot.feet)
    return np.asarray(torque[[model.joint(name).dofadr[0] for name in joints]])
