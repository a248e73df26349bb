import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from pace.cli import main

pytest.register_assert_rewrite("support")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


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
    names = (os.environ.get("PACE_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or unavailable("no Chromium on PATH or in PACE_BROWSER")


@pytest.fixture(scope="session")
def leg(tmp_path_factory):
    """Six seconds of a three-joint leg, from plain MuJoCo."""
    from support.cases import make_case

    return make_case(tmp_path_factory.mktemp("leg"))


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
