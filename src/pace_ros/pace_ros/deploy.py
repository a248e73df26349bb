"""The deployment node. Its parameters are the arguments of deploy.launch.py."""

import shlex
from functools import partial

from pace.core.advice import as_flags
from pace.runtime.deployment.plan import Plan
from pace.runtime.deployment.program import PolicyRun
from pace.runtime.loop import Outcome
from pace_ros.links import ControllerLink
from pace_ros.node import Node, run
from pace_ros.plans import deployment_plan
from pace_ros.station import run_program


def main(node: Node) -> int:
    plan = deployment_plan(node.texts())
    link = ControllerLink(node, plan.robot)
    return run_program(node, PolicyRun(plan), link, plan.robot, partial(report_drift, node, plan))


def report_drift(node: Node, plan: Plan, outcome: Outcome) -> None:
    """A simulated robot is the fit itself, unless another fit was accepted."""
    if plan.stage != "free" or not outcome.bag or (plan.simulated and "fit" not in plan.waived):
        return
    if outcome.fault or node.interrupted:  # the robot may still be sinking, and the launch is to end at once
        node.log.info(
            f"to see whether it has drifted from its fit: {shlex.join(['pace', 'validate', str(outcome.bag)])}"
        )
        return
    from pace.runtime.deployment.drift import check_drift

    node.log.info("checking the walk for drift; Ctrl-C skips that")
    drift = check_drift(outcome.bag, node.text("policy", "demo"), plan.robot, cancelled=lambda: node.interrupted)
    for line in drift.lines():
        node.log.info(as_flags(line))  # they are commands of `pace`, and not of a launch file


if __name__ == "__main__":
    run("pace_deploy", main)
