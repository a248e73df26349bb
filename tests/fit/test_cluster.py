import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pace.dynamics import load_dynamics
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support import models
from support.cases import make_case
from support.waiting import PATIENCE

TESTS = Path(__file__).parents[1]
PENDULUM = models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3)))


@pytest.fixture
def scratch():
    """Ray's sockets need a short path."""
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        yield folder


def test_documented_cluster_gives_one_machines_result_though_a_worker_is_killed(pace, tmp_path, scratch):
    short, *fleet = (make_case(tmp_path, PENDULUM, f"unit{seed}", seed, seconds=1 + seed) for seed in range(3))
    settings = {"optimizer": "cma", "population": 70, "terms": "armature,damping", "servo_rate": 200}
    settings |= {"fix": {"delay": short.truth["delay"]}, "delay_position": "command"}
    # As the first of its own processes, so that the whole cluster ends with it.
    isolated = [sys.executable, TESTS / "nodes/environment.py", "", "unshare", "--pid", "--kill-child", "--mount-proc"]
    isolated += [sys.executable, "-m", "support.cluster"]
    arguments = [short.model, short.file, *(each.file for each in fleet), json.dumps(settings)]
    environment = os.environ | {"PYTHONPATH": str(TESTS), "HOME": str(tmp_path), "RAY_TMPDIR": scratch}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # Without this file Ray's head asks the clouds' metadata services where it runs, even with its reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    done = subprocess.run(
        [*isolated, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0 and (tmp_path / "killed").read_text() == "1", done.stdout + done.stderr
    alone = fit(load_robot(short.model), [read_recording(short.file)], **settings).dynamics
    assert load_dynamics(tmp_path / "spread.json") == alone
    here = pace("fit", *(each.file for each in fleet), *short.flags, "--each", "--out", "here", "--json").json
    assert list(here["fits"]) == ["unit1", "unit2"]
    for name in here["fits"]:
        assert load_dynamics(tmp_path / "fleet" / name) == load_dynamics(tmp_path / "here" / name)
    assert load_dynamics(tmp_path / "by_client") == load_dynamics(tmp_path / "here" / "unit1")
