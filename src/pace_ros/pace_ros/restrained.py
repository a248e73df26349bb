"""The node of the restrained stage. Its parameters are the arguments of deploy.launch.py, and confirm."""

from pace.runtime.deployment.restrained import Restrained
from pace_ros.excite import has_operator
from pace_ros.links import ControllerLink
from pace_ros.node import Node, run
from pace_ros.plans import deployment_plan
from pace_ros.station import run_program


def main(node: Node) -> int:
    plan = deployment_plan(node.texts())
    return run_program(node, Restrained(plan, has_operator(node)), ControllerLink(node, plan.robot), plan.robot)


if __name__ == "__main__":
    run("pace_restrained", main)
