import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from pace.cli import main

pytest.register_assert_rewrite("support")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left alone with one at the end."""
    longest = (
        "tests/train/",
        "tests/fit/test_shared_data",
        "tests/cli/test_demo",
        "tests/nodes/test_deploy",
        "tests/nodes/test_offline",
    )
    items.sort(key=lambda item: not item.nodeid.startswith(longest))


@pytest.fixture(scope="session", autouse=True)
def own_cores():
    """Workers that each ran a thread on every core would slow each other by a third."""
    number, count = (
        int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]),
        os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1),
    )
    if cores := CORES[number :: int(count)]:
        os.sched_setaffinity(0, cores)
    return cores


@pytest.fixture
def every_core(own_cores):
    """For a test that compares numbers of threads."""
    if own_cores:
        os.sched_setaffinity(0, CORES)
    yield
    if own_cores:
        os.sched_setaffinity(0, own_cores)


def unavailable(reason):
    """Skip on a user's machine. In CI nothing may skip."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        unavailable("the recordings in ../shared/data are absent")
    return DATA


@pytest.fixture(scope="session")
def chromium():
    """The headless shell comes first: it loads a page in half the time."""
    names = (os.environ.get("PACE_BROWSER", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or unavailable("no Chromium on PATH or in PACE_BROWSER")


@pytest.fixture(scope="session")
def leg(tmp_path_factory):
    """Six seconds of a three-joint leg, from plain MuJoCo."""
    from support.cases import make_case

    return make_case(tmp_path_factory.mktemp("leg"), rate=400)


@pytest.fixture(scope="session")
def quick_leg(tmp_path_factory):
    """Four seconds of it at 200 Hz, which fit in a third of the time."""
    from support.cases import make_case

    return make_case(tmp_path_factory.mktemp("quick_leg"), seconds=4)


@pytest.fixture(scope="session")
def imported_go2(data, tmp_path_factory):
    """A folder with the real Go2's dynamics.json, and rl_sar's policy for it as robot.yaml and policy.onnx."""
    from support.cases import GO2_JOINTS

    folder, go2, source = tmp_path_factory.mktemp("go2"), data / "go2", data / "policies/rl_sar_go2/robot_lab"
    fit = ["fit", go2 / "traj_7.pt", "--holdout", go2 / "traj_9.pt", "--robot", go2 / "go2.xml"]
    for arguments in (
        [*fit, "--joints", ",".join(GO2_JOINTS), "--out", folder],
        ["init", data / "robots/go2.urdf", "--from", source / "config.yaml", "--out", folder / "robot.yaml"],
        ["import", source / "policy.pt", "--robot", folder / "robot.yaml", "--out", folder / "policy.onnx"],
    ):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        assert not ended.value.code
    return folder


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        assert (self.status, self.out) == (2, ""), self.err
        for word in words:
            assert word in self.err


@pytest.fixture
def pace(capsys, tmp_path, monkeypatch):
    """Runs the command line in a scratch folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Ran(exit_info.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def roped():
    """The arrays of a two-legged robot on one rope, from plain MuJoCo, and its true values."""
    from support import rigs

    return rigs.on_ropes([[0, 0, 0.12]])


@pytest.fixture
def saved(tmp_path):
    """Writes a recording and its model, and gives the arguments that name them. An array that is None is left out."""
    import numpy as np

    def save(arrays, xml, robot=""):
        np.savez(tmp_path / "run.npz", **{name: each for name, each in arrays.items() if each is not None})
        (tmp_path / "model.xml").write_text(xml)
        (tmp_path / "robot.yaml").write_text(f"model: model.xml\n{robot}")
        return [tmp_path / "run.npz", "--robot", tmp_path / "robot.yaml"]

    return save
