"""Settles which parameters a problem has, and which of them its data can bear on."""

from collections.abc import Mapping, Sequence

import numpy as np

from pace.actuator.terms import TERMS, Term
from pace.actuator.terms.load import LOAD_TERMS
from pace.fit.solver.space import Space, joint_scale
from pace.fit.stillness import set_aside_still_limbs
from pace.problem.match import Problem
from pace.robot.joint_groups import servo_kinds

OF_EACH_KIND = ("torque_scale", "gear_friction", "gear_binding")  # of servo, whatever other terms it has


def shows_in_swing(term: Term) -> bool:
    """A swing starts from the readings, so they must give its whole state. Nor has a walk a rig."""
    return not term.hides_state and (term.of_the_imu or term.of_the_log or not term.of_the_stand)


def parameter_space(problem: Problem, terms: Sequence[str], fix: Mapping[str, float]) -> tuple[Problem, Space]:
    moved = [mounted.base_dofs > 0 for mounted in problem.mounted_models]
    needed = [name for name, term in TERMS.items() if term.of_the_imu and not term.optional]
    needed += [*OF_EACH_KIND, "effort_scale"] if problem.servos else []
    needed += list(problem.first_profile)
    needed += ["kd_scale"] if problem.servos and any(factor.kd for factor in problem.servos.factors.values()) else []
    terms = [name for name in (*terms, *needed) if TERMS[name].applies(moved)]
    if problem.walk:
        terms = [name for name in terms if shows_in_swing(TERMS[name])]
        fix = {key: value for key, value in fix.items() if key not in LOAD_TERMS}
    fix = {**problem.imu_stated, **fix}
    space = Space(terms, problem.mounted.joints, problem.mounted.limbs, joint_scale(problem), fix)
    problem, still = set_aside_still_limbs(problem)
    own = problem.mounted.own_values()
    own["armature"] = np.maximum(own["armature"], space.scale.steady_armature(problem.mounted.simulation.tick))
    space.leave_unknown(still | ~problem.resampled.fitted.any(axis=0), own)
    for kind in servo_kinds(problem.robot, space.joints) if problem.servos else ():
        for name in {*OF_EACH_KIND, "target_lead", "kd_scale"} & set(needed):
            space.fit_as_one(name, kind)
        space.fit_as_one("effort_scale", kind[space.scale.open_limit[kind]])
    space.always |= space.of(needed) & ~space.of(["effort_scale"])
    return problem, space
