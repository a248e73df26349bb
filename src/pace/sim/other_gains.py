"""What a fit cannot know at gains that it has not seen.

At one kp and kd, several drives move a joint alike, and the fit reports the simplest. At other gains they differ.
"""

from collections.abc import Sequence

import numpy as np

from pace.actuator.terms import TERMS, strength
from pace.core.arrays import Floats, Mask
from pace.dynamics import Dynamics
from pace.errors import Notice, listing
from pace.robot import Robot
from pace.sim.convert import with_delay_moved

TOLERANCE = 0.01
KD_SCALES = (0.5, 3.0)  # the least and the most that a drive is taken to run of the kd that it is given
VELOCITY_FILTER = 0.004  # s; a fit would notice a longer one


def unseen_gains_notices(fit: Dynamics, robot: Robot, user: str, joints: Sequence[str]) -> list[Notice]:
    """A warning if the robot's gains are outside those of the fit's recordings. `user` is such as "training"."""
    used, nearest = _gains(fit, robot, joints)
    if not (outside := _differ(used, nearest).any(axis=0)).any():
        return []
    at = int(outside.argmax())
    seen = listing(dict.fromkeys(f"kp {kp:g}, kd {kd:g}" for kp, kd in fit.gains_seen(joints[at])), 3)
    more = f" and {outside.sum() - 1} more" if outside.sum() > 1 else ""
    message = (
        f"{user} uses kp {used[0, at]:g}, kd {used[1, at]:g} on {joints[at]}{more}; the fit has only seen {seen}. "
        "Its damping and armature may include a part of the PD law, so record a run at these gains, and fit both"
    )
    return [Notice("other_gains", message, joint=joints[at])]


def alternatives(fit: Dynamics, robot: Robot, joints: Sequence[str]) -> dict[str, Dynamics]:
    """The dynamics that move as the fit does at the gains that it saw, and differently at the robot's.

    Each key ends the sentence "The fit cannot rule out that ...".
    """
    values, found = fit.values(fit.joints), {}
    used, nearest = _gains(fit, robot, fit.joints)
    (kp, kd), (other_kp, other_kd) = nearest, _differ(used, nearest) & np.isin(fit.joints, joints)
    acting_kd = (kd * strength(values)).clip(1e-9)
    damping, armature = (values.get(name, 0 * kd) for name in ("damping", "armature"))

    def changed_at_other_kd(**changes: Floats) -> Dynamics:
        kept = {name: values.get(name, TERMS[name].neutral) for name in changes}
        return fit.with_values(values | {name: np.where(other_kd, changes[name], kept[name]) for name in changes})

    if other_kd.any() and "kd_scale" not in values:
        most = np.minimum(1 + damping / acting_kd, KD_SCALES[1])
        for name, scale in (
            ("the joints' damping is a kd above the stated one", most),
            ("the joints' damping hides a kd below the stated one", np.full_like(kd, KD_SCALES[0])),
        ):
            found[name] = changed_at_other_kd(kd_scale=scale, damping=(damping - (scale - 1) * acting_kd).clip(0))
    if other_kd.any() and "velocity_filter" not in values:
        found["the drives filter the velocity"] = changed_at_other_kd(
            velocity_filter=np.full_like(kd, VELOCITY_FILTER), armature=armature + VELOCITY_FILTER * acting_kd
        )
    if (other_kp | other_kd).any() and any(notice.code == "delay_position" for notice in fit.warnings):
        position = "torque" if fit.delay_position == "command" else "command"
        moved = with_delay_moved(values, fit.delay_position, kp, kd)
        found[f"the delay is on the {position}"] = fit.with_values(moved, delay_position=position)
    return found


def _gains(fit: Dynamics, robot: Robot, joints: Sequence[str]) -> tuple[Floats, Floats]:
    """The robot's kp and kd as `(2, joints)`, and the nearest within the range that the fit saw."""
    used, nearest = np.zeros((2, 2, len(joints)))
    for at, name in enumerate(joints):
        seen = np.array(fit.gains_seen(name) or [(0, 0)])
        own = [robot.joint(name).effective_kp, robot.joint(name).effective_kd] if name in robot.driven else seen[0]
        used[:, at] = own
        nearest[:, at] = np.clip(own, seen.min(axis=0), seen.max(axis=0)) if fit.gains_seen(name) else own
    return used, nearest


def _differ(used: Floats, nearest: Floats) -> Mask:
    return np.asarray(np.abs(used - nearest) > TOLERANCE * nearest)
