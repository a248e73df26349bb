"""The check for drift with which `pace deploy` and `pace validate` end."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pace.cli.console import busy, say

if TYPE_CHECKING:
    from pace.dynamics import Dynamics
    from pace.robot import Robot

STYLES = {"drifted": "bold yellow", "unchanged": "bold green", "unknown": "bold"}


def report_drift(
    bag: Path, policy: str | Path, robot: "Robot | None", fit: "Dynamics | None", json: bool
) -> dict[str, Any]:
    """Returns what it adds to the command's JSON."""
    from pace.runtime.deployment.drift import check_drift

    with busy("checking the walk for drift; Ctrl-C skips that"):
        drift = check_drift(bag, policy, robot, fit)
    if not json:
        summary, *rest = drift.lines()
        say("\n".join(["", summary]), STYLES[drift.status])
        for line in rest:
            say(line)
    return {"drift": drift.as_json()}
