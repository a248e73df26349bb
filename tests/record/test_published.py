"""Files as other projects publish them, and tables that PACE writes."""

import csv
import json

import numpy as np
import pyarrow.parquet
import pytest

from pace.errors import InputError
from pace.record import ReadOptions, make_recording, read_recording, write_recording
from support.cases import codes

TIME = np.arange(400) / 100
TARGET = np.column_stack([np.sin(3 * TIME), 0.5 * np.cos(2 * TIME)])
POSITION = 0.9 * np.roll(TARGET, 3, axis=0)


def write_table(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def test_puppers_table_gives_its_command_and_position(data):
    rows = list(csv.DictReader((path := data / "real/pupper/m1_as_published.csv").open()))
    recording = read_recording(path)
    assert recording.target[:, 0].tolist() == [float(row["command (rad)"]) for row in rows]
    assert recording.position[:, 0].tolist() == [float(row["motor_position (rad)"]) for row in rows]


@pytest.mark.parametrize("name", ["chirp_sweep", "multisine"])
def test_so101s_folder_is_read_in_microseconds_and_its_sticking_joints_are_not_frozen(data, name):
    recording = read_recording(folder := data / "real/so101" / name)
    first = next(csv.DictReader((folder / "state_motor.csv").open()))
    assert list(recording.joints) == (folder / "joint_list.txt").read_text().split()
    assert recording.position[0].tolist() == json.loads(first["positions"])
    assert recording.duration == pytest.approx(120.34, abs=0.01) and recording.trusted.mean() > 0.999
    assert "stale" not in [each.code for each in recording.notices]


def test_lerobot_dataset_is_named_by_its_info_and_needs_its_unit(pace, data):
    folder = data / "real/lerobot_knee"
    pace("inspect", folder).refused("--angle-unit deg")
    recording = read_recording(folder, ReadOptions(angle_unit="deg"))
    names = json.loads((folder / "meta/info.json").read_text())["features"]["action"]["names"]
    assert [f"{joint}.pos" for joint in recording.joints] == names and len(recording.time) == 200
    knee = recording.joints.index("left_knee")
    assert recording.target[:, knee].min() == pytest.approx(np.radians(-10), rel=1e-3)
    states = pyarrow.parquet.read_table(next(folder.glob("data/*/*.parquet")))["observation.state"].to_pylist()
    assert recording.position[:, knee] == pytest.approx(np.radians(states)[:, 9])


@pytest.mark.parametrize("heading", ["data/time_since_start", "elapsedTime", "monotonic_clock", "loggerStamp"])
def test_time_is_found_under_any_name_that_speaks_of_it(tmp_path, heading):
    path = write_table(
        tmp_path / "run.csv", **{heading: TIME}, loop_time=0 * TIME, cmd=TARGET[:, 0], pos=POSITION[:, 0]
    )
    assert read_recording(path).time == pytest.approx(TIME)


def test_flag_names_a_time_that_cannot_be_found(pace, tmp_path):
    path = write_table(tmp_path / "run.csv", zeit=TIME, cmd=TARGET[:, 0], pos=POSITION[:, 0])
    pace("inspect", path).refused("--time")
    assert pace("inspect", path, "--time", "zeit", "--json").json["duration"] == pytest.approx(3.99)


def test_time_in_milliseconds_is_refused_unless_the_logged_speeds_bear_it_out(pace, tmp_path):
    columns = {"time": 1e3 * TIME, "knee_cmd": TARGET[:, 0], "knee_pos": np.sin(3 * TIME - 0.1)}
    speed = 3 * np.cos(3 * TIME - 0.1)
    assert read_recording(write_table(tmp_path / "a.csv", **columns, knee_vel=speed)).period == pytest.approx(0.01)
    pace("inspect", write_table(tmp_path / "b.csv", **columns, knee_vel=9.55 * speed)).refused("--time-unit ms")


@pytest.mark.parametrize("joints", [None, ["hip", "=knee, left"], ["Arm.Left", "joint 2"]])
def test_csv_that_is_written_is_read_back_exactly(tmp_path, joints):
    more = {"kp": [20, 30], "kd": 0.5, "feed_forward": 0.1 * TARGET, "target_velocity": 2 * TARGET, "holdout": TIME > 3}
    write_recording(given := make_recording(TIME, TARGET, POSITION, joints, **more), tmp_path / "run.csv")
    back = read_recording(tmp_path / "run.csv")
    assert (back.joints, back.named) == (given.joints, given.named)
    for key in ("time", "target", "position", *more):
        np.testing.assert_array_equal(getattr(back, key), getattr(given, key))
    assert not any(heading.startswith("=") for heading in next(csv.reader((tmp_path / "run.csv").open())))


@pytest.mark.parametrize("name", ["target_arm", "q1", "wrist_rot"])
def test_joint_whose_name_a_heading_would_lose_is_not_written_as_csv(tmp_path, name):
    with pytest.raises(InputError, match=name):
        write_recording(make_recording(TIME, TARGET, POSITION, ["hip", name]), tmp_path / "run.csv")
    assert not list(tmp_path.iterdir())


def test_each_recording_may_be_given_its_own_gains(pace, quick_leg):
    run = quick_leg.variant("bare.npz", kp=None, kd=None)
    held = quick_leg.variant("other.npz", kp=None, kd=None, position=quick_leg.arrays["position"] + 1e-3)
    files = [run, "--holdout", held, *quick_leg.flags, "--terms", "armature,damping,friction", "--out", "out"]
    result = pace("fit", *files, "--gains", f"{run}=25:0.6", "--gains", "oth*.npz=30,31,32:1", "--json").json
    gains = [(each["segments"][0]["kp"], each["segments"][0]["kd"]) for each in result["made_from"]["recordings"]]
    assert gains == [([25] * 3, [0.6] * 3), ([30, 31, 32], [1] * 3)] and not codes(result, "gain_mismatch")
    pace("fit", *files, "--gains", "third.npz=25:0.6").refused("third.npz")
    pace("fit", *files, "--gains", f"{run}=25").refused("REC=KP:KD")
