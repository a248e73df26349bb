"""`pace demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pace.cli.console import say, show_notices, show_table
from pace.cli.fit import run_fit, show_outcome
from pace.errors import INTERRUPTED
from pace.files import require_writable_folder

ENCODER_NOISE = 2e-4  # rad


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the bag and the results go.")] = Path("pace-demo"),
) -> None:
    """Excite, record, fit and validate a simulated quadruped whose dynamics are hidden from the fit."""
    from pace.dynamics import load_dynamics
    from pace.excite import Segment, simulate
    from pace.record import read_recording, write_recording
    from pace.report.numbers import plain
    from pace.robot.load import DEMO_DYNAMICS, load_robot

    require_writable_folder(out)
    robot, hidden = load_robot("demo"), load_dynamics(DEMO_DYNAMICS)
    bag = next(path for number in count(1) if not (path := out / ("bag" if number == 1 else f"bag_{number}")).exists())
    say("Exciting the simulated robot: a chirp, then held-out steps at 1.5 times the gains.")
    segments = [Segment("chirp"), Segment("steps", duration=8, gain_scale=1.5, holdout=True)]
    write_recording(simulate(robot, segments, hidden, noise=ENCODER_NOISE), bag)
    say(f"Fitting {bag}\n")
    result = run_fit(out, robot, [read_recording(bag)])

    joints = result.dynamics.joints
    found, true = result.dynamics.values(joints), hidden.values(joints)
    terms = [name for name in found if name != "delay" and name in true]
    show_notices((notice for notice in result.dynamics.warnings if not notice.informs), brief=True)
    show_table(
        ["joint", *(heading for name in terms for heading in (f"  {name}", "true"))],
        [
            [joint, *(plain(values[name][at]) for name in terms for values in (found, true))]
            for at, joint in enumerate(joints)
        ],
    )
    say(
        f"delay: {found['delay'][0] * 1e3:.2f} ms on the {result.dynamics.delay_position}; "
        f"true: {true['delay'][0] * 1e3:.2f} ms on the {hidden.delay_position}"
    )
    show_outcome(result, out)
    if not result.dynamics.finished:
        raise typer.Exit(INTERRUPTED)
