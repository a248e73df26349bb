"""Each reward against values worked out by hand from its formula."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pace.robot import load_robot
from pace.robot.energy import copper_coefficients, copper_power, mechanical_power
from pace.task import rewards
from pace.task.presets import PRESETS


def test_tracking():
    got = rewards.tracking(np.array([[0.8, 0.4, 1.0], [0.5, 0, 0]]), np.array([[0.5, 0, 0.0]] * 2), 0.25)
    assert got == pytest.approx([np.exp(-1) + np.exp(-4), 2])


def test_energy():
    torque, velocity = np.array([[10.0, -20], [10, -20]]), np.array([[3.0, 1], [1, 2]])
    copper, mechanical = copper_power(torque, np.array([0.02, 0.01])), mechanical_power(torque, velocity, 0.3)
    assert (copper.tolist(), mechanical.tolist()) == ([6, 6], [10, -9])
    assert rewards.energy(copper, mechanical, np.array([4.0, -5]), np.array([[1, 1, 9.0], [0, 0, 0]])).tolist() == [
        4,
        2,
    ]


def test_default_motor_is_as_hot_at_its_limit_as_anymals(leg, tmp_path):
    (tmp_path / "robot.yaml").write_text(
        f"model: {leg.model}\njoints: {{hip: {{effort_limit: 80}}, knee: {{copper_loss: 0.5}}}}"
    )
    assert copper_coefficients(load_robot(tmp_path / "robot.yaml")) == pytest.approx([0.0192, 0.0192 * 6400 / 900, 0.5])


def test_touchdown_counts_the_top_speed_of_feet_that_land():
    speeds = np.array([[[1.0, 5, 0.2, 9], [2.0, 5, 0.7, 9], [0.1, 5, 0.3, 9]]])
    was_down, down = np.array([[False, True, False, False]]), np.array([[True, True, True, False]])
    assert rewards.touchdown(was_down, down, speeds) == pytest.approx([2.7])


def test_overspeed_starts_below_the_limit_and_grows_beyond_it():
    speed = np.array([[8.0, 99], [9, 99], [10, 0], [14, 0]])
    assert rewards.overspeed(speed, np.array([10, np.inf])) == pytest.approx([0, 0.5, 1, 3])


def test_total_weighs_the_four_as_the_paper_does():
    collision = rewards.collision(np.array([True, False, True, False]), np.array([True, True, False, False]))
    parts = {
        "tracking": np.full(4, 1.5),
        "energy": np.full(4, 200.0),
        "touchdown": np.full(4, 2.0),
        "collision": collision,
    }
    weights = {"tracking": 0.2, "energy": -8e-5, "touchdown": -0.05, "collision": -1}
    assert rewards.total(parts, weights) == pytest.approx([-0.816] * 3 + [0.184])
    assert [rewards.energy_weight_for(mass, 45e-5) for mass in (4.2, 52)] == pytest.approx([128e-5, 16e-5], rel=0.02)


def test_hint_pays_for_stepping_in_time_and_not_for_standing_hopping_or_the_wrong_foot():
    height = np.array([[0.08, 0], [0, 0], [0.08, 0.08], [0, 0.08]])
    got = rewards.stepping(height == 0, height, np.array([[1.0, -1.0]] * 4), 0.08)
    assert got == pytest.approx([1, np.exp(-2) / 2, np.exp(-2) / 2, np.exp(-4) / 2])


def test_hint_with_no_clock_pays_for_a_trot_above_the_ground_and_not_for_a_pace_a_bound_or_a_hop():
    sets = rewards.alternating_sets(np.array([[0.2, 0.1], [0.2, -0.1], [-0.2, 0.1], [-0.2, -0.1]]))
    lifted = np.array([[1, 0, 0, 1], [0.2, 0, 0, 0.2], [1, 0, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0], [1] * 4, [0] * 4])
    got = rewards.striding(lifted == 0, 0.05 * lifted, 2.0 * (lifted > 0), 0.05, sets)
    assert got == pytest.approx([(1 + 4 / 5) / 2, (1 + 0.8 / 5) / 2, (1 + 2 / 3) / 4, 0, 0, 0, 0])


def test_six_feet_alternate_as_tripods_in_any_order():
    feet = np.array([[0.3, 0.1], [0, -0.2], [-0.3, 0.1], [0.3, -0.1], [0, 0.2], [-0.3, -0.1]])
    order = np.random.default_rng(0).permutation(6)
    assert rewards.alternating_sets(feet[order]) == pytest.approx(np.repeat([-1 / 3, 1 / 3], 3)[order])


def test_tilt_is_the_squared_sine_whatever_the_heading():
    turned = Rotation.from_euler("ZY", [[0, 0], [2, 0], [2, 0.3]]).as_quat()[:, [3, 0, 1, 2]]
    assert rewards.tilt(turned) == pytest.approx([0, 0, np.sin(0.3) ** 2])


def test_schedules():
    assert [rewards.penalty_share(iteration, 500) for iteration in (0, 500, 1000)] == [0, 0.5, 0.75]
    entropy = [rewards.blend(2e-3, 5e-4, rewards.finish_share(at, 20_000)) for at in (0, 20_000, 30_000)]
    assert entropy == pytest.approx([2e-3, 1.25e-3, 5e-4], abs=3e-5)


def test_weights_follow_the_penalties_and_then_the_finish():
    moments = ((0, 0), (0.5, 0), (1, 0), (1, 0.5), (1, 1))
    for weight, expected in ((2, [2] * 5), ((0, 4), [0, 2, 4, 4, 4]), ((0, 4, 8), [0, 2, 4, 6, 8])):
        assert [rewards.Reward("own", len, weight).weight_at(*moment) for moment in moments] == expected


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_only_the_papers_four_rewards_and_the_speed_limits_outlast_the_finish(preset):
    lasting = [reward.name for reward in rewards.own_rewards(preset, 1, 1, np.ones(2)) if reward.weight_at(1, 1)]
    assert lasting == ["tracking", "energy", "touchdown", "collision", "overspeed"]
