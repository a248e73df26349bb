"""The training ground: a grid of tiles, with a row for each level and a column for each kind."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pace.core.arrays import Floats, Ints
from pace.core.user_code import user_code
from pace.errors import InputError

KINDS = ("flat", "rough", "slope", "boxes", "stairs")
LEVELS = 6
# At the top level, for a robot whose base stands 0.3 m high. Everything but the slope scales with that height.
ROUGHNESS, SLOPE, BOX, STAIR = 0.06, 0.4, 0.1, 0.12
TILE, CELL, TREAD, PLATFORM = 6.0, 0.05, 0.3, 1.2
REFERENCE_HEIGHT = 0.3
EDGE = 1.5  # times the base's height: from the base to beyond the farthest foot

HeightFunction = Callable[[Floats, Floats, float], Floats]  # from x and y, and a difficulty up to 1, to z; all in m


@dataclass(frozen=True, eq=False)
class Terrain:
    heights: Floats  # (y, x) from the corner at the origin
    cell: float
    tile: float

    @property
    def kinds(self) -> int:
        """The first is flat."""
        return round(float(self.heights.shape[1]) * self.cell / self.tile)

    def centre(self, kind: Ints, level: Ints) -> Floats:
        return (np.column_stack([kind, level]) + 0.5) * self.tile

    def height(self, points: Floats) -> Floats:
        """At the grid point nearest to each `(..., 2)`."""
        index = np.rint(points / self.cell).astype(np.intp).clip(0, np.array(self.heights.shape[::-1]) - 1)
        return np.asarray(self.heights[index[..., 1], index[..., 0]])


def make_terrain(stance: float, seed: int = 0) -> Terrain:
    """Slopes and stairs climb from the tile's middle to a ridge and come down again, so that the tiles meet."""
    random, size, count = np.random.default_rng(seed), stance / REFERENCE_HEIGHT, round(TILE / CELL)
    along = (np.arange(count) - count / 2) * CELL
    out = np.maximum.outer(np.abs(along), np.abs(along))
    ridge = np.minimum(out - PLATFORM / 2, TILE / 2 - TREAD - out).clip(0)

    def blocks(width: float) -> Floats:
        cells = round(width / CELL)
        return np.kron(random.random((count // cells,) * 2), np.ones((cells, cells))) * (ridge > 0)

    rows = []
    for level in range(LEVELS):
        tiles = [
            0 * out,
            ROUGHNESS * blocks(0.1),
            SLOPE * ridge,
            BOX * blocks(0.5),
            STAIR * np.ceil(ridge / TREAD - 1e-6),
        ]
        rows.append(np.hstack(tiles) * size * (level + 1) / LEVELS)
    return Terrain(np.pad(np.vstack(rows), (0, 1)), CELL * size, TILE * size)


def terrain_from(height: HeightFunction, stance: float) -> Terrain:
    """A flat tile and one of the user's own, at each level. x and y are measured from the tile's middle."""
    size, count, rows = stance / REFERENCE_HEIGHT, round(TILE / CELL), []
    x, y = np.meshgrid(*[(np.arange(count) - count / 2) * CELL * size] * 2)
    for level in range(LEVELS):
        with user_code("the task's terrain"):
            tile = np.asarray(height(x, y, (level + 1) / LEVELS), dtype=float)
        if tile.shape != x.shape or not np.isfinite(tile).all():
            raise InputError("the task's terrain must return a finite height for each x and y, in an array like x")
        rows.append(np.hstack([0 * tile, tile]))
    heights = np.pad(np.vstack(rows), (0, 1))
    if not np.ptp(heights):
        raise InputError("the task's terrain is zero everywhere; give it some height, or leave it out")
    return Terrain(heights - heights.min(), CELL * size, TILE * size)  # a height field starts at zero


def make_step(height: float) -> Terrain:
    """One tile, whose far half in x is raised."""
    cell = CELL / 2
    count = round(TILE / cell) + 1
    return Terrain(np.tile(height * (np.arange(count) > count // 2), (count, 1)), cell, TILE)
