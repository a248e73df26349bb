"""pace_controller's header, compiled and called from Python, with no ROS."""

import ctypes
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.core.files import atomic_write
from pace.errors import InputError
from pace.runtime.law_build import build, library_name
from pace.runtime.sources import source_file

# The members of the header's Output, in order.
OUTPUTS = (
    *("requested", "target", "kp", "kd"),
    *("drive_position", "drive_kp", "drive_kd", "effort"),
    *("speed_ratio", "velocity"),
)
_Number = ctypes.CFUNCTYPE(c_double, c_char_p, c_double)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "new": (c_void_p, c_char_p, c_void_p, c_size_t, _Number, c_char_p, c_size_t),
    "delete": (None, c_void_p),
    "reset": (None, c_void_p),
    "trip": (None, c_void_p, c_bool),
    "heartbeat": (None, c_void_p, c_double, c_bool),
    "command": (None, c_void_p, c_double, c_size_t, c_double, c_double, c_double),
    "update": (None, c_void_p, c_double, c_void_p, c_void_p, c_size_t),
    "may_run": (c_bool, c_void_p, c_double),
    "state": (c_char_p, c_void_p),
    "fault": (c_char_p, c_void_p),
    "fault_joint": (c_int, c_void_p),
    "moved_joint": (c_int, c_void_p),
}


def _compiled() -> ctypes.CDLL:
    """A wheel has it built in. Otherwise it is compiled, which takes seconds, and kept in the user's cache folder."""
    source = source_file("pace_controller", "src/law_c.cpp")
    name = library_name(source)
    kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pace", name)
    for file in (Path(__file__).with_name(name), kept):
        with suppress(OSError):
            return ctypes.CDLL(str(file))
    with tempfile.TemporaryDirectory(prefix="pace-") as folder:
        if not build(source, built := Path(folder) / name):
            raise InputError(
                "PACE's guards are C++, and cannot be compiled here, so no robot can move; install a C++17 compiler "
                "(the package g++ on Ubuntu, or Xcode's command line tools on macOS), or name yours in CXX"
            )
        with suppress(InputError), atomic_write(kept) as draft:
            shutil.copy(built, draft)
        return ctypes.CDLL(str(built))


@cache
def require_law() -> ctypes.CDLL:
    library = _compiled()
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, f"law_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class CompiledLaw:
    """`parameters` are the controller's, under their dotted names."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._c, self.joints = require_law(), list(parameters["joints"])
        names = (c_char_p * len(self.joints))(*(name.encode() for name in self.joints))
        number = _Number(lambda name, fallback: float(parameters.get(name.decode(), fallback)))
        error = ctypes.create_string_buffer(500)
        self._law = self._c.law_new(parameters["drive"].encode(), names, len(names), number, error, len(error))
        if not self._law:
            raise InputError(error.value.decode(errors="replace"))

    def __del__(self) -> None:
        if getattr(self, "_law", None):
            self._c.law_delete(self._law)

    def reset(self) -> None:
        self._c.law_reset(self._law)

    def stop(self, malformed: bool = False) -> None:
        self._c.law_trip(self._law, malformed)

    def heartbeat(self, now: float, run: bool = True) -> None:
        self._c.law_heartbeat(self._law, now, run)

    def command(self, now: float, joint: str, target: float, kp: float, kd: float) -> None:
        self._c.law_command(self._law, now, self.joints.index(joint), target, kp, kd)

    def update(self, now: float, position: Floats, velocity: Floats) -> dict[str, Floats]:
        readings, outputs = np.empty((len(self.joints), 2)), np.empty((len(self.joints), len(OUTPUTS)))
        readings[:, 0], readings[:, 1] = position, velocity
        self._c.law_update(self._law, now, readings.ctypes.data, outputs.ctypes.data, len(self.joints))
        return dict(zip(OUTPUTS, outputs.T, strict=True))

    def may_run(self, now: float) -> bool:
        return bool(self._c.law_may_run(self._law, now))

    @property
    def status(self) -> tuple[str, str, str]:
        """The state, the fault, and the joint that caused it."""
        state, fault = self._c.law_state(self._law).decode(), self._c.law_fault(self._law).decode()
        return state, fault, self._name(self._c.law_fault_joint(self._law))

    @property
    def moved_joint(self) -> str:
        """As in pace_msgs/Sample."""
        return self._name(self._c.law_moved_joint(self._law))

    def _name(self, joint: int) -> str:
        return str(self.joints[joint]) if joint >= 0 else ""
