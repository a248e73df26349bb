"""Robots: models, robot files, and what can be worked out from them."""

from pace.robot.load import load_robot
from pace.robot.robot import Robot

__all__ = ["Robot", "load_robot"]
