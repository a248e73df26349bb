"""`train` with a stated range of commands."""

import pytest

from pace.errors import InputError
from pace.policy import load_policy
from pace.train import train
from support.training import HIDDEN, ROBOT, TINY


def test_stated_commands_are_the_policys_and_a_resumed_training_must_repeat_them(tmp_path):
    def run(iterations, **options):
        train(ROBOT, [HIDDEN], tmp_path, preset=TINY, iterations=iterations, rough=False, workers=1, **options)
        return load_policy(tmp_path).metadata.commands.tolist()

    assert run(1, commands=(0.3, 0, 0.8)) == run(2, commands=[0.3, 0, 0.8]) == [[-0.3, 0, -0.8], [0.3, 0, 0.8]]
    with pytest.raises(InputError, match="another commands"):
        run(3, commands=(0.4, 0, 0.8))
