"""Runs a policy on a live robot."""
