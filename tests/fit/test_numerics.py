"""The few numerical routines that the fit has of its own, against scipy's."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.optimize import lsq_linear
from scipy.stats import t

from pace.core.arrays import moving_average
from pace.core.bounded import minimise_quadratic
from pace.fit.solver.linear import student_95


@pytest.mark.parametrize("likeness", [0, 30, 3000])
def test_bounded_minimum_is_as_low_as_scipys_however_alike_the_columns(likeness):
    random = np.random.default_rng(likeness)
    for _ in range(100):
        size = random.integers(1, 40)
        matrix = random.standard_normal((size + 5, size)) + likeness * random.standard_normal((size + 5, 1))
        matrix /= np.linalg.norm(matrix, axis=0)
        wanted = 10.0 ** random.integers(-6, 2) * random.standard_normal(size + 5)
        low, high = -random.exponential(size=size) * (random.random(size) < 0.5), random.exponential(size=size)
        found = minimise_quadratic(matrix.T @ matrix, -matrix.T @ wanted, low, high)
        assert (low <= found).all() and (found <= high).all()
        least = 2 * lsq_linear(matrix, wanted, (low, high), method="bvls", tol=1e-14).cost
        assert np.sum((matrix @ found - wanted) ** 2) <= least * (1 + 1e-6)


def test_students_t_holds_from_the_fewest_blocks_to_the_most():
    degrees = np.arange(4, 40)
    np.testing.assert_allclose([student_95(each) for each in degrees], t.ppf(0.975, degrees), rtol=5e-4)


@pytest.mark.parametrize("reach", [0, 1, 7, 60])
def test_moving_average_repeats_the_ends(reach):
    values = np.random.default_rng(reach).standard_normal((50, 3))
    expected = uniform_filter1d(values, 2 * reach + 1, axis=0, mode="nearest")
    np.testing.assert_allclose(moving_average(values, reach), expected, atol=1e-12)
