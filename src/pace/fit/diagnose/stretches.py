"""Stretches of time in which something other than its drive decided a joint's motion. A fit leaves them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from pace.core.arrays import Floats, Mask, moving_average, runs
from pace.errors import Notice
from pace.fit.diagnose.hypothesis import PRICE, SOUND, Context, Hypothesis, sizes
from pace.fit.diagnose.outliers import CLEAR, MIN_PUSH, Outliers
from pace.fit.inverse_dynamics import InverseDynamics
from pace.record import Recording
from pace.record.clean.exclusion import Exclusion

MAX_SHARE = 0.8  # of a joint's windows
BEFORE, SETTLE = 0.04, 0.3  # s that are left out around a stretch
MIN_LEFT = 0.3  # of a limb's samples; if less would be left, its other joints keep theirs
SLOW = 0.1  # s to either side; any drive follows a target that is averaged over this


@dataclass(frozen=True, eq=False)
class Stretches(Hypothesis):
    exact = True
    needs_rest: ClassVar[bool]  # where it lasts throughout, the joint stands still

    throughout: Mask  # the joints on which it lasts for the whole of the recordings

    @staticmethod
    def shows(push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """Whether one joint's outliers are of this kind. `place` runs from -1 to 1 over its travel."""
        raise NotImplementedError

    @classmethod
    def screen(cls, context: Context) -> Iterator[Self]:
        regression, throughout, misfit = context.regression, _never_followed(context), context.stated.misfit
        at_times = ~throughout & cls._joints_showing(context.outliers)
        if at_times.any():  # a few windows may look like anything
            at_times &= cls._joints_showing(context.all_outliers)
        if context.outliers and at_times.any():
            spoilt = context.outliers.found[at_times].any(axis=0) & context.in_limbs_of(at_times)[:, None]
            misfit = replace(regression, usable=regression.usable & ~spoilt).solve().misfit
        if cls.needs_rest:
            throughout = throughout & _rests(regression)
        if (columns := at_times | throughout).any():
            price = PRICE * (2 * columns.sum() + (cls.needs_rest and throughout.any()))
            yield cls(context, columns, np.where(throughout, np.minimum(misfit, SOUND), misfit), price, throughout)

    @classmethod
    def _joints_showing(cls, outliers: Outliers | None) -> Mask:
        if outliers is None:
            return np.array(False)
        regression, rest, shown = outliers.regression, outliers.rest, []
        fitted = moving_average(regression.problem.resampled.fitted.astype(float), regression.windows.reach)[
            regression.windows.ticks
        ].any(axis=1)
        least = 2 * regression.stiffness * np.maximum(MIN_PUSH, CLEAR * rest.misfit)
        for column, at in enumerate(outliers.found):
            push, drive, place, stuck = (
                signal[column, at]
                for signal in (rest.residual, regression.drive[..., rest.delay], regression.place, regression.stuck)
            )
            clear = 0 < at.sum() < MAX_SHARE * regression.usable[column].sum() and np.abs(push).max() > least[column]
            held_out = regression.usable[column] & ~fitted
            # Held-out data that is all off, while the rest is not, is a run that the fit does not predict.
            clear &= (at & ~held_out).sum() > 0.1 * at.sum() or at.sum() < 0.5 * held_out.sum()
            shown.append(clear and cls.shows(push, drive, place, stuck))
        return np.array(shown)

    def left_out(self) -> tuple[list[Recording], list[Notice]]:
        """The recordings without its stretches, and a notice for each joint."""
        problem, troubled = self.context.problem, self._troubled_ticks()
        spoilt, recordings, notices = self._with_aftermath(troubled), [], list[Notice]()
        for number, recording in enumerate(problem.recordings):
            columns = np.array([self.context.joints.index(name) for name in recording.joints])
            at = np.ix_(problem.resampled.ticks_of(number), columns)
            own = troubled[at]
            enabled = ~own if recording.enabled is None else ~own & recording.enabled
            recordings.append(Exclusion(of_joints=spoilt[at]).applied_to(replace(recording, enabled=enabled)))
            notices += _notices(recording, own)
        return recordings, notices

    def _troubled_ticks(self) -> Mask:
        troubled = np.broadcast_to(self.throughout, self.context.problem.resampled.measured.shape).copy()
        if (self.columns & ~self.throughout).any() and (outliers := self.context.all_outliers):
            ticks = outliers.regression.windows.ticks
            reach = max(2 * outliers.regression.windows.reach, int(np.median(np.diff(ticks))))
            for column, window in np.argwhere(outliers.found & self.columns[:, None]):
                troubled[max(ticks[window] - reach, 0) : ticks[window] + reach + 1, column] = True
        return troubled

    def _with_aftermath(self, troubled: Mask) -> Mask:
        """What pushes one joint shakes its whole limb, and a replay needs a moment to find its way back."""
        problem, spoilt = self.context.problem, troubled.copy()
        before, after = (round(seconds / problem.mounted.simulation.tick) for seconds in (BEFORE, SETTLE))
        for own, trouble in zip(spoilt.T, troubled.T, strict=True):
            for first, last in runs(trouble):
                own[max(first - before, 0) : last + after] = True
        for limb in problem.mounted.limbs:
            rows = spoilt[:, limb[~self.throughout[limb]]].any(axis=1)
            fitted = problem.resampled.fitted[:, limb].any(axis=1)
            if (fitted & ~rows).sum() > MIN_LEFT * fitted.sum():
                spoilt[np.ix_(rows, limb)] = True
        return spoilt


@dataclass(frozen=True, eq=False)
class Contact(Stretches):
    code, needs_rest = "contact", True

    @staticmethod
    def shows(push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """It pushes one way, or back from both ends, or holds the joint still."""
        size = np.abs(push).sum()
        if np.abs(push) @ stuck > 0.5 * size:
            return True
        return max(abs(push.sum()), push @ np.sign(place)) > 0.8 * size and not DriveOff.shows(
            push, drive, place, stuck
        )

    def claim(self) -> str:
        pushed = self.columns & ~self.throughout
        if not pushed.any() or not (outliers := self.context.all_outliers):
            return f"Something held {self.subject} still throughout. The fit leaves that out."
        push = sizes(np.abs(outliers.rest.residual * outliers.found)[pushed].max(axis=1), " N m", digits=2)
        return f"Something stopped {self.subject}, with up to {push}. The fit leaves those stretches out."

    def advice(self) -> str:
        return (
            "Clear the limb's way or lower its amplitude, and record again. "
            "If the joint has a stop there, give it as lower or upper in the robot file."
        )


@dataclass(frozen=True, eq=False)
class DriveOff(Stretches):
    code, needs_rest = "drive_off", False

    @staticmethod
    def shows(push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """All of the drive's torque is missing, and no stop at the end of the travel took it."""
        at_a_stop = np.abs(push) @ (stuck * (np.sign(push) * place > 0.5)) > 0.3 * np.abs(push).sum()
        return bool(np.median(np.abs(push - drive)) < 0.1 * np.median(np.abs(drive)) and not at_a_stop)

    def claim(self) -> str:
        when = "throughout" if self.throughout.any() else "for a while"
        return f"No torque came from the drive of {self.subject} {when}. The fit leaves that out."

    def advice(self) -> str:
        return "Check that the drive is enabled and has no fault, such as heat, and record again."


def _never_followed(context: Context) -> Mask:
    """The joints that ignore their target, however slow, and that stand still or move as if they had no drive."""
    regression, resampled = context.regression, context.problem.resampled
    reach = round(SLOW / context.problem.mounted.simulation.tick)
    target, position = (
        moving_average(signal, reach)[regression.windows.ticks]
        for signal in (resampled.commands.target, resampled.measured)
    )
    error, swing = np.abs(target - position), np.abs(target - np.median(target, axis=0))
    astray = (
        error > np.maximum(0.5 * swing, MIN_PUSH * context.problem.robot.column("unit_scale", context.joints))
    ) * swing
    ignores = (astray.sum(axis=0) > 0.7 * swing.sum(axis=0)) & resampled.trusted.any(axis=0)
    if not ignores.any():
        return np.asarray(ignores)
    limp = (
        replace(regression, drive=regression.drive * ~ignores[:, None, None]).solve().misfit
        < 0.25 * context.stated.misfit
    )
    return np.asarray(ignores & (limp | _rests(regression) | context.at_a_limit))


def _rests(regression: InverseDynamics) -> Mask:
    """The joints that mostly stand still, or stay at one end of their travel."""
    at_an_end = np.maximum(*((side * regression.place > 0.8).mean(axis=1) for side in (-1, 1)))
    return np.asarray(np.maximum(regression.stuck.mean(axis=1), at_an_end) > 0.6)


def _notices(recording: Recording, troubled: Mask) -> Iterator[Notice]:
    time, file = recording.time - recording.time[0], Path(recording.source).name
    for joint, own in zip(recording.joints, troubled.T, strict=True):
        if own.any():
            message = (
                f"{file}: {joint} does not follow its drive for {own.sum() * recording.period:.2g} s "
                f"between {time[own][0]:.1f} and {time[own][-1]:.1f} s; that is neither fitted nor scored"
            )
            yield Notice("left_out", message, joint=joint)
