"""What a policy sees and drives, and the task's scales, which follow from the robot's size, gains and limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from pace.core.arrays import Floats
from pace.core.constants import GRAVITY
from pace.dynamics import Dynamics
from pace.errors import InputError, suggestion
from pace.policy.interface import History, Interface, ObservationTerm, plain_interface
from pace.policy.observations import OBSERVATIONS, Observation
from pace.robot import Robot
from pace.robot.energy import copper_coefficients, copper_power
from pace.sim.scene import Scene
from pace.sim.terrain.tiles import REFERENCE_HEIGHT
from pace.task import rewards
from pace.task.command_range import COMMANDS, command_range, error_scale
from pace.task.presets import Preset

ACTION_SCALE = (0.2, 0.5)  # rad, the least and the most
ACTION_EFFORT = 0.55  # of the effort limit that an action of 1 asks for
ACTION_RANGE = 0.3  # of a joint's range that it spans, at most
USUAL_EFFORT = 1 / 3  # of the limit
STRIDE = 0.44  # s for both steps of a robot of the reference height
BIPED_FLAT_STRETCH, BIPED_DARING = 10.0, 0.5
AT_REST = 0.02  # of the forward range: under a command this small the clock reads zero, so that the robot stands still
MAX_HISTORY = 50  # steps
LEGS = "legs"


@dataclass(frozen=True)
class Scales:
    """A checkpoint keeps these."""

    commands: tuple[float, float, float]  # the most vx, vy and wz
    action: tuple[float, ...]  # rad for an action of 1, on each driven joint
    # A pendulum of the base's height over one of the reference height. Times and speeds both grow by this.
    size: float
    energy_weight: float
    touchdown_weight: float
    stance: float  # m, the base's height
    clock: float | None = None  # s; the period of a gait clock that the policy observes
    clock_stops_below: float | None = None  # the norm of a command
    # Factors on the preset's iterations. A biped must walk well before it meets stairs, and a tall robot learns slowly.
    flat_stretch: float = 1.0
    finish_stretch: float = 1.0
    daring: float = 1.0  # a factor on the curriculum's hardest push and highest step

    @property
    def error_scale(self) -> Floats:
        """The factors on the errors of speed and of turning that matter, which are below 1 for a slow robot."""
        return error_scale(np.array([self.commands]))

    @property
    def encouragement(self) -> float:
        """The factor on the entropy and on the reward for stepping.

        The sway of a slow robot's first steps is large beside its commands, so it would learn to stand still.
        """
        return float(1 / self.error_scale[0])

    @property
    def natural_speed(self) -> float:
        """m/s at a Froude number of 1."""
        return float(np.sqrt(GRAVITY * self.stance))


def scales_for(
    scene: Scene, preset: Preset, fit: Dynamics | None = None, commands: tuple[float, float, float] | None = None
) -> Scales:
    """With no `commands`, their range follows from the legs and the drives."""
    robot = scene.robot
    unit_scale, effort, kp, lower, upper = (
        robot.column(name, robot.driven) for name in ("unit_scale", "effort_limit", "effective_kp", "lower", "upper")
    )
    if not preset.scaled:
        energy = rewards.energy_weight_for(scene.mass, preset.energy_weight)
        fixed = tuple((ACTION_SCALE[1] * unit_scale).tolist())
        return Scales(commands or COMMANDS, fixed, 1.0, energy, preset.touchdown_weight, scene.stance)
    size = float(np.sqrt(scene.stance / REFERENCE_HEIGHT))
    action = np.minimum(
        (ACTION_EFFORT * effort / kp).clip(*np.outer(ACTION_SCALE, unit_scale)), ACTION_RANGE * (upper - lower)
    )
    heat = float(copper_power(USUAL_EFFORT * effort, copper_coefficients(robot)))
    power = max(_natural_power(scene.mass, scene.stance), heat)  # a small motor's heat outweighs its work
    # With no clock a biped learns to shuffle, and a hexapod to stand on three feet and wave the others.
    clocked = (biped := len(scene.feet) == 2) or len(scene.feet) > 4
    commands = commands or command_range(scene, fit, STRIDE * size)
    return Scales(
        commands,
        tuple(action.tolist()),
        size,
        preset.energy_weight * _natural_power(rewards.REFERENCE_MASS, REFERENCE_HEIGHT) / power,
        preset.touchdown_weight,
        scene.stance,
        round(STRIDE * size, 2) if clocked else None,
        round(AT_REST * commands[0], 4) if clocked else None,
        flat_stretch=BIPED_FLAT_STRETCH if biped else 1.0,
        finish_stretch=max(size, 1) ** 2,
        daring=BIPED_DARING if biped else 1.0,
    )


def _natural_power(mass: float, height: float) -> float:
    """W: the weight, times the speed at a Froude number of 1."""
    return float(mass * GRAVITY * np.sqrt(GRAVITY * height))


def choose_interface(
    robot: Robot,
    joints: Sequence[str] | None,
    linear_velocity: bool,
    history: int,
    added: Sequence[str | Observation] = (),
) -> Interface:
    """`joints` are names, patterns or `LEGS`. The policy neither sees nor moves the others."""
    if not 1 <= history <= MAX_HISTORY:
        raise InputError(f"`history` is {history}; give 1 to {MAX_HISTORY} steps")
    chosen = {name for pattern in joints or ["*"] for name in _matching(robot, pattern)}
    plain = plain_interface([name for name in robot.driven if name in chosen], linear_velocity)
    terms = [ObservationTerm(term=OBSERVATIONS.name_of(observation)) for observation in added]
    plain = plain.model_copy(update={"observation": [*plain.observation, *terms]})
    if history == 1:
        return plain
    return plain.model_copy(update={"history": History(steps=list(range(history)), by="term", start="first")})


def with_clock(interface: Interface, period: float | None, stops_below: float | None = None) -> Interface:
    """In place of any that it has."""
    terms = [term for term in interface.observation if term.term != "phase"]
    clock = [ObservationTerm(term="phase", period=period, zero_below=stops_below)] if period else []
    return interface.model_copy(update={"observation": terms + clock})


def _matching(robot: Robot, pattern: str) -> list[str]:
    if pattern in robot.driven:
        return [pattern]
    if pattern == LEGS and (legs := robot.made_from[0].legs):
        return [name for name in robot.driven if any(robot.model.joint(name).id in leg.joints for leg in legs)]
    if not (found := [name for name in robot.driven if fnmatchcase(name, pattern)]):
        raise InputError(f"`joints` '{pattern}' is no driven joint; {suggestion(pattern, [*robot.driven, LEGS])}")
    return found
