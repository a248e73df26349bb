"""What `pace validate` prints for a recording on the ground."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pace.cli.console import say, show_next, show_table

if TYPE_CHECKING:
    from pace.validate import Validation


def show_walk(result: "Validation", page: object, fit_arguments: Sequence[object]) -> None:
    """`fit_arguments` are those with which `pace fit` would read the same recording."""
    assert result.walk is not None
    verdict = result.walk.verdict
    if result.rms_by_joint:
        rows = [(joint, f"{error * 1e3:.2f}") for joint, error in result.rms_by_joint.items()]
        show_table(["joint", "RMS in swing, mrad"], rows)
        say()
    say(verdict.summary, {"good": "bold green", "bad": "bold red"}.get(verdict.status, "bold yellow"))
    for line in (*verdict.reasons, *verdict.next_steps):
        say(f"  {line}")
    say(f"page: {page}")
    if verdict.status == "bad":
        show_next("pace", "fit", *fit_arguments)
