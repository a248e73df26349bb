import numpy as np
import pytest

from pace.core import signals

TIME = np.arange(20_001) / 1000


@pytest.mark.parametrize(
    ("sweep", "frequency"), [("linear", lambda t: 0.5 + 0.375 * t), ("log", lambda t: 0.5 * 16 ** (t / 20))]
)
def test_chirp_has_the_stated_frequency_at_each_time(sweep, frequency):
    wave = signals.chirp(TIME, 20, 0.5, 8, sweep)
    crossings = TIME[1:-1][np.diff(np.sign(wave[:-1])) != 0][1:]
    np.testing.assert_allclose(0.5 / np.diff(crossings), frequency((crossings[1:] + crossings[:-1]) / 2), rtol=0.03)


@pytest.mark.parametrize("sweep", ["linear", "log"])
def test_chirp_starts_and_ends_at_rest(sweep):
    wave = signals.chirp(TIME, 20, 0.5, 8, sweep)
    assert np.abs(wave).max() == pytest.approx(1, abs=1e-3)
    assert np.abs(wave[[0, 1, 2, -3, -2, -1]]).max() < 1e-7


@pytest.mark.parametrize("seed", range(10))
def test_steps_stay_in_range_and_return_to_zero(seed):
    levels = signals.steps(TIME, 20, 3, seed)
    jumps = np.abs(np.diff(levels, axis=0))
    assert np.abs(levels).max() <= 1 and jumps.max() <= 1
    assert 20 / 0.8 - 2 <= np.count_nonzero(jumps[:, 0]) <= 20 / 0.3
    assert not levels[0].any() and not levels[-1].any()
