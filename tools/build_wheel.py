"""Hatch's hook, which puts the compiled law into the wheel. With no compiler, the wheel is plain Python."""

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildLaw(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        law = runpy.run_path(str(Path(self.root, "src/pace/runtime/law_build.py")))
        source = Path(self.root, "src/pace_controller/src/law_c.cpp")
        library = Path(self._folder.name, law["library_name"](source))
        if version != "editable" and law["build"](source, library):
            build_data["force_include"][str(library)] = f"pace/runtime/{library.name}"
            system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{system}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
