"""`Scene`: the robot with a free base, on the ground."""

from dataclasses import dataclass, replace

import numpy as np

from pace.core.arrays import Floats, Mask
from pace.dynamics import Simulation
from pace.robot import Robot
from pace.sim.model import MountedModel, build
from pace.sim.mounts.ground import Ground, refuse_posture
from pace.sim.terrain.stairs import Stairs
from pace.sim.terrain.tiles import Terrain


@dataclass(frozen=True, eq=False)
class Scene:
    """The base's place, in `qpos` too, and its velocity are those of the robot's `hip_centre`."""

    robot: Robot
    mounted: MountedModel
    terrain: Terrain | Stairs | None  # None is a plane
    stance: float  # the base's height in the posture
    soles: Floats  # (feet, shapes) 1 where a sole's shape belongs to a foot
    feet: Floats  # (feet, 3) where each foot is in the posture, from the base
    flaw: str  # why the posture is no stance to start from, if it is none

    def require_stance(self) -> None:
        if self.flaw:
            refuse_posture(self.robot, self.flaw)

    @property
    def mass(self) -> float:
        return float(self.mounted.model.body_mass.sum())

    def ground(self, points: Floats) -> Floats:
        return self.terrain.height(points) if self.terrain else np.zeros(points.shape[:-1])

    def feet_down(self, sensordata: Floats) -> Mask:
        """As `(..., feet)`."""
        return np.asarray(sensordata[..., 1 : 1 + self.soles.shape[1]] @ self.soles.T > 0)

    def clearance(self, feet: Floats) -> Floats:
        """Of feet at `(robots, feet, 3)`: how much higher above the ground each is than in the posture."""
        return np.asarray(feet[..., 2] - self.ground(np.nan_to_num(feet[..., :2])) - (self.feet[:, 2] + self.stance))


def make_scene(
    robot: Robot, simulation: Simulation, rough: bool | Terrain | Stairs = False, free: bool = True
) -> Scene:
    """`rough` asks for the usual terrain, or is one. A base that is not `free` is held at the origin."""
    ground = Ground(robot, rough, free)
    mounted = build(robot, ground, robot.driven, simulation)
    mounted = replace(mounted, base_origin=-robot.hip_centre)
    return Scene(robot, mounted, ground.terrain, ground.stance, ground.soles, ground.feet, ground.flaw)
