"""The `pace` command. Each command imports its stage when it runs, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from pace import __version__
from pace.cli import (
    check_driver,
    compare,
    demo,
    deploy,
    energy,
    excite,
    export,
    fit,
    importing,
    init,
    play,
    recordings,
    staircase,
    train,
    transfer,
    validate,
)
from pace.cli.console import show_error
from pace.errors import BAD_INPUT, UNSAFE, InputError, UnsafeError, broken_installation

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(demo.demo, init.init, excite.excite, recordings.inspect, recordings.convert, fit.fit, validate.validate),
    *(compare.compare, export.export, train.train, play.play, transfer.transfer, deploy.deploy, energy.energy),
):
    app.command()(command)
app.command("check-driver")(check_driver.check_driver)
app.command("import")(importing.import_policy)
app.add_typer(staircase.staircase, name="staircase")


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version and exit.")) -> None:
    """Fit a legged robot's joint dynamics from its encoders. Start with `pace demo`."""
    if version:
        print(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # collecting all that was imported would take a tenth of a fit's time
    try:
        app(arguments, prog_name="pace")
    except InputError as error:
        show_error(str(error))
        sys.exit(BAD_INPUT)
    except UnsafeError as error:
        show_error(str(error))
        sys.exit(UNSAFE)
    except ImportError as error:
        show_error(broken_installation(error))
        sys.exit(BAD_INPUT)
    except OSError as error:
        show_error(f"{error.filename or 'a file'}: {error.strerror or error}; check the path and its permissions")
        sys.exit(BAD_INPUT)
