"""Recordings: reading them from the files people have, and writing them."""

from pace.record.check import make_recording
from pace.record.read import ReadOptions, read_recording
from pace.record.recording import Recording
from pace.record.write import write_recording

__all__ = ["ReadOptions", "Recording", "make_recording", "read_recording", "write_recording"]
