"""The excitation node. Parameters: those of excite.launch.py, and a controller to use."""

from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.robot import load_robot
from pace.robot.links import loaded, parse_payload
from pace.runtime.excitation.program import Excitation, ExcitationPlan
from pace.runtime.ros_control import confined, with_long_timeouts
from pace_ros.links import ControllerLink
from pace_ros.node import Node, run
from pace_ros.plans import names
from pace_ros.station import run_program
from pace_ros.stock_links import STOCK_LINKS


def has_operator(node: Node) -> bool:
    if (confirm := node.text("confirm", "operator")) not in ("operator", "auto"):
        raise InputError(f"confirm is '{confirm}'; give operator or, in simulation, auto")
    return confirm == "operator"


def main(node: Node) -> int:
    robot, simulated = load_robot(node.text("robot", "demo")), node.text("hardware") == "sim"
    controller = node.text("controller", robot.ros.controller)
    if simulated or not has_operator(node):
        robot = confined(robot)
    if simulated and controller in ("forward_position", "pid"):
        robot = with_long_timeouts(robot)
    if payload := node.text("payload"):
        robot = loaded(robot, parse_payload(robot, payload))
    fit = load_dynamics(node.text("dynamics")) if node.text("dynamics") else None
    joints, signal = names(node.text("joints")), node.text("signal", "chirp")
    plan = ExcitationPlan(robot, node.number("scale", 1), joints, signal, fit, has_operator(node), simulated)
    link = ControllerLink(node, robot) if controller == "pace" else STOCK_LINKS[controller](node, robot)
    return run_program(node, Excitation(plan), link, robot)


if __name__ == "__main__":
    run("pace_excite", main)
