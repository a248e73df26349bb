"""`pace check-driver`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from pace.cli import options as flag
from pace.cli.console import make_table, say, show_json, show_next, show_notices, show_table
from pace.cli.deploy import DriverOptions, driver_options
from pace.core.interrupts import deferred_interrupt
from pace.errors import UNSAFE, InputError

if TYPE_CHECKING:
    from pace.runtime import Reading
    from pace.runtime.driver_check.watch import Watch

LONGEST = 600.0  # s
FIGURES = {
    "jitter": "jitter, 99th percentile",
    "longest_gap": "longest gap",
    "age": "age of a reading",
    "write_time": "time of a write",
    "latency": "latency, from those two",
}


def check_driver(
    driver: Annotated[str, typer.Option(metavar="NAME|FILE.py:CLASS", help="The robot's driver, such as unitree.")],
    driver_option: DriverOptions = None,
    robot: Annotated[
        str | None, typer.Option(metavar="R", help="A robot file or a model, to check names and limits against.")
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="To watch for. Ctrl-C ends it sooner.")] = 30.0,
    json: flag.Json = False,
) -> None:
    """Watch a driver with no torque: measure its timing, show its joints and its IMU, and say what is wrong.

    Hang the robot or lay it down first. While this runs, move each joint by hand, and tilt the base.
    """
    from pace.robot import load_robot
    from pace.runtime.driver_check.findings import findings
    from pace.runtime.driver_check.watch import watch
    from pace.runtime.excitation.direction import expected_motion

    if not 0 < seconds <= LONGEST:
        raise InputError(f"--seconds is {seconds:g}; give a number above 0, up to {LONGEST:g}")
    options, model = driver_options(driver, driver_option), load_robot(robot) if robot else None
    interrupts: list[int] = []
    ways = {name: expected_motion(model, name, 1, {}) for name in model.driven} if model else {}
    say("No torque is commanded. Move each joint by hand, and tilt the base.", stderr=True)
    with (
        Live(console=Console(stderr=True), auto_refresh=False) as live,
        deferred_interrupt(lambda: interrupts.append(1)),
    ):
        view = _View(ways)

        def go_on(seen: "Watch") -> bool:
            live.update(view.of(seen), refresh=True)
            return not interrupts

        go_on(seen := watch(driver, options, seconds, go_on))
    say(stderr=True)
    found = findings(seen, model)
    show_notices(found.warnings)
    if json:
        show_json(found.summary() | {"simulated": seen.driver.simulated})
    elif figures := found.figures:
        rows = [["rate", f"{figures['rate']:.1f} Hz"], ["late readings", f"{100 * figures['late']:.2f} %"]]
        rows += [
            [name, "unknown" if math.isnan(figures[key]) else f"{figures[key] * 1e3:.2f} ms"]
            for key, name in FIGURES.items()
        ]
        show_table(["simulated" if seen.driver.simulated else "", "measured"], rows)
    for problem in found.problems:
        say(f"problem: {problem.message}", "red", stderr=json)
    if found.problems:
        raise typer.Exit(UNSAFE)
    if not json:
        say("\nNothing is wrong that PACE can see. Only you can see that each joint is the one named.", "bold green")
        flags = [word for key in driver_option or () for word in ("--driver-option", key)]
        show_next("pace", "excite", "--robot", robot or "ROBOT", "--driver", driver, *flags, "--out", "bags/first")


class _View:
    """`ways` says, for each joint, what one sees while its position rises."""

    def __init__(self, ways: dict[str, str]) -> None:
        self._ways, self._shown = ways, 0
        self._ends: dict[str, tuple[float, float]] = {}
        self._imu = Text("IMU: none")

    def of(self, seen: "Watch") -> Group:
        for arrival in seen.arrivals[self._shown :]:
            for name, position in zip(seen.driver.joints, arrival.reading.position.tolist(), strict=True):
                low, high = self._ends.get(name, (position, position))
                self._ends[name] = min(low, position), max(high, position)
            self._imu = _imu_line(arrival.reading) or self._imu
        if not (shown := len(seen.arrivals)):
            return Group(Text("waiting for the first reading"))
        self._shown, positions = shown, seen.arrivals[-1].reading.position
        rows = [
            [name, self._ways.get(name, ""), *(f"{value:+.3f}" for value in (position, *self._ends[name]))]
            for name, position in zip(seen.driver.joints, positions, strict=True)
        ]
        headings = ["joint", "rises as" * bool(self._ways), "rad", "lowest", "highest"]
        return Group(make_table(headings, rows, text_columns=2), self._imu)


def _imu_line(reading: "Reading") -> Text | None:
    parts = {"gyro, rad/s": reading.gyro, "accel, m/s²": reading.accel, "quat, w first": reading.quat}
    lines = [f"{name}: {'  '.join(f'{x:+.2f}' for x in part)}" for name, part in parts.items() if part is not None]
    return Text("\n".join(lines)) if lines else None
