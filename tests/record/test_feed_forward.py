"""The torque that was sent with the targets, and the speed that the drives report."""

import numpy as np
import pytest

from pace.record import read_recording, write_recording
from support import bags
from support.cases import codes
from support.recordings import said
from support.tables import SAVERS, cells, text


def torque_of(run):
    return np.cos(run["time"])[:, None] * [0.5, -1.0, 1.5]


def with_columns(path, run, form, values):
    rows = cells(run)
    more = [[form.format(joint) for joint in run["joints"]], *values.astype(str).tolist()]
    path.write_text(text([[*row, *added] for row, added in zip(rows, more, strict=True)]))
    return path


@pytest.mark.parametrize("form", ["{}_tau_ff", "{}_feedforward", "cmd_effort_{}", "{} feed forward torque [N m]"])
def test_table_gives_its_feed_forward_torque(tmp_path, run, form):
    recording = read_recording(with_columns(tmp_path / "run.csv", run, form, torque_of(run)))
    np.testing.assert_allclose(recording.feed_forward, torque_of(run))


@pytest.mark.parametrize("form", ["{}_torque", "{}_effort", "measured_tau_{}"])
def test_measured_torque_is_not_taken_for_one(tmp_path, run, form):
    assert read_recording(with_columns(tmp_path / "run.csv", run, form, torque_of(run))).feed_forward is None


@pytest.mark.parametrize("kind", ["npz", *SAVERS])
def test_container_gives_it_and_a_bag_or_an_npz_keeps_it(tmp_path, run, kind):
    content = {key: run[key] for key in ("time", "target", "position")} | {"tau_ff": torque_of(run)}
    content["joint_names"] = run["joints"].tolist()
    SAVERS.get(kind, lambda path, content: np.savez(path, **content))(path := tmp_path / f"run.{kind}", content)
    for copy in ("copy.npz", "bag"):
        write_recording(read_recording(path), tmp_path / copy)
        np.testing.assert_allclose(read_recording(tmp_path / copy).feed_forward, torque_of(run))


def test_fit_replays_it(pace, data):
    folder = data / "faults/feed_forward_column"
    files = folder / "run.csv", "--holdout", folder / "held.csv", "--robot", folder / "model.xml"
    found = pace("fit", *files, "--kp", 30, "--kd", 1, "--out", "fit", "--json").json
    true = {"armature": [0.03], "damping": [0.1], "friction": [0.2], "delay": 0.012}
    assert (found["verdict"]["status"], found["terms"]) == ("good", list(true))
    for term, value in true.items():
        assert found["parameters"][term]["value"] == pytest.approx(value, rel=0.1)


def test_logged_torque_of_the_pd_law_is_not_added_to_that_law(pace, quick_leg):
    content = quick_leg.arrays
    speed = np.gradient(content["position"], content["time"], axis=0)
    whole = content["kp"] * (content["target"] - content["position"]) - content["kd"] * speed
    np.savez("with_torque.npz", **content, target_torque=whole)
    flags = *quick_leg.flags, "--terms", "paper", "--json"
    plain, found = (pace("fit", file, *flags, "--out", "fit").json for file in (quick_leg.file, "with_torque.npz"))
    assert found["parameters"] == plain["parameters"] and "feed_forward" in codes(found)


@pytest.mark.parametrize(("factor", "is_named"), [(1, False), (0.8, False), (-1, True), (9.55, True), (0, False)])
def test_logged_speed_that_is_not_the_slope_of_the_position_is_named(tmp_path, run, factor, is_named):
    speed = factor * np.gradient(run["position"], run["time"], axis=0)
    both = np.stack([run["position"], speed], axis=1)
    states = bags.stream(
        "/joint_states", lambda at, names, row: bags.joint_state(at, names, *row), run["time"], run["joints"], both
    )
    bags.write_ros2(tmp_path / "bag", [*states, *bags.commands(run)])
    for path in (with_columns(tmp_path / "run.csv", run, "{}_velocity", speed), tmp_path / "bag"):
        assert bool(said(read_recording(path), "speed_disagrees")) == is_named


def test_speed_in_another_unit_leaves_the_values_and_gives_its_factor(pace, data):
    folder = data / "faults/speed_in_other_unit"
    files = folder / "run.csv", "--holdout", folder / "held.csv", "--robot", folder / "model.xml"
    found = pace("fit", *files, "--kp", 30, "--kd", 1, "--out", "fit", "--json").json
    assert found["parameters"]["armature"]["value"] == pytest.approx([0.03], rel=0.1)
    assert any("-5.7 times" in each["message"] for each in found["warnings"] if each["code"] == "speed_disagrees")
