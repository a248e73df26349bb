"""Stretches in which the log says that a drive was off are left out."""

import numpy as np
import pytest

from pace.record import make_recording, read_recording, write_recording
from support.recordings import said, warnings

TIME = np.arange(300) / 100
TARGET = np.sin(3 * TIME[:, None] + [0, 1])
POSITION = np.sin(3 * TIME[:, None] + [-0.1, 0.9])
ON = (TIME < 1) | (TIME >= 1.5)
ALWAYS = np.ones_like(ON)


def table(folder, switches):
    columns = {"time": TIME, "hip_target": TARGET[:, 0], "hip_position": POSITION[:, 0]}
    columns |= {"knee_motor_target": TARGET[:, 1], "knee_motor_position": POSITION[:, 1], **switches}
    rows = [columns, *zip(*columns.values(), strict=True)]
    (folder / "run.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return read_recording(folder / "run.csv")


def assert_off(recording, hip, knee):
    np.testing.assert_array_equal(recording.enabled, np.column_stack([ON if off else ALWAYS for off in (hip, knee)]))
    np.testing.assert_array_equal(recording.trusted, ON)
    assert recording.restarts == (150,) and not recording.scored[~ON].any()
    assert warnings(recording) == {"switched_off"} and "from 1.00 to 1.50 s" in said(recording, "switched_off")


@pytest.mark.parametrize(
    "heading", ["torque_enable", "enabled", "Motor Enable", "torqueEnabled", "TORQUE_ON", "enable_torque", "is_enabled"]
)
def test_one_switch_serves_every_joint(tmp_path, heading):
    assert_off(table(tmp_path, {heading: ON.astype(int)}), hip=True, knee=True)


@pytest.mark.parametrize("heading", ["hip_enabled", "hip_torque_enable", "enable[hip]", "hipEnabled", "/hip/motor_on"])
def test_switch_may_belong_to_one_joint(tmp_path, heading):
    assert_off(table(tmp_path, {heading: ON, "knee_motor_enable": ALWAYS}), hip=True, knee=False)


def test_switch_may_hold_words_and_be_logged_only_when_it_changes(tmp_path):
    cells = np.where(np.diff(ON, prepend=True), np.where(ON, "on", "OFF"), "")
    assert_off(table(tmp_path, {"knee_motor_enable": cells}), hip=False, knee=True)


def test_switch_of_something_else_is_ignored(tmp_path):
    recording = table(tmp_path, {"camera_enabled": np.where(ON, "rgb", "0")})
    assert recording.enabled is None and not recording.notices


def test_table_with_a_row_for_each_joint_has_a_switch_for_each(tmp_path):
    lines = [
        f"{TIME[row]},{joint},{TARGET[row, at]},{POSITION[row, at]},{ON[row] or joint == 'hip'}\n"
        for row in range(len(TIME))
        for at, joint in enumerate(["hip", "knee"])
    ]
    (tmp_path / "run.csv").write_text("time,joint,target,position,enabled\n" + "".join(lines))
    assert_off(read_recording(tmp_path / "run.csv"), hip=False, knee=True)


def test_array_file_has_a_switch(tmp_path):
    np.savez(tmp_path / "run.npz", time=TIME, target=TARGET, position=POSITION, torque_enable=ON)
    assert_off(read_recording(tmp_path / "run.npz"), hip=True, knee=True)


@pytest.mark.parametrize("name", ["copy.npz", "bag"])
def test_converting_keeps_the_switches(tmp_path, name):
    write_recording(table(tmp_path, {"hip_enabled": ON}), tmp_path / name)
    assert_off(read_recording(tmp_path / name), hip=True, knee=False)


def test_joint_that_is_mostly_off_is_left_out_alone():
    enabled = np.column_stack([ALWAYS, ~ON])
    recording = make_recording(TIME, TARGET, POSITION, enabled=enabled)
    np.testing.assert_array_equal(recording.left_out, ~enabled)
    assert recording.scored.all() and warnings(recording) == {"switched_off"}


def test_switch_that_is_off_throughout_warns_and_costs_nothing():
    recording = make_recording(TIME, TARGET, POSITION, enabled=~ALWAYS)
    assert recording.scored.all() and recording.left_out is None and "kept" in said(recording, "switched_off")


def test_fit_finds_the_truth_around_the_time_with_no_torque(pace, data):
    folder = data / "faults/torque_off"
    files = folder / "run.csv", "--holdout", folder / "held.csv", "--robot", folder / "model.xml"
    found = pace("fit", *files, "--kp", 30, "--kd", 1, "--terms", "paper", "--out", "fit", "--json").json["parameters"]
    for name, truth in {"armature": 0.03, "damping": 0.1, "friction": 0.2, "delay": 0.005}.items():
        np.testing.assert_allclose(found[name]["value"], truth, rtol=0.1)
