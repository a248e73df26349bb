"""Limbs that were not excited. Their parameters could take any value, and would unsettle the shared delay."""

from dataclasses import replace

import numpy as np

from pace.arrays import Floats, Mask
from pace.errors import InputError
from pace.sim.match import Session
from pace.sim.tape import noise_level

LEAST_MOTION = 1e-3  # rad


def travelled(signal: Floats, counted: Mask) -> Floats:
    """Each joint's range over the samples that count."""
    highest, lowest = np.where(counted, signal, -np.inf).max(axis=0), np.where(counted, signal, np.inf).min(axis=0)
    return np.asarray(np.maximum(highest - lowest, 0))


def set_aside_still_limbs(session: Session) -> tuple[Session, Mask]:
    """The session with those limbs' samples left out of the fit, and which joints they are."""
    tape = session.tape
    least = LEAST_MOTION * session.robot.column("travel", session.rig.joints)
    noise = noise_level(tape.measured[tape.fitted.any(axis=1)])
    moved = (travelled(tape.drive.target, tape.fitted) > least) & (
        travelled(tape.measured, tape.fitted) > least + 10 * noise
    )
    still = np.zeros_like(moved)
    for limb in session.rig.limbs:
        still[limb] = not moved[limb].any()
    if still.all() and tape.fitted.any():
        raise InputError(
            "no joint ever moved under a changing target, so there is nothing to fit; record an excitation"
        )
    return replace(session, tape=replace(tape, fitted=tape.fitted & ~still)), still
