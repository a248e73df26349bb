"""Policies with a history, a gait's clock or a memory, in logs that start in the middle of a run."""

import numpy as np
import pytest
from onnx import helper

from pace.policy.importers.source import Source
from pace.postmortem import explain_run
from pace.robot import load_robot
from support.foreign import JOINTS, save_graph, write_yaml

STEPS, SKIPPED, GAIT = 140, 37, 0.3
WEIGHT = (np.random.default_rng(0).normal(size=(2 * 17, 12)) / 10).astype(np.float32)


def policy_of(folder, memory):
    """Its action is a weighted sum of two frames, plus `memory` times the action before."""
    nodes = [helper.make_node("MatMul", ["obs", "w"], ["new" if memory else "actions"])]
    inputs, outputs = {"obs": [1, 34]}, {"actions": [1, 12]}
    if memory:
        nodes += [
            helper.make_node("Add", ["new", "kept"], ["actions"]),
            helper.make_node("Mul", ["actions", "m"], ["next"]),
        ]
        inputs, outputs = inputs | {"kept": [1, 12]}, outputs | {"next": [1, 12]}
    network = save_graph(folder / "net.onnx", nodes, inputs, outputs, {"w": WEIGHT, "m": np.float32([memory])})
    description = {
        "rate": 50,
        "joints": JOINTS,
        "posture": [0, 0.8, -1.5] * 4,
        "kp": 25,
        "kd": 0.5,
        "action_scale": 0.1,
        "observation": [{"term": "command"}, {"term": "velocity"}, {"term": "phase", "period": GAIT}],
        "history": {"steps": [1, 0], "by": "frame", "start": "zeros"},
    }
    source, robot = Source(network, write_yaml(folder / "description.yaml", description)), load_robot("demo")
    described = source.describe(robot, None, None)
    return source.policy(described, described.applied_to(robot))


@pytest.mark.parametrize(("memory", "newest_first"), [(0, True), (0.5, False)])
def test_clock_and_memory_are_found_again_and_a_reversed_history_is_named(tmp_path, memory, newest_first):
    time, twist = np.arange(STEPS) / 50, np.tile([0.3, 0, 0.1], (STEPS, 1))
    angle = np.outer(time, np.linspace(8, 25, 12))
    position, velocity = np.tile([0, 0.8, -1.5], 4) + 0.1 * np.sin(angle), 0.1 * np.linspace(8, 25, 12) * np.cos(angle)
    velocity += np.random.default_rng(1).normal(0, 0.1, velocity.shape)
    frames = np.column_stack([twist, velocity, np.sin(2 * np.pi * time / GAIT), np.cos(2 * np.pi * time / GAIT)])
    actions = np.hstack([np.roll(frames, 1, axis=0), frames][:: -1 if newest_first else 1]) @ WEIGHT
    for step in range(1, STEPS):
        actions[step] += memory * actions[step - 1]
    series = {"time": time, "twist": twist, "position": position, "velocity": velocity}
    series["target"] = np.tile([0, 0.8, -1.5], 4) + 0.1 * actions
    np.savez(tmp_path / "run.npz", joints=JOINTS, **{key: rows[SKIPPED:] for key, rows in series.items()})
    found = explain_run(tmp_path / "run.npz", policy_of(tmp_path, memory), fit_walk=False).summary()
    assert [cause["term"] for cause in found["verdict"]["causes"]] == ["history"] * newest_first
    assert found["actions"]["error_left"] < 1e-5
