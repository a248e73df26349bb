"""Designs the excitation that says the most about the joints, within their limits.

Each candidate is a sine: a frequency, a pattern of directions along each limb, and the largest safe amplitudes or a
third of them. The time is shared among them so that the paper's parameters get the narrowest intervals, in geometric
mean, by their Fisher information.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from pace.actuator.guards import TRACKING_LIMIT
from pace.actuator.terms import PAPER_TERMS, TERMS
from pace.core.arrays import Floats
from pace.core.signals import ease
from pace.dynamics import Dynamics
from pace.errors import UnsafeError
from pace.excite import advice
from pace.excite.pendulum import quiet_shares
from pace.excite.plan import TRACKING_TIME, Segment, Tone, tracking_limit
from pace.excite.rehearsal import COLLISION_PERIOD, Motion, Rehearsal
from pace.excite.schedule import check_segments
from pace.excite.stability import Stability
from pace.robot import Robot
from pace.robot.centre import centre
from pace.sim.model import MountedModel, build
from pace.sim.mounts.clamped import Clamped
from pace.sim.replay import CommandSequence, play

FREQUENCIES, LOWEST = 9, 0.7  # the second in Hz
MAX_PATTERNS = 8
CLEAR_OF_SWING = 0.8  # of the amplitude that ropes must bear at a frequency
QUIET = 0.3  # of the largest amplitudes: friction and damping differ in how they scale
RISE, TRIAL = 0.5, 1.5  # s in which a candidate starts up, and for which it is then measured
USED = 0.9  # of each limit
MAX_SWING = 1.0  # rad either way, on a joint with more room
SHORTEST_TONE = 1.2  # s
SHRINKING = 0.9
NOISE = 5e-4  # rad; it sets only how much a value that nothing can see is allowed to weigh


def designed(
    robot: Robot,
    joints: Sequence[str],
    segments: Sequence[Segment],
    dynamics: Dynamics | None,
    parked: Mapping[str, float] | None = None,
) -> list[Segment]:
    """With the tones filled in where a segment asks for a design. It is safe on each variant of these `dynamics`."""
    check_segments(robot, segments, 0)
    undesigned = [segment for segment in segments if segment.signal == "designed" and not segment.tones]
    if not undesigned:
        return list(segments)
    rehearsal = Rehearsal(robot, joints, dynamics, parked or {}, 0)
    stability = Stability(robot, joints, undesigned, dynamics, parked or {})
    if unstable := stability.instabilities(robot):
        fixes = advice.for_loop(rehearsal, stability, 1, [replace(segment, signal="chirp") for segment in undesigned])
        raise UnsafeError(f"refused: {unstable[0].notice().message}. {' '.join(fixes)}")
    return [_Designer(robot, rehearsal, segment).design() if segment in undesigned else segment for segment in segments]


class _Designer:
    def __init__(self, robot: Robot, rehearsal: Rehearsal, segment: Segment) -> None:
        self.robot, self.rehearsal, self.segment, joints = robot, rehearsal, segment, list(rehearsal.joints)
        self.estimate = rehearsal.variants[0]
        # A fit moves the base as it was measured, so the limbs are as independent as on a clamp.
        self.mounted = build(
            rehearsal.robot, Clamped(rehearsal.parked), joints, rehearsal.mounted(self.estimate).simulation
        )
        self.middle, self.amplitude = centre(robot, joints), robot.column("amplitude", joints)
        self.kp, self.unit_scale = robot.column("effective_kp", joints), robot.column("unit_scale", joints)
        twins = [robot.joint(name).mirror for name in joints]
        self.twin = [joints.index(twin) if twin and twin in joints else at for at, twin in enumerate(twins)]

    def design(self) -> Segment:
        duration = self.segment.duration or self.robot.excitation.duration
        frequency, shares = self._candidates()
        shares = self._largest_safe(frequency, shares)
        frequency, shares = np.append(frequency, frequency[::3]), np.vstack([shares, QUIET * shares[::3]])
        seconds = _allot(*self._information(frequency, shares), duration)
        chosen = sorted(np.flatnonzero(seconds), key=lambda at: frequency[at])
        for _ in range(12):
            tones = tuple(Tone(float(seconds[at]), float(frequency[at]), tuple(shares[at].tolist())) for at in chosen)
            (motions,) = self.rehearsal.play([(self.robot, [segment := replace(self.segment, tones=tones)])])
            if not self.rehearsal.first_unsafe(motions) and self._usage(motions, np.inf).max() < (1 + USED) / 2:
                return segment
            shares = SHRINKING * shares
        raise UnsafeError("refused: no designed signal stays within the limits; change the posture or the gains")

    def _candidates(self) -> tuple[Floats, Floats]:
        """Frequencies, and each joint's multiple of its amplitude. Twins stay mirrored, so their forces cancel."""
        from scipy.linalg import hadamard

        top = self.segment.frequency or self.robot.excitation.end_frequency
        place = np.zeros(len(self.middle), dtype=int)
        for limb in self.mounted.limbs:
            place[limb] = np.arange(len(limb))
        place = np.minimum(place, place[self.twin]) % MAX_PATTERNS
        patterns = hadamard(1 << int(place.max()).bit_length())[:, place].astype(float)
        frequency = np.geomspace(min(LOWEST, top / 4), top, FREQUENCIES)
        quiet = quiet_shares(self.robot, self.rehearsal.joints)(frequency)
        frequency = frequency[quiet >= min(CLEAR_OF_SWING, quiet.max())]
        return np.repeat(frequency, len(patterns)), np.tile(patterns, (len(frequency), 1))

    def _drives(self, frequency: Floats, shares: Floats, mounted: MountedModel) -> list[CommandSequence]:
        time = np.arange(0, RISE + TRIAL, mounted.simulation.tick)
        waves = ease(time / RISE) * np.sin(2 * np.pi * frequency[:, None] * time)
        kp, kd = (
            np.tile(gain, (len(time), 1))
            for gain in (self.kp, self.robot.column("effective_kd", self.rehearsal.joints))
        )
        targets = self.middle + waves[..., None] * (shares * self.amplitude)[:, None]
        return [CommandSequence(target, kp, kd) for target in targets]

    def _move(self, frequency: Floats, shares: Floats) -> list[list[Motion]]:
        """For each candidate, the motion of each variant."""
        rehearsal = self.rehearsal
        loops = [
            rehearsal.move(self._drives(frequency, shares, rehearsal.mounted(on[0])), on) for on in rehearsal.loops()
        ]
        return [list(chain(*motions)) for motions in zip(*loops, strict=True)]

    def _usage(self, motions: Sequence[Motion], frequency: float) -> Floats:
        """The largest share of any limit that each joint takes, on any variant."""
        return np.asarray(np.max([self._usage_in(motion, frequency) for motion in motions], axis=0))

    def _usage_in(self, motion: Motion, frequency: float) -> Floats:
        limits, joints = self.mounted.limits, self.rehearsal.joints
        swing = np.vstack([motion.target, motion.position]) - self.middle
        room = np.where(swing > 0, limits.upper - self.middle, self.middle - limits.lower) - limits.band
        # A faster joint crosses its target before the guard's time is up.
        slow = 2 * frequency * TRACKING_TIME < 1.2
        furthest = tracking_limit(self.robot, joints) if slow else TRACKING_LIMIT * self.unit_scale
        shares = (
            np.abs(swing) / room.clip(1e-3, MAX_SWING * self.unit_scale),
            np.abs(motion.velocity) / self.robot.column("velocity_limit", joints),
            np.abs(motion.torque) / motion.available.clip(1e-9),
            np.abs(motion.target - motion.position) / furthest,
        )
        return np.asarray(np.nan_to_num(np.vstack(shares), nan=10).max(axis=0))

    def _largest_safe(self, frequency: Floats, shares: Floats) -> Floats:
        """First each joint by itself, then each candidate as a whole."""
        for turn in range(8):
            motions = self._move(frequency, shares)
            room = USED / np.array(list(map(self._usage, motions, frequency))).clip(1e-3)
            room = np.minimum(room, room[:, self.twin]).clip(0.2, 2)
            if turn < 4:
                shares = shares * room**0.8
                continue
            touching = [any(map(self._collides, motion)) for motion in motions]
            factor = np.minimum(room.min(axis=1), np.where(touching, 0.7, 1))
            shares = shares * factor[:, None]
            if factor.min() > 0.97:
                break
        return shares * ~np.array(touching)[:, None] if turn == 7 else shares

    def _collides(self, motion: Motion) -> bool:
        stride = max(1, round(2 * COLLISION_PERIOD / motion.tick))
        return bool(self.rehearsal.collisions.first(motion.position[::stride]))

    def _information(self, frequency: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each candidate's, for one second; and the prior's. Parameters are in units of a size that matters."""
        mounted, count = self.mounted, len(self.middle)
        sizes = dict(
            zip(
                PAPER_TERMS,
                (4e-4 * self.kp, 0.01 * self.kp, 0.01 * self.kp, 0.05 * self.unit_scale, 0 * self.kp + 0.005),
                strict=True,
            )
        )
        probes = [
            (name, place)
            for name in PAPER_TERMS
            for place in range(1 if TERMS[name].shared else max(map(len, mounted.limbs)))
        ]
        variants = [self.estimate.values]
        for name, place in probes:
            probed = np.isin(np.arange(count), [limb[place] for limb in mounted.limbs if place < len(limb)])
            step = 1e-3 * sizes[name] * (probed | TERMS[name].shared)
            variants.append(variants[0] | {name: variants[0].get(name, 0.0) + step})
        size = (len(PAPER_TERMS) - 1) * count + 1
        information, sequences = np.zeros((len(frequency), size, size)), self._drives(frequency, shares, mounted)
        risen = round(RISE / mounted.simulation.tick)
        for first in range(0, len(sequences), 8):
            positions = play(mounted, sequences[first : first + 8], variants, self.estimate.delay_position)[
                :, :, risen:
            ]
            slopes = np.nan_to_num(positions[:, 1:] - positions[:, :1]) / (1e-3 * NOISE * self.unit_scale)
            for limb in mounted.limbs:
                rows = [row for row, (_, place) in enumerate(probes) if place < len(limb)]
                own = np.array(
                    [min(PAPER_TERMS.index(probes[row][0]) * count + limb[probes[row][1]], size - 1) for row in rows]
                )
                flat = slopes[:, rows][..., limb].reshape(len(slopes), len(rows), -1)
                information[first : first + 8, own[:, None], own] += flat @ flat.transpose(0, 2, 1) / TRIAL
        return information, np.eye(size)


def _allot(information: Floats, prior: Floats, duration: float) -> Floats:
    """Seconds for each candidate, by the multiplicative algorithm. Those that get too few drop out."""
    seconds = np.full(len(information), duration / len(information))
    for turn in range(10_000):
        covariance = np.linalg.inv(prior + np.tensordot(seconds, information, 1))
        gain = np.tensordot(information, covariance / np.diag(covariance) @ covariance, 2).clip(1e-300)
        seconds = duration * seconds * gain / (seconds @ gain)
        if turn >= 60 and turn % 5 == 0:
            seconds[seconds < 1e-3 * duration] = 0
            left = np.flatnonzero(seconds)
            if len(left) == 1 or seconds[left].min() >= SHORTEST_TONE:
                break
            seconds[left[seconds[left].argmin()]] = 0
    return np.asarray(duration * seconds / seconds.sum())
