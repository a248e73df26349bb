"""A policy that filters its targets and observes them, with the accelerometer and contacts that no log holds."""

import numpy as np
import pytest

from pace.postmortem import explain_run
from pace.robot import load_robot
from support.foreign import JOINTS, converted, linear, write_yaml

STEPS, POSTURE = 100, np.tile([0, 0.8, -1.5], 4)
WEIGHT = (np.random.default_rng(0).normal(size=(41, 12)) / 12).astype(np.float32)
TERMS = ["accelerometer", "velocity", "last_action", "last_target"]
DESCRIPTION = {
    "rate": 50,
    "joints": JOINTS,
    "posture": POSTURE.tolist(),
    "kp": 25,
    "kd": 0.5,
    "action_scale": 0.1,
    "observation": [*({"term": term} for term in TERMS), {"term": "foot_contact", "feet": ["FL_foot", "FR_foot"]}],
    "action": {"smoothing": 0.4, "max_target_speed": 2},
}


@pytest.mark.parametrize(
    ("filters", "unit", "causes"),
    [(True, 1, []), (False, 1, [("action", "filter")]), (True, 9.81, [("accelerometer", "sensor")])],
    ids=["right", "no filter", "in g"],
)
def test_right_runtime_agrees_and_a_missing_filter_or_a_wrong_unit_is_named(tmp_path, filters, unit, causes):
    random, time, rates = np.random.default_rng(1), np.arange(STEPS) / 50, np.linspace(8, 25, 12)
    position = POSTURE + 0.1 * np.sin(np.outer(time, rates))
    velocity = 0.1 * rates * np.cos(np.outer(time, rates)) + random.normal(0, 0.1, (STEPS, 12))
    accel, contact = (random.normal(size=(STEPS, 3)) + np.array([0, 0, 9.81])) / unit, random.random((STEPS, 2)) < 0.5
    action, targets = np.zeros(12), [POSTURE]
    for step in range(STEPS):
        action = np.concatenate([accel[step], velocity[step], action, targets[-1], contact[step]]) @ WEIGHT
        move = POSTURE + 0.1 * action - targets[-1]
        targets.append(targets[-1] + ((0.6 * move).clip(-0.04, 0.04) if filters else move))
    series = {"time": time, "position": position, "velocity": velocity, "target": np.array(targets[1:])}
    series |= {"imu_accel": accel, "imu_gyro": random.normal(0, 0.01, (STEPS, 3))}
    np.savez(tmp_path / "run.npz", joints=JOINTS, **{key: rows[15:] for key, rows in series.items()})
    config = write_yaml(tmp_path / "own.yaml", DESCRIPTION)
    policy = converted(linear(tmp_path / "net.onnx", WEIGHT), config, load_robot("demo"))
    found = explain_run(tmp_path / "run.npz", policy, fit_walk=False).summary()
    assert [(cause["term"], cause["kind"]) for cause in found["verdict"]["causes"]] == causes
    assert found["actions"]["error_left"] < 1e-3 and found["actions"]["unlogged"] == ["foot_contact"]
