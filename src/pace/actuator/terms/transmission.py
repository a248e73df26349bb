"""Transmissions in which the rotor is not one body with its link. `pace.sim.transmission` builds them."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from pace.actuator.terms.term import Gear, JointScale, Term
from pace.core.arrays import Floats


class GearPlay(Term):
    """The whole play between a rotor and its link, which meet with an impact. The encoder is on the rotor."""

    name, unit, slide_unit = "play", "rad", "m"
    least, optional, screened_at_once, hides_state = 0.0, True, True, True
    encoder_on_link: ClassVar[bool] = False

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), 0.1 * scale.unit_scale

    def prior_range(self, scale: JointScale) -> Floats:
        return 0.04 * scale.unit_scale

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.003 * scale.unit_scale + 0.5 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return 0.008 * scale.unit_scale

    def shape_gear(self, value: Floats, gear: Gear) -> Gear:
        on_link = gear.encoder_on_link | (self.encoder_on_link & (value > 0))
        return replace(gear, play=gear.play + value, encoder_on_link=on_link)


class GearPlayToEncoder(GearPlay):
    """The same, with the encoder on the link."""

    name, encoder_on_link = "play_to_encoder", True


class Compliance(Term):
    """One over the stiffness of a spring between a rotor and its link. The encoder is on the rotor."""

    name, family, unit, slide_unit = "compliance", "spring", "rad/(N m)", "m/N"
    least, optional, screened_at_once, hides_state = 0.0, True, True, True
    encoder_on_link: ClassVar[bool] = False

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), _ringing_at(2, scale)

    def prior_range(self, scale: JointScale) -> Floats:
        return _ringing_at(4, scale)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return _ringing_at(40, scale) + 0.3 * value

    def probe_value(self, scale: JointScale) -> Floats:
        return _ringing_at(18, scale)

    def shape_gear(self, value: Floats, gear: Gear) -> Gear:
        on_link = gear.encoder_on_link | (self.encoder_on_link & (value > 0))
        return replace(gear, compliance=gear.compliance + value, encoder_on_link=on_link)


class ComplianceToEncoder(Compliance):
    """The same, with the encoder on the link."""

    name, family, encoder_on_link = "compliance_to_encoder", "spring_to_encoder", True

    def probe_value(self, scale: JointScale) -> Floats:
        """With this spring inside the PD loop, a soft one makes the loop ring, and so predicts nothing."""
        return _ringing_at(33, scale)


def _ringing_at(frequency: float, scale: JointScale) -> Floats:
    """The compliance on which the link rings at so many Hz. A bare drive counts as having a light link."""
    return np.asarray(1 / (np.maximum(scale.inertia, 1e-4 * scale.kp) * (2 * np.pi * frequency) ** 2))


class SpringDamping(Term):
    """The spring's damping over its stiffness."""

    name, family, unit, slide_unit = "spring_damping", "spring", "s", "s"
    neutral, least, optional, shared, hides_state = 0.001, 0.0, True, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), scale.full(0.05)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(0.02)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return 0.002 + 0.5 * value

    def shape_gear(self, value: Floats, gear: Gear) -> Gear:
        return replace(gear, damping_time=np.where(value == self.neutral, gear.damping_time, value))


class SpringDampingToEncoder(SpringDamping):
    name, family = "spring_to_encoder_damping", "spring_to_encoder"


class MotorSharing(Term):
    """The share of a joint's armature, damping and friction that lies on a motor of a differential."""

    name, unit, slide_unit = "motor_sharing", "1", "1"
    least, most, optional, hides_state = 0.0, 1.0, True, True

    def bounds(self, scale: JointScale) -> tuple[Floats, Floats]:
        return scale.full(0), np.sign(scale.pair)

    def prior_range(self, scale: JointScale) -> Floats:
        return scale.full(2)

    def resolution(self, scale: JointScale, value: Floats) -> Floats:
        return scale.full(0.5)

    def probe_value(self, scale: JointScale) -> Floats:
        return 0.5 * np.sign(scale.pair)

    def from_share(self, scale: JointScale, share: Floats) -> Floats:
        return np.asarray(np.isin(scale.pair, scale.pair[share > 0.1]) * np.sign(scale.pair))
