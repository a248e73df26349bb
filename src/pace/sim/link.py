"""The wire between a simulated robot and its controller, and the robot's patience with a policy."""

import math
from bisect import bisect_left
from collections import deque
from typing import Generic, TypeVar

import numpy as np

from pace.errors import InputError

IMPAIRMENTS = {"delay": "seconds", "loss": "a share of the messages", "dropout": "seconds"}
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


class Link(Generic[Reading]):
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


class Turns:
    """Holds a simulation back until the policy has answered, so that a slow computer adds no latency.

    Targets carry the stamp of the reading that they answer. That is no later than the stamp of its cycle's step.
    """

    def __init__(self, period: int, latency: int, patience: float) -> None:
        """`period` and `latency` are in cycles; `patience` is in steady seconds."""
        self._reach, self._patience = period + latency - 1, patience
        self._stamps: deque[int] = deque(maxlen=4 * (period + latency))
        self._cycles, self._last, self._heard_at = 0, math.inf, 0.0

    def stepped(self, stamp: int) -> None:
        self._stamps.append(stamp)
        self._cycles += 1

    def hear_targets(self, now: float, stamp: int) -> None:
        answered = self._cycles - len(self._stamps) + bisect_left(self._stamps, stamp)
        self._last, self._heard_at = answered + self._reach if stamp else math.inf, now

    def release(self) -> None:
        """It never waits again."""
        self._patience = -math.inf

    def may_step(self, now: float) -> bool:
        return self._cycles <= self._last or now - self._heard_at > self._patience
