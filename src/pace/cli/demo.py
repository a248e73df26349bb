"""`pace demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pace.cli.console import say, show_next, show_notices
from pace.cli.fit import run_fit
from pace.cli.fit_output import show_outcome, show_parameters
from pace.core.files import require_writable_folder
from pace.errors import INTERRUPTED

ENCODER_NOISE = 2e-4  # rad


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the bag and the results go.")] = Path("pace-demo"),
) -> None:
    """Excite, record, fit and validate a simulated quadruped whose dynamics are hidden from the fit."""
    from pace.dynamics import load_dynamics
    from pace.excite import simulate
    from pace.excite.plan import standard_run
    from pace.record import read_recording, write_recording
    from pace.robot.load import DEMO_DYNAMICS, load_robot

    require_writable_folder(out)
    robot, ground_truth = load_robot("demo"), load_dynamics(DEMO_DYNAMICS)
    bag = next(path for number in count(1) if not (path := out / ("bag" if number == 1 else f"bag_{number}")).exists())
    say("Exciting the simulated robot: a chirp, then steps at 1.5 times the gains, of which the last are held out.")
    write_recording(simulate(robot, standard_run(robot), ground_truth, noise=ENCODER_NOISE), bag)
    say(f"Fitting {bag}\n")
    result = run_fit(out, robot, [read_recording(bag)])

    show_notices((notice for notice in result.dynamics.warnings if not notice.informs), brief=True)
    show_parameters(result, ground_truth)
    show_outcome(result, out)
    show_next("pace", "play", why="to see the bundled policy walk")
    if not result.dynamics.finished:
        raise typer.Exit(INTERRUPTED)
