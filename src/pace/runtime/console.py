"""The emergency stop's heartbeat, true only while a key would be heard: Enter says yes, and any other key stops.

While the operator's terminal does not answer, the heartbeat goes on only for a robot that stands, which is told so.
Times are steady seconds.
"""

import math
import signal
from collections.abc import Callable
from typing import Any

from pace.runtime.messages import ConsoleStatus, Log, RunStatus
from pace.runtime.terminal import Terminal

PERIOD = 0.025  # s between heartbeats
HINT_TIME = 2.0  # s that a run waits for the heartbeat before the operator is told why
KEY_REPEAT = 0.75  # s; an Enter this soon after another may be a key that is held down
READING_TIME = 1.0  # s for which the question about a biped's weight must have been in sight
NO_TERMINAL = (
    "the console has no terminal, so nobody could stop the robot; "
    "launch in the foreground of one, or turn the console off and let a stop button publish pace/heartbeat"
)
UNANSWERED = (
    "this terminal cannot show that you are connected to it, as under tmux, screen or mosh. So hold Tab down, or tap "
    "it each second, and press it again after each Enter; without it the robot stops. A plain terminal needs no Tab"
)


class Console:
    """`answer` makes the request that the run asks for. `elsewhere` says how an operator with no terminal makes it."""

    def __init__(
        self, terminal: Terminal | None, log: Log, answer: Callable[[str], object], elsewhere: Callable[[str], str]
    ) -> None:
        self._terminal, self._log, self._answer, self._elsewhere = terminal, log, answer, elsewhere
        self.status = ConsoleStatus(keyboard=terminal is not None)
        self.simulated = False  # the robot is known to be, so that it needs no operator
        self.pressed = False  # for good: the heartbeat never says run again
        self.closing = False  # the terminal is asked nothing more, since its answer would be left for the shell
        self._signalled = ""  # why a signal stops the robot
        self._run = RunStatus()
        self._has_run = self._beating = False
        self._entered_at, self._hint_at = -math.inf, math.inf
        self._shown_at = -math.inf  # since when the operator can have seen the open question
        if terminal is None:
            log.info("there is no terminal, so no key is an emergency stop, and only a simulated robot may move")
        else:
            log.info("in this terminal, Enter says yes and ANY OTHER KEY is the emergency stop")

    def signal_handlers(self) -> dict[int, Any]:
        """A job that is suspended stops the robot. From the background, a write to the terminal would suspend it."""

        def on_suspension(*_: object) -> None:
            self._signalled = "the job was suspended"

        suspending = signal.SIGTSTP, signal.SIGCONT, signal.SIGTTIN
        return {signal.SIGTTOU: signal.SIG_IGN, **dict.fromkeys(suspending, on_suspension)}

    def on_status(self, now: float, run: RunStatus) -> None:
        if run.question and (run.question, run.text) != (self._run.question, self._run.text):
            how = "press Enter" if self._terminal else self._elsewhere(run.question)
            self._log.info(f"to {run.question.replace('_', ' ')}: {how}")
        if run.question != self._run.question:
            self._shown_at = now
        if not self._has_run:
            self._has_run, self._hint_at = True, now + HINT_TIME
        self._run = run

    def beat(self, now: float, send: Callable[[bool], None]) -> None:
        """Call it every `PERIOD`. `send` gets the heartbeat."""
        stop = "" if self.pressed else self._signalled or self._read_keys(now)
        self.pressed |= bool(stop)
        attended = self.simulated or (self._terminal is not None and self._terminal.is_attended(now))
        # Before the first sign of an operator it stays silent, since a false heartbeat is a fault that needs a reset.
        if attended or self._beating or self.pressed:
            send(not self.pressed and (attended or self._run.standing))
        self._beating |= attended
        if self._beating and attended != self.status.attended:
            self.status = ConsoleStatus(self.status.keyboard, attended)
        if stop:
            self._log.error(f"EMERGENCY STOP: {stop}; to release it, press Ctrl-C and start again")
        elif attended and self._has_run:
            self._hint_at = now
        elif now >= self._hint_at and not self.pressed:
            self._hint_at = math.inf
            self._log.warning(UNANSWERED if self._terminal else NO_TERMINAL)

    def _read_keys(self, now: float) -> str:
        """Returns why the robot must stop, or nothing."""
        if self._terminal is None:
            return ""
        real, question = not self.simulated, self._run.question
        keys = self._terminal.read(now, tab_is_sign=real)
        if not self.status.attended:
            self._shown_at = now
        if keys.enter:
            repeated, self._entered_at = real and now - self._entered_at < KEY_REPEAT, now
            # An Enter that was meant for the question before, or was held up by a stall, would topple a biped.
            hasty = question == "confirm_support" and now - self._shown_at < READING_TIME
            if question and not repeated and not hasty:
                self._answer(question)
        if real and not keys.stop and not self.closing:
            self._terminal.query(now)
        return keys.stop
