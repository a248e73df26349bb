"""An excitation on a live robot, step by step. Times are steady seconds, given by the caller."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np

from pace.arrays import Floats
from pace.control import protect
from pace.errors import Notice
from pace.excite.collisions import Collisions
from pace.excite.direction import expected_motion, small_move
from pace.excite.plan import Segment, centre, player
from pace.excite.watch import Watch
from pace.robot import Robot
from pace.signals import ease

EASING_SPEED = 0.6  # rad/s on average
SMALL_MOVE_TIME = 0.3  # s
PAUSE = 0.2  # s after a small move, before it is measured
SETTLING = 0.7  # s at a posture; longer than the controller's ramp
RESET_TIME = 2.0  # s that the controller gets to clear a fault
LEAST_RESPONSE = 0.2  # of a small move

_Steps = Generator[None, None, None]


@dataclass(frozen=True)
class Demand:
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
    """Call `tick` at the control rate. It commands all of `watch.joints`, and moves the `excited` ones."""

    def __init__(
        self,
        robot: Robot,
        excited: Sequence[str],
        segments: Sequence[Segment],
        watch: Watch,
        on_phase: Callable[[Phase], None],
        reset_controller: Callable[[], None],
        solid: bool = True,
    ) -> None:
        """A simulated robot is not `solid`: its limp limbs hang through each other, and part with no harm."""
        self._solid = solid
        self._robot, self._excited, self._segments, self._watch = robot, excited, segments, watch
        self._on_phase, self._reset_controller = on_phase, reset_controller
        self._columns = [watch.joints.index(name) for name in excited]
        self._limits = robot.limits(watch.joints)
        self._players = [player(robot, excited, segment, seed) for seed, segment in enumerate(segments)]
        self._previewed = watch.position
        self._collisions = Collisions(robot, excited, dict(zip(watch.joints, watch.position.tolist(), strict=True)))
        self.phase = Phase("waiting", "starting")
        self.demand: Demand | None = None  # the last one
        self._now, self._clock, self._answered = 0.0, 0.0, False
        self._script = self._run()

    def answer(self, question: str) -> bool:
        """The operator says yes. It counts only while that question is being asked."""
        counts = bool(question) and question == self.phase.question
        self._answered |= counts
        return counts

    def stop(self, reason: Notice | None) -> None:
        if self.phase.name != "end":
            self._enter(Phase("end", f"stopped: {reason.message}" if reason else "finished", reason=reason))

    def tick(self, now: float, simulated_time: float | None = None) -> Demand | None:
        """What to command now; None before the operator arms it, and after the end.

        The motion follows `simulated_time` if there is one, since a simulation may fall behind.
        """
        self._now, self._clock = now, now if simulated_time is None else simulated_time
        if self.phase.name == "end":
            return None
        try:
            if self.demand and (fault := self._watch.fault(now, self.demand.target)):
                raise _StopError(fault)
            next(self._script)
        except _StopError as error:
            self.stop(error.reason)
        except StopIteration:
            self.stop(None)
        return None if self.phase.name == "end" else self.demand

    def _run(self) -> _Steps:
        yield from self._wait_for_arming()
        start = self._watch.position
        rest = protect(start, start, self._limits)
        middle = rest.copy()
        middle[self._columns] = centre(self._robot, self._excited)
        self._check_path(start, middle)
        self._watch.begin(self._now)
        self.demand = Demand(start)
        while self._watch.proving:
            self._enter(Phase("checking", "nudging the joints, to prove the link and the drives"))
            self._watch.begin(self._now)
            yield
        self._enter(Phase("checking", "taking hold of the joints"))
        yield from self._move(rest, SETTLING)
        for column in self._columns:
            yield from self._check_joint(column, rest)
        self._enter(Phase("easing", "easing to the centre posture"))
        yield from self._move(middle)
        yield from self._move(middle, SETTLING)
        for segment, play in zip(self._segments, self._players, strict=True):
            yield from self._play(segment, play, middle)
        self._enter(Phase("easing", "easing back"))
        yield from self._move(rest)

    def _enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase, self._answered = phase, False
            self._on_phase(phase)

    def _wait_for_arming(self) -> _Steps:
        watch = self._watch
        while True:
            if failure := watch.recorder_failure:
                raise _StopError(failure)
            if obstacle := watch.obstacle(self._now):
                self._enter(Phase("waiting", f"waiting: {obstacle.message.partition(' at ')[0]}"))
            elif self._answered:
                break
            else:
                notes = [f"{watch.controller_fault.message}, which arming resets"] if watch.controller_fault else []
                notes += [] if watch.has_imu else ["there is no IMU, so a swinging base would go unnoticed"]
                self._enter(Phase("waiting", "; ".join(["ready: stand clear, then arm it", *notes]), "arm"))
            yield
        self._enter(Phase("waiting", "armed"))
        if watch.controller_fault:
            self._reset_controller()
        deadline = self._now + RESET_TIME
        while problem := watch.controller_fault or watch.obstacle(self._now):
            if self._now > deadline:
                raise _StopError(problem)
            yield

    def _check_path(self, start: Floats, middle: Floats) -> None:
        travel = self._robot.column("travel", self._watch.joints)
        moved = np.abs(start - self._previewed) > 0.1 * travel
        moved[self._columns] = False
        if moved.any():
            joint = self._watch.joints[moved.argmax()]
            raise _StopError(Notice("unsafe", f"{joint} has moved since the preview; start again", joint=joint))
        beyond = np.maximum(self._limits.lower - start, start - self._limits.upper) / travel
        if beyond.max() > 0.35:
            joint = self._watch.joints[beyond.argmax()]
            message = f"{joint} reads {start[beyond.argmax()]:.3g}, far outside its limits; check its zero and its unit"
            raise _StopError(Notice("position", message, joint=joint))
        path = np.linspace(start, middle, 50)[:, self._columns]
        if self._solid and (touch := self._collisions.first(path, parting=True)):
            message = f"{touch[1]} would collide on the way to the centre posture; move the limbs nearer to it by hand"
            raise _StopError(Notice("unsafe", message))

    def _move(self, goal: Floats, duration: float | None = None) -> _Steps:
        assert self.demand is not None
        origin, began = self.demand.target, self._clock
        distance = np.abs(goal - origin) / self._robot.column("travel", self._watch.joints)
        duration = duration or max(float(distance.max()) / EASING_SPEED, SETTLING)
        while self._clock - began < duration:
            self.demand = Demand(origin + ease((self._clock - began) / duration) * (goal - origin))
            yield
        self.demand = Demand(goal)

    def _check_joint(self, column: int, rest: Floats) -> _Steps:
        watch, name = self._watch, self._watch.joints[column]
        move, aside = small_move(self._robot, name, rest[column]), rest.copy()
        aside[column] += move
        expected = expected_motion(self._robot, name, move, dict(zip(watch.joints, rest.tolist(), strict=True)))
        self._enter(Phase("checking", f"watch {name}: {expected}"))
        before = watch.position
        yield from self._move(aside, SMALL_MOVE_TIME)
        yield from self._move(aside, PAUSE)
        after = watch.position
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
        lost = abs(move - (after - watch.position)[column])
        watch.slack[column] = 1.5 * lost + 0.02 * self._robot.joint(name).travel

    def _check_response(self, column: int, move: float, moved: Floats) -> None:
        joints = self._watch.joints
        name, travel = joints[column], self._robot.column("travel", joints)
        most = int(np.abs(moved / travel).argmax())
        if most != column and abs(moved[most] / travel[most]) > LEAST_RESPONSE * abs(move / travel[column]):
            message = f"{name} was commanded, and {joints[most]} moved; correct the order of the joints in the driver"
        elif moved[column] / move < -LEAST_RESPONSE:
            message = f"{name} moved the wrong way; correct its direction in the driver"
        elif moved[column] / move < LEAST_RESPONSE:
            message = f"{name} hardly moved; check that its drive is on, its encoder is live and its kp is high enough"
        else:
            return
        raise _StopError(Notice("direction", message, joint=name))

    def _play(self, segment: Segment, play: Callable[[Floats], Floats], middle: Floats) -> _Steps:
        duration, began = segment.duration or self._robot.excitation.duration, self._clock
        held = f", held out, at {segment.gain_scale:g} times the gains" if segment.holdout else ""
        self._enter(Phase("signal", f"playing {duration:g} s of {segment.signal}{held}", segment=segment))
        while self._clock - began < duration:
            target = middle.copy()
            target[self._columns] = play(np.array([self._clock - began]))[0]
            self.demand = Demand(target, segment.gain_scale)
            yield
