"""`Fitter`: sets up the search on a problem, and replays its result. One job may do that for several hypotheses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pace.fit.estimate import Estimate
from pace.fit.journal import Journal
from pace.fit.objective import Objective
from pace.fit.pose import pose
from pace.fit.progress import SearchLog
from pace.fit.replays import Cluster
from pace.fit.search import Optimizer, Search
from pace.problem.match import Problem
from pace.problem.score import Traces, trace
from pace.terms import Values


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
    threads: int
    cluster: Cluster | None
    journal: Journal
    log: SearchLog
    optimizer: Optimizer
    population: int
    seed: int

    def search(self, problem: Problem, terms: Sequence[str], fix: Mapping[str, float]) -> Search:
        """Among the values of `terms`."""
        problem, space = pose(problem, terms, fix)
        objective = Objective(problem, space, self.threads, self.journal, self.log.on_replays, self.cluster)
        random, log = np.random.default_rng(self.seed), self.log
        return Search(objective, self.optimizer, self.population, random, log.on_stage, log.on_estimate)

    def replayed(self, objective: Objective, estimate: Estimate) -> Fitted:
        values, problem = objective.space.values(estimate.best.vector), objective.problem
        traces = trace(problem, values, estimate.best.delay_position, self.threads)
        self.log.replays += len(traces[0].simulated) * len(problem.resampled.measured) / objective.length
        return Fitted(objective, estimate, traces)
