"""Straight flights of stairs. They are boxes, so their risers are upright, as a height field's cannot be."""

from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats, Ints, Mask

STEPS = 6
TREAD, WIDTH, LANDING = 0.3, 8.0, 4.0  # m


@dataclass(frozen=True, eq=False)
class Stairs:
    """Flights side by side on a plane. The first is about y = 0, and each climbs from x = 0 to a landing."""

    rises: Floats  # (flights,) m
    treads: Floats
    steps: int = STEPS  # of each flight

    def middle(self, flight: Ints) -> Floats:
        return np.asarray(WIDTH * flight)

    def top_edge(self, flight: Ints) -> Floats:
        """The x of the last riser."""
        return np.asarray((self.steps - 1) * self.treads[flight])

    def height(self, points: Floats) -> Floats:
        """At each `(..., 2)`."""
        x, row = points[..., 0], np.rint(points[..., 1] / WIDTH)
        on = (x >= 0) & (row >= 0) & (row < len(self.rises))  # most points of a training are on the plane
        x, flight, height = x[on], row[on].astype(np.intp), np.zeros(on.shape)
        steps = np.minimum(np.floor(x / self.treads[flight]) + 1, self.steps)
        height[on] = steps * self.rises[flight] * (x < self.top_edge(flight) + LANDING)
        return height

    def on_landing(self, points: Floats, margin: float) -> Mask:
        """Whether each `(..., 2)` is on a landing, and at least `margin` past its edge."""
        behind = self.height(points - [margin, 0])
        return np.asarray((behind == self.height(points)) & np.isin(behind, self.steps * self.rises))

    def boxes(self) -> list[tuple[Floats, Floats]]:
        """Each step's centre and half sizes. It reaches on under the next, so that no foot finds a seam."""
        found = []
        for flight, (rise, tread) in enumerate(zip(self.rises, self.treads, strict=True)):
            for step in range(self.steps):
                low = np.array([step * tread, (flight - 0.5) * WIDTH, -0.5])
                high = np.array([low[0] + (1.5 * tread if step < self.steps - 1 else LANDING), low[1] + WIDTH, 0])
                high[2] = (step + 1) * rise
                found.append(((low + high) / 2, (high - low) / 2))
        return found


def one_flight(rise: float, steps: int = STEPS) -> Stairs:
    return Stairs(np.array([rise]), np.array([TREAD]), steps)
