"""`States`: the robot's states, checked, each one once, and at no more than the driver's rate."""

import math
import time

from pace.runtime.driver import DriverError
from pace.runtime.drivers.unitree.codec import Codec, crc
from pace.runtime.drivers.unitree.idl import raw_type
from pace.runtime.drivers.unitree.messages import Layout, Message
from pace.runtime.drivers.unitree.network import Network

POLLING_PERIOD = 0.01  # s; Python handles a signal only between two waits
MAX_AGE = 0.02  # s for which a state may have waited to be read
MAX_CORRUPT = 10  # states in a row


class States:
    """`period` is in ms. unitree_mujoco's Python simulator fills in neither the tick nor the CRC."""

    def __init__(self, network: Network, layout: Layout, period: int, simulated: bool) -> None:
        self._subscription, self._codec = network.subscribe("rt/lowstate", raw_type(layout)), Codec(layout)
        self._period, self._simulated = period, simulated
        self._last = self._due = self._taken_at = -math.inf
        self._corrupt = 0

    def next(self, timeout: float) -> tuple[float, Message] | None:
        """The newest state, and its time in seconds on the robot's clock."""
        if (start := time.monotonic()) - self._taken_at > MAX_AGE:
            self._subscription.take()  # it may be the last that the robot sent before the cable came off
        while time.monotonic() < start + timeout:
            if (sample := self._subscription.take(POLLING_PERIOD)) is None:
                continue
            self._taken_at, state = time.monotonic(), self._codec.decode(sample.data)
            is_bare = self._simulated and not state["crc"]
            if not is_bare and not self._is_intact(state):
                continue
            tick = int(state["tick"]) or is_bare * sample.sample_info.source_timestamp / 1e6
            if tick > self._last and tick >= self._due:
                # The schedule, and not the last tick, so that a state that is 1 ms early is not passed over.
                self._last, self._due = tick, max(self._due + self._period, tick)
                return tick / 1000, state
        return None

    def _is_intact(self, state: Message) -> bool:
        self._corrupt = 0 if crc(state) == state["crc"] else self._corrupt + 1
        if self._corrupt >= MAX_CORRUPT:
            hint = "check the cable" if state["crc"] else "for unitree_mujoco, give the driver's option simulated=true"
            raise DriverError(f"{MAX_CORRUPT} of the robot's states in a row have a wrong CRC; {hint}")
        return not self._corrupt
