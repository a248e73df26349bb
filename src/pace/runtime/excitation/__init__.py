"""Plays an excitation on a live robot."""
