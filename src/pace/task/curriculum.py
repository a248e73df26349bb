"""Where each robot starts, what it is commanded, and how that gets harder as it learns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints, Mask
from pace.sim.scene import Scene
from pace.sim.terrain import tiles as terrain
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import EDGE, Terrain
from pace.task.presets import Preset
from pace.task.scales import Scales

PUSH = 0.5  # m/s that a push adds along each axis, at most
STUCK = 0.3  # m/s of mean velocity error
SLOWEST = 0.15  # of their range, the least to which commands are scaled down
FLAT_SHARE = 0.4  # of the robots stay on flat ground


class RoughGround:
    """Commands are at random. On a terrain, each robot has a kind of tile, and works up through its levels."""

    episode, push_interval = 20.0, 8.0  # s; the second on average

    def __init__(self, scene: Scene, scales: Scales, preset: Preset, random: np.random.Generator) -> None:
        self.scene, self.scales, self.random, count = scene, scales, random, preset.environments
        self._standing_share, self._slow_share = preset.standing_share, preset.slow_share
        self._slowness = float(scales.error_scale[0])
        self.push = np.full(count, PUSH * self._slowness)
        self.reach = 1.0  # see `Preset`
        self.kind, self.level = self._kinds(count), np.zeros(count, dtype=int)  # kind 0 is flat ground

    @staticmethod
    def ground(scales: Scales) -> bool | Stairs:
        """For `make_scene`."""
        return True

    @property
    def top_speed(self) -> float:
        """m/s: the fastest forward command that it has come to."""
        return self.scales.commands[0]

    @property
    def leniency(self) -> Floats:
        """See `Step`."""
        return np.ones(len(self.kind))

    def get_state(self) -> dict[str, NDArray[Any]]:
        """The arrays themselves. The keys are part of the checkpoint's format."""
        return {"kind": self.kind, "level": self.level}

    def privileged(self) -> Floats:
        """What the critic is told of each robot's own task, as `(robots, n)`. No mirror changes it."""
        return np.zeros((len(self.kind), 0))

    def starts(self, envs: Ints) -> tuple[Floats, Floats]:
        """Places in x and y, and headings."""
        tiles, heading = self.scene.terrain, self.random.uniform(0, 2 * np.pi, len(envs))
        if isinstance(tiles, Terrain):
            return tiles.centre(self.kind[envs], self.level[envs]), heading
        return np.zeros((len(envs), 2)), heading

    def commands(self, envs: Ints) -> Floats:
        chance = self.random.random((len(envs), 1)) - self._standing_share
        size = np.interp(chance, [0, self._slow_share], [SLOWEST, 1], left=0)
        shares = (self.reach * self.random.uniform(-1, 1, (len(envs), 3))).clip(-1, 1)
        return np.asarray(size * shares * self.scales.commands)

    def steered(self, commands: Floats, heading: Floats) -> Floats:
        """For the next step."""
        return commands

    def crossed(self, place: Floats) -> Mask:
        """Which robots have come to the end of their ground."""
        if not isinstance(tiles := self.scene.terrain, Terrain):
            return np.zeros(len(place), dtype=bool)
        away = np.abs(place - tiles.centre(self.kind, self.level)).max(axis=1)
        return np.asarray(away > tiles.tile / 2 - EDGE * self.scene.stance)

    def failed(self, height: Floats, velocity: Floats, commands: Floats, period: float) -> Mask:
        """Once a step: which robots, whose bases are at this z, count as fallen though they have not."""
        return np.zeros(len(height), dtype=bool)

    def grade(self, envs: Ints, fell: Mask, crossed: Mask, error: Floats) -> None:
        """After an episode, whose mean velocity `error` it was: up a level for crossing, down for a fall or a stall."""
        if self.scene.terrain:
            change = np.where(fell | (error > STUCK * self._slowness), -1, crossed)
            self.level[envs] = (self.level[envs] + change).clip(0, terrain.LEVELS - 1)

    def _kinds(self, count: int) -> Ints:
        tiles = self.scene.terrain
        uneven = self.random.integers(1, tiles.kinds if isinstance(tiles, Terrain) else len(terrain.KINDS), count)
        return np.where(self.random.random(count) < FLAT_SHARE, 0, uneven)
