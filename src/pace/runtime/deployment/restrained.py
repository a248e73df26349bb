"""`Restrained`: the program of the stage that plays a short chirp at reduced torque, and compares it with the fit."""

from pathlib import Path

from pace.errors import Notice, UnsafeError
from pace.excite.plan import Segment
from pace.excite.preview import Preview
from pace.robot import Robot
from pace.runtime.deployment import checks, judge
from pace.runtime.deployment.plan import Plan
from pace.runtime.excitation.program import Excitation, ExcitationPlan
from pace.runtime.loop import Outcome
from pace.runtime.messages import Log, Sample

CHIRP_TIME = 6.0  # s
SCALES = (0.5, 0.35, 0.25, 0.15)  # of the excitation's amplitudes: the first that the reduced torque allows


class Restrained(Excitation):
    def __init__(self, stage: Plan, has_operator: bool) -> None:
        self._stage, fit = stage, stage.policy.metadata.dynamics
        super().__init__(
            ExcitationPlan(stage.controlled, 1, stage.robot.driven, "chirp", fit, has_operator, stage.simulated)
        )

    def prepare(self, log: Log) -> None:
        self._stage.record("", [judge.UNFINISHED])
        log.info("the robot must hang rigidly, with its feet off the ground")

    def judge(self, fault: Notice | None, bag: Path | None) -> Outcome:
        found, figures = judge.of_chirp(self._stage, bag, fault)
        return judge.conclude(self._stage, self._loop.station.log, fault, bag, found, figures)

    def _preview(self, robot: Robot, sample: Sample) -> tuple[Preview, float]:
        about, link = self._stage.policy.metadata, self._loop.link
        checks.require_same_world(self._stage.simulated, link.simulator is not None)
        reduced = about.limits | {"effort_limit": robot.column("effort_limit", about.joints).tolist()}
        checks.refuse(
            checks.against_controller(about.model_copy(update={"limits": reduced}), link.settings())
            + checks.against_rate(about, robot, sample.drive, sample.rate)
        )
        for scale in SCALES:
            try:
                return self._safe_preview(robot, [Segment("chirp", CHIRP_TIME)], scale), scale
            except UnsafeError as error:
                refusal = error
        raise UnsafeError(f"{refusal} A larger `torque` may pass too.") from refusal
