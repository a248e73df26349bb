"""Sensors that are set up wrongly, on the bundled robot: each is refused before the policy has had control."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pace.robot.imu_check import MIN_WATCHED_TURN, ImuLog, check_in_motion
from pace.runtime.drivers.simulated.sensor_model import USUAL, draw_sensors
from support.bench import POLICY, Bench


def swapped(*pairs):
    joints = (f"{leg}_{joint}" for pair in pairs for joint in ("hip", "thigh", "knee") for leg in pair.split())
    return f"swap_joints:{','.join(joints)}"


def refusal(bench):
    """Why it does not stand: it will not rise, or it rises, lies down again and damps."""
    bench.run(1.2)
    if obstacle := bench.deployment.obstacle(bench.now):
        return obstacle
    bench.mark()
    assert bench.deployment.request(bench.now, "stand_up") == ""
    bench.run(30, lambda: bench.deployment.mode in ("hold", "damping"))
    assert bench.max_tilt < 0.25 and bench.fastest_descent < 0.4
    return bench.deployment.fault


@pytest.mark.parametrize(
    ("mistake", "heading", "code", "words"),
    [
        ("quaternion:xyzw", 2, "imu", "(q[3], q[0], q[1], q[2])"),
        ("quaternion:xyzw", 0, "imu", "(q[3], q[0], q[1], q[2])"),
        ("quaternion:inverse", 0, "imu", "inverted"),
        ("quaternion:inverse", np.pi, "imu", "inverted"),
        ("quaternion:identity", 2, "imu", "never changes"),
        ("gyro:57.3", 2, "imu", "deg/s"),
        ("gyro:0.125", 2, "imu", "multiply it by 8"),
        ("gyro:world", -0.7, "imu", "world's frame"),
        ("speed:-1", 2, "velocity", "multiply it by -1"),
        ("speed:0", 2, "velocity", "reads zero"),
        ("speed:9.55", 2, "velocity", "rpm"),
        ("speed:57.3:RL_hip", 2, "velocity", "RL_hip reads"),
        (swapped("FL FR"), 2, "imu", "of FL_foot and FR_foot seem"),
        (swapped("FL FR", "RL RR"), 2, "imu", "FL_foot and FR_foot, and of RL_foot and RR_foot"),
    ],
)
def test_mistake_is_refused_with_its_fix_and_the_robot_is_not_dropped(mistake, heading, code, words):
    bench = Bench(sensors=replace(USUAL, heading=heading))
    bench.live.inject(mistake)
    refused = refusal(bench)
    assert refused.code == code and words in refused.message
    assert bench.height < 0.15 and not any(step.mode == "walk" for step in bench.steps)


@pytest.mark.parametrize("mounting", [(0, 0, np.pi / 2), (0, 0, np.pi), (0, 0, -0.6), (np.pi, 0, np.pi / 2)], ids=str)
def test_pasting_the_fixes_for_a_turned_imu_finds_its_mounting(mounting):
    stated = (0, 0, 0)
    for _ in range(3):
        bench = Bench(imu_rpy=stated)
        bench.live.inject(f"turn_imu:{','.join(map(str, mounting))}")
        if not (refused := refusal(bench)):
            break
        stated = json.loads(re.search(r"`imu_rpy: (.*?)`", refused.message)[1])
    found, true = (Rotation.from_euler("xyz", angles) for angles in (stated, mounting))
    assert refused is None and (found.inv() * true).magnitude() < 0.05


def test_robot_that_sags_under_a_load_proves_its_sensors():
    new = POLICY.metadata.dynamics
    load = {"base_mass": 5.0, "base_com_x": 0.03, "base_com_y": 0.01, "base_com_z": 0.04}
    loaded = new.with_values(new.values(new.joints) | {name: np.full(12, value) for name, value in load.items()})
    bench = Bench(sensors=draw_sensors(4), seed=4, dynamics=loaded).stand()
    assert bench.height < 0.24 and bench.deployment.fault is None


def test_gap_in_the_imu_makes_it_sway_again():
    bench = Bench().ready()
    bench.deployment.request(bench.now, "stand_up")
    bench.run(9, lambda: bench.deployment.is_proving_sensors)
    bench.run(0.4)
    bench.live.inject("silence:imu")
    bench.run(0.5)
    bench.live.inject("none")
    sway = 0.9 + bench.run(9, lambda: not bench.deployment.is_proving_sensors)
    assert bench.run(9, lambda: bench.deployment.mode == "hold") == pytest.approx(sway, abs=0.1)


@pytest.mark.parametrize(
    ("mistake", "code"),
    [("gyro:0.125", "imu"), ("gyro:world", "imu"), ("quaternion:identity", "imu"), ("speed:0", "velocity")],
)
def test_sensor_that_goes_wrong_in_a_walk_ends_it_with_the_robot_lying_upright(standing, mistake, code):
    bench = standing.walk((0.5, 0, 0.3))
    bench.live.inject(mistake)
    assert bench.run(3, lambda: bench.deployment.stopped_by) < 2
    bench.run(9, lambda: bench.deployment.fault)
    assert bench.deployment.fault.code == code and bench.max_tilt < 0.5 and bench.steps[-1].mode == "passive"


def test_robot_on_its_back_is_damped_whatever_its_orientation_says(walking):
    bench = walking
    bench.live.inject("quaternion:identity")
    bench.live.qpos[2:7] = 0.2, 0, 1, 0, 0
    assert bench.run(2, lambda: bench.deployment.fault) < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_healthy_robot_with_drawn_sensors_stands_walks_and_lies_down(seed):
    bench = Bench(("effort", "gains", "position")[seed], draw_sensors(seed + 1000), seed)
    assert bench.play(5)[0].refusal is None and bench.deployment.fault is None


@pytest.mark.parametrize("name", ["walk", "walk_50hz", "walk_loaded"])
def test_imu_of_a_go2_that_walks_in_plain_mujoco_is_trusted_until_its_gyro_is_scaled(data, name):
    log = np.load(data / f"ground/{name}.npz")
    rows = np.column_stack([log[key] for key in ("time", "imu_quat", "imu_gyro", "imu_accel")])
    rows = rows[:: round(0.02 / np.diff(log["time"]).mean())]
    windows = [ImuLog.of(rows[at : at + 75]) for at in range(0, len(rows) - 75, 12)]
    assert not any(check_in_motion(window, MIN_WATCHED_TURN) for window in windows)
    assert any(check_in_motion(replace(window, gyro=window.gyro / 8), MIN_WATCHED_TURN) for window in windows[:20])
