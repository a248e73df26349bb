"""Writes a page as one HTML file that needs no network."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from pace.core.files import write_text


def write_page(template: str, path: str | Path, **content: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pace.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["mrad"] = lambda value: "–" if value is None else f"{value * 1e3:.2f}"
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    write_text(Path(path), pages.get_template(template).render(plotly=plotly, **content))
