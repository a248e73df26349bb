"""Writes a robot as a commented robot file."""

import json
import math
import re
from collections.abc import Mapping

from pace.errors import listing
from pace.robot.guess.drives import position_gains
from pace.robot.model import tree
from pace.robot.robot import Joint, Robot
from pace.robot.settings import FORMAT_VERSION

_REPAIRED = "#\n# REPAIRED in memory on each load; the model file is never changed:\n"
_HEAD = """\
# PACE robot file. Units are SI: rad, N m and rad/s; on a sliding joint m, N and m/s.
#
# FILL IN before use on a real robot:
{to_fill_in}
#
# GUESSED from the model; check them:
{guessed}
{repairs}
version: {version}
name: {name}
model: {model}  # relative to this file
{xacro_args}
# Your note of the drives' firmware and filter settings. A fit holds for one such setting only.
firmware: null

# For servos such as Dynamixel's or Feetech's: kp and kd below are then the numbers that the firmware is given.
# gain_units: firmware

# Hz, only if the PD law runs at exactly this rate. Leave it null for drives with their own fast loop.
servo_rate: null

# How the base hangs: roll, pitch and yaw from its pose in the model.
base_rpy: [0, 0, 0]

# What holds it: clamped, held (by hand, or in straps) or ropes. The last two need an IMU on the base.
mount: clamped
# ropes: [{{at: [0, 0, 0.2], length: 1.0}}]  # each knot in the base's frame, or in that of its `body`

# Joints that motors drive together, as in a parallel ankle. Each row of `motors` is one motor's turn for each joint's.
# shared_motors: [{{joints: [ankle_pitch, ankle_roll], motors: [[1, 1], [1, -1]]}}]

# Joint-limit protection begins this far inside each limit.
protection_band: {band}

feet: {feet}

# Seconds from sensor through policy to controller, which training includes.
policy_latency: {latency}

excitation:
  duration: {excitation.duration:g}
  start_frequency: {excitation.start_frequency:g}
  end_frequency: {excitation.end_frequency:g}  # Hz; twice the gait's highest frequency, if the rig allows
  sweep: {excitation.sweep}  # linear or log
  rate: {excitation.rate:g}  # Hz at which targets are sent and logged

# Under ROS 2. docs/ros.md lists the other keys.
ros:
  controller: pace  # or one of the robot's own: forward_position, pid, joint_states
  drive: null  # effort, gains (it takes a position, kp and kd) or position; until then simulations use effort

# posture is the stance, and where a joint is held if a recording lacks it. The excitation swings about it, or centre.
# The sign of amplitude is the direction: twins mirror each other, and the pairs cancel each other's push.
# A drive that loses torque with speed also takes no_load_speed and stall_torque.
# For the energy reward, copper_loss is R / (ratio * k_t)^2; without it, a default is scaled from the effort limit.
joints:
"""


def to_fill_in(robot: Robot) -> list[str]:
    """What no model can say."""
    unlimited = sum(math.isinf(robot.joint(name).effort_limit) for name in robot.driven)
    ungained = sum(robot.joint(name).kp is None for name in robot.driven)
    which = "each joint" if ungained == len(robot.driven) else f"{ungained} joints"
    gains = f"kp and kd of {which}: the gains that the drives really run, and that the policy will use"
    return [
        *([gains] if ungained else []),
        *([f"effort_limit of {unlimited} joints, for which the model gives none"] if unlimited else []),
        "ros.drive: what the hardware plugin takes for each joint",
        "firmware: your note of firmware and filter settings",
        "mount, unless the base is clamped",
        "base_rpy, unless the robot hangs as the model stands",
    ]


def guessed(robot: Robot) -> list[str]:
    twins = sum(robot.joint(name).mirror is not None for name in robot.driven) // 2
    passive = len(robot.joints) - len(robot.driven)
    solved = set(robot.unsolved_posture)
    unposed = (
        set(robot.driven)
        - solved
        - {name for name, joint in robot.made_from[1].joints.items() if joint and joint.posture is not None}
    )
    as_modelled = [
        name
        for name in robot.driven
        if position_gains(robot.model, robot.model.joint(name).id) == (robot.joint(name).kp, robot.joint(name).kd)
    ]
    weak = [name for name in robot.driven if robot.joint(name).load > 0.8 * robot.joint(name).effort_limit]
    return [
        f"limbs ({len(tree.limbs(robot.model))}), mirror pairs ({twins}) and feet ({len(robot.feet)}), from its shape",
        *(
            [f"kp and kd of {len(as_modelled)} joints, from its position actuators: do the drives run those?"]
            if as_modelled
            else []
        ),
        *([f"passive joints ({passive}), from its constraints and actuators"] if passive else []),
        *(["a stance, with bent knees and level feet under its weight"] if solved else []),
        *(
            [f"the posture{' of its other joints' if solved else ''}, from its keyframe or else its zero"]
            if unposed
            else []
        ),
        *([f"the posture loads {listing(weak, 4)} to the effort limit; let those hang lower"] if weak else []),
        "amplitudes inside the limits, and centres that keep the links apart; the preview of `pace excite` checks them",
    ]


def robot_file(robot: Robot, model: str, xacro_args: Mapping[str, str]) -> str:
    repairs = [notice.message for notice in robot.notices]
    text = _HEAD.format(
        to_fill_in=_bullets(to_fill_in(robot)),
        guessed=_bullets(guessed(robot)),
        repairs=f"{_REPAIRED}{_bullets(repairs)}\n" if repairs else "",
        version=FORMAT_VERSION,
        name=_text(robot.name),
        model=_text(model),
        xacro_args=f"xacro_args: {json.dumps(xacro_args, ensure_ascii=False)}\n" if xacro_args else "",
        latency=_number(robot.policy_latency),
        band=_number(robot.protection_band),
        feet=f"[{', '.join(map(_text, robot.feet))}]",
        excitation=robot.excitation,
    )
    for number, limb in enumerate(tree.limbs(robot.model), start=1):
        names = [robot.model.joint(joint).name for joint in limb]
        text += f"\n  # Limb {number}\n" + "".join(
            _joint(robot.joint(name)) for name in names if name in robot.joint_names
        )
    return text


def _joint(joint: Joint) -> str:
    if joint.passive:
        return f"  {_text(joint.name)}:\n    passive: true  # it has no actuator, or follows other joints\n"
    lines = [
        _gain("kp", joint.kp, joint.effective_kp),
        _gain("kd", joint.kd, joint.effective_kd),
        *(f"{key}: {_number(getattr(joint, key))}" for key in ("lower", "upper")),
        f"effort_limit: {_number(joint.effort_limit)}" + ("  # FILL IN" if math.isinf(joint.effort_limit) else ""),
        *(f"{key}: {_number(getattr(joint, key))}" for key in ("velocity_limit", "posture", "amplitude")),
        *(
            []
            if joint.centre is None
            else [f"centre: {_number(joint.centre)}  # keeps the links apart, or the swing off a limit"]
        ),
        f"mirror: {_text(joint.mirror) if joint.mirror else 'null'}",
    ]
    return f"  {_text(joint.name)}:{'  # slides' if joint.sliding else ''}\n" + "".join(
        f"    {line}\n" for line in lines
    )


def _gain(key: str, stated: float | None, guess: float) -> str:
    if stated is None:
        return f"{key}: null  # FILL IN; until then simulations use {guess:g}"
    return f"{key}: {_number(stated)}"


def _bullets(lines: list[str]) -> str:
    return "\n".join("#   - " + "".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)


def _number(value: float) -> str:
    return repr(value + 0.0) if math.isfinite(value) else "null"


def _text(name: str) -> str:
    """A name as YAML, in quotes unless it could mean nothing else."""
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", name, re.ASCII) and not re.fullmatch(
        r"(?i)y|n|yes|no|on|off|true|false|null", name
    )
    return name if plain else json.dumps(name, ensure_ascii=not name.isprintable())
