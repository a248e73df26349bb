import numpy as np
import pytest

from pace.actuator.servo import DelayLine, Limits, Servo, protect, torque_range


def limits(**changes):
    values = {"lower": -1, "upper": 1, "band": 0.1, "effort": 10, "no_load_speed": np.inf, "stall_torque": 10} | changes
    return Limits(**{name: np.array([float(value)]) for name, value in values.items()})


@pytest.mark.parametrize(("position", "expected"), [(0.5, 1.4), (0.9, 1.4), (0.95, 1.2), (1.0, 1.0), (1.3, 1.0)])
@pytest.mark.parametrize("side", [1, -1])
def test_target_beyond_a_limit_is_pulled_back_across_the_band(position, expected, side):
    assert protect(np.array([side * 1.4]), np.array([side * position]), limits()) == pytest.approx(side * expected)


def test_target_inside_the_limits_is_unchanged():
    random = np.random.default_rng(0)
    target, position = random.uniform(-1, 1, (500, 1)), random.uniform(-2, 2, (500, 1))
    assert np.array_equal(protect(target, position, limits()), target)


def test_joint_without_limits_is_not_protected():
    assert protect(np.array([50.0]), np.array([40.0]), limits(lower=-np.inf, upper=np.inf)) == 50


@pytest.mark.parametrize(
    ("speed", "expected"), [(0, (-10, 10)), (15, (-10, 5)), (-15, (-5, 10)), (20, (-10, 0)), (40, (-10, 0))]
)
def test_torque_speed_line_cuts_only_the_driving_direction(speed, expected):
    found = torque_range(np.array([speed]), limits(no_load_speed=20, stall_torque=20))
    assert np.ravel(found) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_delay_line_interpolates_each_element_and_starts_filled(seed):
    random = np.random.default_rng(seed)
    ticks, signal = random.uniform(0, 7, (4, 3)), random.standard_normal((40, 4, 3))
    ticks[0] = 0, 1, 7
    line = DelayLine(ticks)
    delayed = np.array([line(value) for value in signal])
    for row, joint in np.ndindex(4, 3):
        expected = np.interp(np.arange(40) - ticks[row, joint], np.arange(40), signal[:, row, joint])
        np.testing.assert_allclose(delayed[:, row, joint], expected, atol=1e-12)


def test_servo_saturates_before_it_scales_and_offsets():
    servo = Servo({"torque_scale": np.array([0.5]), "torque_offset": np.array([0.1])}, "command", limits(), 0.01)

    def torque(target):
        return servo.torque(*(np.array([value]) for value in (target, 0.1, 2.0, 20.0, 0.5, 1.0)))

    assert torque(0.3) == pytest.approx(0.5 * (20 * 0.2 + 0.5 * (1 - 2)) + 0.1)
    assert torque(9.0) == pytest.approx(0.5 * 10 + 0.1)
