"""What training, exports and play do with a fit that is bad, or that states something of the robot."""

import pytest

from pace.dynamics import Cause, Corrections, Verdict, load_dynamics
from pace.robot.load import DEMO_DYNAMICS

CAUSE = Cause(code="direction", joints=["FL_knee"], message="FL_knee counts the other way.", fix="Check it.")
COMMANDS = {
    "export": ["export", "d.json", "--robot", "demo", "--to", "mjlab", "--out", "out"],
    "train": ["train", "--robot", "demo", "--dynamics", "d.json", "--out", "out"],
    "play": ["play", "--dynamics", "d.json", "--json"],
}


@pytest.fixture
def save(tmp_path):
    def with_verdict(status="good", summary="Good.", causes=(), **corrections):
        verdict = Verdict(
            status=status, summary=summary, reasons=["It is off."], next_steps=["Check it."], causes=causes
        )
        update = {"verdict": verdict, "corrections": Corrections(**corrections)}
        load_dynamics(DEMO_DYNAMICS).model_copy(update=update).save(tmp_path / "d.json")

    return with_verdict


@pytest.mark.parametrize("command", ["export", "train"])
def test_bad_fit_is_refused_with_its_cause(pace, save, tmp_path, command):
    save("bad", "Not good.", [CAUSE])
    ran = pace(*COMMANDS[command])
    assert ran.status == 3 and CAUSE.message in ran.err and "--force" in ran.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("to", ["mjcf", "urdf", "isaaclab", "mjlab", "pace"])
def test_export_carries_the_verdict_and_what_is_stated_in_its_head(pace, save, tmp_path, to):
    save("bad", "Not good.", [CAUSE], reverse=["FR_hip"])
    ran = pace("export", "d.json", "--robot", "demo", "--to", to, "--out", "out", "--force")
    text = (tmp_path / "out").read_text()
    assert "Verdict: bad. Not good." in text and CAUSE.message in text and "another direction (FR_hip)" in text
    assert "must not run on that robot" in ran.err


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("law", ["velocity_target", "gravity_compensation"])
def test_law_that_only_a_replay_has_is_refused(pace, save, tmp_path, command, law):
    save(**{law: True})
    ran = pace(*COMMANDS[command], *(["--force"] if command != "play" else []))
    assert ran.status == 3 and "--only-in-recording" in ran.err and not (tmp_path / "out").exists()


def test_law_of_the_recording_program_alone_is_no_obstacle(pace, save):
    save(velocity_target=True, only_in_recording=True)
    assert pace(*COMMANDS["export"]).status == 0


def test_empty_list_of_causes_survives_a_round_trip_with_its_hash(save, tmp_path):
    save()
    assert '"causes": []' in (text := (tmp_path / "d.json").read_text()) and "corrections" not in text
    assert load_dynamics(tmp_path / "d.json").text() == text
