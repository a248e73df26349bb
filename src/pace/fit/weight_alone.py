"""The result for a recording on the ground that does not show the joints. Its legs still weigh the robot, roughly."""

import numpy as np

from pace.actuator.terms.load import BaseMass
from pace.dynamics import Dynamics, Parameter
from pace.fit.describe import judged, made_from
from pace.fit.options import Options
from pace.fit.verdict import judge
from pace.problem.load import weigh
from pace.problem.match import Problem
from pace.problem.score import Traces

UNFITTED_ERROR = 0.3  # of the robot's mass: the drives' strength is unknown, and so is the friction that helps them


def weight_alone(problem: Problem, options: Options) -> tuple[Dynamics, list[Traces]]:
    assert problem.walk is not None
    walk, parameters, evidence = problem.walk, {}, {}
    notices = [*problem.robot.notices, *problem.notices, walk.lack()]
    if (weighed := weigh(walk, walk.guess)) or options.mass:
        total = options.mass or walk.model_mass + float(weighed[1].load()[0] if weighed else 0)
        load, reach = total - walk.model_mass, 0.0 if options.mass else UNFITTED_ERROR * total
        parameters[BaseMass.name] = Parameter(unit=BaseMass.unit, value=load, low=load - reach, high=load + reach)
        evidence["weighed"] = {"mass": total, "model_mass": walk.model_mass, "stated": bool(options.mass)}
    traces = [Traces(recording, {}) for recording in problem.recordings]
    dynamics = Dynamics(
        joints=list(problem.mounted.joints),
        terms=list(parameters),
        parameters=parameters,
        simulation=problem.mounted.simulation,
        effort_limit=[float(limit) if np.isfinite(limit) else None for limit in problem.mounted.limits.effort],
        corrections=problem.corrections,
        made_from=made_from(problem, traces, options, evidence),
    )
    return judged(dynamics, judge(notices, traces, [], options.chooses_terms, 0.0), notices), traces
