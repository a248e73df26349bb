"""Structures that lie too far from the present values for a linearisation to foresee, each with values to start from.

None has a predicted error, so each is refitted.
"""

from collections.abc import Iterator

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import TERMS, Term, members, total_delay
from pace.actuator.terms.transmission import MotorSharing
from pace.core.arrays import Floats
from pace.fit.estimate import Estimate
from pace.fit.inverse_dynamics import ARMATURE, DAMPING, FRICTION, InverseDynamics, slipping
from pace.fit.search import Search
from pace.fit.selection import Choice, Terms
from pace.fit.solver.space import Space
from pace.sim.convert import with_delay_moved

LONG_DELAY = 0.012  # s
HIGHER_LIMIT = 1.4  # times the stated one


def imitates_torque_delay(term: Term) -> bool:
    return term.lags_velocity or term.lags_torque or term.overrides("shape_kd")


def other_delay_position(search: Search, estimate: Estimate) -> Iterator[Choice]:
    """A delayed torque imitates a lag inside the loop, or a weak kd, and so hides them. Each is tried in its place."""
    if _may_move_delay(search, estimate):
        search.on_stage("trying the other delay position")
        yield (moved := _with_delay_moved(search, estimate, estimate.terms))
        lacks_damping = (moved.vector[search.space.of(["damping"])] == 0).any()
        for term in _addable(search, estimate) if estimate.best.delay_position == "torque" else ():
            if imitates_torque_delay(term) and (term.is_lag or lacks_damping):
                yield _with_delay_moved(search, estimate, members([*estimate.terms, term.name]))


def far_terms(search: Search, estimate: Estimate) -> Iterator[Choice]:
    """A filter on the target in place of a long delay, a drive that passes its limit, and motors that joints share."""
    space, delay = search.space, search.space.of(["delay"])
    for term in () if estimate.at_noise_floor else _addable(search, estimate):
        terms = members([*estimate.terms, term.name])
        if term.lags_target and (estimate.best.vector[delay & estimate.free] > LONG_DELAY).any():
            start = Choice(terms, estimate.best.delay_position, estimate.best.vector.copy())
            if start.delay_position == "torque" and _may_move_delay(search, estimate):
                start = _with_delay_moved(search, estimate, terms)
            start.vector[space.of([term.name])], start.vector[delay] = start.vector[delay], start.vector[delay] / 4
            yield start
        if term.overrides("shape_effort"):
            vector = np.where(space.of([term.name]), HIGHER_LIMIT, estimate.best.vector)
            yield Choice(terms, estimate.best.delay_position, vector)
        if term.name == MotorSharing.name:
            yield from _with_differentials(search, estimate, terms)


def _addable(search: Search, estimate: Estimate) -> list[Term]:
    space, is_open = search.space, search.options.chooses_terms
    settled = space.fixed | space.always
    names = [name for name in space.terms if name not in estimate.terms and not settled[space.of([name])].all()]
    return [TERMS[name] for name in names if is_open]


def _may_move_delay(search: Search, estimate: Estimate) -> bool:
    return search.options.delay_position is None and bool(total_delay(search.space.values(estimate.best.vector)).any())


def with_other_delay_position(space: Space, choice: Choice) -> Choice:
    """The values of its terms that move most alike, with the delay on the other side of the PD law."""
    position = choice.delay_position
    # A velocity filter takes up a part of the change only where it is fitted.
    idle = {name for name in space.terms if TERMS[name].lags_velocity} - set(space.term[space.free(choice.terms)])
    values = {name: value for name, value in space.values(choice.vector).items() if name not in idle}
    other: DelayPosition = "torque" if position == "command" else "command"
    return Choice(choice.terms, other, space.vector(with_delay_moved(values, position, space.scale.kp, space.scale.kd)))


def _with_delay_moved(search: Search, estimate: Estimate, terms: Terms) -> Choice:
    return with_other_delay_position(search.space, Choice(terms, estimate.best.delay_position, estimate.best.vector))


def _with_differentials(search: Search, estimate: Estimate, terms: Terms) -> Iterator[Choice]:
    """With each pair on shared motors that this explains better. A motor sticks at other times than a joint."""
    space, regression = search.space, search.objective.inverse_dynamics
    values = {name: value.copy() for name, value in space.values(estimate.best.vector).items()}
    for group in (group for group in search.objective.mounted.shared_motors if group.guessed and regression):
        assert regression
        columns = [space.joints.index(name) for name in group.joints]
        (plain, _), (shared, friction) = (
            _regress_motors(regression, columns, ratios) for ratios in (np.eye(len(columns)), np.array(group.motors))
        )
        if shared < plain:
            # Each joint feels both motors alike, so their armature and damping start as the joints' mean.
            for name in ("armature", "damping"):
                values[name][columns] = values[name][columns].mean()
            values["friction"][columns], values[MotorSharing.name][columns] = friction.clip(0), 1
    if values[MotorSharing.name].any():
        yield Choice(terms, estimate.best.delay_position, space.vector(values))


def _regress_motors(regression: InverseDynamics, columns: list[int], ratios: Floats) -> tuple[float, Floats]:
    """The sum of squares that motors with these ratios leave, and their friction."""
    problem, windows, own = regression.problem, regression.windows, regression.regressors[columns]
    unit_scale = np.abs(ratios) @ problem.robot.column("unit_scale", problem.mounted.joints)[columns]
    of_motors = np.einsum("mj,jsv->msv", ratios, own)
    signs = slipping(
        problem.resampled.measured[:, columns] @ ratios.T, unit_scale, problem.mounted.simulation.tick, windows
    )
    of_motors[..., FRICTION] = windows.of_signal(signs)
    # What each motor's values put on each joint: see `Transmission.share_out`.
    powers = np.where(np.isin(np.arange(own.shape[-1]), (ARMATURE, DAMPING)), 2, 1)
    shares = np.array([ratios / (np.abs(ratios) ** power).sum(axis=0)[:, None] for power in powers])
    weight = regression.usable[columns, :, None]
    matrix = (np.einsum("msv,vmj->jsvm", of_motors, shares) * weight[..., None]).reshape(weight.size, -1)
    torque = (weight * (regression.drive - regression.links[..., None])[columns]).reshape(weight.size, -1)
    found = np.linalg.lstsq(matrix, torque, rcond=None)[0]
    left = ((matrix @ found - torque) ** 2).sum(axis=0)
    return float(left.min()), found[:, left.argmin()].reshape(-1, len(columns))[FRICTION]
