"""The class of defaults for what PACE adds to a model."""

import mujoco

_INHERITED = {
    "joint": "type ref springref stiffness damping springdamper armature frictionloss limited range",
    "tendon": "stiffness damping armature frictionloss margin limited range",
    "equality": "active data",
    "geom": "type size pos quat fromto material meshname contype conaffinity gap",
    "site": "fromto material",
}


def plain_defaults(spec: mujoco.MjSpec) -> mujoco.MjsDefault:
    """A class of MuJoCo's own defaults, so that what is added to a model inherits nothing from it."""
    if not (plain := spec.find_default("pace plain")):
        plain, fresh = spec.add_default("pace plain", spec.default), mujoco.MjSpec()
        for kind, names in _INHERITED.items():
            for name in names.split():
                setattr(getattr(plain, kind), name, getattr(getattr(fresh.default, kind), name))
    return plain
