"""The commands that a robot is trained on, and the verdicts on a slow policy."""

from dataclasses import replace

import numpy as np
import pytest

from pace.dynamics import load_dynamics
from pace.evaluate import play
from pace.evaluate.following import judge
from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.load import with_joint_settings
from pace.sim.scene import make_scene
from pace.task.command_range import command_range
from pace.task.scales import scales_for
from support.models import Y, link, shank, with_trunk
from support.training import HIDDEN, ROBOT, TINY, setup

STRIDE, HIP_ABOVE_FOOT = 0.46, 0.304  # of the bundled robot


def commands_of(robot, fit=None):
    settled = setup([fit] if fit else [], robot=robot, exact=False)
    return scales_for(make_scene(settled.robot, settled.simulation), TINY, fit).commands


def test_robots_with_strong_drives_get_the_usual_range_and_a_small_one_keeps_its_froude_number(data):
    assert commands_of(ROBOT, HIDDEN) == commands_of(load_robot(data / "robots/go2.urdf")) == (1, 0.5, 1)
    for name, commands in (("anymal_c", (1, 0.5, 1)), ("g1_12dof", (1, 0.5, 1)), ("solo12", (0.9, 0.45, 1))):
        robot = load_robot(data / f"robots/{name}.yaml")
        assert commands_of(robot) == commands_of(robot, load_dynamics(data / f"robots/{name}.json")) == commands


def test_velocity_limit_holds_the_hips_sine_to_half_of_it():
    slow = with_joint_settings(ROBOT, {name: {"velocity_limit": 3.0} for name in ROBOT.driven})
    assert commands_of(slow)[0] == pytest.approx(2 / np.pi * 1.5 * HIP_ABOVE_FOOT, abs=0.025)


def test_back_emf_of_a_fit_slows_the_robot_to_the_speed_of_its_saturated_drives():
    damping = 8.0
    fit = HIDDEN.with_values(HIDDEN.values(HIDDEN.joints) | {"damping": np.full(12, damping)})
    assert commands_of(ROBOT, fit)[0] == pytest.approx(24 / 3 / damping * HIP_ABOVE_FOOT, abs=0.06)


def test_legs_that_cannot_move_sideways_get_no_sideways_command(tmp_path):
    legs = ""
    for number, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        knee = shank(f"knee{number}", (0, 0, -0.22), Y, 0.2, (0, 0, -0.22))
        legs += link(f"hip{number}", (0.2 * x, 0.1 * y, 0), Y, 1, (0, 0, -0.22), knee)
    (tmp_path / "robot.xml").write_text(with_trunk(legs, 7, (0.2, 0.05, 0.05)))
    settled = setup([], robot=load_robot(tmp_path / "robot.xml"))
    assert command_range(make_scene(settled.robot, settled.simulation), None, STRIDE) == (1, 0, 1)


@pytest.mark.parametrize(("share", "status"), [(0, "bad"), (0.5, "bad"), (0.9, "good")])
def test_slow_policy_cannot_pass_by_standing_still(share, status):
    most = np.array([0.15, 0.075, 0])
    commands = np.random.default_rng(0).uniform(-most, most, (32, 3))
    verdict = judge(commands, share * commands + [0, 0, 0.02], np.full(32, np.nan), 0, np.array([-most, most]))
    assert verdict["status"] == status


def test_play_commands_a_slow_policy_within_its_range():
    policy = load_policy()
    slow = replace(policy, metadata=policy.metadata.model_copy(update={"command_limits": (0.15, 0.1, 1)}))
    played = play(slow, seconds=0.1)
    assert played.scores["command"] == [0.1, 0, 0] and play(policy, seconds=0.1).scores["command"] == [0.5, 0, 0]
    assert "untrained_command" not in [notice.code for notice in played.warnings]


@pytest.mark.parametrize("commands", ["0.2,0.1", "0,0.1,1", "0.2,-0.1,1", "nan,0,0", "0.2,inf,1"])
def test_commands_that_are_no_range_are_refused(pace, commands):
    pace("train", "--robot", "demo", "--out", "walk", "--commands", commands).refused("--commands", "VX,VY,WZ")
