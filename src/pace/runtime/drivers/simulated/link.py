"""The wire between a simulated robot and its controller, and the barrier at which the robot waits for the nodes."""

import math
from bisect import bisect_left
from collections import Counter, deque
from typing import Generic, TypeVar

import numpy as np

from pace.errors import InputError

IMPAIRMENTS = {"delay": "seconds", "loss": "a share of the messages", "dropout": "seconds"}
LONGEST_LOOK = 0.1  # s between two looks at the clock; over a longer gap it is the simulation that stalled
LONGEST_TRIP = 2.0  # s that a round trip is measured up to
Reading = TypeVar("Reading")


def parse_impairment(text: str) -> tuple[str, float]:
    """Such as "delay:0.01"."""
    kind, _, amount = text.strip().partition(":")
    try:
        if kind in IMPAIRMENTS and 0 <= float(amount) <= 1:
            return kind, float(amount)
    except ValueError:
        pass
    forms = ", ".join(f"{name}:X ({unit})" for name, unit in IMPAIRMENTS.items())
    raise InputError(f"cannot inject '{text}'; give {forms}, with X from 0 to 1")


class LossyLink(Generic[Reading]):
    """Delays readings, and loses readings and commands. Times are the simulation's, in seconds."""

    def __init__(self, seed: int = 0) -> None:
        self._random, self._on_the_way = np.random.default_rng(seed), deque[tuple[float, Reading]]()
        self.delay = self.loss = 0.0
        self._silent_until = -math.inf

    def impair(self, now: float, text: str) -> None:
        kind, amount = parse_impairment(text)
        if kind == "dropout":
            self._silent_until = now + amount
        else:
            setattr(self, kind, amount)

    def passes(self, now: float) -> bool:
        return now >= self._silent_until and not (self.loss and self._random.random() < self.loss)

    def carry(self, now: float, reading: Reading) -> list[Reading]:
        """Takes a reading, and gives those that arrive now."""
        if self.passes(now):
            self._on_the_way.append((now + self.delay, reading))
        arrived = []
        while self._on_the_way and self._on_the_way[0][0] <= now + 1e-9:
            arrived.append(self._on_the_way.popleft()[1])
        return arrived


class LockstepBarrier:
    """Holds a simulation back until each node has spoken, so that a slow computer adds no latency and trips no guard.

    A node that stays silent for `timeout` steady seconds is given up on. The guards then see its silence.
    """

    def __init__(self, rate: float, timeout: float) -> None:
        self._rate, self._timeout = rate, timeout
        self._stamps: deque[int] = deque(maxlen=round(rate))
        self._last_cycle: dict[str, int] = {}  # that it may step to without a word from each node
        self._cycles, self._waited, self._looked_at = 0, 0.0, math.inf

    def stepped(self, stamp: int) -> None:
        self._stamps.append(stamp)
        self._cycles, self._waited, self._looked_at = self._cycles + 1, 0.0, math.inf

    def expect(self, node: str, seconds: float) -> None:
        """That node has spoken, and is due again within so many simulated seconds."""
        self._last_cycle[node] = self._cycles + max(round(seconds * self._rate) - 1, 0)

    def expect_answer(self, node: str, answered: int, cycles: int) -> None:
        """It has answered the reading with this stamp, and is due again so many cycles after that reading.

        A reading's stamp is no later than the stamp of its cycle's step.
        """
        self._last_cycle[node] = self._cycles - len(self._stamps) + bisect_left(self._stamps, answered) + cycles - 1

    def release(self, node: str) -> None:
        self._last_cycle.pop(node, None)

    def stop_waiting(self) -> None:
        self._timeout = -math.inf

    def may_step(self, now: float) -> bool:
        late = [node for node, last in self._last_cycle.items() if self._cycles > last]
        if late:
            self._waited += min(max(now - self._looked_at, 0), LONGEST_LOOK)
            self._looked_at = now
            if self._waited <= self._timeout:
                return False
        for node in late:
            self.release(node)
        return True


class RoundTrips:
    """How many cycles lie between a reading and the command that answers it. A stall of the simulator adds none."""

    def __init__(self, rate: float) -> None:
        self._rate, self._stamps, self.counts = rate, deque[int](maxlen=round(LONGEST_TRIP * rate)), Counter[int]()

    def on_reading(self, stamp: int) -> None:
        self._stamps.append(stamp)

    def on_answer(self, answered: int) -> None:
        """The command that acts now answers the reading with this stamp."""
        if answered:
            self.counts[len(self._stamps) - 1 - bisect_left(self._stamps, answered)] += 1

    def quantiles(self) -> list[float]:
        """The median and the 99th percentile, in s."""
        if not self.counts:
            return []
        cycles, counts = list(self.counts), list(self.counts.values())
        return list(np.quantile(cycles, [0.5, 0.99], weights=counts, method="inverted_cdf") / self._rate)
