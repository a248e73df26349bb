"""Settles which parameters a problem has, and which of them its data can bear on."""

from collections.abc import Mapping, Sequence

import numpy as np

from pace.fit.space import Space, joint_scale
from pace.fit.stillness import set_aside_still_limbs
from pace.problem.match import Problem
from pace.terms import TERMS


def parameter_space(problem: Problem, terms: Sequence[str], fix: Mapping[str, float]) -> tuple[Problem, Space]:
    moved = [each.base_dofs > 0 for each in problem.mounted_models]
    needed = [name for name, term in TERMS.items() if term.of_the_imu and not term.optional]
    terms = [name for name in (*terms, *needed) if TERMS[name].applies(moved)]
    fix = {**problem.imu_stated, **fix}
    space = Space(terms, problem.mounted.joints, problem.mounted.limbs, joint_scale(problem), fix)
    problem, still = set_aside_still_limbs(problem)
    own = problem.mounted.own_values()
    own["armature"] = np.maximum(own["armature"], space.scale.steady_armature(problem.mounted.simulation.tick))
    space.leave_unknown(still | ~problem.resampled.fitted.any(axis=0), own)
    return problem, space
