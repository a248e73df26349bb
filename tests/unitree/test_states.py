"""Which of the robot's states become readings. A list takes the network's place, so that no timing matters."""

from types import SimpleNamespace

import numpy as np
import pytest

from pace.runtime.driver import DriverError
from pace.runtime.drivers.unitree import states
from pace.runtime.drivers.unitree.codec import Codec, crc
from pace.runtime.drivers.unitree.messages import GO_STATE

CODEC = Codec(GO_STATE)


def sample(tick, seal=crc, sent=0):
    state = np.zeros((), GO_STATE)
    state["tick"] = tick
    state["crc"] = seal(state)
    return SimpleNamespace(data=CODEC.encode(state), sample_info=SimpleNamespace(source_timestamp=sent))


@pytest.fixture
def passed(monkeypatch):
    """The times in ms of the readings. The first sample is one that has been waiting, and the others arrive later."""

    def run(samples, simulated=False, waiting=None):
        queue, clock = [waiting, *samples], SimpleNamespace(monotonic=lambda: 0.0 if queue else next(later))
        later = iter(range(0, 1000, 10))
        monkeypatch.setattr(states, "time", clock)
        subscription = SimpleNamespace(take=lambda *_: queue.pop(0) if queue else None)
        source = states.States(SimpleNamespace(subscribe=lambda *_: subscription), GO_STATE, 2, simulated)
        return [round(1000 * time) for time, _ in iter(lambda: source.next(1), None)]

    return run


def test_a_state_that_repeats_or_goes_back_is_no_reading(passed):
    assert passed(map(sample, [2, 4, 4, 4, 2, 6])) == [2, 4, 6]


def test_a_state_that_was_left_waiting_is_no_reading(passed):
    assert passed([], waiting=sample(2)) == []


def test_a_robot_at_500_hz_loses_no_state_to_the_jitter_of_its_tick(passed):
    ticks = [2, 4, 5, 8, 11, 12, 14, 15, 17, 20]
    assert passed(map(sample, ticks)) == ticks


def test_a_robot_at_1000_hz_is_read_at_500(passed):
    assert set(np.diff(passed(map(sample, range(1, 100)))[2:])) == {2}


def test_a_corrupt_state_is_dropped_and_ten_in_a_row_are_an_error(passed):
    def corrupt(number):
        return [sample(3, seal=lambda state: crc(state) ^ 1)] * number

    assert passed([sample(2), *corrupt(9), sample(4), *corrupt(9), sample(6)]) == [2, 4, 6]
    for simulated in (False, True):
        with pytest.raises(DriverError, match="CRC"):
            passed(corrupt(10), simulated)


def test_only_a_simulator_may_leave_out_the_crc_and_the_tick(passed):
    bare = [sample(0, seal=lambda _: 0, sent=5_000_000 * step) for step in range(1, 11)]
    assert passed(bare, simulated=True) == list(range(5, 55, 5))
    with pytest.raises(DriverError, match="simulated=true"):
        passed(bare)
