"""The actuator model that the fit, the training and the robot share."""
