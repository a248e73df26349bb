"""A node's exit status survives a middleware whose teardown hangs."""

import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/pace_ros"
HANG = """
import ctypes, sys
from pace_ros.deadline import exit_after
exit_after(1, int(sys.argv[1]))
ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock
"""


@pytest.mark.parametrize("status", [0, 3])
def test_a_hang_that_holds_the_lock_ends_with_the_jobs_own_status(status):
    assert subprocess.run([sys.executable, "-c", HANG, str(status)], cwd=PACKAGE, timeout=120).returncode == status
