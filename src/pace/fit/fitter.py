"""`Fitter`: sets up the search on a problem, and replays its result. One job may do that for several hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pace.actuator.terms import Values
from pace.fit.estimate import Estimate
from pace.fit.options import Options
from pace.fit.parameter_space import parameter_space
from pace.fit.progress import SearchLog
from pace.fit.search import Search
from pace.fit.solver.journal import Journal
from pace.fit.solver.objective import Objective
from pace.fit.solver.replays import Cluster
from pace.fit.solver.walk_objective import WalkObjective
from pace.problem.match import Problem
from pace.problem.score import Traces, trace
from pace.problem.swing_replay import SwingReplay


@dataclass(frozen=True)
class Fitted:
    objective: Objective
    estimate: Estimate
    traces: Sequence[Traces]

    @property
    def problem(self) -> Problem:
        return self.objective.problem

    @property
    def values(self) -> Values:
        return self.objective.space.values(self.estimate.best.vector)


@dataclass(frozen=True)
class Fitter:
    options: Options
    threads: int
    cluster: Cluster | None
    journal: Journal
    log: SearchLog

    def search(self, problem: Problem, swings: SwingReplay | None = None) -> Search:
        """A walk needs its `swings`."""
        options, log = self.options, self.log
        problem, space = parameter_space(problem, options.candidates, options.fix)
        shared = problem, space, self.threads, self.journal, log.on_replays, self.cluster
        objective = WalkObjective(*shared, swings) if swings else Objective(*shared)
        return Search(
            objective, options, np.random.default_rng(options.seed), log.on_stage, partial(log.on_estimate, objective)
        )

    def replayed(self, objective: Objective, estimate: Estimate, with_baselines: bool = True) -> Fitted:
        values, problem = objective.space.values(estimate.best.vector), objective.problem
        traces = trace(problem, values, estimate.best.delay_position, self.threads, with_baselines)
        self.log.replays += len(traces[0].simulated) * len(problem.resampled.measured) / objective.length
        return Fitted(objective, estimate, traces)
