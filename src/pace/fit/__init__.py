"""Fits joint dynamics to recordings. `method.py` holds the method."""

from pace.fit.job import Fit, fit

__all__ = ["Fit", "fit"]
