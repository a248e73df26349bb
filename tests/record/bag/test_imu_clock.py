"""A simulation's IMU is placed by its stamps, however the computer's load spread its messages over the wall clock."""

from types import SimpleNamespace

import numpy as np
import pytest

from pace.record.io.bag.decode import FieldPath
from pace.record.io.bag.imus import ImuStream

RATE = 200


def placed(waiting, backlog, **options):
    """The error in the IMU's times. It was heard for `waiting` s before the first sample, at three times real time."""
    stamps = np.arange(-waiting, 20, 1 / RATE)
    arrivals = stamps / 3 + np.random.default_rng(0).exponential(1e-4, len(stamps)).cumsum()
    stream = ImuStream("/imu", FieldPath(()))
    for arrival, stamp in zip(arrivals + backlog, stamps, strict=True):
        stream.add(
            round(1e9 * (100 + arrival)), round(1e9 * (100 + stamp)), SimpleNamespace(gyro=[0] * 3, accel=[0] * 3)
        )
    rows = stamps >= 0
    return np.abs(stream.log(100 * 10**9, arrivals[rows], stamps[rows], stamps[rows], **options).time - stamps)[
        rows
    ].max()


@pytest.mark.parametrize("waiting", [0.5, 5])
def test_long_wait_before_the_run_does_not_turn_it_to_its_arrivals(waiting):
    assert placed(waiting, backlog=0.005) < 1e-6


def test_in_lockstep_no_backlog_of_the_recorder_does():
    assert placed(5, backlog=0.2, one_clock=True) < 1e-6
