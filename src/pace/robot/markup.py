"""Parses a model's XML within limits, before any other parser sees it."""

import re
from pathlib import Path
from xml.etree import ElementTree

from pace.errors import InputError
from pace.files import read_text

MAX_DEPTH = 200
MAX_FILES = 1000


def parse_xml(path: Path, text: str | None = None) -> ElementTree.Element:
    """The root element of the file, or of `text` if that was made from it."""
    text = read_text(path) if text is None else text
    if "<!ENTITY" in text:
        raise InputError(f"{path} defines XML entities, which PACE does not expand; write their values out")
    # Robot descriptions often hold comments with "--" in them, which ROS accepts and XML forbids.
    text = re.sub(r"<!--.*?(-->|\Z)", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.DOTALL)
    try:
        root = ElementTree.fromstring(re.sub(r"<\?xml[^>]*\?>", "", text, count=1))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML ({error}); give a URDF, xacro, MJCF or robot file") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"{path} nests more than {MAX_DEPTH} elements deep, past the limit")
    return root


def included_files(path: Path, root: ElementTree.Element) -> tuple[Path, ...]:
    """An MJCF file and every file that it includes."""
    files, pending = [path.resolve()], [(path, root)]
    while pending:
        parent, element = pending.pop()
        for include in (*element.iter("include"), *element.iterfind("asset/model")):
            name = include.get("file", "")
            found = next((each for each in (path.parent / name, parent.parent / name) if each.is_file()), None)
            if found is None:
                raise InputError(f"{parent} includes '{name}', which is missing; put it beside the model")
            if found.resolve() not in files:
                files.append(found.resolve())
                pending.append((found, parse_xml(found)))
            if len(files) > MAX_FILES:
                raise InputError(f"{path} includes more than {MAX_FILES} files, past the limit")
    return tuple(files)
