"""Writes fitted dynamics for other simulators."""

from pace.export.job import Export, export

__all__ = ["Export", "export"]
