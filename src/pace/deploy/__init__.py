"""Runs a policy on a live robot. The nodes of `pace_ros` only move its messages."""
