"""Reads a table whose commands and states have rows of their own, as exports of a bag's topics do."""

from dataclasses import replace

import numpy as np

from pace.arrays import Floats, Mask, latest, runs
from pace.errors import Notice
from pace.record.check import LEAST_SAMPLES, Log
from pace.record.recording import Commands

_LEAST_EMPTY = 0.1  # of the rows; fewer empty cells are damage, and not a layout


def merge_streams(log: Log) -> Log:
    """Keep the rows that have positions, each with the last command before it. Other tables are unchanged."""
    sent, read = (~np.isnan(cells).all(axis=1) for cells in (log.target, log.position))
    if not (_is_sparse(sent) or _is_sparse(read)) or not (np.diff(log.time) >= 0).all():
        return log
    if min(sent.sum(), read.sum()) < LEAST_SAMPLES:
        return log
    rows = np.flatnonzero(read & (log.time >= log.time[sent][0]))
    held = np.flatnonzero(sent)[latest(log.time[rows], log.time[sent])]

    def on_samples(cells: Floats | None) -> Floats | None:
        return cells if cells is None or cells.shape != log.target.shape else cells[held]

    message = f"{sent.sum()} rows have targets and {read.sum()} have positions; each target is held until the next"
    return replace(
        log,
        time=log.time[rows],
        target=log.target[held],
        position=log.position[rows],
        kp=on_samples(log.kp),
        kd=on_samples(log.kd),
        target_velocity=on_samples(log.target_velocity),
        holdout=None if log.holdout is None else log.holdout[rows],
        enabled=None if log.enabled is None else log.enabled[rows],
        commands=Commands(log.time[sent], log.target[sent]),
        imu=log.imu and replace(log.imu, time=log.time if log.imu.time is None else log.imu.time),
        notices=[Notice("clock", message)],
    )


def _is_sparse(filled: Mask) -> bool:
    """Whether empty rows are many, and spread over the table."""
    return bool(np.mean(~filled) > _LEAST_EMPTY) and len(runs(~filled)) >= LEAST_SAMPLES
