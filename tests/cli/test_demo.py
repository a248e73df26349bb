import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

from support.truth import assert_recovered

ROOT = Path(__file__).resolve().parents[2]
PENDULUM = ROOT / "examples/pendulum"
EXCITE = ["excite", "--robot", f"{PENDULUM}.yaml", "--driver", f"{PENDULUM}_driver.py:Pendulum", "--out", "bag"]


def from_a_wheel(folder, compiler, *arguments):
    """Builds one with that compiler, once, and runs its `pace` on a computer that has none."""
    if not (folder / "site").exists():
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
        subprocess.run(build, cwd=ROOT, env=os.environ | {"CXX": compiler}, check=True)
        zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    code = "import pace.cli; assert 'site/pace' in pace.cli.__file__; pace.cli.main()"
    own = {"PYTHONPATH": str(folder / "site"), "CXX": "absent", "XDG_CACHE_HOME": str(folder / "cache")}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | own, text=True, capture_output=True)


def test_wheel_that_was_built_with_no_compiler_says_what_to_install_before_a_robot_moves(tmp_path):
    ran = from_a_wheel(tmp_path, "absent", *EXCITE)
    assert ran.returncode == 2 and "install a C++17 compiler" in ran.stderr and not (tmp_path / "bag").exists()
    assert next(tmp_path.glob("*.whl")).name.endswith("-any.whl")


def test_built_wheel_carries_the_law_and_its_demo_finds_the_hidden_dynamics(tmp_path):
    assert from_a_wheel(tmp_path, "c++", *EXCITE).returncode == 0
    printed = from_a_wheel(tmp_path, "c++", "demo").stdout

    hidden = json.loads((ROOT / "src/pace/robot/bundled/demo_hidden.json").read_text())["parameters"]
    found = json.loads((tmp_path / "pace-demo/dynamics.json").read_text())
    assert_recovered(found["parameters"], {name: np.array(each["value"]) for name, each in hidden.items()})
    assert [(each["held_out"], each["kp"][0]) for each in found["made_from"]["recordings"][0]["segments"]] == [
        (False, 25),
        (False, 37.5),
        (True, 37.5),
    ]
    assert found["verdict"]["status"] == "good" and "simulated" in printed and "pace-demo/report.html" in printed
    assert re.search(rf"FL_hip +0\.01\d\d +{hidden['armature']['value'][0]}", printed)


def test_example_bag_fits(pace):
    result = pace("fit", ROOT / "bags/example", "--robot", "demo", "--out", "out", "--json").json
    assert result["verdict"]["status"] == "good" and result["rms"]["holdout"] < 3e-4


def test_python_example_in_the_docs_runs(tmp_path, monkeypatch):
    (tmp_path / "bags").symlink_to(ROOT / "bags")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), flags=re.DOTALL):
        exec(block, names)
    assert names["check"].rms < 1e-3 and (tmp_path / "out/report.html").is_file()
