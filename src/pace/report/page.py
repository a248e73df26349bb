"""Writes a page as one HTML file that needs no network."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from pace.core.advice import as_flags
from pace.core.files import write_text


def _worded(value: Any) -> Any:
    """A page's reader goes on at the command line. Scripts and markup are no plain `str`, and stay as they are."""
    return as_flags(value) if type(value) is str else value


def write_page(template: str, path: str | Path, **content: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pace.report"), autoescape=True, undefined=jinja2.StrictUndefined, finalize=_worded
    )
    pages.filters["mrad"] = lambda value: "–" if value is None else f"{value * 1e3:.2f}"
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    write_text(Path(path), pages.get_template(template).render(plotly=plotly, **content))
