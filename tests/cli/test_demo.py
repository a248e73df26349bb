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


def test_demo_from_a_built_wheel_finds_the_hidden_dynamics(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = "import pace.cli; assert 'site/pace' in pace.cli.__file__; pace.cli.main(['demo'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)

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
