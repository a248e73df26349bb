"""Replays a recording with fitted or unfitted dynamics, and scores it."""

from pace.validate.job import Validation, validate

__all__ = ["Validation", "validate"]
