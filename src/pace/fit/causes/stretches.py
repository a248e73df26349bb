"""Stretches of time in which something other than its drive decided a joint's motion. A fit leaves them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from pace.arrays import Floats, Mask, latest, moving_average, runs, smoothed
from pace.errors import Notice
from pace.fit.balance import FRICTION, POINT_WEIGHTS, Balance, Solution
from pace.fit.causes.suspect import PRICE, SOUND, Case, Suspect, Trial, sizes
from pace.record import Recording

LEAST_PUSH = 0.012  # rad; a torque that would move the joint by less is not set apart
CLEAR = 5.0  # times the usual residual
MOST_SHARE = 0.6  # of a joint's instants
DENSE = 3000  # instants
BEFORE, SETTLE = 0.04, 0.3  # s that are left out around a stretch
LEAST_LEFT = 0.3  # of a limb's samples; if less would be left, its other joints keep theirs
SLOW = 0.1  # s; any drive follows a target that is smoothed over this


@dataclass(frozen=True)
class _Outliers:
    """The instants at which the balance is far off, when the joints' values are taken from the rest."""

    balance: Balance
    found: Mask  # (joints, instants)
    rest: Solution


def _beyond_noise(balance: Balance, solution: Solution, usual: Floats) -> Mask:
    held = solution.values[:, FRICTION, None] * 2 * balance.stuck
    least = np.maximum(CLEAR * usual, LEAST_PUSH * balance.stiffness)[:, None]
    return np.asarray(balance.usable & (np.abs(solution.residual) > least + held))


def _usual(balance: Balance, solution: Solution) -> Floats:
    """The size of residual that a joint stays within for a third of the time, as a standard deviation."""
    order = np.abs(solution.residual).argsort(axis=1)
    at = (
        (np.take_along_axis(balance.shares, order, axis=1).cumsum(axis=1) < 1 / 3)
        .sum(axis=1)
        .clip(max=order.shape[1] - 1)
    )
    return np.asarray(np.abs(solution.residual[np.arange(len(at)), order[np.arange(len(at)), at]]) / 0.43)


def _set_apart(balance: Balance) -> _Outliers:
    """Least trimmed squares. It starts without either end of each joint's travel, and without each third of the time."""
    position, time = (POINT_WEIGHTS @ balance.motion[0]).T, np.linspace(0, 3, len(balance.ticks), endpoint=False) // 1
    low, high = np.quantile(position, [0.4, 0.6], axis=1)[..., None]
    found, least = np.zeros_like(balance.usable), np.full(len(position), np.inf)
    for outliers in (found, position < low, position > high, *(time == third for third in range(3))):
        for _ in range(3):
            solution = replace(balance, usable=balance.usable & ~outliers).solve()
            usual = _usual(balance, solution)
            outliers = _beyond_noise(balance, solution, usual)
        found, least = np.where((usual < least)[:, None], outliers, found), np.minimum(usual, least)
    return _Outliers(balance, found, replace(balance, usable=balance.usable & ~found).solve())


@lru_cache(1)
def _outliers(case: Case) -> _Outliers | None:
    balance = case.balance
    if not _beyond_noise(balance, case.stated, 0 * case.stated.misfit).any():
        return None
    return _set_apart(balance)


@dataclass(frozen=True, eq=False)
class Stretches(Suspect):
    exact, corrected = True, ""

    throughout: Mask  # the joints on which it lasts for the whole of the recordings

    @classmethod
    def shows(cls, push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """Whether one joint's outliers are of this kind. `place` runs from -1 to 1 over its travel."""
        raise NotImplementedError

    @classmethod
    def _joints_showing(cls, outliers: _Outliers) -> Mask:
        balance, rest, shown = outliers.balance, outliers.rest, []
        for column, at in enumerate(outliers.found):
            position, push = (POINT_WEIGHTS @ balance.motion[0])[:, column], rest.residual[column, at]
            place = 2 * (position[at] - position.min()) / max(np.ptp(position), 1e-9) - 1
            least = balance.stiffness[column] * max(2 * LEAST_PUSH, 2 * CLEAR * rest.misfit[column])
            clear = 0 < at.sum() < MOST_SHARE * balance.usable[column].sum() and np.abs(push).max() > least
            shown.append(
                clear and cls.shows(push, balance.drive[column, at, rest.delay], place, balance.stuck[column, at])
            )
        return np.array(shown)

    @classmethod
    def screen(cls, case: Case) -> Iterator[Self]:
        throughout, outliers = _never_followed(case), _outliers(case)
        columns = cls._joints_showing(outliers) & ~throughout if outliers else np.zeros_like(throughout)
        if cls is Contact:
            throughout = throughout & (case.balance.stuck.mean(axis=1) > 0.7)
        if (columns | throughout).any():
            misfit = case.stated.misfit
            if outliers and columns.any():
                kept = case.balance.usable & ~(outliers.found[columns].any(axis=0) & case.in_limbs_of(columns)[:, None])
                misfit = replace(case.balance, usable=kept).solve().misfit
            price = 2 * PRICE * (columns | throughout).sum() + PRICE * (cls is Contact) * throughout.any()
            yield cls(case, columns | throughout, np.where(throughout, SOUND, misfit), price, throughout)

    def left_out(self) -> tuple[list[Recording], list[Notice]]:
        """The recordings without its stretches, and a notice for each joint."""
        problem, recordings, notices = self.case.problem, [], []
        troubled, tick = self._troubled_ticks(), problem.mounted.simulation.tick
        spoilt = np.zeros_like(troubled)
        for column, (first, last) in (
            (column, run) for column in np.flatnonzero(self.columns) for run in runs(troubled[:, column])
        ):
            spoilt[max(first - round(BEFORE / tick), 0) : last + round(SETTLE / tick), column] = True
        for limb in problem.mounted.limbs:
            rows, fitted = (
                spoilt[:, limb[~self.throughout[limb]]].any(axis=1),
                problem.resampled.fitted[:, limb].any(axis=1),
            )
            if (fitted & ~rows).sum() > LEAST_LEFT * fitted.sum():
                spoilt[np.ix_(rows, limb)] = True
        for number, recording in enumerate(problem.recordings):
            pieces = [each for each in problem.resampled.pieces if each.recording == number]
            ticks = np.concatenate([each.begin + np.round(each.sample_ticks).astype(int) for each in pieces])
            own, out = (each[np.ix_(ticks, pieces[0].columns)] for each in (troubled, spoilt))
            recordings.append(_led_through(recording, own, out))
            notices += _notices(recording, own)
        return recordings, notices

    def _troubled_ticks(self) -> Mask:
        problem = self.case.problem
        troubled = np.broadcast_to(self.throughout, problem.resampled.measured.shape).copy()
        if (self.columns & ~self.throughout).any() and (dense := Balance.of(problem, DENSE)):
            found, ticks = _set_apart(dense).found.T & self.columns, np.arange(len(troubled))
            reach = max(2 * dense.reach, int(np.median(np.diff(dense.ticks))))
            for instants in (latest(ticks, dense.ticks), np.minimum(latest(ticks, dense.ticks) + 1, len(found) - 1)):
                troubled |= found[instants] & (np.abs(dense.ticks[instants] - ticks) <= reach)[:, None]
        return troubled

    def trial(self) -> Trial | None:
        return None


@dataclass(frozen=True, eq=False)
class Contact(Stretches):
    code = "contact"

    @classmethod
    def shows(cls, push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """It pushes one way, or back from both ends, or holds the joint still."""
        size = np.abs(push).sum()
        still = np.abs(push) @ stuck > 0.5 * size
        return bool(max(abs(push.sum()), push @ np.sign(place)) > 0.8 * size or still)

    def claim(self) -> str:
        outliers, pushed = _outliers(self.case), self.columns & ~self.throughout
        if not outliers or not pushed.any():
            return f"Something held {self.subject} still throughout."
        push = np.abs(outliers.rest.residual * outliers.found)[pushed].max(axis=1)
        return (
            f"Something stopped {self.subject}, with up to {sizes(push, ' N m')}. The fit leaves those stretches out."
        )

    def advice(self) -> str:
        return (
            "Clear the limb's way or lower its amplitude, and record again. "
            "If the joint has a stop there, give it as lower or upper in the robot file."
        )


@dataclass(frozen=True, eq=False)
class DriveOff(Stretches):
    code = "drive_off"

    @classmethod
    def shows(cls, push: Floats, drive: Floats, place: Floats, stuck: Floats) -> bool:
        """All of the drive's torque is missing, and no stop at the end of the travel took it."""
        at_a_stop = np.abs(push) @ (stuck * (np.sign(push) * place > 0.5)) > 0.3 * np.abs(push).sum()
        return bool(np.median(np.abs(push - drive)) < 0.1 * np.median(np.abs(drive)) and not at_a_stop)

    def claim(self) -> str:
        when = "throughout" if self.throughout.any() else "for a while"
        return (
            f"The drive of {self.subject} gave no torque {when}: the joint ignores its target. The fit leaves that out."
        )

    def advice(self) -> str:
        return "Check that the drive is enabled and has no fault, such as heat, and record again."


def _never_followed(case: Case) -> Mask:
    """The joints whose motion has next to nothing to do with their target, however slow."""
    resampled, reach = case.problem.resampled, round(SLOW / case.problem.mounted.simulation.tick)
    gross = case.stated.misfit > 2 * LEAST_PUSH
    if not gross.any():
        return gross
    target, position = (
        moving_average(each, reach)[case.balance.ticks] for each in (resampled.commands.target, resampled.measured)
    )
    asked = np.median(np.abs(case.balance.drive[..., case.stated.delay] - case.balance.links), axis=1)
    lost = np.median(np.abs(case.stated.residual), axis=1) > 0.4 * asked
    error, swing = np.abs(target - position), np.abs(target - np.median(target, axis=0))
    return np.asarray(gross & lost & (((error > 0.5 * swing) * swing).sum(axis=0) > 0.7 * swing.sum(axis=0)))


def _led_through(recording: Recording, troubled: Mask, spoilt: Mask) -> Recording:
    """While it is troubled a joint gets a target that takes it along its readings, for the sake of its neighbours."""
    assert recording.kp is not None and recording.kd is not None
    path = smoothed(recording.position, max(1, round(0.005 / recording.period)))
    lead = path + recording.kd / recording.kp.clip(1e-9) * np.gradient(path, recording.time, axis=0)
    if sent := recording.commands:
        rows = latest(sent.time, recording.time)
        sent = replace(sent, target=np.where(troubled[rows], lead[rows], sent.target))
    spoilt = spoilt if recording.left_out is None else spoilt | recording.left_out
    return replace(recording, target=np.where(troubled, lead, recording.target), commands=sent, left_out=spoilt)


def _notices(recording: Recording, troubled: Mask) -> Iterator[Notice]:
    time = recording.time - recording.time[0]
    for joint, own in zip(recording.joints, troubled.T, strict=True):
        if own.any():
            message = (
                f"{recording.source}: {joint} does not follow its drive for {own.sum() * recording.period:.2g} s "
                f"between {time[own][0]:.1f} and {time[own][-1]:.1f} s; that is neither fitted nor scored"
            )
            yield Notice("left_out", message, joint=joint)
