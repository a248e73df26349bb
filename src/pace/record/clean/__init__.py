"""Finds the samples of a recording that do not show the robot's dynamics."""
