"""What another package can add to PACE. docs/extending.md has an example of each kind."""

from pace.actuator.terms import TERMS, JointScale, Term
from pace.errors import InputError
from pace.export.exporter import EXPORTERS, Exporter
from pace.export.target import ExportedModel
from pace.policy.observations import OBSERVATIONS, Observation, State
from pace.task.rewards import REWARDS, Reward, Step
from pace.task.user_task import Task

__all__ = [
    "ExportedModel",
    "Exporter",
    "JointScale",
    "Observation",
    "Reward",
    "State",
    "Step",
    "Task",
    "Term",
    "register",
]


def register(item: Term | Observation | Reward | Exporter) -> None:
    """Make it known by its name in this process, so that a file which needs it opens.

    An item that is passed to `fit`, `train` or `export`, or is named by an installed entry point, needs no call.

    Raises:
        InputError: It is none of those kinds, or has the name of one of PACE's own.
    """
    for kind, registry in ((Term, TERMS), (Observation, OBSERVATIONS), (Reward, REWARDS), (Exporter, EXPORTERS)):
        if isinstance(item, kind):
            registry.name_of(item)
            return
    raise InputError(f"{item!r} is not a Term, an Observation, a Reward or an Exporter; give an instance of one")
