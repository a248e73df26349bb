"""Whether a policy was made for this robot. Each mismatch shows both sides."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.dynamics import Dynamics
from pace.errors import Notice, UnsafeError, listing
from pace.policy.policy import LATENCY_RANGE, Metadata
from pace.policy.robot_settings import both_sides
from pace.robot import Robot
from pace.runtime.ros_control import controller_parameters
from pace.trust import ONLY_IN_RECORDING

RATE_TOLERANCE = 0.02
MIN_CYCLES = 4  # of a controller's own PD law in one step, where the policy was trained on a faster loop
FOLDED = 0.35  # rad past a limit at which a joint may rest
RESTING_SPEED = 2.0  # rad/s, which is above an encoder's noise


def refuse(mismatches: Sequence[Notice]) -> None:
    if mismatches:
        raise UnsafeError(
            "\n  ".join(["refused: the policy does not fit this robot", *(m.message for m in mismatches)])
        )


def require_same_world(meant_simulated: bool, is_simulated: bool) -> None:
    if meant_simulated and not is_simulated:
        raise UnsafeError("refused: this robot is not the simulated one; add `hardware='real'`")
    if is_simulated and not meant_simulated:
        raise UnsafeError("refused: this robot is simulated, and not real; leave out `hardware='real'`")


def against_robot(policy: Metadata, robot: Robot) -> list[Notice]:
    """What can be told from the robot file."""
    found = against_controller(policy, controller_parameters(robot), "robot file")
    if policy.firmware != robot.firmware:
        sides = f"policy '{policy.firmware}' | robot file '{robot.firmware}'"
        found.append(Notice("firmware", f"firmware: {sides}; a fit holds for one firmware, so excite and fit again"))
    return found


def against_fit(policy: Metadata, robot: Robot, fit: Dynamics | None, real: bool) -> list[Notice]:
    """`fit` is the robot's current one, if the operator names it."""
    trained, sides = policy.dynamics, []
    recordings = trained.made_from.get("recordings", []) if trained else []
    model = (policy.robot or {}).get("model_sha256", robot.model_sha256)
    if fit and fit.sha256() != policy.dynamics_sha256:
        sides.append(f"fit: policy {(policy.dynamics_sha256 or 'none')[:12]} | dynamics file {fit.sha256()[:12]}")
    if model != robot.model_sha256:
        sides.append(f"model: policy {model[:12]} | robot file {robot.model_sha256[:12]}")
    if real and (not recordings or all(recording.get("simulated") for recording in recordings)):
        sides.append(f"fit: policy {'of a simulation' if recordings else 'none'} | robot real")
    advice = "import it with this robot, and pass `pace transfer` on its fit"
    if not policy.imported:
        advice = "train on this robot's fit, pass `pace transfer` on it"
    return [Notice("fit", f"{side}; {advice}, or add `accept=['fit']`") for side in sides]


def against_drivers(fit: Dynamics | None) -> list[Notice]:
    """A policy counts and pushes as the model does, and nothing converts that for a driver that does not."""
    ways = [*fit.corrections.of_the_drivers, *fit.corrections.of_the_law] if fit else []
    advice = f"make them agree with the model, record and fit again. {ONLY_IN_RECORDING}, and train again"
    return [Notice("drivers", f"drivers: policy as the model | robot with {way}; {advice}") for way in ways]


def against_controller(policy: Metadata, parameters: Mapping[str, Any], side: str = "controller") -> list[Notice]:
    """`parameters` are pace_controller's, under their dotted names."""
    ours, theirs = set(policy.joints), set(parameters["joints"])
    if ours != theirs:
        only = [listing(sorted(names), 6) or "none" for names in (ours - theirs, theirs - ours)]
        return [Notice("joints", f"joints: only the policy has {only[0]} | only the {side} has {only[1]}")]
    found, advice = [], "train with this robot file"
    if policy.imported:
        advice = "let `pace init` take the gains from the policy's config, and import it with that robot file"
    for key, trained in ({"kp": policy.kp, "kd": policy.kd} | dict(policy.limits)).items():
        live = [parameters.get(f"settings.{joint}.{key}") for joint in policy.joints]
        if sides := both_sides(key, policy.joints, trained, live, side):
            found.append(Notice("gains" if key in ("kp", "kd") else "limits", f"{sides}; {advice}"))
    return found


def against_rate(policy: Metadata, robot: Robot, drive: str, rate: float) -> list[Notice]:
    """`rate` is the control loop's. Only with effort drives is it also the PD law's."""
    servo_rate = rate if drive == "effort" else robot.servo_rate
    least = policy.policy_rate * (MIN_CYCLES if drive == "effort" else 1)
    if policy.servo_rate and servo_rate and abs(servo_rate / policy.servo_rate - 1) > RATE_TOLERANCE:
        sides = f"policy {policy.servo_rate:g} Hz | robot {servo_rate:g} Hz"
    elif rate < least * (1 - RATE_TOLERANCE) and not (policy.servo_rate and drive == "effort"):
        sides = f"policy at least {least:g} Hz | robot {rate:g} Hz"
    else:
        return []
    return [Notice("rate", f"control rate: {sides}; set excitation.rate in the robot file, or fit and train again")]


def max_latency(policy: Metadata, rate: float) -> float:
    """The most that it was trained with, in whole cycles. No answer can act before the next cycle."""
    return max(math.ceil(LATENCY_RANGE[1] * policy.policy_latency * rate - 1e-6), 1) / rate


def against_latency(policy: Metadata, measured: float, rate: float) -> Notice | None:
    if measured <= max_latency(policy, rate) + 0.5 / rate:
        return None
    sides = f"policy {policy.policy_latency * 1e3:g} ms | measured {measured * 1e3:.1f} ms"
    return Notice("latency", f"latency: {sides}; unload the computer, or raise policy_latency and train again")


def against_posture(robot: Robot, joints: Sequence[str], position: Floats, velocity: Floats) -> Notice | None:
    limits, unit_scale = robot.limits(joints), robot.column("unit_scale", joints)
    beyond, speed = (
        np.maximum(limits.lower - position, position - limits.upper) / unit_scale,
        np.abs(velocity) / unit_scale,
    )
    if beyond.max() > FOLDED:
        at = int(beyond.argmax())
        sides = f"reads {position[at]:.3g} | limits {limits.lower[at]:.3g} to {limits.upper[at]:.3g}"
        return Notice("posture", f"posture: {joints[at]} {sides}; check its zero and its unit", joint=joints[at])
    if speed.max() > RESTING_SPEED:
        joint = joints[int(speed.argmax())]
        return Notice("posture", f"posture: {joint} is moving; let the robot come to rest", joint=joint)
    return None
