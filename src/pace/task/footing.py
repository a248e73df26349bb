"""What the simulator knows of the feet and of the ground around them, for the critic and the shaping rewards."""

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.sim.scene import Scene
from pace.task import rewards
from pace.task.presets import Preset

# All lengths are shares of the base's height.
STRIDING = 0.8  # of the shaping reward's weight, where there is no clock
STRIDE_CLEARANCE, CLOCK_CLEARANCE = 0.2, 0.12  # that the shaping reward asks for, with no clock and with one
DOUBLE_STANCE = 0.2  # of the clock's amplitude
LOOK_AHEAD, CLEARED = 0.15, 0.03  # a step this near blocks a foot, until the sole is this far above it
FOOT_SCAN_RANGE = 0.6


class Footing:
    """`feet` are `(robots, feet, 3)` in the world. A `way` is a direction in the plane, as a unit complex number."""

    def __init__(self, scene: Scene, preset: Preset) -> None:
        self._scene, self._sets = scene, rewards.alternating_sets(scene.feet)
        forward, sideways, spacing = preset.scan
        grid = np.meshgrid(*(spacing * (np.arange(n) - (n - 1) / 2) for n in (forward, sideways)), indexing="ij")
        self._scan, self._foot_scan = (grid[0] + 1j * grid[1]).ravel(), np.array(preset.foot_scan)

    def scan(self, base: Floats, heading: Floats) -> Floats:
        """How much higher than in the posture the base is, above each point of a grid around it."""
        points = self._scan * np.exp(1j * heading)[:, None] + (base[:, :1] + 1j * base[:, 1:2])
        return np.asarray(base[:, 2:3] - self._scene.stance - self._scene.ground(points[..., None].view(float)))

    def foot_scan(self, feet: Floats, way: Floats) -> Floats:
        reach = FOOT_SCAN_RANGE * self._scene.stance
        return self._ground_ahead(feet, way, self._foot_scan).reshape(len(feet), -1).clip(-reach, reach)

    def blocked(self, feet: Floats, way: Floats) -> Mask:
        here, ahead = self._ground_ahead(feet, way, np.array([0, LOOK_AHEAD])).swapaxes(0, 1)
        margin = CLEARED * self._scene.stance
        return np.asarray((ahead > -margin) & (ahead > here + margin))

    def gait_shaping(self, feet: Floats, speed: Floats, down: Mask, moving: Mask, phase: Floats | None) -> Floats:
        """`speed` is along the ground. The set of the front left foot swings in the first half of a `phase`."""
        height, stance = self._scene.clearance(feet), self._scene.stance
        if phase is None:
            striding = rewards.striding(down, height, speed, STRIDE_CLEARANCE * stance, self._sets)
            return np.asarray(STRIDING * np.where(moving, striding, down.mean(axis=1) ** 2))
        lift = (np.outer(np.sin(phase) * moving, -np.sign(self._sets)) - DOUBLE_STANCE) / (1 - DOUBLE_STANCE)
        return rewards.stepping(down, height, lift, CLOCK_CLEARANCE * stance)

    def _ground_ahead(self, feet: Floats, way: Floats, distances: Floats) -> Floats:
        """As `(robots, distances, feet)`: how far above each sole the ground is, that far along the way."""
        scene = self._scene
        points = (feet[..., 0] + 1j * feet[..., 1])[:, None] + np.outer(way, scene.stance * distances)[..., None]
        soles = feet[..., 2] - (scene.feet[:, 2] + scene.stance)
        return np.asarray(scene.ground(points[..., None].view(float)) - soles[:, None])
