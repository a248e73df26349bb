"""The node of the restrained stage: a short excitation at reduced torque, compared with the policy's fit."""

from pathlib import Path

from pace.errors import UnsafeError
from pace.excite.plan import Segment, scaled
from pace.excite.preview import Preview
from pace.runtime.deployment import checks
from pace.runtime.deployment.judge import UNFINISHED
from pace.runtime.deployment.plan import make_plan
from pace_ros import node as shared
from pace_ros import verdict
from pace_ros.excite import ExcitationNode
from pace_ros.links import PaceLink
from pace_ros.node import Node

CHIRP_TIME = 6.0  # s
SCALES = (0.5, 0.35, 0.25, 0.15)  # of the excitation's amplitudes: the first that the reduced torque allows


class Restrained(ExcitationNode):
    def __init__(self, node: Node) -> None:
        self.plan = plan = make_plan(node.texts())
        super().__init__(node, plan.controlled)
        self.dynamics, self.excited = plan.policy.metadata.dynamics, list(plan.robot.driven)

    def run(self) -> int:
        self.plan.record("", [UNFINISHED])
        self.node.log.info("the robot must hang rigidly, with its feet off the ground")
        status = super().run()
        if self.routine is None:
            return status
        bag = Path(self.recorder.get("bag", ""))
        return verdict.conclude(self.node, self.plan, bag, *verdict.of_chirp(self.plan, bag, self.routine.phase.reason))

    def _segments(self) -> list[Segment]:
        return [Segment("chirp", CHIRP_TIME)]

    def _preview(self, segments: list[Segment]) -> Preview:
        assert isinstance(self.link, PaceLink) and self.link.rate
        if self.plan.simulated != bool(self.simulator):
            raise UnsafeError("refused: hardware must be real for a real robot, and sim for a simulated one")
        about = self.plan.policy.metadata
        reduced = about.limits | {"effort_limit": self.robot.column("effort_limit", about.joints).tolist()}
        checks.refuse(
            checks.against_controller(about.model_copy(update={"limits": reduced}), self.link.controller.settings())
            + checks.against_rate(about, self.robot, self.link.drive, self.link.rate)
        )
        for scale in SCALES:
            self.scale = scale
            try:
                seen = super()._preview(segments)
            except UnsafeError as error:
                if scale == SCALES[-1]:
                    raise UnsafeError(f"{error} A larger torque:= may pass too.") from error
            else:
                break
        self.planned = scaled(self.robot, self.scale)
        return seen


if __name__ == "__main__":
    shared.run("pace_restrained", lambda node: Restrained(node).run())
