"""`pace fit --each`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from pace.cli.console import say, show_error, show_json, show_notices, show_table
from pace.core.outputs import working_in
from pace.errors import BAD_INPUT, InputError

if TYPE_CHECKING:
    from pace.fit.job import FitTask


def folders(recordings: list[Path], out: Path) -> list[Path]:
    """One for each recording, named by as much of its path as tells it from the others."""
    paths = [path.resolve() if path.is_dir() else path.resolve().with_suffix("") for path in recordings]
    for depth in range(1, 1 + max(len(path.parts) for path in paths)):
        names = ["_".join(path.parts[1:][-depth:]) for path in paths]
        if len(set(names)) == len(names):
            return [out / name for name in names]
    raise InputError("two recordings have the same name; give each once, or rename one")


def fit_fleet(tasks: Mapping[Path, "FitTask"], workers: int | None, ray: str | None, json: bool) -> None:
    """`tasks` are by their output folders."""
    from pace.fit.fleet import solve_each
    from pace.fit.solver.cluster import connected
    from pace.report.fit_folder import save_fit
    from pace.sim.replay import worker_count

    found: dict[str, Any] = {}
    with connected(ray) as cluster:
        for out, result in zip(tasks, solve_each(list(tasks.values()), worker_count(workers), cluster), strict=True):
            if isinstance(result, InputError):
                show_error(f"{out.name}: {result}")
                continue
            with working_in(out):
                show_notices(save_fit(result, out))
            found[out.name] = result.summary()
            say(f"fitted {len(found)} of {len(tasks)}: {out}", stderr=True)
    if json:
        show_json({"fits": found})
    else:
        rows = [
            [
                name,
                fit["verdict"]["status"],
                ", ".join(cause["code"] for cause in fit["verdict"]["causes"]),
                f"{(fit['rms']['holdout'] or fit['rms']['train']) * 1e3:.2f}",
            ]
            for name, fit in found.items()
        ]
        show_table(["recording", "verdict", "cause", "RMS, mrad"], rows, 3)
    if len(found) < len(tasks):
        raise typer.Exit(BAD_INPUT)
