"""Limbs that were not excited. Their parameters could take any value, and would unsettle the shared delay."""

from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, Mask, noise_level
from pace.errors import InputError
from pace.problem.match import Problem

MIN_MOTION = 1e-3  # rad


def travelled(signal: Floats, counted: Mask) -> Floats:
    """Each joint's range over the samples that count."""
    highest, lowest = np.where(counted, signal, -np.inf).max(axis=0), np.where(counted, signal, np.inf).min(axis=0)
    return np.asarray(np.maximum(highest - lowest, 0))


def set_aside_still_limbs(problem: Problem) -> tuple[Problem, Mask]:
    """The problem with those limbs' samples left out of the fit, and which joints they are."""
    resampled = problem.resampled
    least = MIN_MOTION * problem.robot.column("unit_scale", problem.mounted.joints)
    noise = noise_level(resampled.measured[resampled.fitted.any(axis=1)])
    moved = (travelled(resampled.commands.target, resampled.fitted) > least) & (
        travelled(resampled.measured, resampled.fitted) > least + 10 * noise
    )
    still = np.zeros_like(moved)
    for limb in problem.mounted.limbs:
        still[limb] = not moved[limb].any()
    if still.all() and resampled.fitted.any():
        raise InputError(
            "no joint ever moved under a changing target, so there is nothing to fit; record an excitation"
        )
    return replace(problem, resampled=replace(resampled, fitted=resampled.fitted & ~still)), still
