"""Finds, by regression, the pairs of joints that move as a differential does."""

import numpy as np

from pace.arrays import Floats
from pace.fit.equation import equation_of_motion
from pace.fit.objective import Evaluation, Objective
from pace.sim.transmission import ON_MOTORS
from pace.terms import Values, total_delay
from pace.terms.transmission import MotorSharing

BETTER = 0.7  # of the torque's unexplained variance


def with_differentials(objective: Objective, at: Evaluation) -> Values | None:
    """The values with every pair on shared motors that this explains better. None if there is no such pair."""
    space, groups = objective.space, [each for each in objective.mounted.shared_motors if each.guessed]
    if not groups or not (space.of([MotorSharing.name]) & ~space.fixed).any():
        return None
    values = {name: each.copy() for name, each in space.values(at.vector).items()}
    lag = round(float(np.mean(total_delay(values))) / objective.tick)
    equation = equation_of_motion(objective, np.arange(max(lag - 1, 0), lag + 2))
    for group in groups:
        columns = [space.joints.index(name) for name in group.joints]
        pair, weight = np.eye(len(space.joints))[columns], np.sqrt(equation.weight[:, columns, None])
        torque = weight * equation.unexplained[at.delay_position][:, columns]
        (plain, _), (shared, found) = (
            _regress(weight[..., None] * _on_joints(equation.regressors(ratios @ pair), ratios), torque)
            for ratios in (np.eye(len(columns)), np.array(group.motors))
        )
        if shared < BETTER * plain:
            for name, each in zip((*ON_MOTORS, MotorSharing.name), (*found[:3].clip(0), 1), strict=True):
                values[name][columns] = each
    return values if values[MotorSharing.name].any() else None


def _on_joints(regressors: Floats, ratios: Floats) -> Floats:
    """What each motor's values put on each joint, as `(samples, joints, 4, motors)`: see `Transmission.share_out`."""
    shares = [ratios / (np.abs(ratios) ** power).sum(axis=0)[:, None] for power in (2, 2, 1, 1)]
    return np.asarray(np.einsum("smv,vmj->sjvm", regressors, shares))


def _regress(regressors: Floats, torque: Floats) -> tuple[float, Floats]:
    """The sum of squares that is left at the best delay, and the values as `(4, motors)`."""
    matrix, torque = regressors.reshape(-1, regressors[0, 0].size), torque.reshape(-1, torque.shape[-1])
    found = np.linalg.lstsq(matrix, torque, rcond=None)[0]
    left = ((matrix @ found - torque) ** 2).sum(axis=0)
    return float(left.min()), np.asarray(found[:, left.argmin()].reshape(regressors.shape[2:]))
