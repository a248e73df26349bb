"""Finds the files of PACE's ROS packages that the library needs too: the controller's law, and the messages."""

import os
from pathlib import Path

from pace.errors import InputError


def source_file(package: str, name: str) -> Path:
    """They are in an installed wheel, beside the library in a checkout, or in a ROS workspace that is sourced."""
    here, prefixes = Path(__file__).resolve().parent, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    for place in (here / "ros", here.parents[1], *(Path(prefix) / "share" for prefix in prefixes if prefix)):
        if (file := place / package / name).is_file():
            return file
    raise InputError(f"{name} of {package} is missing; install PACE again, or source its workspace")
