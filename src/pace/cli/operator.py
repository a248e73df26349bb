"""The operator's side of a blind comparison: one key for each trial."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import typer

from pace.cli.console import say
from pace.errors import InputError
from pace.evaluate.staircase.creation import blind_copy
from pace.evaluate.staircase.log import TrialLog
from pace.evaluate.staircase.plan import Staircase, Turn
from pace.evaluate.staircase.study import Trial

KEYS = "s success, f failure, u undo, q quit for now, e end"


def read_key(allowed: str) -> str:
    """The next of these keys. Ctrl-C, and the end of the input, are q."""
    if sys.stdin.isatty() and sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # a key that stopped the robot is no answer
    while True:
        try:
            key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1) or "q"
        except (KeyboardInterrupt, EOFError):
            return "q"
        if len(key) == 1 and key.lower() in f"{allowed}q":
            return key.lower()


def conduct(log: TrialLog, folder: Path) -> None:
    """Until the comparison ends, or the operator quits."""
    study, shown = log.study, None
    while not log.ended:
        turn = Staircase(study, log.trials).turn
        if turn and turn.level != shown:
            shown = turn.level
            say(f"\n{study.task} {shown.name} ({turn.why})", "bold")
            say(f"Success: {shown.success}, within {shown.timeout:g} s.")
        if turn is None:
            say("\nThat was the last trial. e end and show the names, u undo, q quit for now", "bold")
        key = _trial(log, turn, folder) if turn else read_key("eu")
        if key == "q":
            return
        if key == "u" and log.trials:
            say(f"  trial {len(log.trials)} is undone")
            log.undo()
        elif key == "e" and (turn is None or _confirmed()):
            log.end()
        elif turn and key in "sf":
            log.add(Trial(turn.level.name, turn.policy, key == "s"))
            say("  success" if key == "s" else "  failure")


def _confirmed() -> bool:
    say("  End early and show the names? It cannot be resumed. y or n")
    return read_key("yn") == "y"


def _trial(log: TrialLog, turn: Turn, folder: Path) -> str:
    study, number = log.study, len(log.trials) + 1
    copy = blind_copy(folder, study, study.policies[study.names.index(turn.policy)])
    what = f"trial {number}: policy {study.labels[turn.policy]}" + (f" ({copy})" if copy else "")
    if not study.launch:
        say(f"{what}. {KEYS}")
        return read_key("sfue")
    say(f"{what}. g go, u undo, q quit for now, e end")
    key = read_key("gue")
    while key == "g":
        _launch(study.launch, {"policy": str(copy or turn.policy), "level": turn.level.name, "trial": str(number)})
        say("  s success, f failure, g go again, q quit for now")
        key = read_key("sfg")
    return key


def _launch(command: list[str], values: dict[str, str]) -> None:
    """With no shell. It has the terminal until it ends, and Ctrl-C is for it alone."""
    words = [re.sub(r"\{(policy|level|trial)\}", lambda found: values[found[1]], word) for word in command]
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.run(words, stdin=None if sys.stdin.isatty() else subprocess.DEVNULL, check=False).returncode
    except OSError as error:
        raise InputError(f"cannot start {words[0]}: {error.strerror}; source its workspace, and resume") from error
    finally:
        signal.signal(signal.SIGINT, before)
    if status:
        say(f"  it ended with status {status}; if the trial never began, go again", "yellow")
