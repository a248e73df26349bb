"""Draws the values of like joints together, as far as the data cannot tell them apart.

Each group's values are taken to scatter about a common mean. The scatter is that of one make of drive, or more where
the data shows more. So a value that the data sees well stays where it is, and one that it cannot see joins the others.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pace.actuator.terms import TERMS
from pace.core.arrays import Floats, Ints
from pace.fit.estimate import Estimate
from pace.fit.search import Search
from pace.fit.solver.linear import Ties
from pace.robot.joint_groups import same_drives, same_links

# A misfit of the model repeats with the motion, so a joint's whole error counts as only so many independent ones.
INDEPENDENT_MISFITS = 9
LINK_SPREAD = 0.1  # of the prior range of a link's error, by which identical links differ
WIDER = np.geomspace(1, 100, 31)  # the multiples of the usual scatter that are tried
MAX_LOSS = 0.15  # of the error that is not white noise


def pool(search: Search, estimate: Estimate) -> Estimate:
    objective, best, free, linear = search.objective, estimate.best, estimate.free, estimate.linear
    assert linear is not None
    misfit = (best.noise.total - best.noise.white) * objective.samples
    variance = max(
        best.noise.effective,
        float(np.mean(linear.unmodelled_variance)),
        misfit / len(search.space.joints) / INDEPENDENT_MISFITS,
    )
    covariance, precision = np.zeros((2, len(free), len(free)))
    covariance[np.ix_(free, free)] = variance * linear.spread(free)
    for members, signs, usual in _groups(search, estimate):
        contrasts = np.zeros((len(members) - 1, len(free)))
        contrasts[:, members] = np.linalg.svd(signs[None])[2][1:]
        scatter = _likeliest(usual * WIDER, contrasts @ best.vector, contrasts @ covariance @ contrasts.T)
        precision += contrasts.T @ contrasts / scatter**2
    if not precision.any():
        return estimate
    tied = replace(linear, ties=Ties(precision, variance))
    vector = search.space.curved(linear.origin, tied.solve(free), free) + best.vector - linear.best(free)
    pooled = search.moved(estimate, vector)
    if (
        pooled.best.error
        > best.error + MAX_LOSS * misfit + best.noise.unresolved * objective.samples + free.sum() * best.noise.effective
    ):
        return estimate
    return search.accept(replace(pooled, linear=tied))


def _groups(search: Search, estimate: Estimate) -> Iterator[tuple[Ints, Floats, float]]:
    """Each group's parameters, the signs with which they are alike, and their usual scatter."""
    space, robot, vector = search.space, search.objective.problem.robot, estimate.best.vector
    drives, links = same_drives(robot, space.joints), same_links(robot, space.joints)
    for name in space.terms:
        term, own = TERMS[name], np.flatnonzero(space.of([name]))
        for joints, mirrored in links if term.of_the_link else [(drive, None) for drive in drives if term.motor_spread]:
            fitted = estimate.free[own[joints]]
            members = own[joints][fitted]
            signs = np.ones(len(members)) if mirrored is None else term.mirrored(mirrored)[fitted]
            sizes = LINK_SPREAD * space.prior_range if term.of_the_link else term.motor_spread * vector
            if len(members) > 1 and (usual := float(sizes[members].mean())) > 0:
                yield members, signs, usual


def _likeliest(scatters: Floats, differences: Floats, covariance: Floats) -> float:
    variances, axes = np.linalg.eigh(covariance)
    expected = variances.clip(0) + scatters[:, None] ** 2
    unlikely = (np.log(expected) + (differences @ axes) ** 2 / expected).sum(axis=1)
    return float(scatters[(unlikely + 2 * np.log(scatters)).argmin()])  # a scatter twice as wide is half as probable
