"""The terms and keys of format 3, against a few lines that follow a description literally."""

import json
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pytest
from scipy.spatial.transform import Rotation

from pace.errors import InputError
from pace.policy import Runner, load_policy
from pace.policy.interface import Interface
from pace.robot import load_robot
from pace.robot.load import BUNDLED
from pace.runtime import Reading
from pace.sim.further_sensors import FurtherSensors
from pace.task.rollout import make_batch, standing
from support.foreign import JOINTS, converted, linear, write_yaml

ROBOT, POSTURE = load_robot("demo"), np.array([0, 0.9, -1.5] * 4)
FEET, LEVER, MOUNTING = ["RR_foot", "FL_foot"], [0.1, -0.05, 0.2], (3.0, 0.4, -1.2)
GAIT = {"term": "phase", "period": 0.3, "cosine_first": True, "offsets": [0, 0.25], "zero_below": 0.01, "at_rest": 0.5}
TERMS = [
    {"term": "accelerometer", "scale": 0.1},
    {"term": "linear_velocity", "at": LEVER},
    {"term": "foot_contact", "feet": FEET},
    GAIT,
    {"term": "last_action", "delay": 2},
    {"term": "last_target"},
]


def described(folder, weight, **keys):
    stance = {"rate": 50, "joints": JOINTS, "posture": POSTURE.tolist(), "kp": 25, "kd": 0.5, "action_scale": 0.1}
    policy = converted(linear(folder / "net.onnx", weight), write_yaml(folder / "own.yaml", stance | keys), ROBOT)
    (folder / "policy.onnx").write_bytes(policy.content)
    return policy


def test_runner_gives_each_term_and_filters_its_targets_and_starts_again_at_a_reset(tmp_path):
    random, mounting = np.random.default_rng(0), Rotation.from_euler("xyz", MOUNTING)
    weight = (random.normal(size=(2 * 30, 9)) / 8).astype(np.float32)
    action = {"joints": JOINTS[3:], "smoothing": 0.3, "max_target_speed": 2}
    history = {"steps": [1, 0], "by": "frame", "start": "zeros"}
    assert described(tmp_path, weight, observation=TERMS, history=history, action=action).metadata.version == 3
    runner = Runner(tmp_path, imu_rpy=MOUNTING)
    assert runner.sensors == ("position", "gyro", "linear_velocity", "accel", "contact") and runner.feet == FEET
    for _ in range(2):
        frame, actions, target, limited = np.zeros(30), [np.zeros(9)] * 3, POSTURE[3:], []
        for step in range(12):
            (gyro, accel, speed), down = random.normal(size=(3, 3)), random.random(2) < 0.5
            angles = 2 * np.pi * (np.array([0, 0.25]) + step / 50 / 0.3) if step != 5 else np.full(2, np.pi)
            sensed = [0.1 * accel, speed + np.cross(gyro, LEVER), down, np.cos(angles), np.sin(angles)]
            before, frame = frame, np.concatenate([*sensed, actions[-3], target])
            actions.append(np.append(before, frame) @ weight)
            smoothed = 0.3 * target + 0.7 * (POSTURE[3:] + 0.1 * actions[-1])
            target = smoothed.clip(target - 0.04, target + 0.04)
            limited.append(target != smoothed)
            imu = {"gyro": mounting.inv().apply(gyro), "accel": mounting.inv().apply(accel)}
            contact = {"FL_foot": down[1], "FR_foot": True, "RR_foot": down[0]}
            reading = Reading(0, POSTURE, linear_velocity=speed, contact=contact, **imu)
            sent = runner.step(reading, [0.3 * (step != 5), 0, 0])
            assert sent == pytest.approx(np.append(POSTURE[:3], target), abs=1e-5)
        assert 0.1 < np.mean(limited) < 0.9
        runner.reset()

    for contact, words in (
        (None, "no contact"),
        ([1, 0], "not a dict"),
        ({"FL_foot": True}, "lacks 'RR_foot'"),
        ({"FL_foot": True, "RR_foot": 63.5}, "63.5 for 'RR_foot'"),
    ):
        with pytest.raises(InputError, match=words):
            runner.step(replace(reading, contact=contact), [0, 0, 0])


def test_policy_that_needs_nothing_new_has_only_the_keys_of_a_released_file_and_one_that_does_is_no_version_2(tmp_path):
    def keys(path):
        interface = json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["interface"])
        return {*interface}, {*interface["action"]}, {key for term in interface["observation"] for key in term}

    plain = described(tmp_path, np.ones((2, 12)), observation=[{"term": "phase", "period": 0.3}])
    released = Path(__file__).parents[1] / "released/files/second/imported.onnx"
    assert plain.metadata.version == 2 and keys(tmp_path / "policy.onnx") == keys(released)

    model = onnx.load_from_string(described(tmp_path, np.ones((4, 12)), observation=[GAIT]).content)
    (version,) = (entry for entry in model.metadata_props if entry.key == "version")
    assert version.value == "3"
    version.value = "2"
    onnx.save(model, tmp_path / "policy.onnx")
    with pytest.raises(InputError, match="version 2 lacks"):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"observation": [{"term": "foot_contact"}]}, "needs its feet"),
        ({"observation": [GAIT | {"offsets": [0, 3.14]}]}, "offsets.1"),
        ({"observation": [{"term": "phase", "period": 1, "at_rest": 0}]}, "needs zero_below"),
        ({"observation": [{"term": "accelerometer", "at": LEVER}]}, "takes no at"),
        ({"observation": [GAIT], "action": {"smoothing": 1}}, "action.smoothing"),
    ],
)
def test_description_that_cannot_be_meant_is_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        described(tmp_path, np.ones((4, 12)), **keys)


def test_simulated_accelerometer_is_mujocos_at_the_models_imu_and_a_lifted_foot_has_no_contact(tmp_path):
    moved = (BUNDLED / "demo.xml").read_text().replace('<site name="imu"/>', '<site name="imu" pos="0.1 -0.05 0.2"/>')
    (tmp_path / "robot.xml").write_text(moved)
    batch = make_batch(load_policy(), None, load_robot(tmp_path / "robot.xml"), 1, False, 0)
    sensors = FurtherSensors(batch, Interface(joints=JOINTS, observation=TERMS), np.random.default_rng(0))
    batch.place(np.arange(1), POSTURE[None], standing(batch))
    for _ in range(15):
        batch.step(POSTURE[None])
    assert sensors.added_to(batch.state()).foot_contact.tolist() == [[1, 1]]
    for _ in range(2):
        batch.step(POSTURE[None] - np.eye(12)[2], np.array([[0, 0, 0, 5, 5, 20.0]]))
    state, model = sensors.added_to(batch.state()), batch.scene.mounted.model
    data, felt = mujoco.MjData(model), np.zeros((2, 6))
    data.qpos, data.qvel = batch.qpos[0], batch.qvel[0]
    mujoco.mj_forward(model, data)
    data.qacc = batch.simulator.data("qacc")[0]
    mujoco.mj_rnePostConstraint(model, data)
    mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_SITE, model.site("imu").id, felt[0], 1)
    mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, felt[1], 1)
    assert state.accelerometer[0] == pytest.approx(felt[0, 3:], abs=0.35) and np.abs(felt[0] - felt[1]).max() > 2
    assert state.foot_contact[0, 1] == 0

    with pytest.raises(InputError, match=r"'paw'.* FL_foot"):
        FurtherSensors(batch, Interface(joints=JOINTS, observation=[{"term": "foot_contact", "feet": ["paw"]}]), None)
