"""`study_walk`: how the robot differs from what its policy was trained on, and whether that makes it fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS
from pace.dynamics import Dynamics
from pace.errors import InputError, UnsafeError, in_words
from pace.evaluate.transfer_study.job import transfer
from pace.evaluate.transfer_study.result import Transfer
from pace.evaluate.transfer_study.trials import MIN_TRIALS
from pace.fit import fit
from pace.policy import Policy
from pace.record import Recording
from pace.robot import Robot
from pace.sim.scene import make_scene
from pace.task.rollout import values_for, walking_simulation

TRIALS = 2 * MIN_TRIALS
UNSTATED = "the model's own joints (the policy does not say what it was trained on)"
MIN_CHANGE = 0.2  # of a value, that is worth a mention


@dataclass(frozen=True)
class Difference:
    """Means over the joints on which the trained value is outside the fit's interval."""

    term: str
    joints: list[str]
    trained: float
    fitted: float

    def __str__(self) -> str:
        term = TERMS[self.term]
        where = (
            "" if term.shared else f" on {self.joints[0] if len(self.joints) == 1 else f'{len(self.joints)} joints'}"
        )
        return f"{self.term}{where} is {self.fitted:.2g}, not {self.trained:.2g} {term.unit}".removesuffix(" 1")


@dataclass(frozen=True)
class WalkStudy:
    reasons: Sequence[str]
    fit: Dynamics | None = None
    differences: Sequence[Difference] = ()
    transfer: Transfer | None = None

    @property
    def explains(self) -> bool | None:
        """Whether the policy fails on the fit, and not on what it was trained on. None if that was not tried."""
        if (study := self.transfer) is None:
            return None
        return bool(study.criteria.faults(study.fitted.at_best()) and not study.criteria.faults(study.trained_on))

    def summary(self) -> dict[str, Any]:
        return {
            "fit": self.fit and self.fit.model_dump(mode="json", include={"joints", "parameters", "verdict"}),
            "differences": [vars(difference) for difference in self.differences],
            "transfer": self.transfer and self.transfer.verdict(),
            "explains": self.explains,
        }


def study_walk(walked: Recording | Dynamics, policy: Policy, robot: Robot, failed: bool) -> WalkStudy:
    """Only a run that `failed` is tried in simulation."""
    try:
        dynamics = walked if isinstance(walked, Dynamics) else fit(robot, [walked]).dynamics
    except InputError as error:
        return WalkStudy([f"The walk could not be fitted: {error}."])
    if dynamics.verdict and dynamics.verdict.status in ("bad", "unfinished"):
        why = " ".join(dynamics.verdict.reasons[1:2])
        return WalkStudy(
            [f"The fit is not good enough to say how the robot differs from training. {why}".strip()], dynamics
        )
    differences = _differences(dynamics, policy, robot)
    reference = "what the policy was trained on" if policy.metadata.dynamics else UNSTATED
    found = f"the robot's {in_words([*map(str, differences)])}" if differences else "the fit shows no difference"
    reasons = [f"Against {reference}, {found}."]
    if not failed:
        return WalkStudy(reasons, dynamics, differences)
    try:
        study = transfer(policy, dynamics, robot=robot, trials=TRIALS)
    except (InputError, UnsafeError) as error:
        return WalkStudy([*reasons, f"The policy could not be tried on the fit: {error}."], dynamics, differences)
    return WalkStudy([*reasons, *study.verdict()["reasons"]], dynamics, differences, study)


def _differences(dynamics: Dynamics, policy: Policy, robot: Robot) -> list[Difference]:
    reference = policy.metadata.dynamics
    scene = make_scene(robot, walking_simulation(policy, reference))
    joints, trained = list(scene.mounted.joints), values_for(policy, scene, reference)[0]
    fitted, low, high = (dynamics.values(joints, end) for end in ("value", "low", "high"))
    found = []
    for name, values in fitted.items():
        before = trained.get(name, np.full(len(joints), TERMS[name].neutral))
        differs = ((before < low[name]) | (before > high[name])) & ~np.isclose(values, before, rtol=MIN_CHANGE)
        if differs.any() and not (TERMS[name].of_the_stand or TERMS[name].of_the_imu):
            means = (float(side[differs].mean()) for side in (before, values))
            found.append(Difference(name, np.compress(differs, joints).tolist(), *means))
    return found
