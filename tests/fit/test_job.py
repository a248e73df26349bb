"""What the fit promises besides its values."""

import hashlib
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from support.cases import make_case
from support.truth import assert_recovered
from support.waiting import PATIENCE


@pytest.fixture
def leg(quick_leg):
    return quick_leg


def run(leg, **settings):
    return fit(load_robot(leg.model), [read_recording(leg.file)], servo_rate=leg.rate, **settings)


def test_same_seed_gives_the_same_file_at_any_worker_count(leg, every_core):
    assert run(leg, workers=1).dynamics == run(leg, workers=2).dynamics


def test_cma_depends_on_its_seed_and_not_on_the_workers(tmp_path, every_core):
    case = make_case(tmp_path, seconds=1)
    settings = {"optimizer": "cma", "terms": "armature", "population": 24, "delay_position": "command"}
    first, second, other = (
        run(case, **settings, fix={"delay": case.truth["delay"]}, workers=workers, seed=seed)
        for workers, seed in ((1, 3), (2, 3), (2, 4))
    )
    assert first.dynamics == second.dynamics and first.dynamics.parameters != other.dynamics.parameters


def test_held_out_data_never_reaches_the_fit(leg, tmp_path):
    odd = make_case(tmp_path, dynamics={"torque_offset": 0.5}, seconds=2)
    with_it, without = run(leg, holdout=[read_recording(odd.file)]).dynamics, run(leg).dynamics
    assert with_it.terms == without.terms
    for name, parameter in without.parameters.items():  # sums over a longer recording round differently
        assert with_it.parameters[name].value == pytest.approx(parameter.value, rel=1e-6)


def test_segment_marked_as_held_out_is_scored_and_not_fitted(pace, leg):
    held = leg.arrays["time"] >= 3
    file = leg.variant("marked.npz", holdout=held, position=leg.arrays["position"] + 0.02 * held[:, None])
    result = pace("fit", file, *leg.flags, "--out", "out", "--json").json
    assert_recovered(result["parameters"], leg.truth)
    assert result["rms"]["holdout"] == pytest.approx(0.02, rel=0.02) and result["rms"]["train"] < 3e-4


def test_fixed_values_stay_where_they_are_put(pace, tmp_path):
    leg = make_case(tmp_path, seconds=1.5)
    fixes = ["--fix", "delay=0.004", "--fix", "bias:knee=0.01", "--fix", "bias=0", "--fix", "delay_position=torque"]
    result = pace("fit", leg.file, *leg.flags, *fixes, "--out", "out", "--json").json
    assert result["parameters"]["delay"] == {"unit": "s", "value": 0.004, "low": 0.004, "high": 0.004}
    assert (result["parameters"]["bias"]["value"], result["delay_position"]) == ([0, 0, 0.01], "torque")


def test_saved_values_are_the_ones_scored_and_say_what_they_were_made_from(pace, leg, tmp_path):
    result = pace("fit", leg.file, *leg.flags, "--firmware", "v2, no filter", "--out", "out", "--json").json
    again = pace("validate", leg.file, "--robot", leg.model, "--dynamics", "out/dynamics.json", "--json").json
    assert again["rms"] == pytest.approx(result["rms"]["train"], rel=1e-9)
    saved = json.loads((tmp_path / "out/dynamics.json").read_text())
    made = saved["made_from"]
    assert saved["parameters"] == result["parameters"] and saved["simulation"]["servo_rate"] == 200
    assert made["model_sha256"] == hashlib.sha256(leg.model.read_bytes()).hexdigest()
    assert made["recordings"][0]["sha256"] == hashlib.sha256(leg.file.read_bytes()).hexdigest()
    assert (made["firmware"], made["recordings"][0]["segments"][0]["kp"]) == ("v2, no filter", [25] * 3)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["dynamics.json", "report.html"]


def test_interrupted_search_keeps_its_best_and_resumes_to_the_same_result(tmp_path, monkeypatch):
    from pace.fit.solver import replays

    calls, replay, stop_at = [], replays.replay, None

    def counted(*arguments):
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        calls.append(None)
        return replay(*arguments)

    monkeypatch.setattr(replays, "replay", counted)
    case, checkpoint = make_case(tmp_path, dynamics={"torque_offset": 0.2}, seconds=3), tmp_path / "checkpoint.sqlite"
    whole, needed = run(case), len(calls)
    calls.clear()
    for stop_at in (1, 2, 4, needed - 2, needed - 1):  # noqa: B007
        stopped = run(case, checkpoint=checkpoint).dynamics
        assert not stopped.finished and stopped.verdict.status == "unfinished"
        assert stopped.rms["train"] < stopped.rms["train_unfitted"] / 2
    stop_at = None
    assert run(case, checkpoint=checkpoint).dynamics == whole.dynamics and not checkpoint.exists()
    assert len(calls) == needed  # no replay was made twice


def test_damaged_checkpoint_is_ignored(leg, tmp_path):
    (tmp_path / "checkpoint").write_bytes(np.random.default_rng(0).bytes(5000))
    assert run(leg, checkpoint=tmp_path / "checkpoint").dynamics == run(leg).dynamics


def test_ctrl_c_writes_an_unfinished_fit_and_spares_the_finished_one(pace, leg, tmp_path):
    finished = pace("fit", leg.file, *leg.flags, "--out", "out", "--json").json
    command = [sys.executable, "-m", "pace", "fit", leg.file, *leg.flags, "--optimizer", "cma", "--out", "out"]
    with subprocess.Popen(
        [*map(str, command), "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        next(line for line in process.stderr if line.startswith("fitting"))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130 and "Traceback" not in err and json.loads(out)["finished"] is False
    assert json.loads((tmp_path / "out/dynamics.json").read_text())["finished"] is False
    assert json.loads((tmp_path / "out/dynamics.previous.json").read_text())["parameters"] == finished["parameters"]
