"""Prints pip's constraints for the lowest release of each package that pyproject.toml allows: `make test-lowest`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [each for name in ("ray", "torchscript", "train") for each in project["optional-dependencies"][name]]
for requirement in dict.fromkeys([*project["dependencies"], *extras]):
    name, version = re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement).groups()
    if name != "torch":  # the Makefile names its release, since most come with gigabytes of CUDA
        print(f"{name}=={version}")
