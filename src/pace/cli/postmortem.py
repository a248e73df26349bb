"""`pace validate --policy`."""

from functools import partial
from pathlib import Path

from pace.cli.console import busy, say, show_json, show_notices
from pace.cli.fit_defaults import in_order_of
from pace.core.outputs import Output
from pace.dynamics import Dynamics
from pace.policy import load_policy
from pace.postmortem import explain_run
from pace.record import ReadOptions
from pace.report.postmortem_page import write_postmortem
from pace.robot import Robot
from pace.robot.snapshot import restore

STYLES = {"good": "bold green", "bad": "bold red", "unknown": "bold yellow"}


def explain(
    log: Path,
    policy_path: Path,
    robot: Robot | None,
    dynamics: Dynamics | None,
    reading: ReadOptions,
    page: Output | None,
    json: bool,
) -> None:
    policy = load_policy(policy_path)
    if reading.joints:
        reading = in_order_of(reading, robot or (restore(policy.metadata.robot) if policy.metadata.robot else None))
    with busy("Running the policy on the logged readings"):
        result = explain_run(log, policy, robot=robot, dynamics=dynamics, options=reading)
    if page:
        show_notices(page.write(partial(write_postmortem, result)))
    show_notices(result.run.notices)
    if json:
        show_json(result.summary())
        return
    verdict = result.verdict()
    say(verdict["summary"], STYLES[verdict["status"]])
    for cause in verdict["causes"]:
        say(f"\n{cause['code']}: {cause['message']}", "bold")
        say(f"Fix: {cause['fix']}")
    say()
    fixes = [cause["fix"] for cause in verdict["causes"]]
    for line in (*verdict["reasons"], *(f"Next: {step}" for step in verdict["next_steps"] if step not in fixes)):
        say(line)
    say(f"page: {page and page.path}")
