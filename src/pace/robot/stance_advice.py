"""What to do about a posture in which a robot does not stand. A stance is tried before it is recommended."""

from collections.abc import Callable

import numpy as np

from pace.errors import InputError, listing
from pace.robot.guess.joints import solved_stance
from pace.robot.load import with_joint_settings
from pace.robot.robot import Robot

SAME = 0.01  # rad; a stance that is this near to the one that failed is no advice
CHECK_THE_CONFIG = "that posture is the policy's, so check the order of its joints, and that it is for this robot"


class PostureError(InputError):
    """`why` is the message without its advice."""

    why = ""


def is_of_a_policy(robot: Robot) -> bool:
    """Whether its posture has been put in place of the one that its robot file gives, which then has no say."""
    return not np.allclose(with_joint_settings(robot, {}).posture, robot.posture, atol=SAME)


def other_stance(robot: Robot, stands: Callable[[Robot], bool]) -> str | None:
    """The advice to state PACE's own stance, if that is another posture and the robot `stands` in it."""
    stance = solved_stance(robot)
    if np.allclose(robot.column("posture", list(stance)), list(stance.values()), atol=SAME):
        return None
    if not stands(with_joint_settings(robot, {name: {"posture": angle} for name, angle in stance.items()})):
        return None
    postures = listing((f"{name} {angle:g}" for name, angle in stance.items()), len(stance))
    return f"these postures mend that, so state them in the robot file: {postures}"


def no_stance(robot: Robot) -> str:
    return (
        f"PACE finds no better posture. Check that `feet` names what it stands on ({listing(robot.feet, 6)}), and "
        "the collision shapes of those and the joints' limits; then state each leg's posture in the robot file"
    )
