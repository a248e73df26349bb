"""Plays an excitation in MuJoCo before the robot does, and says whether it is safe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pace.dynamics import Dynamics
from pace.errors import Notice, UnsafeError, listing
from pace.excite import advice
from pace.excite.clearance import changes, guessed_swings, kept_apart
from pace.excite.plan import Segment, scaled
from pace.excite.rehearsal import Motion, Rehearsal
from pace.excite.stability import Stability
from pace.excite.trials import TRIAL_SHARES, Extent, Meter, Prediction, trial
from pace.robot import Robot
from pace.sim.drives import guessed_gains


@dataclass(frozen=True)
class Preview:
    robot: Robot  # with its amplitudes scaled
    joints: tuple[str, ...]
    segments: tuple[Segment, ...]  # to play; their held-out gains may be lower than those asked for
    motions: Sequence[Motion]  # of each variant
    motion: Motion  # of the variant that has the problems; with none, of the best estimate
    prediction: Prediction
    problems: Sequence[Notice]
    notices: Sequence[Notice]
    advice: Sequence[str]  # what would pass
    swing: tuple[float, float] | None = None  # on ropes: the base's largest tilt in rad, and angular speed in rad/s
    parked: Mapping[str, float] = field(default_factory=dict)

    def require_safe(self) -> None:
        if self.problems:
            found = [problem.message for problem in self.problems]
            more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
            where = "in the preview" if self.problems[0].code == "unstable" else f"in the preview {self.variant}"
            raise UnsafeError(f"refused: {where}, {'; '.join(found[:3])}{more}. {' '.join(self.advice)}")

    @property
    def variant(self) -> str:
        return self.motion.variant.label


def preview(
    robot: Robot,
    joints: Sequence[str],
    segments: Sequence[Segment],
    scale: float = 1.0,
    dynamics: Dynamics | None = None,
    parked: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Preview:
    """It is safe only if it is so on every variant: see `variants.py`. The robot file says how fast the loop is.

    Guessed amplitudes and centres give way where links would collide, so play the robot that it returns.
    """
    planned, parked = scaled(robot, scale), parked or {}
    rehearsal = Rehearsal(robot, joints, dynamics, parked, seed)
    stability = Stability(planned, joints, segments, dynamics, parked)
    if (unstable := stability.instabilities(robot)) and unstable[0].gain_scale > 1:
        # The steps need only other gains than the signal's, and lower ones serve as well.
        segments = [segments[0], *(replace(segment, gain_scale=1 / segment.gain_scale) for segment in segments[1:])]
        stability = Stability(planned, joints, segments, dynamics, parked)
        unstable = stability.instabilities(robot)
    (motions,) = rehearsal.play([(planned, segments)])
    swept, short = trial(planned, segments[0])
    trials = rehearsal.play([(swept, [replace(short, share=share)]) for share in TRIAL_SHARES])

    if unstable:
        shown = next((motion for motion in motions if motion.variant.label == unstable[0].variant.label), motions[0])
        problems = [unstable[0].notice(), *rehearsal.problems(shown)]
        fixes = advice.for_loop(rehearsal, stability, scale, segments)
    elif unsafe := rehearsal.first_unsafe([*motions, *trials[-1]]):
        shown, problems = unsafe
        collides, guessed = any(problem.code == "collision" for problem in problems), guessed_swings(robot)
        if collides and guessed and scale <= 1 and (parted := kept_apart(rehearsal, segments, scale, guessed)):
            settled = replace(parted, joints=tuple(replace(joint, swing_is_guessed=False) for joint in parted.joints))
            seen, moved = preview(settled, joints, segments, scale, dynamics, parked, seed), changes(robot, parted)
            notice = Notice("kept_apart", f"the guessed swing would make links collide, so it has {moved}")
            return replace(seen, notices=[*seen.notices, notice])
        fixes = advice.for_signal(rehearsal, shown.variant, scale, segments)
        if all(problem.code == "collision" for problem in problems):
            fixes = [*advice.for_collision(rehearsal, scale, segments), *fixes]
    else:
        shown, problems, fixes = motions[0], [], []

    notices = guessed_gains(rehearsal.robot, joints)
    if guessed := rehearsal.collisions.guessed_links:
        message = f"{listing(guessed, 4)} have no simple collision shapes, so thin capsules stand in; look for yourself"
        notices.append(Notice("guessed_shapes", message))
    prediction = _predict(motions, dict(zip(TRIAL_SHARES, trials, strict=True)))
    tilts, speeds, _ = zip(*map(rehearsal.swing, motions), strict=True)
    swing = (max(tilts), max(speeds)) if robot.mount == "ropes" else None
    return Preview(
        planned, tuple(joints), tuple(segments), motions, shown, prediction, problems, notices, fixes, swing, parked
    )


def _predict(run: Sequence[Motion], trials: Mapping[float, Sequence[Motion]]) -> Prediction:
    least = {
        share: np.min(
            [np.ptp(path, axis=0) / 2 for motion in motions for path in (motion.target, motion.position)], axis=0
        )
        for share, motions in trials.items()
    }
    return Prediction({share: _most(motions) for share, motions in trials.items()}, least, _most(run))


def _most(motions: Sequence[Motion]) -> Extent:
    extents = []
    for tick in {motion.tick for motion in motions}:
        same_tick = [motion for motion in motions if motion.tick == tick]
        position, velocity = (
            np.stack([getattr(motion, key) for motion in same_tick], 1) for key in ("position", "velocity")
        )
        meter = Meter(0, position[0])
        for row in range(len(position)):
            meter.add(row * tick, position[row], velocity[row])
        extents.append(meter.extent)
    return Extent(*(np.vstack([getattr(extent, key) for extent in extents]).max(axis=0) for key in ("swing", "speed")))
