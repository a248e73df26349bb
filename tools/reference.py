"""A Sphinx extension that fills in each `<!-- generated: NAME -->` of the manual from the code."""

import inspect
import pkgutil
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

import typer.cli
from sphinx.application import Sphinx

from pace.actuator.terms import TERMS
from pace.cli import app
from pace.task.presets import PRESETS, Preset

ROOT = Path(__file__).resolve().parents[1]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def navigation() -> str:
    """The sidebar is the README's list of pages."""
    listed = (ROOT / "README.md").read_text().partition("## Documentation")[2].partition("\n## ")[0]
    trees = []
    for group in listed.split("\n| **")[1:]:
        pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", group))
        trees.append(f"```{{toctree}}\n:hidden:\n:caption: {group.partition('**')[0]}\n\n{pages}\n```")
    return "\n".join(trees)


def commands() -> str:
    root = typer.main.get_command(app)
    return "\n".join(
        typer.cli.get_docs_for_click(obj=command, ctx=typer.Context(command), indent=1, call_prefix="pace")
        for command in root.commands.values()
    )


def api() -> str:
    """The public names are those in the first column of the tables of docs/python.md."""
    cells = re.findall(r"^\| (`pace\.[^|]*)", (ROOT / "docs/python.md").read_text(), re.MULTILINE)
    entries = []
    for name in re.findall(r"`(pace\.[\w.]+)", " ".join(cells)):
        kind = "autoclass" if inspect.isclass(pkgutil.resolve_name(name)) else "autofunction"
        entries.append(f".. {kind}:: {name}" + "\n   :members:" * (kind == "autoclass"))
    return "```{eval-rst}\n" + "\n\n".join(entries) + "\n```"


def terms() -> str:
    rows = (
        (f"`{name}`", term.family, term.unit, " ".join((type(term).__doc__ or "").split()))
        for name, term in TERMS.items()
    )
    return table(("Parameter", "Family", "Unit", "Meaning"), rows)


def presets() -> str:
    keys = [field.name for field in fields(Preset) if field.name != "name"]
    rows = ((f"`{key}`", *(getattr(preset, key) for preset in PRESETS.values())) for key in keys)
    return table(("Setting", *PRESETS), rows) + f"\n\n```python\n{inspect.getsource(Preset)}```"


def messages() -> str:
    files = sorted(ROOT.glob("src/pace_msgs/msg/*.msg"))
    return "\n".join(f"### {file.stem}\n\n```text\n{file.read_text()}```\n" for file in files)


PARTS = {part.__name__: part for part in (navigation, commands, api, terms, presets, messages)}


def fill_in(_app: Sphinx, _page: str, source: list[str]) -> None:
    source[0] = re.sub(r"<!-- generated: (\w+) -->", lambda marker: PARTS[marker[1]](), source[0])


def setup(sphinx: Sphinx) -> None:
    sphinx.connect("source-read", fill_in)
