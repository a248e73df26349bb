"""A task of your own: `pace train --robot demo --task my_task.py --out hills`. Leave out `iterations` in Python."""

from tempfile import TemporaryDirectory

import numpy as np

from pace.extensions import Reward, Task
from pace.robot import load_robot
from pace.train import train


def lean(step):
    return (step.state.gravity[:, :2] ** 2).sum(axis=1)


def hills(x, y, difficulty):
    return 0.15 * difficulty * np.sin(2 * x) * np.sin(2 * y)


TASK = Task(weight_factors={"touchdown": 2}, rewards=[Reward("level_base", lean, weight=-0.5)], terrain=hills)


def main():
    with TemporaryDirectory() as out:
        training = train(load_robot("demo"), [], out, task=TASK, iterations=1)
    print(f"mean lean: {training.curves['reward/level_base']:.3f}")


if __name__ == "__main__":
    main()
