"""TorchScript, converted, against torch itself."""

import numpy as np
import pytest
import torch

from pace.errors import InputError
from pace.policy.importers.source import Source
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from support.foreign import JOINTS, write_yaml

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
ROBOT = load_robot("demo")
DESCRIPTION = {"rate": 50, "joints": JOINTS, "posture": [0, 0.8, -1.5] * 4, "kp": 25, "kd": 0.5, "action_scale": 0.25}


class Recurrent(torch.nn.Module):
    """Its state is in buffers, as rsl_rl exports it."""

    def __init__(self):
        super().__init__()
        self.memory, self.head = torch.nn.LSTM(3, 8), torch.nn.Linear(8, 12)
        self.register_buffer("hidden", torch.zeros(1, 1, 8))
        self.register_buffer("cell", torch.zeros(1, 1, 8))

    def forward(self, observation):
        out, (hidden, cell) = self.memory(observation.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:], self.cell[:] = hidden, cell
        return self.head(out.squeeze(0))


class Noisy(torch.nn.Module):
    def forward(self, observation):
        return observation.sum(1, keepdim=True) + torch.randn(1, 12)


def imported(folder, module, terms=("gravity",)):
    torch.jit.script(module).save(folder / "policy.pt")
    config = write_yaml(folder / "own.yaml", DESCRIPTION | {"observation": [{"term": each} for each in terms]})
    source = Source(folder / "policy.pt", config)
    description = source.config.describe(ROBOT, None, None)
    return source.policy(description, description.applied_to(ROBOT))


def test_recurrent_network_keeps_a_state_for_each_robot_until_its_reset(tmp_path):
    torch.manual_seed(0)
    module, observations = Recurrent(), np.random.default_rng(0).normal(size=(6, 2, 3)).astype(np.float32)
    policy = imported(tmp_path, module)
    stepper, actions = Stepper(policy.spec, (2,)), []
    for number, each in enumerate(observations):
        stepper.reset(np.array([1] * (number == 3), dtype=int))
        actions.append(policy.decide(each, stepper.memory))
    for robot, start in ((0, 0), (1, 3)):
        with torch.no_grad():
            expected = module.head(module.memory(torch.from_numpy(observations[start:, robot]))[0])
        assert np.array(actions)[start:, robot] == pytest.approx(expected.numpy(), abs=1e-5)
    assert str(tmp_path).encode() not in policy.content and b"site-packages" not in policy.content


def test_random_network_a_wrong_size_and_a_checkpoint_are_refused(tmp_path):
    with pytest.raises(InputError, match="may be random"):
        imported(tmp_path, Noisy())
    with pytest.raises(InputError, match=r"adds up to 6 \(gravity 3 \+ command 3\)"):
        imported(tmp_path, torch.nn.Linear(3, 12), ("gravity", "command"))
    torch.save(Recurrent().state_dict(), tmp_path / "model_100.pt")
    with pytest.raises(InputError, match="may be a checkpoint"):
        Source(tmp_path / "model_100.pt", None)
