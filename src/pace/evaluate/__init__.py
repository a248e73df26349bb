"""Scores policies in simulation."""

from pace.evaluate.play import Play, play

__all__ = ["Play", "play"]
