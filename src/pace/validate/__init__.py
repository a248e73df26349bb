"""Replays a recording with fitted or unfitted dynamics, and scores it."""

from pace.validate.comparison import Comparison, compare
from pace.validate.job import Validation, validate

__all__ = ["Comparison", "Validation", "compare", "validate"]
