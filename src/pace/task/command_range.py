"""How fast a robot is asked to walk: as fast as legs of its length walk easily, and as its drives can swing them."""

from collections.abc import Sequence

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import InputError
from pace.sim.drives import with_drives
from pace.sim.scene import Scene, make_scene
from pace.sim.terrain.tiles import REFERENCE_HEIGHT
from pace.sim.walking import WalkingBatch, World

COMMANDS = (1.0, 0.5, 1.0)  # vx, vy and wz, for a robot of the reference height or more whose drives keep up
SWING_EFFORT = 1 / 3  # of a drive's effort limit; the rest lifts the foot, and carries and balances the robot
SWING_SPEED = 0.5  # of its velocity limit
ASKED_SWING = 1.0  # rad to either side: more than any stride needs
STRIDES, SAMPLES = 3, 24  # of the trial, of which the last is measured; and in each of them
NUDGE = 1e-3  # rad
RESOLUTION = 0.05  # m/s and rad/s
MAX_COMMAND = 20.0
SLOW = np.array([0.5, 0.5])  # m/s and rad/s; a policy whose range ends below these is allowed smaller errors


def command_range(scene: Scene, fit: Dynamics | None, stride: float) -> tuple[float, float, float]:
    """The most vx, vy and wz. `stride` is the seconds that both steps take."""
    forward, sideways, turning = (round(speed / RESOLUTION) * RESOLUTION for speed in _drives_allow(scene, fit, stride))
    legs_allow = COMMANDS[0] * round(float(np.sqrt(min(scene.stance / REFERENCE_HEIGHT, 1))), 1)  # one Froude number
    vx = max(min(legs_allow, forward), RESOLUTION)
    return round(vx, 3), round(min(vx * COMMANDS[1] / COMMANDS[0], sideways), 3), round(min(COMMANDS[2], turning), 3)


def _drives_allow(scene: Scene, fit: Dynamics | None, stride: float) -> list[float]:
    """A foot stands for half of a stride, in which the robot moves by the stroke that the foot's best joint gives."""
    batch = _suspended(scene, fit, stride / SAMPLES)
    strokes = _levers(batch) * _swings(batch, stride)[:, None, None]
    around = np.cross([0, 0, 1], scene.feet)
    turns = np.sum(strokes * around, axis=-1) / np.sum(around**2, axis=-1).clip(1e-9)
    return [
        float(np.abs(along).max(axis=0).min() / (stride / 2)) for along in (strokes[..., 0], strokes[..., 1], turns)
    ]


def _suspended(scene: Scene, fit: Dynamics | None, period: float) -> WalkingBatch:
    """One robot for each joint, with its base held, and with the effort that a swing may take."""
    robot, joints, count = scene.robot, scene.robot.driven, len(scene.robot.driven)
    robot = with_drives(robot, joints, None, None, (SWING_EFFORT * robot.column("effort_limit", joints)).tolist())
    held = make_scene(robot, fit.simulation if fit else scene.mounted.simulation, free=False)
    values, delay_position = held.mounted.values_of(fit)
    values = {name: np.tile(value, (count, 1)) for name, value in values.items()}
    world = World(np.ones(count), np.zeros(count), np.zeros(count))
    return WalkingBatch(held, values, delay_position, world, max(period, held.mounted.simulation.tick), 1)


def _levers(batch: WalkingBatch) -> Floats:
    """How far each foot moves for a radian of each joint, in the posture, as `(joints, feet, 3)`."""
    robot, places = batch.scene.robot, []
    for nudge in (NUDGE, -NUDGE):
        batch.place(
            np.arange(count := len(robot.driven)), robot.column("posture", robot.driven) + nudge * np.eye(count)
        )
        places.append(batch.feet()[0])
    return np.asarray((places[0] - places[1]) / (2 * NUDGE))


def _swings(batch: WalkingBatch, stride: float) -> Floats:
    """How far each joint swings from end to end, once in each stride, while the others are held."""
    robot, joints = batch.scene.robot, batch.scene.robot.driven
    posture, angles = np.tile(robot.column("posture", joints), (len(joints), 1)), []
    asked = np.diag(ASKED_SWING * robot.column("unit_scale", joints))
    batch.place(np.arange(len(joints)), posture)
    for time in np.arange(0, STRIDES * stride, batch.period):
        batch.step(posture + asked * np.sin(2 * np.pi * time / stride))
        angles.append(batch.position().diagonal())
    reached = np.ptp(angles[-len(angles) // STRIDES :], axis=0)
    return np.asarray(np.fmin(reached, SWING_SPEED * robot.column("velocity_limit", joints) * stride / np.pi))


def stated_range(commands: Sequence[float]) -> tuple[float, float, float]:
    if len(commands) != 3 or not (commands[0] > 0 and all(0 <= most <= MAX_COMMAND for most in commands)):
        raise InputError(
            "`commands` needs the top speeds VX,VY,WZ, in m/s and rad/s, such as 0.15,0.1,1; "
            f"give 0 to {MAX_COMMAND:g} for each, and more than 0 for VX"
        )
    return float(commands[0]), float(commands[1]), float(commands[2])


def error_scale(commands: Floats) -> Floats:
    """The factors on the errors of speed and of turning that a verdict allows, for a policy's `(2, 3)` range.

    Otherwise a slow robot would pass by standing still.
    """
    most = np.abs(commands).max(axis=0)
    ends = np.array([most[:2].max(), most[2]])
    return np.asarray(np.where(ends > 0, ends / SLOW, 1).clip(max=1))
