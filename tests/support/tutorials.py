"""The blocks of a tutorial, as its reader would copy them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), flags=re.DOTALL)


def commands(page):
    return [shlex.split(line) for block in blocks(page, "sh") for line in block.splitlines()]


def as_in_a_clone(folder):
    """Gives the folder the files that the tutorials read."""
    (folder / "bags").mkdir()
    for name in ("bags/example", "examples"):
        (folder / name).symlink_to(ROOT / name)
