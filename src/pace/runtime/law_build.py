"""Compiles the controller's law. The wheel's build runs this file too, so it imports only the standard library."""

import hashlib
import os
import platform
import shlex
import subprocess
from pathlib import Path


def library_name(source: Path) -> str:
    """It names the sources, so that a library from other ones is never loaded."""
    files = [source, *sorted(source.parents[1].glob("include/*/*.hpp"))]
    return f"law-{platform.machine()}-{hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:16]}.so"


def build(source: Path, library: Path) -> bool:
    """False if there is no compiler that can."""
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", f"-I{source.parents[1] / 'include'}", "-o", str(library)]
    try:
        return subprocess.run([*shlex.split(os.environ.get("CXX") or "c++"), *flags, str(source)]).returncode == 0
    except OSError:
        return False
