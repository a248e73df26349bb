"""Keeps an excitation's links apart: by moving the centre of the joints at fault, or else by shrinking their swing."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pace.core.arrays import Floats, rounded
from pace.excite.plan import Segment, scaled, standard_run
from pace.excite.rehearsal import Motion, Rehearsal
from pace.robot import Robot
from pace.robot.centre import centre
from pace.robot.model import tree
from pace.robot.model.symmetry import mirror_pairs

MARGIN = 1.2  # times the rehearsed swing that must stay clear
SHIFTS = (0.05, 0.1, 0.2, 0.3)  # rad
MAX_SHIFT = 0.5
SHRINKING = 0.7
SHIFT_COST, SHRINKING_COST = 1.0, 0.5  # for a radian and for one step, in shares of the overlap that is removed
PERIOD = 0.04  # s between the postures that are looked at
WORST = 16  # postures on which a change is judged
MAX_CHANGES, MAX_REHEARSALS = 30, 4


def with_safe_guesses(robot: Robot) -> Robot:
    """With guessed amplitudes and centres at which the standard run passes, if there are any. What is stated stays."""
    if not robot.driven:
        return robot
    rehearsal, run, free = Rehearsal(robot, robot.driven, None, {}, 0), standard_run(robot), guessed_swings(robot)
    tried, parted = robot, False
    for _ in range(MAX_REHEARSALS + 2):
        (motions,) = rehearsal.play([(tried, run)])
        problems = [problem for motion in motions for problem in rehearsal.problems(motion)]
        if not problems:
            return tried
        if any(problem.code == "unstable" for problem in problems):
            break
        at_fault = {problem.joint for problem in problems}
        if any(problem.code == "collision" for problem in problems):
            if not parted and (apart := kept_apart(rehearsal, run, 1, free)):
                robot = tried = apart
                parted = True
                continue
            parted, postures = True, np.vstack([motion.position[:: motion.collision_stride] for motion in motions])
            at_fault |= set().union(*(rehearsal.collisions.overlap(posture)[1] for posture in postures))
        tried = _calmer(tried, at_fault, {problem.joint for problem in problems if problem.code == "position"}, free)
    return robot


def _calmer(
    robot: Robot, at_fault: Collection[str | None], past_limits: Collection[str | None], free: Collection[str]
) -> Robot:
    """These joints and their twins swing far less, and the rest of their limbs, which shake them, a little."""
    limbs = ([robot.model.joint(joint).name for joint in limb] for limb in tree.limbs(robot.model))
    near = {name for limb in limbs if any(member in at_fault for member in limb) for name in limb}

    middles, changed = dict(zip(robot.driven, centre(robot, robot.driven), strict=True)), []
    for joint in robot.joints:
        names = {joint.name, joint.mirror or joint.name}
        if joint.name in free and joint.name in middles and near & names:
            share = 0.9 if names.isdisjoint(at_fault) else SHRINKING**2
            # A smaller swing would be centred nearer to a limit.
            kept = (
                joint.centre
                if names.isdisjoint(past_limits) or middles[joint.name] == joint.posture
                else round(float(middles[joint.name]), 3)
            )
            joint = replace(joint, amplitude=rounded(share * joint.amplitude), centre=kept)
        changed.append(joint)
    return replace(robot, joints=tuple(changed))


def guessed_swings(robot: Robot) -> list[str]:
    return [joint.name for joint in robot.joints if joint.swing_is_guessed]


def changes(before: Robot, after: Robot) -> str:
    """As the robot file would state them."""
    return ", ".join(
        f"{key} {getattr(new, key):g} on {new.name}"
        for old, new in zip(before.joints, after.joints, strict=True)
        for key in ("centre", "amplitude")
        if getattr(old, key) != getattr(new, key)
    )


def kept_apart(rehearsal: Rehearsal, segments: Sequence[Segment], scale: float, free: Collection[str]) -> Robot | None:
    """The robot with the `free` joints changed so that no links collide, if that can be done."""
    robot = rehearsal.robot
    for _ in range(MAX_REHEARSALS):
        (motions,) = rehearsal.play([(scaled(robot, scale), segments)])
        if not all(np.isfinite(motion.position).all() for motion in motions):
            return None
        if not any(map(rehearsal.collision, motions)):
            return robot
        before, robot = robot, _Parting(robot, rehearsal, motions, scale, free).solve()
        if robot.joints == before.joints:
            break
    return None


class _Parting:
    """Changes the rehearsed motion by kinematics alone, one joint and its twin at a time."""

    def __init__(
        self, robot: Robot, rehearsal: Rehearsal, motions: Sequence[Motion], scale: float, free: Collection[str]
    ) -> None:
        self._robot, self._joints, self._collisions, self._free = (
            robot,
            list(rehearsal.joints),
            rehearsal.collisions,
            free,
        )
        self._mirrors = mirror_pairs(robot.model)
        self._middle = centre(scaled(robot, scale), self._joints)
        self._swings = MARGIN * (
            np.vstack([motion.position[:: round(PERIOD / motion.tick)] for motion in motions]) - self._middle
        )

    def solve(self) -> Robot:
        middle, share, worst = self._middle, np.ones(len(self._joints)), self._swings[:0]
        for _ in range(MAX_CHANGES):
            depth, at_fault = self._overlap(middle + share * worst)
            if not depth:
                depths = np.array([self._collisions.overlap(posture)[0] for posture in middle + share * self._swings])
                hits = np.argsort(-depths)[: np.count_nonzero(depths)]
                worst = self._swings[hits[:: len(hits) // WORST + 1]]
                depth, at_fault = self._overlap(middle + share * worst)
            tried = [
                (self._overlap(moved + shrunk * worst)[0] / depth, cost, moved, shrunk)
                for cost, moved, shrunk in self._changes(middle, share, at_fault)
            ]
            if not (helping := [attempt for attempt in tried if attempt[0] < 0.95]):
                break
            _, _, middle, share = max(helping, key=lambda attempt: (1 - attempt[0]) / (0.1 + attempt[1]))
        return self._changed(middle, share)

    def _overlap(self, positions: Floats) -> tuple[float, set[str]]:
        found = [self._collisions.overlap(position) for position in positions]
        return sum(depth for depth, _ in found), set().union(*(joints for _, joints in found))

    def _changes(self, middle: Floats, share: Floats, at_fault: set[str]) -> Iterator[tuple[float, Floats, Floats]]:
        """Each with its cost."""
        robot, joints = self._robot, self._joints
        limits, unit_scale, posture = (
            robot.limits(joints),
            robot.column("unit_scale", joints),
            robot.column("posture", joints),
        )
        room = limits.band + np.abs(self._swings).max(axis=0) * share
        for name in (joint for joint in joints if joint in at_fault and joint in self._free):
            own, twin = (np.array(joints) == twin for twin in (name, robot.joint(name).mirror))
            twin &= np.isin(joints, list(self._free))
            yield SHRINKING_COST, middle, np.where(own | twin, SHRINKING * share, share)
            mirrored = self._mirrors.get(robot.model.joint(name).id, (0, 1.0))[1]
            for way in (side * (own + mirrored * twin) for side in (1, -1)):
                for shift in SHIFTS:
                    moved = middle + shift * way * unit_scale
                    inside = (moved > limits.lower + room) & (moved < limits.upper - room)
                    if (inside & (np.abs(moved - posture) <= MAX_SHIFT * unit_scale))[own | twin].all():
                        yield SHIFT_COST * shift, moved, share

    def _changed(self, middle: Floats, share: Floats) -> Robot:
        changed = {joint.name: joint for joint in self._robot.joints}
        for name, before, after, part in zip(self._joints, self._middle, middle, share, strict=True):
            if after != before:
                changed[name] = replace(changed[name], centre=round(float(after), 3))
            if part != 1:
                changed[name] = replace(changed[name], amplitude=rounded(part * changed[name].amplitude))
        return replace(self._robot, joints=tuple(changed.values()))
