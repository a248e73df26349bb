"""A lint: only the command line knows flags. The library names arguments, as `pace.core.advice` describes."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pace.core.advice import ARGUMENTS

LIBRARY = Path(__file__).parents[1] / "src/pace"
FLAG = re.compile(r"(?<![-\w<!(])--[a-z]|(?:^| )--$|\w:=")
OTHER_PROGRAMS = re.compile(r"`(?:\w+=\w+ )?ray [^`]*`")
ARGUMENT = re.compile(r"`([a-z_]+)[`=]")
KEYS_OF_FILES = {"at", "body", "count", "feet", "motors", "mount", "pace", "ros"}


def texts(file: Path) -> Iterator[tuple[int, str]]:
    """Each string of a module but its docstrings, or each line of a page's template."""
    if file.suffix == ".html":
        yield from enumerate(file.read_text().splitlines(), 1)
        return
    nodes = list(ast.walk(ast.parse(file.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.lineno, node.value


def problems(file: Path) -> Iterator[str]:
    for line, text in texts(file):
        if FLAG.search(OTHER_PROGRAMS.sub("", text)) and (file.name, text) != ("tables.py", "--"):  # two minus signs
            yield f"{file}:{line}: it names a flag; write the argument between backticks"
        for name in set(ARGUMENT.findall(text)) - ARGUMENTS - KEYS_OF_FILES:
            yield f"{file}:{line}: `{name}` would not be reworded; add it to ARGUMENTS, or drop the backticks"


if __name__ == "__main__":
    front_ends = (LIBRARY / "cli", LIBRARY / "core/advice.py")
    files = [file for suffix in ("py", "html") for file in LIBRARY.rglob(f"*.{suffix}")]
    found = [problem for file in files if not any(map(file.is_relative_to, front_ends)) for problem in problems(file)]
    sys.exit("\n".join(found) or None)
