"""Which policy a training delivers: the latest, unless an earlier one came nearer to being fit to deploy."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pace.policy.policy import parse_policy
from pace.task import readiness
from pace.train.learner import Learner

PERIOD, LONG_PERIOD = 40, 200  # iterations between evaluations, where a pass ends the training and where it does not
MIN_PENALTIES, MIN_FINISH = 0.85, 0.85  # until then the gait is wasteful, however well it tracks


class Candidate(NamedTuple):
    """A checkpoint holds these fields, in this order. The last two are those of an `Assessment`."""

    policy: bytes  # its file
    iteration: int
    passed: int
    shortcoming: str | None


@dataclass
class Selection:
    learner: Learner
    best: Candidate | None = None  # of those that passed some trial in a regular evaluation; the latest among equals

    @property
    def is_mature(self) -> bool:
        learner = self.learner
        return learner.iteration > 0 and learner.penalties >= MIN_PENALTIES and learner.finish >= MIN_FINISH

    def is_due(self, ends_the_training: bool) -> bool:
        period = PERIOD if ends_the_training else LONG_PERIOD
        return self.is_mature and self.learner.iteration % period == 0

    def consider(self, latest: bytes) -> bool:
        """One of the regular evaluations. Returns whether the policy is fit to deploy."""
        chosen = self.choose(latest)
        self.best = chosen if chosen.passed else None
        return chosen.iteration == self.learner.iteration and chosen.shortcoming is None

    def choose(self, latest: bytes) -> Candidate:
        """It changes nothing, so a training that ends here and is extended goes on as an unbroken one would."""
        learner, best = self.learner, self.best
        if best and best.iteration == learner.iteration:
            return best
        with_step = learner.rough and not learner.setup.task.terrain
        found = readiness.assess(parse_policy(latest, Path("policy.onnx")), learner.setup.robot, with_step)
        return best if best and best.passed > found.passed else Candidate(latest, learner.iteration, *found)
