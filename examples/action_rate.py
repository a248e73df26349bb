"""A reward of your own: a penalty on quick changes of the action. Leave out `iterations` to train until it walks."""

from tempfile import TemporaryDirectory

from pace.extensions import Reward
from pace.robot import load_robot
from pace.train import train


def action_rate(step):
    return ((step.action - step.last_action) ** 2).mean(axis=1)


ACTION_RATE = Reward("action_rate", action_rate, weight=-0.02)


def main():
    with TemporaryDirectory() as out:
        training = train(load_robot("demo"), [], out, rewards=[ACTION_RATE], iterations=1)
    print(f"mean action rate: {training.curves['reward/action_rate']:.2f}")


if __name__ == "__main__":
    main()
