"""Parses a model's XML within limits, before any other parser sees it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pace.core.files import read_text
from pace.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200
MAX_ELEMENTS = 500_000
MAX_FILES = 1000


def parse_xml(path: Path, text: str | None = None) -> Element:
    """The root element of the file, or of `text` if that was made from it.

    It forgives what ROS forgives: "--" in a comment, space before the declaration, and undeclared prefixes.
    """
    text = read_text(path, MAX_BYTES) if text is None else text
    text = re.sub(r"<!--.*?(-->|\Z)", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.DOTALL)
    builder, parser = TreeBuilder(), expat.ParserCreate()
    depth = count = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            raise InputError(f"{path} is past the limits of {MAX_ELEMENTS:,} elements, nested {MAX_DEPTH} deep")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def entity(*_: object) -> None:
        raise InputError(f"{path} defines XML entities, which PACE does not expand; write their values out")

    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, entity
    try:
        parser.Parse(re.sub(r"<\?xml[^>]{0,200}\?>", "", text, count=1), True)
    except expat.ExpatError as error:
        raise InputError(f"{path} is not valid XML ({error}); give a URDF, xacro, MJCF or robot file") from error
    return builder.close()


def included_file(model: Path, parent: Path, include: Element) -> Path:
    """The one that an element of the file `parent` names."""
    name = include.get("file", "")
    for place in (model.parent / name, parent.parent / name):
        if place.is_file():
            return place.resolve()
    raise InputError(f"{parent} includes '{name}', which is missing; put it beside the model")


def included_files(path: Path, root: Element) -> tuple[Path, ...]:
    """An MJCF file and every file that it includes."""
    files = [path.resolve()]

    def visit(parents: tuple[Path, ...], element: Element) -> None:
        for include in (*element.iter("include"), *element.iterfind("asset/model")):
            found = included_file(path, parents[-1], include)
            if found in parents:
                raise InputError(f"{found} includes itself; remove that <include>")
            if len(files) >= MAX_FILES or len(parents) > MAX_DEPTH // 4:
                raise InputError(f"{path} is past the limits of {MAX_FILES} files, included {MAX_DEPTH // 4} deep")
            files.append(found)
            visit((*parents, found), parse_xml(found))

    visit((files[0],), root)
    return tuple(dict.fromkeys(files))
