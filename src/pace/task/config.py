"""Settles what a policy is trained on: gains, dynamics and their spread. It refuses a fit that is not to be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Values, stacked
from pace.core.arrays import Floats
from pace.dynamics import MAX_STEP, Dynamics, Simulation
from pace.errors import InputError, Notice, suggestion
from pace.record.gains import PerJoint
from pace.robot import Robot
from pace.robot.energy import default_motor_notices
from pace.sim.convert import convert
from pace.sim.drives import as_fitted, guessed_gains, overruled_by, with_drives
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from pace.sim.other_gains import unseen_gains_notices
from pace.task.rewards import Reward
from pace.task.user_task import Task
from pace.trust import check_fit

RANDOMISATIONS = ("none", "narrow", "broad")
COARSE = Simulation(step=0.005)


@dataclass(frozen=True)
class Setup:
    robot: Robot  # with the gains and effort limits to train at
    fits: Sequence[Dynamics]
    randomise: str
    simulation: Simulation
    notices: Sequence[Notice]
    rewards: Sequence[Reward] = ()  # beside PACE's own
    task: Task = field(default_factory=Task)

    @property
    def delay_position(self) -> DelayPosition:
        return self.fits[0].delay_position if self.fits else "command"

    def values(self, count: int, random: np.random.Generator) -> Values:
        """Each term on each of `count` robots."""
        robot, joints = self.robot, self.robot.driven
        kp, kd = robot.column("effective_kp", joints), robot.column("effective_kd", joints)

        def converted(fit: Dynamics, end: str = "value") -> Values:
            return convert(fit.values(joints, end), fit.delay_position, kp, kd, fit.simulation, self.simulation)

        if self.randomise == "narrow" and all(draws := [fit.drawn() for fit in self.fits]):
            every = stacked([converted(draw) for own in draws for draw in own], len(joints))
            picked = random.integers(sum(map(len, draws)), size=count)
            return {name: stack[picked] for name, stack in every.items()}
        if self.randomise == "broad":
            low, high = _broad(robot, kp, kd)
        else:
            ends = ("low", "high") if self.randomise == "narrow" else ("value",)
            corners = [converted(fit, end) for fit in self.fits for end in ends]
            spans = stacked(corners or [build(robot, Clamped(), joints, self.simulation).own_values()], len(joints))
            low, high = ({name: end(span, axis=0) for name, span in spans.items()} for end in (np.min, np.max))
        drawn = {}
        for name in low:
            share = random.random((count, 1 if TERMS[name].shared else len(joints)))
            drawn[name] = low[name] + share * (high[name] - low[name])
        return {name: draw for name, draw in drawn.items() if not TERMS[name].of_the_stand}


def _broad(robot: Robot, kp: Floats, kd: Floats) -> tuple[Values, Values]:
    """What one would randomise over with no fit."""
    effort, unit_scale, zero = (
        robot.column("effort_limit", robot.driven),
        robot.column("unit_scale", robot.driven),
        0 * kp,
    )
    ranges = {
        "armature": (zero, 0.002 * kp),
        "damping": (zero, 0.04 * kp),
        "friction": (zero, 0.03 * effort),
        "bias": (-0.03 * unit_scale, 0.03 * unit_scale),
        "delay": (zero, zero + 0.02),
        "torque_scale": (zero + 0.8, zero + 1.2),
    }
    return {name: ends[0] for name, ends in ranges.items()}, {name: ends[1] for name, ends in ranges.items()}


def resolve_config(
    robot: Robot,
    fits: Sequence[Dynamics],
    drives: tuple[PerJoint, PerJoint, PerJoint],
    randomise: str,
    exact_physics: bool,
    force: bool,
) -> Setup:
    """`drives` are kp, kd and the effort limits, where arguments give them."""
    if randomise not in RANDOMISATIONS:
        raise InputError(f"unknown `randomise` '{randomise}'; {suggestion(randomise, RANDOMISATIONS)}")
    if len(fits) > 1 and randomise != "narrow":
        raise InputError("several `dynamics` serve only to span a range; add `randomise='narrow'`")
    if randomise == "narrow" and not fits:
        raise InputError("`randomise='narrow'` draws from a fit's intervals; give `dynamics`")
    if len({fit.delay_position for fit in fits}) > 1:
        raise InputError("the fits put the delay in different places; fit them with the same delay position")
    for fit in fits:
        fit.values(robot.driven)
    if len({bool(fit.gain_factors) for fit in fits}) > 1:
        raise InputError(
            "only some of the fits have the firmware's gain units; fit them all with the same `gain_units`"
        )
    robot = with_drives(robot, robot.driven, *drives[:2], None)
    robot = with_drives(as_fitted(robot, fits[0]) if fits else robot, robot.driven, None, None, drives[2])
    notices = [notice for fit in fits for notice in _check_fit(robot, fit, force)] + guessed_gains(robot, robot.driven)
    if not fits and randomise == "none":
        notices.append(
            Notice("unfitted", "with no `dynamics` the joints have the model's own values, and not the robot's")
        )
    if fits and randomise == "broad":
        message = "`randomise='broad'` takes only the gains and limits from `dynamics`, and none of its joints' values"
        notices.append(Notice("unused", f"{message}; to train around the fit, give `randomise='narrow'`"))
    notices += default_motor_notices(robot, "the energy reward")
    own = fits[0].simulation if fits else COARSE
    keep = exact_physics or own.tick > 0.75 * MAX_STEP
    coarse = own.model_copy(update={"step": COARSE.step, "servo_rate": None})
    return Setup(robot, fits, randomise, own if keep else coarse, list(dict.fromkeys(notices)))


def _check_fit(robot: Robot, fit: Dynamics, force: bool) -> list[Notice]:
    notices = check_fit(fit, force, "train on it") + overruled_by(fit, robot)
    return notices + unseen_gains_notices(fit, robot, "training", robot.driven)
