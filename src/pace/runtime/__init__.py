"""Runs a robot."""
