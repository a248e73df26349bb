"""The deployment node. Its parameters are the arguments of deploy.launch.py."""

from pace.runtime.deployment.program import PolicyRun
from pace_ros.links import ControllerLink
from pace_ros.node import Node, run
from pace_ros.plans import deployment_plan
from pace_ros.station import run_program


def main(node: Node) -> int:
    plan = deployment_plan(node.texts())
    return run_program(node, PolicyRun(plan), ControllerLink(node, plan.robot), plan.robot)


if __name__ == "__main__":
    run("pace_deploy", main)
