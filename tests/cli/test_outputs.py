"""No command loses a file: not by writing over it, not on a full disk, and not to a second job in its folder."""

import errno
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from pace.core.outputs import Output, working_in
from pace.dynamics import load_dynamics
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS

SHEET = "level,policy,success\n" + "1,a,1\n1,b,0\n" * 5
COMMANDS = {
    "convert": lambda leg: ["convert", leg.file],
    "validate --traces": lambda leg: ["validate", leg.file, *leg.flags, "--json", "--traces"],
    "compare": lambda leg: ["compare", DEMO_DYNAMICS, DEMO_DYNAMICS, "--out"],
    "export": lambda leg: ["export", "leg.json", "--robot", leg.model, "--to", "pace", "--out"],
    "staircase report": lambda leg: ["staircase", "report", "sheet.csv", "--out"],
    "excite": lambda leg: ["excite", "--robot", leg.model, "--sim", "--duration", 1, "--out"],
    "play": lambda leg: ["play", "--seconds", 0.2, "--out"],
}
NAMES = {"compare": "a.html", "export": "a.npy", "staircase report": "a.html", "play": "a.html"}


@pytest.fixture
def command(request, pace, quick_leg, monkeypatch):
    monkeypatch.setattr("pace.export.cost.SECONDS", 0.3)
    Path("sheet.csv").write_text(SHEET)
    content = {"joints": ["hip"], "terms": ["delay"], "parameters": {"delay": {"value": 0.005}}}
    Path("leg.json").write_text(json.dumps(content | {"simulation": {"step": 0.005}}))
    out = Path(NAMES.get(request.param, "a.npz"))
    return out, lambda *more: pace(*COMMANDS[request.param](quick_leg), out, *more)


@pytest.mark.parametrize("command", COMMANDS, indirect=True)
def test_file_of_another_kind_is_refused_and_with_force_is_kept_beside(command, quick_leg):
    (out, run), recording = command, Path(quick_leg.file).read_bytes()
    out.write_bytes(recording)
    run().refused(str(out), "--force")
    assert out.read_bytes() == recording
    assert run("--force").status == 0
    assert out.read_bytes() != recording and out.with_stem("a.previous").read_bytes() == recording


@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("convert", "excite")], indirect=True)
def test_command_replaces_its_own_earlier_result_unasked(command):
    out, run = command
    assert run().status == run().status == 0 and list(Path().glob("a.*")) == [out]


def test_page_of_another_command_and_a_file_in_an_input_folder_are_refused(pace):
    Path("fit").mkdir()
    shutil.copy(DEMO_DYNAMICS, "fit/dynamics.json")
    assert pace("play", "--seconds", 0.2, "--out", "page.html").status == 0
    pace("compare", "fit", "fit", "--out", "page.html").refused("--force")
    pace("compare", "fit", "fit", "--out", "fit/dynamics.json", "--force").refused("is an input")
    pace("compare", "fit", "fit", "--out", "..", "--force").refused("neither a file nor a bag")


def test_forced_write_that_fails_puts_the_old_file_back(tmp_path):
    (tmp_path / "a.npz").write_text("old")
    with pytest.raises(ZeroDivisionError):
        Output(tmp_path / "a.npz", force=True).write(lambda _: 1 / 0)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.npz", "old")]


def fit(pace, leg, delay, *more):
    flags = ("--terms", "armature,delay", "--fix", f"delay={delay}", "--fix", "delay_position=command")
    return pace("fit", leg.file, *leg.flags, *flags, "--out", "out", *more)


def test_every_earlier_fit_in_a_folder_is_kept_and_so_is_a_database_of_the_users(pace, quick_leg):
    Path("out").mkdir()
    with sqlite3.connect("out/checkpoint.sqlite") as database:
        database.execute("CREATE TABLE mine (x)")
    for delay in (0.001, 0.002, 0.003):
        assert fit(pace, quick_leg, delay).status == 0
    for name, delay in ((".previous1", 0.001), (".previous", 0.002), ("", 0.003)):
        assert load_dynamics(f"out/dynamics{name}.json").parameters["delay"].value == delay
        assert Path(f"out/report{name}.html").exists()
    assert b"mine" in Path("out/checkpoint.previous.sqlite").read_bytes()


def test_fit_is_saved_on_a_disk_that_has_no_room_for_its_report(pace, quick_leg, monkeypatch):
    write_text = Path.write_text

    def with_one_megabyte_free(path, text, **options):
        if len(text) > 2**20:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_text(path, text, **options)

    monkeypatch.setattr(Path, "write_text", with_one_megabyte_free)
    ran = fit(pace, quick_leg, 0.001, "--json")
    assert "No space left" in ran.err and [path.name for path in Path("out").iterdir()] == ["dynamics.json"]
    assert ran.json["parameters"] == json.loads(Path("out/dynamics.json").read_text())["parameters"]


def test_second_fit_or_training_into_a_folder_is_refused_while_the_first_runs(pace, quick_leg):
    with working_in(Path("out")):
        fit(pace, quick_leg, 0.001).refused("another `pace` is writing to out")
        pace("train", "--robot", "demo", "--out", "out").refused("another `pace` is writing to out")
    assert not Path("out").exists()


def test_import_never_replaces_another_policy_unasked(pace, tmp_path):
    from support.foreign import disguised_demo

    shutil.copy(DEMO_POLICY, "policy.onnx")
    arguments = ("import", disguised_demo(tmp_path, range(12))[0], "--robot", "demo", "--dynamics", DEMO_DYNAMICS)
    pace(*arguments, "--json").refused("policy.onnx exists", "--force")
    assert Path("policy.onnx").read_bytes() == DEMO_POLICY.read_bytes()
    assert pace(*arguments, "--force").status == pace(*arguments).status == 0  # the second writes the same bytes
    assert Path("policy.previous.onnx").read_bytes() == DEMO_POLICY.read_bytes()
