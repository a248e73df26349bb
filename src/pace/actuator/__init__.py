"""The actuator model that the fit, the training and the robot share."""

from pace.actuator.servo import Servo

__all__ = ["Servo"]
