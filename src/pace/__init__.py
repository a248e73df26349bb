"""PACE: fit a legged robot's joint dynamics from its encoders.

The public API is what `docs/python.md` lists. Every other name may change between releases.
"""

__version__ = "0.1.0"
