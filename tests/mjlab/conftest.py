"""The tests run under PACE's Python, and start the programs in `programs/` under mjlab's."""

import os
import subprocess
from pathlib import Path

import pytest

from pace.cli import main
from support.cases import GO2_JOINTS


@pytest.fixture(scope="session")
def in_mjlab():
    python = os.environ.get("MJLAB_PYTHON") or pytest.fail("run these tests with `make test-mjlab`")
    settings = os.environ | {"WANDB_MODE": "disabled", "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}

    def run(program, folder, *arguments):
        command = [python, Path(__file__).parent / "programs" / program, *arguments]
        return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, timeout=1800)

    return run


@pytest.fixture(scope="session")
def go2_fits(data, tmp_path_factory):
    """The folders of the real Go2's fits with default settings, by run."""
    folder, go2 = tmp_path_factory.mktemp("go2"), data / "go2"
    for run in (7, 8):
        files = [go2 / f"traj_{run}.pt", "--holdout", go2 / "traj_9.pt", "--robot", go2 / "go2.xml"]
        with pytest.raises(SystemExit) as ended:
            main(["fit", *map(str, files), "--joints", ",".join(GO2_JOINTS), "--out", str(folder / str(run))])
        assert not ended.value.code
    return {run: folder / str(run) for run in (7, 8)}
