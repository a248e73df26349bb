import json
import os
import subprocess
import sys
from pathlib import Path

from pace.dynamics import load_dynamics
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support import models
from support.cases import make_case
from support.waiting import PATIENCE

TESTS = Path(__file__).parents[1]
PENDULUM = models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3)))


def test_ray_gives_one_machines_result_though_a_worker_is_killed(pace, tmp_path):
    short, *fleet = (make_case(tmp_path, PENDULUM, f"unit{seed}", seed, seconds=1 + seed) for seed in range(3))
    settings = {"optimizer": "cma", "population": 70, "terms": "armature,damping", "servo_rate": 200}
    settings |= {"fix": {"delay": short.truth["delay"]}, "delay_position": "command"}
    isolated = [sys.executable, TESTS / "nodes/environment.py", "", sys.executable, "-m", "support.cluster"]
    arguments = [short.model, short.file, *(each.file for each in fleet), json.dumps(settings)]
    environment = os.environ | {"PYTHONPATH": str(TESTS), "RAY_USAGE_STATS_ENABLED": "0", "HOME": str(tmp_path)}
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
