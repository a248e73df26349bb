"""The curricula in which some robots climb flights of stairs, and the others stay on the plane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints, Mask
from pace.sim.scene import Scene
from pace.sim.terrain import stairs
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import EDGE
from pace.task.curriculum import PUSH, RoughGround
from pace.task.presets import Preset
from pace.task.scales import Scales

FLAT, UP, DOWN = range(3)
FLAT_SHARE = 0.5  # of the robots. With fewer, a policy expects stairs, and steps high on flat ground too
UP_SHARE = 0.8  # of those on stairs
LEVELS = 8
TOP_RISE = 0.45  # of the base's height
TREADS = (0.3, 0.34, 0.26)  # m, of each flight in turn
AWAY = -500.0  # m in x, from where no robot gets to the stairs
ASKEW = 0.5  # rad, the most between a robot's course and the stairs', and between its start and its course
ANY_BEARING = 0.15  # of the climbers go sideways or backward
CLIMBING_SPEEDS = (0.35, 1.0)  # of the range of commands
VEER = 0.25  # rad off the bearing, and rad/s, that a climber's command may be
PAUSE = 0.03  # of the climbers' commands are zero
LIKE_CLIMBERS = 0.4  # of the other robots' commands are a climber's, so that no command betrays the stairs
LENIENCY = 0.3  # of the penalties for energy and collisions. At all of them, climbing a step does not pay
MIN_PROGRESS, MAX_STALL = 0.3, 2.0  # of the commanded speed; and s below that, for a robot of the reference height
STRUGGLING = 0.4  # m/s of mean velocity error
TOP_PUSH = 1.25  # over the square root of gravity times the base's height
PUSH_STEPS = (-0.25, 0.125)  # of the top push: after a fall or a struggle, and after any other episode


class PushesAndStairs(RoughGround):
    """Robots on the plane are pushed harder while they stay up. The others are steered over ever steeper flights."""

    episode, push_interval = 10.0, 5.0

    def __init__(self, scene: Scene, scales: Scales, preset: Preset, random: np.random.Generator) -> None:
        super().__init__(scene, scales, preset, random)
        self._askew = random.uniform(-ASKEW, ASKEW, len(self.kind))
        self._bearing = np.zeros(len(self.kind))  # of the course, from the base's x axis
        self._stalled = np.zeros(len(self.kind))  # s
        self._stairs = self.ground(scales)

    @staticmethod
    def ground(scales: Scales) -> Stairs:
        return Stairs(
            TOP_RISE * scales.daring * scales.stance * np.arange(1, LEVELS + 1) / LEVELS, np.resize(TREADS, LEVELS)
        )

    @property
    def leniency(self) -> Floats:
        return np.where(self.kind == FLAT, 1, LENIENCY)

    @property
    def _course(self) -> Floats:
        return np.asarray(np.pi * (self.kind == DOWN) + self._askew)

    def get_state(self) -> dict[str, NDArray[Any]]:
        return super().get_state() | {"push_limit": self.push, "bearing": self._bearing, "stalled": self._stalled}

    def privileged(self) -> Floats:
        return np.column_stack([self.kind == UP, self.kind == DOWN, self._stalled])

    def starts(self, envs: Ints) -> tuple[Floats, Floats]:
        kind, flight, random, count = self.kind[envs], self.level[envs], self.random, len(envs)
        self._stalled[envs] = 0
        approach = EDGE * self.scene.stance * random.uniform(1, 2, count)
        x = np.choose(kind, [AWAY, -approach, self._stairs.top_edge(flight) + approach])
        self._bearing[envs] = (random.random(count) < ANY_BEARING) * random.uniform(-np.pi, np.pi, count)
        heading = self._course[envs] - self._bearing[envs] + random.uniform(-ASKEW, ASKEW, count)
        return np.column_stack([x, self._stairs.middle(flight)]), heading

    def commands(self, envs: Ints) -> Floats:
        commands, random, count = super().commands(envs), self.random, len(envs)
        (aside, turn), speed = random.uniform(-VEER, VEER, (2, count)), random.uniform(*CLIMBING_SPEEDS, count)
        way = speed * np.exp(1j * (self._bearing[envs] + aside))
        along = np.column_stack([way.real, way.imag, turn]) * self.scales.commands * (random.random((count, 1)) > PAUSE)
        climbing = (self.kind[envs] != FLAT) | (commands.any(axis=1) & (random.random(count) < LIKE_CLIMBERS))
        return np.where(climbing[:, None], along, commands)

    def steered(self, commands: Floats, heading: Floats) -> Floats:
        """Commands a yaw rate that keeps each climber on its course, or it would learn to turn away from the stairs."""
        off, most = (self._course - self._bearing - heading + np.pi) % (2 * np.pi) - np.pi, self.scales.commands[2]
        climbing = (self.kind != FLAT) & ((commands[:, 0] != 0) | (commands[:, 1] != 0))
        return np.column_stack([commands[:, :2], np.where(climbing, off.clip(-most, most), commands[:, 2])])

    def crossed(self, place: Floats) -> Mask:
        (x, y), flight, margin = place.T, self.level, EDGE * self.scene.stance
        aside = np.abs(y - self._stairs.middle(flight)) > stairs.WIDTH / 2 - margin
        beyond = np.where(self.kind == UP, x > self._stairs.top_edge(flight) + margin, x < -margin)
        return np.asarray((self.kind != FLAT) & (aside | beyond))

    def failed(self, height: Floats, velocity: Floats, commands: Floats, period: float) -> Mask:
        """A climber that gives up has failed. Otherwise it would learn that waiting before a step is safest."""
        along, asked = ((speeds[:, :2] * commands[:, :2]).sum(axis=1) for speeds in (velocity, commands))
        stalling = (self.kind != FLAT) & (along < MIN_PROGRESS * asked)
        self._stalled[:] = (self._stalled + np.where(stalling, period, -period)).clip(0)
        return np.asarray(self._stalled > MAX_STALL * self.scales.size)

    def grade(self, envs: Ints, fell: Mask, crossed: Mask, error: Floats) -> None:
        """One that crosses the steepest flight starts again on any, so that the lower ones are not forgotten."""
        on_plane = self.kind[envs] == FLAT
        self._grade_on_plane(envs[on_plane], fell[on_plane], error[on_plane])
        failed = self._went_badly(fell, error)
        level = (self.level[envs] + np.where(crossed & ~fell, 1, -1 * failed)).clip(0)
        level = np.where(level < LEVELS, level, self.random.integers(2, LEVELS, len(envs)))
        self.level[envs[~on_plane]] = level[~on_plane]

    def _grade_on_plane(self, envs: Ints, fell: Mask, error: Floats) -> None:
        least, top = (
            PUSH * self._slowness,
            TOP_PUSH * self.scales.daring**2 * self.scales.natural_speed * self._slowness,
        )
        failed = self._went_badly(fell, error)
        self.push[envs] = (self.push[envs] + top * np.where(failed, *PUSH_STEPS)).clip(min(least, top), top)

    def _went_badly(self, fell: Mask, error: Floats) -> Mask:
        return np.asarray(fell | (error > STRUGGLING * self._slowness))

    def _kinds(self, count: int) -> Ints:
        if not self.scene.terrain:
            return np.full(count, FLAT)
        return np.digitize(np.arange(count) / count, [FLAT_SHARE, FLAT_SHARE + (1 - FLAT_SHARE) * UP_SHARE])


TOP_FROUDE = 1.6  # the top speed, over the square root of gravity times the base's height
FAST_SHARE = 0.5  # of a runner's commands are from the upper half of its level's speeds
KEEPING_UP, LAGGING = 0.12, 0.22  # mean errors, of the level's speed and the ordinary one together
LOWEST_RUN = 0.65  # of the base's height


class SpeedAndStairs(PushesAndStairs):
    """The robots on the plane are commanded faster at each level, and not pushed harder."""

    def __init__(self, scene: Scene, scales: Scales, preset: Preset, random: np.random.Generator) -> None:
        super().__init__(scene, scales, preset, random)
        fastest = max(TOP_FROUDE * scales.natural_speed, scales.commands[0])
        self._speeds = np.linspace(scales.commands[0], fastest, LEVELS).round(1).clip(scales.commands[0])

    @property
    def top_speed(self) -> float:
        """That which half of the runners have come to."""
        return float(self._speeds[int(np.median(self.level[self.kind == FLAT]))])

    def commands(self, envs: Ints) -> Floats:
        commands, (share, chance) = super().commands(envs), self.random.random((2, len(envs)))
        fast = commands.any(axis=1) & (self.kind[envs] == FLAT) & (chance < FAST_SHARE)
        commands[fast, 0] = (self._speeds[self.level[envs]] * (0.5 + 0.6 * share).clip(max=1))[fast]
        return commands

    def failed(self, height: Floats, velocity: Floats, commands: Floats, period: float) -> Mask:
        """A runner must stay high, or it would learn to start with a dive, and graze the ground."""
        too_low = (self.kind == FLAT) & (height < LOWEST_RUN * self.scene.stance)
        return np.asarray(too_low | super().failed(height, velocity, commands, period))

    def _grade_on_plane(self, envs: Ints, fell: Mask, error: Floats) -> None:
        level = self.level[envs]
        share = error / (self._speeds[level] + self.scales.commands[0])
        self.level[envs] = (level + np.where(fell | (share > LAGGING), -1, share < KEEPING_UP)).clip(0, LEVELS - 1)
