"""Where each robot starts, what it is commanded, and how that gets harder as it learns."""

import numpy as np

from pace.core.arrays import Floats, Ints, Mask
from pace.sim.scene import Scene
from pace.sim.terrain import stairs
from pace.sim.terrain import tiles as terrain
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import EDGE, Terrain
from pace.task.scales import Scales

STANDING = 0.08  # the share of commands that are zero
STUCK = 0.3  # m/s of mean velocity error
FLAT_SHARE = 0.4  # of the robots stay on flat ground


class RoughGround:
    """Commands are at random. On a terrain, each robot has a kind of tile, and works up through its levels."""

    episode = 20.0  # s

    def __init__(self, scene: Scene, scales: Scales, count: int, random: np.random.Generator) -> None:
        self.scene, self.scales, self.random = scene, scales, random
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

    def starts(self, envs: Ints) -> tuple[Floats, Floats]:
        """Places in x and y, and headings."""
        tiles, heading = self.scene.terrain, self.random.uniform(0, 2 * np.pi, len(envs))
        if isinstance(tiles, Terrain):
            return tiles.centre(self.kind[envs], self.level[envs]), heading
        return np.zeros((len(envs), 2)), heading

    def commands(self, envs: Ints) -> Floats:
        moving = self.random.random((len(envs), 1)) > STANDING
        return np.asarray(
            moving * (self.reach * self.random.uniform(-1, 1, (len(envs), 3))).clip(-1, 1) * self.scales.commands
        )

    def steered(self, commands: Floats, heading: Floats) -> Floats:
        """For the next step."""
        return commands

    def crossed(self, place: Floats) -> Mask:
        """Which robots have come to the end of their ground."""
        if not isinstance(tiles := self.scene.terrain, Terrain):
            return np.zeros(len(place), dtype=bool)
        away = np.abs(place - tiles.centre(self.kind, self.level)).max(axis=1)
        return np.asarray(away > tiles.tile / 2 - EDGE * self.scene.stance)

    def too_low(self, height: Floats) -> Mask:
        """Which bases, at this z, count as fallen before they have."""
        return np.zeros(len(height), dtype=bool)

    def grade(self, envs: Ints, fell: Mask, crossed: Mask, error: Floats) -> None:
        """After an episode, whose mean velocity `error` it was: up a level for crossing, down for a fall or a stall."""
        if self.scene.terrain:
            change = np.where(fell | (error > STUCK), -1, crossed)
            self.level[envs] = (self.level[envs] + change).clip(0, terrain.LEVELS - 1)

    def _kinds(self, count: int) -> Ints:
        uneven = self.random.integers(1, len(terrain.KINDS), count)
        return np.where(self.random.random(count) < FLAT_SHARE, 0, uneven)


RUNNING, UP, DOWN = range(3)
LEVELS = 8
UP_SHARE = 0.8  # of the robots on stairs
TOP_FROUDE = 1.6  # the top speed, over the square root of gravity times the base's height
TOP_RISE = 0.45  # of the base's height
TREADS = (0.3, 0.34, 0.26)  # m, of each flight in turn
FAST_SHARE = 0.4  # of a runner's commands are from the upper half of its level's speeds
KEEPING_UP, LAGGING = 0.12, 0.22  # mean errors, of the level's speed and the ordinary one together
LOWEST_RUN = 0.65  # of the base's height
AWAY = -500.0  # m in x, from where no runner gets to the stairs
ASKEW = 0.5  # rad, the most between a robot's course and the stairs'


class SpeedAndStairs(RoughGround):
    """Runners are commanded faster at each level. The others are steered up or down a flight, which gets steeper."""

    episode = 8.0  # a start from rest to full speed needs much practice

    def __init__(self, scene: Scene, scales: Scales, count: int, random: np.random.Generator) -> None:
        super().__init__(scene, scales, count, random)
        self._course = np.pi * (self.kind == DOWN) + random.uniform(-ASKEW, ASKEW, count)
        self._speeds = np.linspace(scales.commands[0], TOP_FROUDE * scales.natural_speed, LEVELS).round(1)
        self._stairs = self.ground(scales)

    @staticmethod
    def ground(scales: Scales) -> Stairs:
        return Stairs(TOP_RISE * scales.stance * np.arange(1, LEVELS + 1) / LEVELS, np.resize(TREADS, LEVELS))

    @property
    def top_speed(self) -> float:
        """That which half of the runners have come to."""
        return float(self._speeds[int(np.median(self.level[self.kind == RUNNING]))])

    def starts(self, envs: Ints) -> tuple[Floats, Floats]:
        kind, flight = self.kind[envs], self.level[envs]
        approach = EDGE * self.scene.stance * self.random.uniform(1, 2, len(envs))
        x = np.choose(kind, [AWAY, -approach, self._stairs.top_edge(flight) + approach])
        heading = self._course[envs] + self.random.uniform(-ASKEW, ASKEW, len(envs))
        return np.column_stack([x, self._stairs.middle(flight)]), heading

    def commands(self, envs: Ints) -> Floats:
        commands, running = super().commands(envs), self.kind[envs] == RUNNING
        share, chance = self.random.random((2, len(envs)))
        moving = commands.any(axis=1)
        fast, climbing = moving & running & (chance < FAST_SHARE), moving & ~running
        commands[fast, 0] = (self._speeds[self.level[envs]] * (0.5 + 0.5 * share))[fast]
        commands[climbing, 0] = self.scales.commands[0] * (0.3 + 0.7 * share[climbing])
        commands[climbing, 1] *= 0.4
        return commands

    def steered(self, commands: Floats, heading: Floats) -> Floats:
        """Or a robot would learn to turn away from the stairs."""
        off, most = np.angle(np.exp(1j * (self._course - heading))), self.scales.commands[2]
        turn = np.where((self.kind != RUNNING) & (commands[:, 0] > 0), off.clip(-most, most), commands[:, 2])
        return np.column_stack([commands[:, :2], turn])

    def crossed(self, place: Floats) -> Mask:
        (x, y), flight, margin = place.T, self.level, EDGE * self.scene.stance
        aside = np.abs(y - self._stairs.middle(flight)) > stairs.WIDTH / 2 - margin
        return np.asarray(
            np.choose(self.kind, [False, aside | (x > self._stairs.top_edge(flight) + margin), aside | (x < -margin)])
        )

    def too_low(self, height: Floats) -> Mask:
        """Or a runner would learn to start with a dive, and graze the ground."""
        return np.asarray((self.kind == RUNNING) & (height < LOWEST_RUN * self.scene.stance))

    def grade(self, envs: Ints, fell: Mask, crossed: Mask, error: Floats) -> None:
        """One that crosses the steepest flight starts again on any, so that the lower ones are not forgotten."""
        running, level = self.kind[envs] == RUNNING, self.level[envs]
        share = error / (self._speeds[level] + self.scales.commands[0])
        passed = np.where(running, share < KEEPING_UP, crossed)
        failed = fell | np.where(running, share > LAGGING, ~crossed)
        level = (level + np.where(failed, -1, passed)).clip(0)
        again = np.where(running, LEVELS - 1, self.random.integers(0, LEVELS, len(envs)))
        self.level[envs] = np.where(level < LEVELS, level, again)

    def _kinds(self, count: int) -> Ints:
        if not self.scene.terrain:
            return np.full(count, RUNNING)
        return np.digitize(np.arange(count) / count, [FLAT_SHARE, FLAT_SHARE + (1 - FLAT_SHARE) * UP_SHARE])
