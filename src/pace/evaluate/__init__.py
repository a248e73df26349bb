"""Scores policies in simulation."""

from pace.evaluate.play import Play, play
from pace.evaluate.transfer import Transfer, transfer

__all__ = ["Play", "Transfer", "play", "transfer"]
