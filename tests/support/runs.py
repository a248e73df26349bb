"""The files that a run starts from, and what its bag holds."""

import json
import shutil

import numpy as np
import yaml
from rosbags.highlevel import AnyReader

from pace.dynamics import Simulation
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS
from support import models

JOINTS = ["hip", "thigh", "knee"]
HIDDEN = {"armature": [0.012, 0.02, 0.03], "damping": [0.2, 0.3, 0.4], "friction": [0.15, 0.2, 0.3], "delay": 0.0065}


def write_robot(folder, duration=6, rate=400, joint=None, **ros):
    """A leg, and its hidden dynamics."""
    (folder / "leg.xml").write_text(models.mjcf(models.leg()))
    settings = {
        "model": "leg.xml",
        "firmware": "test drives",
        "excitation": {"duration": duration, "rate": rate},
        "ros": ros,
        "joints": {name: {"kp": 25, "kd": 0.6, "amplitude": 0.2} | (joint or {}) for name in JOINTS},
    }
    (folder / "robot.yaml").write_text(yaml.safe_dump(settings))
    hidden = {
        "joints": JOINTS,
        "terms": list(HIDDEN),
        "parameters": {name: {"value": value} for name, value in HIDDEN.items()},
        "simulation": Simulation.choose(1 / rate, rate).model_dump(),
    }
    (folder / "hidden.json").write_text(json.dumps(hidden))


def assert_hidden_dynamics(found, hidden=HIDDEN):
    for name in ("armature", "damping"):
        np.testing.assert_allclose(found["parameters"][name]["value"], hidden[name], rtol=0.05, err_msg=name)
    assert abs(found["parameters"]["delay"]["value"] - hidden["delay"]) < 0.0025


def write_demo(folder, **ros):
    """The bundled robot and its policy."""
    settings = yaml.safe_load(DEMO_DYNAMICS.with_name("demo.yaml").read_text())
    (folder / "robot.yaml").write_text(yaml.safe_dump(settings | {"ros": ros}))
    shutil.copy(DEMO_DYNAMICS.with_name("demo.xml"), folder)
    shutil.copy(DEMO_POLICY, folder / "policy.onnx")


def messages(bag, topic):
    """By an independent reader."""
    with AnyReader([bag]) as reader:
        wanted = [each for each in reader.connections if each.topic == topic]
        return [reader.deserialize(data, about.msgtype) for about, _, data in reader.messages(wanted)]


def reason_in(bag):
    return json.loads(messages(bag, "/pace/segment")[-1].data)["reason"]
