"""Scores policies in simulation."""

from pace.evaluate.playback import Play, play
from pace.evaluate.transfer_study import Transfer, transfer

__all__ = ["Play", "Transfer", "play", "transfer"]
