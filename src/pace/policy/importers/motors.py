"""Names for the motors that a config only numbers."""

from collections.abc import Sequence

from pace.errors import InputError, Notice, listing
from pace.robot import Robot
from pace.robot.model import tree


def _each(sides: str, parts: str) -> list[str]:
    return [f"{side}_{part}" for side in sides.split() for part in parts.split()]


_ARM = "shoulder_pitch shoulder_roll shoulder_yaw elbow"
_ARMS_AND_WRISTS = _each("left right", f"{_ARM} wrist_roll wrist_pitch wrist_yaw")
# As Unitree's SDK numbers them. A variant with fewer joints leaves gaps.
UNITREE_MOTORS = {
    "quadrupeds": _each("FR FL RR RL", "hip thigh calf"),
    "G1": [
        *_each("left right", "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"),
        *_each("waist", "yaw roll pitch"),
        *_ARMS_AND_WRISTS,
    ],
    "H1": [
        *_each("right left", "hip_roll hip_pitch knee"),
        *("torso", "left_hip_yaw", "right_hip_yaw", "", "left_ankle", "right_ankle"),
        *_each("right left", _ARM),
    ],
    "H1-2": [
        *_each("left right", "hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll"),
        "torso",
        *_ARMS_AND_WRISTS,
    ],
}
BOOSTER_T1_MOTORS = [
    *("AAHead_yaw", "Head_pitch"),
    *_each("Left Right", "Shoulder_Pitch Shoulder_Roll Elbow_Pitch Elbow_Yaw"),
    "Waist",
    *_each("Left Right", "Hip_Pitch Hip_Roll Hip_Yaw Knee_Pitch Ankle_Pitch Ankle_Roll"),
]


def name_motors(
    robot: Robot, numbers: Sequence[int], stated: Sequence[str] | None, listed: Sequence[str] = ()
) -> tuple[list[str], Notice]:
    """The joint that each of these motors turns, and how that is known.

    `stated` are the user's names for all motors, and `listed` the config's.
    """
    if len(set(numbers)) < len(numbers):
        raise InputError(
            f"the policy's config maps two joints to one motor ({listing(map(str, numbers), 40)}); correct it"
        )
    if stated:
        if len(stated) <= max(numbers):
            raise InputError(f"`joints` names {len(stated)} motors, and the policy's config has {max(numbers) + 1}")
        return [stated[number] for number in numbers], Notice("motors", "the motors are named by `joints`")
    joints = {_stem(name): name for name in robot.driven}
    orders = {"as the config lists them": listed}
    for model, order in sorted(UNITREE_MOTORS.items(), key=lambda item: _likeness(item[1], list(joints)), reverse=True):
        orders[f"as Unitree's SDK numbers them on its {model}"] = order
    for source, names in orders.items():
        if max(numbers) < len(names) and all(_stem(names[number]) in joints for number in numbers):
            return [joints[_stem(names[number])] for number in numbers], Notice("motors", f"the motors are {source}")
    advice = "name the joint of each motor, from motor 0 on, with `joints`"
    if not max(numbers) + 1 == len(numbers) == len(joints):
        counts = f"the policy has {len(numbers)} motors and the robot {len(joints)}"
        raise InputError(f"{counts}, and nothing says which are which; check the robot, or {advice}")
    guess = f"nothing names this robot's motors, so they are taken in the model's order. If that is wrong, {advice}"
    return [robot.driven[number] for number in numbers], Notice("guessed_motors", guess)


def in_model(robot: Robot, names: Sequence[str]) -> list[str]:
    """As the model spells them, where they differ from it only by case or by the suffix _joint."""
    joints = {_stem(name): name for name in robot.driven}
    return [name if name in robot.joint_names else joints.get(_stem(name), name) for name in names]


def breadth_first(robot: Robot, joints: Sequence[str]) -> list[str]:
    """As PhysX orders the joints of an imported URDF: from the base outward, and branches by their names."""
    model = robot.model

    def place(name: str) -> tuple[int, list[str]]:
        chain = [model.joint(joint).name for joint in sorted(tree.chain(model, model.joint(name).bodyid[0]))]
        return len(chain), chain

    return sorted(joints, key=place)


def _stem(name: str) -> str:
    return name.casefold().removesuffix("_joint")


def _likeness(order: Sequence[str], joints: Sequence[str]) -> tuple[int, bool]:
    """The legs of two robots may have the same names in another order. Their models then have that order too."""
    shared = [name for name in map(_stem, order) if name in joints]
    return len(shared), shared == [name for name in joints if name in shared]
