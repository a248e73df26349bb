"""An observation of your own: the error of the turning rate. Leave out `iterations` to train until it walks."""

from tempfile import TemporaryDirectory

from pace.evaluate import play
from pace.extensions import Observation
from pace.policy import load_policy
from pace.robot import load_robot
from pace.train import train


def turning_error(state, command):
    return command[..., 2:] - state.angular_velocity[..., 2:]


TURNING_ERROR = Observation("turning_error", size=1, compute=turning_error, mirror=(-1,))


def main():
    with TemporaryDirectory() as out:
        train(load_robot("demo"), [], out, observations=[TURNING_ERROR], iterations=1)
        policy = load_policy(out)
    print("it observes:", *(name for name, _ in policy.metadata.observation))
    print(play(policy, seconds=2).summary()["verdict"]["summary"])


if __name__ == "__main__":
    main()
