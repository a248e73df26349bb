"""Other tools' logs. Each holds the same run, and must read as that."""

import json

import h5py
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from pace.record import ReadOptions, read_recording
from support.recordings import assert_same
from support.tables import SAVERS, cells, text


def assert_unnamed(recording, run, columns=slice(None), atol=1e-12):
    assert not recording.named
    np.testing.assert_allclose(recording.time - recording.time[0], run["time"] - run["time"][0], atol=1e-6)
    for key in ("target", "position"):
        np.testing.assert_allclose(getattr(recording, key), run[key][:, columns], atol=atol)


def table(path, columns):
    rows = zip(*(np.asarray(each).tolist() for each in columns.values()), strict=True)
    path.write_text(text([list(columns), *([f'"{cell}"' for cell in row] for row in rows)]))
    return path


def spread(form, array):
    return {form.format(at): column for at, column in enumerate(array.T)}


@pytest.mark.parametrize("keys", [("time", "target", "position"), ("Timestamp", "cmd_pos", "measured")], ids=str)
@pytest.mark.parametrize("kind", SAVERS)
def test_container_gives_the_run_with_its_names_gains_and_imu(tmp_path, run, kind, keys):
    gyro = np.random.default_rng(0).normal(size=(len(run["time"]), 3))
    content = dict(zip(keys, (run["time"], run["target"], run["position"]), strict=True))
    content |= {"joint_names": run["joints"].tolist(), "kp": [20.0, 30.0, 40.0], "kd": 0.5}
    SAVERS[kind](path := tmp_path / f"run.{kind}", content | {"imu_gyro": gyro, "imu_accel": gyro + 1})
    assert_same(recording := read_recording(path), run)
    assert (recording.kp[-1].tolist(), recording.kd[-1].tolist()) == ([20, 30, 40], [0.5] * 3)
    np.testing.assert_array_equal(recording.imu.gyro, gyro)


@pytest.mark.parametrize("suffix", ["mat", "h5", "parquet", "json", "jsonl"])
@pytest.mark.parametrize(
    "content", [b"{", b"[1, 2]", b'{"time": [[]], "q": {"a": [null]}}', bytes(range(256)) * 9], ids=len
)
def test_damaged_container_is_refused(pace, tmp_path, suffix, content):
    (tmp_path / f"run.{suffix}").write_bytes(content)
    pace("inspect", f"run.{suffix}").refused(f"run.{suffix}")


def test_lerobot_episodes_follow_each_other_behind_a_gap(tmp_path, run):
    columns = {"timestamp": np.tile(run["time"][:100], 2), "episode_index": np.repeat([4, 5], 100)}
    columns |= {"action": run["target"].tolist(), "observation.state": run["position"].tolist()}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "file-000.parquet")
    recording = read_recording(tmp_path / "file-000.parquet")
    assert recording.restarts == (100,) and np.array_equal(recording.position, run["position"])
    assert np.array_equal(recording.target, run["target"])


def test_a_policys_action_is_not_taken_for_a_target(pace, tmp_path, run):
    np.savez(tmp_path / "run.npz", time=run["time"], action=run["target"], dof_pos=run["position"])
    pace("inspect", "run.npz").refused("no target", "action")
    assert_unnamed(read_recording(tmp_path / "run.npz", ReadOptions(target=["action"])), run)


def test_bams_entries_are_read_and_its_gain_is_marked_as_the_firmwares(tmp_path, run):
    columns = {"timestamp": run["time"], "goal_position": run["target"][:, 0], "position": run["position"][:, 0]}
    entries = [
        {key: each[at] for key, each in columns.items()} | {"speed": 1, "torque_enable": at < 150} for at in range(200)
    ]
    (tmp_path / "run.json").write_text(json.dumps({"mass": 0.5, "kp": 32, "motor": "mx64", "entries": entries}))
    assert_unnamed(recording := read_recording(tmp_path / "run.json"), run, slice(1))
    assert (recording.gain_units, recording.kp[0, 0], recording.enabled.sum()) == ("firmware", 32, 150)


def test_json_numbers_may_be_text_and_a_gap_in_them_is_named(pace, tmp_path, run):
    columns = {"timestamp": run["time"], "goal_position": run["target"][:, 0], "position": run["position"][:, 0]}
    entries = [{key: str(each[at]) for key, each in columns.items()} | {"command": "hold"} for at in range(200)]
    (path := tmp_path / "run.json").write_text(json.dumps(entries))
    assert_unnamed(read_recording(path), run, slice(1))
    path.write_text(json.dumps([entries[0] | {"position": "N/A"}, *entries[1:]]))
    pace("inspect", path).refused("'position'", "N/A")
    path.write_text(json.dumps([entries[0] | {"timestamp": None}, *entries[1:]]))
    pace("inspect", path).refused("time is NaN at sample 0")


def test_ktunes_real_run_is_read_with_its_commands_at_their_own_times(tmp_path, run):
    target, position = (np.degrees(run[key][:, 1]) for key in ("target", "position"))
    real = {"time": run["time"], "position": position, "cmd_time": run["time"][::2] - 0.001, "cmd_pos": target[::2]}
    sides = {"sim_data": {key: (0 * each).tolist() for key, each in real.items()}}
    sides["real_data"] = {key: each.tolist() for key, each in real.items()}
    head = {"actuator_id": 11, "timestamp": "20250301_120000", "joint_name": "knee", "gains": {"real": {"kp": 32}}}
    (tmp_path / "run.json").write_text(json.dumps(head | sides))
    recording = read_recording(tmp_path / "run.json", ReadOptions(angle_unit="deg"))
    assert_unnamed(recording, run | {"target": np.repeat(run["target"][::2], 2, axis=0)}, slice(1, 2))
    assert recording.kp is None and recording.commands.time == pytest.approx(real["cmd_time"])


@pytest.mark.parametrize(("index", "case"), [("[{}]", str), (".{}", str.upper)])
@pytest.mark.parametrize(
    ("target", "position", "others"),
    [
        (
            "/c/state/reference/positions#",
            "/c/state/feedback/positions#",
            ["/c/state/error/positions#", "/c/state/output/positions#", "/c/state/feedback/velocities#"],
        ),
        (
            "/lowcmd/motor_cmd#/q",
            "/lowstate/motor_state#/q",
            ["/lowstate/motor_state#/q_raw", "/lowstate/motor_state#/dq", "/lowcmd/motor_cmd#/mode"],
        ),
        (
            "/pid/controller_state/dof_states#/reference",
            "/pid/controller_state/dof_states#/feedback",
            ["/pid/controller_state/dof_states#/error"],
        ),
        (
            "/forward/commands/data#",
            "/joint_states/position#",
            ["/effort_controller/commands/data#", "/joint_states/effort#"],
        ),
    ],
)
def test_plotjugglers_paths_are_understood(tmp_path, run, index, case, target, position, others):
    columns = {"__time": run["time"], "/lowstate/header/stamp/sec": 0 * run["time"]}
    for form, array in (
        (position, run["position"]),
        (target, run["target"]),
        *((each, run["target"] + 1) for each in others),
    ):
        columns |= spread(case(form).replace("#", index), array)
    assert_unnamed(read_recording(table(tmp_path / "run.csv", columns)), run)


def test_vendors_gains_come_along_and_a_slice_picks_its_motors(tmp_path, run):
    columns = {"__time": run["time"]} | spread("/lowstate/motor_state[{}]/q", run["position"])
    columns |= spread("/lowcmd/motor_cmd[{}]/q", run["target"])
    columns |= spread("/lowcmd/motor_cmd[{}]/kp", np.full((200, 3), [20, 30, 0]))
    options = ReadOptions(target=["/lowcmd.motor_cmd[:2].q"])
    assert_unnamed(recording := read_recording(table(tmp_path / "run.csv", columns), options), run, slice(2))
    assert recording.kp[0].tolist() == [20, 30]


def test_flags_name_columns_by_a_pattern_or_one_by_one(pace, tmp_path, run):
    (path := tmp_path / "run.csv").write_text(text(cells(run, "u_{}", "y_{}")))
    pace("inspect", path).refused("--target", "u_hip")
    assert_same(read_recording(path, ReadOptions(target=["u_*"], position=["y_*"])), run)
    one_by_one = ReadOptions(target=["u_knee", "u_hip"], position=["y_knee", "y_hip"])
    assert_unnamed(read_recording(path, one_by_one), run, [2, 0])


def test_two_files_of_lists_go_by_their_own_names_and_times(pace, tmp_path, run):
    (folder := tmp_path / "run").mkdir()
    sent = {"stamp": run["time"][::2], "name": [run["joints"][::-1]] * 100, "positions": run["target"][::2, ::-1]}
    table(folder / "joint_commands.csv", sent)
    table(
        folder / "joint_states.csv", {"stamp": run["time"], "name": [run["joints"]] * 200, "position": run["position"]}
    )
    assert_same(read_recording(folder), run | {"target": np.repeat(run["target"][::2], 2, axis=0)})
    table(folder / "joint_commands.csv", sent | {"stamp": sent["stamp"] + 1e9})
    pace("inspect", folder).refused("one clock")
    (folder / "joint_commands.csv").rename(folder / "other.csv")
    pace("inspect", folder).refused("other.csv", "commands")


def test_quoted_cell_may_hold_line_breaks_and_one_that_is_never_closed_is_refused(pace, tmp_path, run):
    rows = [[*row, "note" if at == 0 else '"warm,\n\n# motor"' * (at % 50 == 1)] for at, row in enumerate(cells(run))]
    (tmp_path / "run.csv").write_text(text(rows).rstrip("\n"))
    assert_same(read_recording(tmp_path / "run.csv"), run)
    rows[60][-1] = '"open'
    (tmp_path / "run.csv").write_text(text(rows))
    pace("inspect", "run.csv").refused("quote")


def test_turns_and_counts_are_converted_and_counts_are_not_called_degrees(pace, tmp_path, run):
    turns = run | {key: run[key] / (2 * np.pi) for key in ("target", "position")}
    (tmp_path / "run.csv").write_text(text(cells(turns, "{}_target [rev]", "{}_position (turns)")))
    assert_same(read_recording(tmp_path / "run.csv"), run, atol=1e-12)
    counts = run | {key: np.round(2048 + 4096 * turns[key]) for key in ("target", "position")}
    (tmp_path / "run.csv").write_text(text(cells(counts)))
    (ran := pace("inspect", "run.csv")).refused("encoder counts", "--angle-unit counts:")
    assert "deg" not in ran.err
    pace("inspect", "run.csv", "--angle-unit", "counts").refused("counts:4096:2048")
    assert_same(
        read_recording(tmp_path / "run.csv", ReadOptions(angle_unit="counts:4096:2048")), run, atol=np.pi / 4096
    )


@pytest.mark.parametrize(
    "source",
    [
        "plotjuggler/run.csv",
        "introspection_bag/run",
        "two_tables_of_lists",
        *(f"other_containers/run.{each}" for each in ("mat", "h5", "parquet")),
    ],
)
def test_shared_files_hold_the_run_that_plain_libraries_read(data, source):
    with h5py.File(data / "faults/other_containers/run.h5") as file:
        recording = read_recording(data / "faults" / source)
        for key in ("target", "position"):
            np.testing.assert_allclose(getattr(recording, key), file[key], atol=1e-5)
