"""Fits joint dynamics to recordings. `search.py` holds the method."""

from pace.fit.job import Fit, fit

__all__ = ["Fit", "fit"]
