"""The `pace` command. Each command imports its stage when it runs, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from pace import __version__
from pace.cli.compare import compare
from pace.cli.console import show_error
from pace.cli.demo import demo
from pace.cli.energy import energy
from pace.cli.excite import excite
from pace.cli.export import export
from pace.cli.fit import fit
from pace.cli.importing import import_policy
from pace.cli.init import init
from pace.cli.play import play
from pace.cli.recordings import convert, inspect
from pace.cli.staircase import staircase
from pace.cli.train import train
from pace.cli.transfer import transfer
from pace.cli.validate import validate
from pace.errors import BAD_INPUT, UNSAFE, InputError, UnsafeError, broken_installation

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, init, excite, inspect, convert, fit, validate, compare, export, train, play, transfer, energy):
    app.command()(command)
app.command("import")(import_policy)
app.add_typer(staircase, name="staircase")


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
