"""An excitation on a live robot, step by step. Times are steady or simulated seconds, given by the caller."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from pace.actuator.servo import protect
from pace.core.arrays import Floats
from pace.core.signals import ease
from pace.errors import Notice
from pace.excite.collisions import Collisions
from pace.excite.easing import EASING_SPEED, SETTLING
from pace.excite.plan import Segment, player
from pace.excite.preview import Preview
from pace.excite.trials import TRIAL_SHARES, Meter, PredictionCheck, trial
from pace.robot.centre import centre
from pace.runtime.excitation.direction import expected_motion, small_move
from pace.runtime.excitation.guard import MotionGuard

SMALL_MOVE_TIME = 0.3  # s
PAUSE = 0.2  # s after a small move, before it is measured
RESET_TIME = 2.0  # s that the controller gets to clear a fault
MIN_RESPONSE = 0.2  # of a small move
MIN_SLACK = 0.04  # rad; one small move can hide a joint's friction, and a brief pull past it moves no coarse encoder
RINGING = 0.5  # s in which a joint comes to rest after a trial, or after a jump in its target
STILLNESS = 0.2  # s over which it is then seen to be at rest
LONGEST_GAP = 0.02  # s between ticks, or two periods of a slow loop; a longer one makes the target jump
SHRINKING_TIME = 0.25  # s in which a signal's amplitude halves
RINGING_DOWN = 1.0  # s that a resonance gets to follow it

_Steps = Generator[None, None, None]


@dataclass(frozen=True)
class Setpoint:
    target: Floats
    gain_scale: float = 1.0


@dataclass(frozen=True)
class Phase:
    """`name` is waiting, checking, easing, signal or end. A `question` waits for the operator's answer."""

    name: str
    text: str
    question: str = ""  # arm or confirm
    segment: Segment | None = None
    reason: Notice | None = None  # why it ended early


class _StopError(Exception):
    def __init__(self, reason: Notice) -> None:
        self.reason = reason


class Routine:
    """Call `tick` at the control rate. It commands all of the monitor's joints, and moves those of the preview."""

    def __init__(
        self,
        seen: Preview,
        guard: MotionGuard,
        on_phase: Callable[[Phase], None],
        reset_controller: Callable[[], None],
        solid: bool = True,
    ) -> None:
        """A simulated robot is not `solid`: its limp limbs hang through each other, and part with no harm."""
        robot, excited, segments, monitor = seen.robot, seen.joints, seen.segments, guard.monitor
        self._robot, self._excited, self._segments, self._solid = robot, excited, segments, solid
        self._guard, self._monitor, self._on_phase, self._reset_controller = guard, monitor, on_phase, reset_controller
        self._columns = [monitor.joints.index(name) for name in excited]
        self._limits = robot.limits(monitor.joints)
        self._players = [player(robot, excited, segment, seed) for seed, segment in enumerate(segments)]
        swept, self._trial = trial(robot, segments[0])
        self._trial_player = player(swept, excited, self._trial, 0)
        self._prediction, self._comparison = seen.prediction, PredictionCheck(robot, excited)
        self._longest_gap = max(LONGEST_GAP, 2 / robot.excitation.rate)
        self.share = 0.0  # of the amplitude at which the signal plays; none until the trials have ended
        self._held_back = ""  # why that is less than all, and the way on
        self._previewed = monitor.position
        self._collisions = Collisions(robot, excited, dict(zip(monitor.joints, monitor.position.tolist(), strict=True)))
        self.phase = Phase("waiting", "starting")
        self.setpoint: Setpoint | None = None  # the last one
        self._now, self._answered = 0.0, False
        self._script = self._run()

    def answer(self, question: str) -> bool:
        """The operator says yes. It counts only while that question is being asked."""
        counts = bool(question) and question == self.phase.question
        self._answered |= counts
        return counts

    def stop(self, reason: Notice | None) -> None:
        if self.phase.name != "end":
            text = f"stopped: {reason.message}" if reason else f"finished{self._held_back}"
            self._enter(Phase("end", text, reason=reason))

    def tick(self, now: float) -> Setpoint | None:
        """What to command now; None before the operator arms it, and after the end."""
        self._now = now
        if self.phase.name == "end":
            return None
        try:
            if self.setpoint and (fault := self._guard.fault(now, self.setpoint.target)):
                raise _StopError(fault)
            next(self._script)
        except _StopError as error:
            self.stop(error.reason)
        except StopIteration:
            self.stop(None)
        return None if self.phase.name == "end" else self.setpoint

    def _run(self) -> _Steps:
        yield from self._wait_for_arming()
        start = self._monitor.position
        rest = protect(start, start, self._limits)
        middle = rest.copy()
        middle[self._columns] = centre(self._robot, self._excited)
        self._check_path(start, middle)
        self._guard.start_motion(self._now)
        self.setpoint = Setpoint(start)
        while self._monitor.sample.state != "following":
            self._enter(Phase("checking", "nudging the joints, to prove the link and the drives"))
            self._guard.start_motion(self._now)
            yield
        self._enter(Phase("checking", "taking hold of the joints"))
        yield from self._move(rest, SETTLING)
        for column in self._columns:
            yield from self._check_joint(column, rest)
        self._enter(Phase("easing", "easing to the centre posture"))
        yield from self._move(middle)
        yield from self._move(middle, SETTLING)
        # Judged on the slow moves so far, since a filtered speed may rightly lag a chirp.
        if problem := self._monitor.speed_problem(allow_zero=True):
            raise _StopError(problem)
        yield from self._grow(middle)
        for segment, play in zip(self._segments, self._players, strict=True):
            yield from self._play(segment, play, middle)
        self._enter(Phase("easing", "easing back"))
        yield from self._move(rest)

    def _enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase, self._answered = phase, False
            self._on_phase(phase)

    def _wait_for_arming(self) -> _Steps:
        monitor = self._monitor
        while True:
            if failure := monitor.recorder_failure:
                raise _StopError(failure)
            if obstacle := self._guard.obstacle(self._now):
                self._enter(Phase("waiting", f"waiting: {obstacle.message.partition(' at ')[0]}"))
            elif self._answered:
                break
            else:
                notes = [f"{monitor.controller_fault.message}, which arming resets"] if monitor.controller_fault else []
                notes += [] if self._guard.has_imu else ["there is no IMU, so a swinging base would go unnoticed"]
                self._enter(Phase("waiting", "; ".join(["ready: stand clear, then arm it", *notes]), "arm"))
            yield
        self._enter(Phase("waiting", "armed"))
        if monitor.controller_fault:
            self._reset_controller()
        deadline = self._now + RESET_TIME
        while problem := monitor.controller_fault or self._guard.obstacle(self._now):
            if self._now > deadline:
                raise _StopError(problem)
            yield

    def _check_path(self, start: Floats, middle: Floats) -> None:
        unit_scale = self._robot.column("unit_scale", self._monitor.joints)
        moved = np.abs(start - self._previewed) > 0.1 * unit_scale
        moved[self._columns] = False
        if moved.any():
            joint = self._monitor.joints[moved.argmax()]
            raise _StopError(Notice("unsafe", f"{joint} has moved since the preview; start again", joint=joint))
        beyond = np.maximum(self._limits.lower - start, start - self._limits.upper) / unit_scale
        if beyond.max() > 0.35:
            joint = self._monitor.joints[beyond.argmax()]
            message = f"{joint} reads {start[beyond.argmax()]:.3g}, far outside its limits; check its zero and its unit"
            raise _StopError(Notice("position", message, joint=joint))
        path = np.linspace(start, middle, 50)[:, self._columns]
        if self._solid and (touch := self._collisions.first(path, parting=True)):
            message = f"{touch[1]} would collide on the way to the centre posture; move the limbs nearer to it by hand"
            raise _StopError(Notice("unsafe", message))

    def _move(self, goal: Floats, duration: float | None = None) -> _Steps:
        assert self.setpoint is not None
        origin, began = self.setpoint.target, self._now
        distance = np.abs(goal - origin) / self._robot.column("unit_scale", self._monitor.joints)
        duration = duration or max(float(distance.max()) / EASING_SPEED, SETTLING)
        while self._now - began < duration:
            self.setpoint = Setpoint(origin + ease((self._now - began) / duration) * (goal - origin))
            yield
        self.setpoint = Setpoint(goal)

    def _check_joint(self, column: int, rest: Floats) -> _Steps:
        monitor, name = self._monitor, self._monitor.joints[column]
        move, aside = small_move(self._robot, name, rest[column]), rest.copy()
        aside[column] += move
        expected = expected_motion(self._robot, name, move, dict(zip(monitor.joints, rest.tolist(), strict=True)))
        self._enter(Phase("checking", f"watch {name}: {expected}"))
        before = monitor.position
        yield from self._move(aside, SMALL_MOVE_TIME)
        yield from self._move(aside, PAUSE)
        after = monitor.position
        self._check_response(column, move, after - before)
        self._enter(
            Phase("checking", f"{name} moved by {(after - before)[column]:+.2g}; is that what you saw?", "confirm")
        )
        while not self._answered:
            yield
        self._enter(Phase("checking", f"{name} is confirmed"))
        yield from self._move(rest, SMALL_MOVE_TIME)
        yield from self._move(rest, PAUSE)
        # What the joint loses on reversing is how far its target can move while friction holds it still.
        lost = abs(move - (after - monitor.position)[column])
        if len(monitor.sample.speed_ratio) and np.isnan(monitor.speed_ratios[column]):
            # One small move is barely enough for the controller to compare the joint's speed with its position.
            yield from self._move(aside, SMALL_MOVE_TIME)
            yield from self._move(rest, SMALL_MOVE_TIME)
        self._guard.slack[column] = 1.5 * lost + MIN_SLACK * self._robot.joint(name).unit_scale

    def _check_response(self, column: int, move: float, moved: Floats) -> None:
        joints = self._monitor.joints
        name, unit_scale = joints[column], self._robot.column("unit_scale", joints)
        most = int(np.abs(moved / unit_scale).argmax())
        if most != column and abs(moved[most] / unit_scale[most]) > MIN_RESPONSE * abs(move / unit_scale[column]):
            fix = "unless the limbs touch each other, correct the order of the joints in the driver"
            message = f"{name} was commanded, and {joints[most]} moved; {fix}"
        elif moved[column] / move < -MIN_RESPONSE:
            message = f"{name} moved the wrong way; correct its direction in the driver"
        elif moved[column] / move < MIN_RESPONSE:
            message = f"{name} hardly moved; check that its drive is on, its encoder is live and its kp is high enough"
        else:
            return
        raise _StopError(Notice("direction", message, joint=name))

    def _grow(self, middle: Floats) -> _Steps:
        """Try ever larger shares of the amplitude, for as long as the joints move as predicted."""
        followed = TRIAL_SHARES[0]
        for share in TRIAL_SHARES:
            self._enter(Phase("checking", f"trying the signal at {share:.0%} of its amplitude"))
            surprise = yield from self._try(share, middle)
            if surprise:
                self._hold_back(followed, f"in the trial at {share:.0%}, {surprise.message}")
                return
            followed = share
        self.share = 1.0

    def _try(self, share: float, middle: Floats) -> Generator[None, None, Notice | None]:
        """Returns how the joints differed from the prediction, if they did."""
        assert self._trial.duration
        prediction, compare = self._prediction, self._comparison
        meter, elapsed = self._start_meter(), 0.0
        while elapsed < self._trial.duration + RINGING:
            self._aim(self._trial_player, min(elapsed, self._trial.duration), share, middle, self._trial.gain_scale)
            # After a stall the trial goes on where it was, since the prediction has no jump in it.
            elapsed += min((yield from self._measure(meter)), self._longest_gap)
            if wild := compare.excess(meter.extent, prediction.run):
                raise _oscillation(f"at {share:.0%} of the amplitude, {wild.message} for the whole of it", wild)
        at_rest, began = self._start_meter(), self._now
        while self._now - began < STILLNESS:
            yield from self._measure(at_rest)
        if wild := compare.excess(at_rest.extent, prediction.trials[TRIAL_SHARES[0]]):
            raise _oscillation(f"with its target at rest, {wild.message} for the first trial", wild)
        slack = self._guard.slack[self._columns]
        too_much = compare.excess(meter.extent, prediction.trials[share])
        return too_much or compare.shortfall(meter.extent, prediction.min_swing[share], slack)

    def _play(self, segment: Segment, play: Callable[[Floats], Floats], middle: Floats) -> _Steps:
        """A slow sweep can build up a resonance that a trial passed too quickly. The amplitude then halves."""
        duration, began = segment.duration or self._robot.excitation.duration, self._now
        meter, excused_until = self._start_meter(), began
        earlier_share, shrunk_at = self.share, began
        self._announce(segment, duration)
        while self._now - began < duration:
            shrunk = float(ease((self._now - shrunk_at) / SHRINKING_TIME))
            share = earlier_share + shrunk * (self.share - earlier_share)
            self._aim(play, self._now - began, share, middle, segment.gain_scale)
            if (yield from self._measure(meter)) > self._longest_gap:
                excused_until = max(excused_until, self._now + RINGING)
            if self._now < excused_until:
                meter = self._start_meter()
            elif wild := self._comparison.excess(meter.extent, self._prediction.run):
                if self.share <= TRIAL_SHARES[0]:
                    raise _oscillation(
                        f"at {self.share:.0%} of the amplitude, {wild.message} for the whole of it", wild
                    )
                earlier_share, shrunk_at, excused_until = self.share, self._now, self._now + RINGING_DOWN
                self._hold_back(self.share / 2, f"at {self.share:.0%}, {wild.message}")
                self._announce(segment, duration)

    def _announce(self, segment: Segment, duration: float) -> None:
        held = ", held out" * segment.holdout + f", at {segment.gain_scale:g} times the gains" * (
            segment.gain_scale != 1
        )
        text = f"playing {duration:g} s of {segment.signal}{held}{self._held_back}"
        self._enter(Phase("signal", text, segment=segment))

    def _hold_back(self, share: float, why: str) -> None:
        way_on = "to go further, fit this bag and run again with that fit as `dynamics`"
        self.share, self._held_back = share, f", at {share:.0%} of the amplitude: {why}; {way_on}"

    def _aim(
        self, play: Callable[[Floats], Floats], time: float, share: float, middle: Floats, gain_scale: float
    ) -> None:
        target = middle.copy()
        target[self._columns] += share * (play(np.array([time]))[0] - middle[self._columns])
        self.setpoint = Setpoint(target, gain_scale)

    def _start_meter(self) -> Meter:
        return Meter(self._now, self._monitor.position[self._columns])

    def _measure(self, meter: Meter) -> Generator[None, None, float]:
        """Wait for the next tick, and give its reading to the meter. Returns the seconds that passed."""
        before = self._now
        yield
        meter.add(self._now, self._monitor.position[self._columns], self._monitor.velocity[self._columns])
        return self._now - before


def _oscillation(what: str, seen: Notice) -> _StopError:
    fix = "the loop may be unstable: raise its rate or lower the gains, and check their units and the model's masses"
    return _StopError(Notice("oscillation", f"{what}; {fix}", joint=seen.joint))
