"""The bundled policy, which also observes the accelerometer and two feet's contacts, and pays no heed to them."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from pace.errors import InputError
from pace.policy import load_policy
from pace.policy.policy import DEMO_POLICY
from pace.runtime import Reading
from pace.runtime.driver import DriverError
from pace.runtime.drivers.checked import CheckedDriver
from pace_ros.plans import deployment_plan
from support.bench import Bench

TERMS = [{"term": "accelerometer"}, {"term": "foot_contact", "feet": ["FR_foot", "FL_foot"]}]


@pytest.fixture
def sensing(tmp_path):
    model, about = onnx.load(DEMO_POLICY), load_policy().metadata
    interface, graph = about.full_interface.model_dump(), model.graph
    for node in graph.node:
        node.input[:] = ["heeded" if name == "observation" else name for name in node.input]
    graph.node.insert(0, helper.make_node("Gather", ["observation", "columns"], ["heeded"], axis=1))
    graph.initializer.append(numpy_helper.from_array(np.arange(about.full_interface.inputs), "columns"))
    graph.input[0].type.tensor_type.shape.dim[1].dim_value += 5
    changes = {
        "version": 3,
        "interface": interface | {"observation": interface["observation"] + TERMS},
        "observation": [*about.observation, ("accelerometer", 3), ("foot_contact", 2)],
    }
    helper.set_model_props(model, about.entries() | {key: json.dumps(value) for key, value in changes.items()})
    onnx.save(model, tmp_path / "policy.onnx")
    return tmp_path / "policy.onnx"


def test_policy_gets_both_and_neither_stands_up_nor_walks_on_without_its_foot_sensors(sensing):
    bench = Bench(policy=load_policy(sensing))
    sensed, bench.live.contact = bench.live.contact, lambda: None
    bench.run(1.2)
    assert "needs a driver whose readings have a contact" in bench.loop.request("stand_up")
    bench.live.contact = lambda: {"FR_foot": True}
    bench.run(0.1)
    assert "lacks 'FL_foot'" in bench.loop.request("stand_up")

    bench.live.contact = sensed
    bench.walk().run(0.5)
    seen, true = [], []
    for _ in range(50):
        count = len(bench.steps)
        bench.run(1, lambda count=count: len(bench.steps) > count)
        seen.append(bench.steps[-1].observation[-5:])
        true.append([sensed()[foot] for foot in ("FR_foot", "FL_foot")])
    accel, contact = np.hsplit(np.array(seen), [3])
    assert accel.mean(axis=0) == pytest.approx([0, 0, 9.81], abs=1.5) and accel.std(axis=0).min() > 0.2
    assert np.mean(contact == true) > 0.9 and np.mean(contact[:, ::-1] == true) < 0.6

    bench.live.contact = lambda: None
    bench.run(5, lambda: bench.deployment.mode != "walk")
    assert bench.deployment.mode == "hold" and "foot sensors" in bench.deployment.stopped_by.message


def test_ros_refuses_a_policy_that_observes_contacts(sensing):
    with pytest.raises(InputError, match="no foot sensors from ROS"):
        deployment_plan({"policy": str(sensing)})


def test_drivers_contacts_are_passed_on_and_a_force_is_not_taken_for_one():
    class Driver:
        joints, rate, drive, simulated = ("knee",), 100, "gains", True
        reading = Reading(0, [0], contact={"left": np.bool_(True), "right": 0})

        def read(self):
            return self.reading

    checked = CheckedDriver(driver := Driver(), 1)
    assert checked.read_any().contact == {"left": True, "right": False}
    driver.reading = replace(driver.reading, contact={"left": 41.0})
    with pytest.raises(DriverError, match="True or False"):
        checked.read_any()
