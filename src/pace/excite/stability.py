"""Whether a sampled, delayed PD law is stable, by the poles of the linearised joints.

Friction is left out: it can hold an unstable loop still, until a push sets it off. So is damping that is only guessed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pace.actuator.servo import acting_gains
from pace.actuator.terms import total_delay, velocity_lag
from pace.core.arrays import Ints
from pace.dynamics import Dynamics, Simulation
from pace.errors import Notice
from pace.excite.plan import Segment
from pace.excite.variants import Variant, variants
from pace.robot import Robot
from pace.robot.centre import HEADROOM, centre
from pace.robot.linear import Linearised, SampledLaw
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped

MAX_DELAY_TICKS = 16  # a longer delay is taken in longer ticks, to keep the matrices small
MIN_GROWTH = 1e-3  # 1/s; an undamped joint has none, but for rounding
PARTICIPATION = 0.25  # of the joint that moves most in an unstable mode, from which another is named with it


@dataclass(frozen=True)
class Instability:
    joints: tuple[str, ...]  # the one that moves most comes first
    frequency: float  # Hz
    growth: float  # 1/s
    gain_scale: float
    variant: Variant
    armature: float  # of the first joint
    delay: float  # s, of its torque

    def notice(self) -> Notice:
        late = f" with its torque {1e3 * self.delay:.3g} ms late" if self.delay else ""
        gains = f", at the {self.gain_scale:g} times the gains of the steps" if self.gain_scale != 1 else ""
        message = (
            f"the PD law at {self.variant.simulation.servo_rate:g} Hz{late} is unstable: {self.joints[0]} oscillates "
            f"at {self.frequency:.2g} Hz {self.variant.label} ({self.armature:.2g}){gains}"
        )
        return Notice("unstable", message, joint=self.joints[0])


class Stability:
    """It covers every driven joint, since the PD law also holds those that are not excited."""

    def __init__(
        self,
        robot: Robot,
        excited: Sequence[str],
        segments: Sequence[Segment],
        dynamics: Dynamics | None,
        parked: Mapping[str, float],
    ) -> None:
        self._dynamics, self._gain_scales = dynamics, sorted({1.0, *(segment.gain_scale for segment in segments)})
        self._mounted = mounted = build(
            robot, Clamped(parked), robot.driven, Simulation.choose(1 / robot.excitation.rate, None)
        )
        middle, swing = mounted.posture[mounted.qpos_index], np.zeros(len(mounted.joints))
        columns = [mounted.joints.index(name) for name in excited]
        middle[columns], swing[columns] = centre(robot, excited), HEADROOM * robot.column("amplitude", excited)
        postures = (np.clip(middle + side * swing, mounted.limits.lower, mounted.limits.upper) for side in (0, -1, 1))
        self._inertias = [mounted.inertia(posture) for posture in postures]

    def instabilities(self, robot: Robot) -> list[Instability]:
        """At the least gains that show any, the fastest first. `robot` may differ from the first in rate and gains."""
        sampled = [
            variant for variant in variants(robot, self._mounted, self._dynamics) if variant.simulation.servo_rate
        ]
        for scale in self._gain_scales:
            found = [
                instability
                for variant in sampled
                for limb in self._mounted.limbs
                if (instability := self._of_limb(robot, variant, limb, scale))
            ]
            if found:
                return sorted(found, key=lambda instability: -instability.growth)
        return []

    def _of_limb(self, robot: Robot, variant: Variant, limb: Ints, gain_scale: float) -> Instability | None:
        names, count = [self._mounted.joints[column] for column in limb], len(limb)
        values = {name: value[limb] for name, value in variant.values.items()}
        damping = (variant.values if self._dynamics else self._mounted.own_values())["damping"][limb]
        gains = (gain_scale * robot.column(gain, names) for gain in ("effective_kp", "effective_kd"))
        kp, kd = acting_gains(values, *gains)
        delay = np.zeros(count) + (total_delay(values) if variant.delay_position == "torque" else 0)
        tick = max(variant.simulation.tick, delay.max() / MAX_DELAY_TICKS)
        law = SampledLaw(tick, variant.simulation.substeps, kp, kd, delay, np.zeros(count) + velocity_lag(values))
        inertias = [inertia[np.ix_(limb, limb)] + np.diag(values["armature"]) for inertia in self._inertias]
        loops = [Linearised.of_joints(inertia, damping).closed_loop(law) for inertia in inertias]
        radii = np.abs(np.linalg.eigvals(loops)).max(axis=1)
        if (growth := float(np.log(radii.max())) / tick) < MIN_GROWTH:
            return None
        poles, modes = np.linalg.eig(loops[radii.argmax()])
        fastest = np.abs(poles).argmax()
        motion = np.abs(modes[:count, fastest]) / robot.column("unit_scale", names)
        order = np.argsort(-motion)
        return Instability(
            tuple(names[at] for at in order if motion[at] >= PARTICIPATION * motion.max()),
            abs(float(np.angle(poles[fastest]))) / (2 * np.pi * tick),
            growth,
            gain_scale,
            variant,
            float(values["armature"][order[0]]),
            float(delay[order[0]]),
        )
