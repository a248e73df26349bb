"""Commands go no further and no faster than the policy has been shown to bear."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace.policy import load_policy
from pace.runtime.deployment.steering import Steering
from pace.task import command_limits
from pace.task.command_limits import CommandLimits, find_command_limits
from support.bench import POLICY, ROBOT, Bench, trained_limits

# An earlier release's policy, whose knees pass their velocity limit on a sudden start.
AGILE = load_policy(Path(__file__).parents[1] / "released/files/second/agile.onnx")


def test_sils_steps_catch_a_ramp_that_the_agile_policy_cannot_bear():
    bench = Bench(policy=AGILE, limits=trained_limits(AGILE, rise_time=0.1))
    bench.play(5, to_the_ends=True)
    assert bench.deployment.fault.code == "speed"


def test_agile_policy_reaches_each_end_of_its_range_at_the_ramp_that_is_found():
    limits = find_command_limits(AGILE, ROBOT)
    assert limits.shown and limits.ends[1][0] > 2.5 and limits.rise_times[1][0] >= 1 > limits.rise_times[1][1]
    bench = Bench(policy=AGILE, limits=limits)
    assert bench.play(5, to_the_ends=True)[0].refusal is None and bench.deployment.fault is None
    commands = np.array([step.command for step in bench.steps])
    assert [commands.min(axis=0).tolist(), commands.max(axis=0).tolist()] == AGILE.metadata.commands.tolist()
    assert np.nanmax([step.base_velocity[0] for step in bench.steps]) > 2.4


def test_bundled_agile_policy_bears_the_quickest_steps_to_each_end_of_its_range():
    policy = load_policy("agile")
    bench = Bench(policy=policy)
    assert bench.play(5, to_the_ends=True)[0].refusal is None and bench.deployment.fault is None
    assert np.nanmax([step.base_velocity[0] for step in bench.steps]) > 2.4


def test_policy_that_trips_a_guard_at_every_ramp_is_shown_nothing(monkeypatch):
    monkeypatch.setattr(command_limits, "TRIALS", 6)
    slow = POLICY.metadata.limits | {"velocity_limit": [1.0] * 12}
    limits = find_command_limits(replace(POLICY, metadata=POLICY.metadata.model_copy(update={"limits": slow})), ROBOT)
    assert not limits.shown and limits.ends[1][0] == pytest.approx(0.6)


def test_each_side_of_zero_has_its_own_ramp():
    steering = Steering(
        ROBOT.ros, CommandLimits(ends=[[-1, 0, 0], [3, 0, 0]], rise_times=[[0.5] * 3, [3] * 3], total=3, shown=True)
    )
    seen = []
    for step in range(500):
        steering.on_twist(step / 100, (9 if step < 100 else -9, 1, 0))
        seen.append(steering.advance(step / 100, 0.01, walking=True))
    assert np.array(seen)[[99, 199, 224, 499]] == pytest.approx(np.outer([1, 0, -0.5, -1], [1, 0, 0]), abs=0.021)


def test_axes_together_are_scaled_down_to_their_total():
    limits = CommandLimits(ends=[[-1, -0.5, -1], [2, 0.5, 1]], rise_times=[[1] * 3] * 2, total=1.5, shown=True)
    assert limits.clamp(np.array([9, -0.5, 1])).tolist() == [1, -0.25, 0.5]
    assert limits.clamp(np.array([-1, 0, 0.5])).tolist() == [-1, 0, 0.5]
