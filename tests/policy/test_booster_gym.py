"""booster_gym's two configs, against a few lines that follow its programs literally. The network is a random matrix."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.policy.observations import State
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from support.foreign import JOINTS, converted, linear, write_yaml

ROBOT, POSTURE = load_robot("demo"), np.array([0.1, 0.8, -1.5] * 4)
SCALES = {"gravity": 1.1, "lin_vel": 2, "ang_vel": 0.25, "dof_pos": 1.2, "dof_vel": 0.1, "clip_actions": 0.6}
CONTROL = {"action_scale": 0.3, "decimation": 10}
TASK = {
    "env": {"num_actions": 12},
    "sim": {"dt": 0.002},
    "asset": {},
    "init_state": {"default_joint_angles": {"thigh": 0.8, "knee": -1.5, "default": 0.1}},
    "control": CONTROL | {"stiffness": {"_": 20, "knee": 40}, "damping": {"_": 1}},
    "commands": {"gait_frequency": [1, 3], "lin_vel_x": [-1, 2], "lin_vel_y": [-0.5, 0.5], "ang_vel_yaw": [-1, 1]},
    "normalization": SCALES,
}
DEPLOYMENT = {
    "common": {"dt": 0.002, "stiffness": [20, 20, 40] * 4, "damping": [1] * 12, "default_qpos": POSTURE.tolist()},
    "policy": {"num_actions": 9, "gait_frequency": 2, "normalization": SCALES, "control": CONTROL},
}


@pytest.mark.parametrize(
    ("config", "network", "content", "held"),
    [("config.yaml", "nn/model_100.onnx", TASK, 0), ("configs/demo.yaml", "models/demo.onnx", DEPLOYMENT, 3)],
    ids=["task", "deployment"],
)
def test_cosine_comes_first_and_the_clock_is_hidden_at_rest(tmp_path, config, network, content, held):
    random = np.random.default_rng(0)
    weight = (random.normal(size=(11 + 3 * (12 - held), 12 - held)) / 8).astype(np.float32)
    write_yaml(tmp_path / config, content)
    with pytest.raises(InputError, match="names none"):
        converted(network := linear(tmp_path / network, weight), None, ROBOT)
    policy = converted(network, None, ROBOT, JOINTS)
    assert (policy.metadata.kp, policy.metadata.policy_rate) == ([20, 20, 40] * 4, 50)
    stepper, action, ours, theirs = Stepper(policy.spec), np.zeros(12 - held), [], []
    for step in range(8):
        (gyro, gravity, command), (position, velocity) = random.normal(size=(3, 3)), random.normal(size=(2, 12))
        command, angle = command * (step != 3), 2 * np.pi * 2 * step / 50
        gait = np.array([np.cos(angle), np.sin(angle)]) * (step != 3)
        joints = 1.2 * (position - POSTURE)[held:], 0.1 * velocity[held:]
        inputs = np.concatenate([1.1 * gravity, 0.25 * gyro, command * [2, 2, 0.25], gait, *joints, action])
        observed = stepper.observe(State(None, gyro, gravity, position, velocity), command)
        assert observed == pytest.approx(inputs, abs=1e-5)
        action = (inputs @ weight).clip(-0.6, 0.6)
        ours.append(stepper.act(policy.decide(observed[None])[0]))
        theirs.append(POSTURE + 0.3 * np.pad(action, (held, 0)))
    if not held:
        assert np.array(ours) == pytest.approx(np.array(theirs), abs=1e-5)
        return
    # The robot's program keeps 0.8 of the target in each cycle. A step in the action then comes equally late.
    stepper.reset()
    lacking = [1 - (stepper.act(np.full(9, 0.5))[-1] - POSTURE[-1]) / 0.15 for _ in range(20)]
    assert 0.02 * sum(lacking) == pytest.approx(0.002 * sum(0.8 ** np.arange(1, 200)), rel=1e-3)
