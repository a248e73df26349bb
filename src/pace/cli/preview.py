"""`pace excite --dry-run` and `pace excite --targets`: the preview, and what is written of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pace.cli.console import say, show_next, show_notices, show_table
from pace.cli.options import stated
from pace.core.outputs import Output
from pace.dynamics import Dynamics
from pace.errors import Notice
from pace.excite.design import designed
from pace.excite.plan import Segment, chosen_joints, standard_run
from pace.excite.preview import Preview, preview
from pace.excite.targets import target_table
from pace.report.preview_page import limit_rows, write_preview
from pace.robot import Robot
from pace.runtime.ros_control import require_stated_drives
from pace.sim.drives import overruled_by, with_drives
from pace.sim.loop import law_runs_on_computer, with_law_rate
from pace.trust import caveats

GUESSED_DRIVE = Notice(
    "guessed_drive",
    "ros.drive is not stated, so the preview assumes that your loop computes the torques; if the drives run the PD "
    "law, set it to gains, or to position if their gains cannot change",
)
HOW_TO_PLAY = """\
None of PACE's guards run in your own loop: no check of signs, no limits and no stop. Hang the robot up, check each
joint's direction and zero, keep its emergency stop in your hand, and begin with --scale 0.3.
  1. Move the targets from where the joints read to the first row over 3 s or more, at that row's gains.
  2. For each row, at {rate:g} Hz: read the encoders, and then send the row's targets and gains.
  3. Log the row with a column position.JOINT for each joint, such as position.{joint}, in rad.
     In the column time, put the seconds at which that reading was taken, on a steady clock."""


@dataclass(frozen=True)
class Request:
    robot: Robot
    joints: Sequence[str] | None
    settings: dict[str, Any]  # of `options.drive_settings`
    segment: Segment
    scale: float
    fit: Dynamics | None
    seed: int

    def with_settings(self) -> Robot:
        names, settings = chosen_joints(self.robot, self.joints), self.settings
        robot = with_drives(self.robot, names, settings["kp"], settings["kd"], settings["effort_limit"])
        return robot if settings["servo_rate"] is None else with_law_rate(robot, settings["servo_rate"])

    def preview(self, then_steps: bool) -> tuple[Preview, list[Notice]]:
        robot, names, fit = self.with_settings(), chosen_joints(self.robot, self.joints), self.fit
        takes_gains = robot.ros.controller == "pace" and robot.ros.drive != "position"
        steps = standard_run(robot, other_gains=takes_gains)[1:] if then_steps else []
        segments = designed(robot, names, [self.segment, *steps], fit)
        seen = preview(robot, names, segments, self.scale, fit, seed=self.seed)
        return seen, [*robot.notices, *seen.notices, *caveats(fit), *overruled_by(fit, robot)]


def write_page(request: Request, then_steps: bool, page: Output) -> None:
    seen, notices = request.preview(then_steps)
    show_notices([*notices, *page.write(partial(write_preview, seen))])
    _show_limits(seen)
    say(f"\npreview: {page.path}")
    seen.require_safe()
    say("Within every limit, in simulation.", "bold green")


def write_targets(request: Request, output: Output, fit_flags: Sequence[str]) -> None:
    """`fit_flags` state what the fit needs, and a table has no place for."""
    robot = request.with_settings()
    # PACE commands no drive here, so a guess at their kind gets a warning, and only guessed gains are refused.
    assumed = robot.ros.model_copy(update={"drive": robot.ros.effective_drive})
    require_stated_drives(replace(robot, ros=assumed), real=True)
    seen, notices = request.preview(then_steps=True)
    show_notices([*notices, *[GUESSED_DRIVE] * (robot.ros.drive is None)])
    _show_limits(seen)
    table = target_table(seen, robot, request.seed)
    show_notices(output.write(table.write))
    say("\nWithin every limit, in simulation.", "bold green")
    say(f"{len(table.time) / table.rate:.1f} s of targets for {len(table.joints)} joints: {output.path}\n")
    say(HOW_TO_PLAY.format(rate=table.rate, joint=table.joints[0]))
    law_rate = f"{table.rate:g}" if law_runs_on_computer(robot) else request.settings["servo_rate"]
    show_next("pace", "fit", "LOG.csv", *fit_flags, *stated(servo_rate=law_rate), why="with your log")


def _show_limits(seen: Preview) -> None:
    kinds = ("position", "speed", "torque")
    show_table(
        ["joint", *(heading for kind in kinds for heading in (f"  {kind}", "limit"))],
        [[row["name"], *(cell for kind in kinds for cell in row[kind])] for row in limit_rows(seen)],
    )
    if seen.swing:
        say(f"\nOn its ropes the base tilts by up to {seen.swing[0]:.2f} rad, at up to {seen.swing[1]:.1f} rad/s.")
