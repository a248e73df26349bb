"""Expands a xacro file with no ROS installed. This file runs as a process of its own.

Xacro evaluates the file's expressions and macros, which may never end; a process can be stopped.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

MAX_SECONDS = 20
MAX_MEMORY = 2 * 2**30


def expand(path: Path, arguments: Mapping[str, str]) -> dict[str, Any]:
    """Either {"xml", "files", "missing"} or {"error"}."""
    command = [sys.executable, "-P", __file__, str(path.absolute()), json.dumps(arguments)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=MAX_SECONDS, check=False, stdin=subprocess.DEVNULL)
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except subprocess.TimeoutExpired:
        return {"error": f"it ran past the limit of {MAX_SECONDS} s; look for a macro or an include that repeats"}
    except (json.JSONDecodeError, IndexError):
        return {"error": "it ran out of memory or crashed; look for a macro or an include that repeats"}


def _folders(model: Path) -> Iterator[Path]:
    """Where a package may be: around the model, then beside that in its workspace, then installed."""
    yield from model.parents
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        yield from Path(prefix).glob("share/*")
    nearby = [parent for parent in model.parents[:5] if len(parent.parts) > 2]
    for root in [*nearby, *map(Path, filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)))]:
        yield root
        with suppress(OSError):
            yield from sorted(root.glob("*/"))
            yield from (manifest.parent for manifest in sorted(root.glob("*/*/package.xml")))


def find_package(name: str, model: Path) -> str:
    for folder in _folders(model):
        called = folder.name
        with suppress(OSError, ElementTree.ParseError):
            called = ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
        if called == name:
            return str(folder)
    # Most uses name a mesh, which is never opened. An include fails with this in its message.
    return f"/package-not-found/{name}"


def _main(model: Path, arguments: dict[str, str]) -> dict[str, Any]:
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    import xacro
    import xacro.substitution_args

    xacro.substitution_args._eval_find = xacro.substitution_args._eval_dict["find"] = lambda name: find_package(
        name, model
    )
    missing, include_files = list[str](), xacro.get_include_files

    def present(*given: Any) -> Iterator[str]:
        for name in include_files(*given):
            if Path(name).is_file():
                yield name
            else:
                missing.append(xacro.all_includes.pop())

    xacro.get_include_files = present
    try:
        xml = xacro.process_file(str(model), mappings=arguments).toxml()
    except Exception as error:
        message = " ".join(str(error).split())[:400] or type(error).__name__
        if missing:
            message = f"it includes {missing[0]}, which is missing ({message})"
        if "package-not-found" in message:
            message += "; put that package beside the model's, or add its folder to ROS_PACKAGE_PATH"
        elif "argument" in message.lower():
            message += "; set it with `xacro_arg='NAME=VALUE'` in `pace init`, or under xacro_args in the robot file"
        return {"error": message}
    return {
        "xml": xml,
        "files": [str(model), *xacro.all_includes],
        "missing": [path.replace("/package-not-found/", "package://") for path in missing],
    }


if __name__ == "__main__":
    print("\n" + json.dumps(_main(Path(sys.argv[1]), json.loads(sys.argv[2]))))
