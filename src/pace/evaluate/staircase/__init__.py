"""Compares policies over levels of difficulty, in few trials."""
