"""CSV as people and spreadsheets write it."""

import numpy as np
import pytest

from pace.record import read_recording
from support import messes
from support.recordings import assert_same, said, warnings
from support.tables import cells, text, write_csv


@pytest.fixture
def read(tmp_path):
    def saved(content, encoding="utf-8"):
        (tmp_path / "run.csv").write_bytes(content.encode(encoding))
        return read_recording(tmp_path / "run.csv")

    return saved


def mapped(change, rows):
    return [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


def commas(rows):
    return mapped(lambda cell: cell.replace(".", ","), rows)


def quoted(rows):
    return [[f'"{cell}"' for cell in row] for row in rows]


LAYOUTS = {
    "comma": text,
    "semicolon": lambda rows: text(rows, ";"),
    "tab": lambda rows: text(rows, "\t"),
    "space": lambda rows: "# " + text(rows, " "),
    "padded": lambda rows: text(rows, " , "),
    "windows": lambda rows: text(rows, end="\r\n"),
    "old mac": lambda rows: text(rows, end="\r"),
    "no last line end": lambda rows: text(rows).rstrip(),
    "decimal comma": lambda rows: text(commas(rows), ";"),
    "decimal comma with tabs": lambda rows: text(commas(rows), "\t"),
    "quoted decimal comma": lambda rows: text(quoted(commas(rows))),
    "exponents": lambda rows: text(mapped(lambda cell: f"{float(cell):.17E}", rows)),
    "typographic minus": lambda rows: text(mapped(lambda cell: cell.replace("-", "−"), rows)),
    "title": lambda rows: "Leg test; run 3, time and position\nsep=,\n,,,\n\n" + text(rows),
    "empty rows": lambda rows: text(rows[:1]) + "\n" + text(rows[1:50]) + ",,,,,,\n  \n" + text(rows[50:]) + "\n\n",
    "repeated header": lambda rows: text(rows[:50] + rows[:1] + rows[50:]),
    "any column order": lambda rows: text([[row[at] for at in (5, 1, 0, 6, 3, 4, 2)] for row in rows]),
    "other columns": lambda rows: text(
        [["", *rows[0], "hip_temperature", "note", ""]] + [["7", *row, "1.5", '"a, b"', ""] for row in rows[1:]]
    ),
    "empty gains": lambda rows: text([[*rows[0], "kp", "holdout"]] + [[*row, "", ""] for row in rows[1:]]),
    "comments": lambda rows: text(rows[:50]) + "# paused; resumed\n### part 2\n" + text(rows[50:]),
    "row of dashes for units": lambda rows: text([rows[0], ["-"] * 7, *rows[1:]]),
    "row of units": lambda rows: text([rows[0], ["s"] + ["rad"] * 6, *rows[1:]]),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_changes_nothing(read, run, layout):
    recording = read(layout(cells(run)))
    assert_same(recording, run)
    assert not recording.notices


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encoding_changes_nothing(read, run, encoding):
    named = run | {"joints": np.array(["hüfte", "thigh", "knee"])}
    assert_same(read(text(cells(named)), encoding), named)


@pytest.mark.parametrize(
    ("target", "position", "time"),
    [
        ("target_{}", "position_{}", "t"),
        ("{}.cmd", "{}.pos", "timestamp"),
        ("q_des_{}", "q_{}", "Time (s)"),
        ("{} Target [rad]", "{} Measured [rad]", "TIME"),
        ("des_dof_pos[{}]", "dof_pos[{}]", "time_s"),
        ("{}_setpoint", "{}", "stamp"),
        ("{}TargetPosition", "{}Position", "time"),
        ("/joint_commands/{}/position", "/joint_states/{}/position", "__time"),
    ],
)
def test_headings_are_understood(read, run, target, position, time):
    assert_same(read(text(cells(run, target, position, time))), run)


def test_numbered_columns_go_by_number_and_name_no_joints(read):
    values = np.linspace(0, 1, 20)[:, None] * 0.01 + np.arange(12) / 10
    run = {"time": np.arange(20) / 100, "target": values, "position": values, "joints": range(12)}
    rows = np.array(cells(run, "q_des{}", "q{}"))
    recording = read(text(rows[:, np.argsort(rows[0])]))
    np.testing.assert_array_equal(recording.position, values)
    assert not recording.named


def test_one_row_for_each_joint_reads_in_any_order_and_case(read, run):
    rows = [["time", "joint", "target", "position"]] + [
        [str(time), joint.upper() if row % 2 else joint, str(run["target"][row, at]), str(run["position"][row, at])]
        for row, time in enumerate(run["time"])
        for at, joint in list(enumerate(run["joints"]))[:: -1 if row % 3 else 1]
    ]
    assert_same(read(text(rows)), run)


def test_gains_and_units_in_the_headings_are_used(read, run):
    scaled = run | {"time": run["time"] * 1e3} | {key: np.degrees(run[key]) for key in ("target", "position")}
    rows = cells(scaled, "{}_target (deg)", "{}_position_deg", "time [ms]")
    gains = ["kp", "knee_kd", "hip_kd", "thigh_kd"]
    recording = read(text([rows[0] + gains] + [[*row, "25", "0.3", "0.1", "0.2"] for row in rows[1:]]))
    assert_same(recording, run, atol=1e-12)
    assert (recording.kp[0].tolist(), recording.kd[0].tolist()) == ([25, 25, 25], [0.1, 0.2, 0.3])


def test_empty_cells_of_the_holdout_column_hold_nothing_out(read, run):
    header, *rows = cells(run)
    recording = read(text([[*header, "holdout"]] + [[*row, "TRUE" * (at >= 150)] for at, row in enumerate(rows)]))
    np.testing.assert_array_equal(recording.holdout, np.arange(200) >= 150)


def test_dates_serve_as_time(read, run):
    rows = cells(run)
    for row in rows[1:]:
        row[0] = f"2025-05-09 18:01:{float(row[0]):09.6f}"
    assert_same(read(text(rows)), run)


def test_commands_on_rows_of_their_own_are_held(read, run):
    header, *rows = cells(run)
    lines = [[row[0], "", "", "", *row[4:]] for row in rows]
    lines += [[str(float(row[0]) - 0.001), *row[1:4], "", "", ""] for row in rows[::4]]
    recording = read(text([header, *sorted(lines, key=lambda row: float(row[0]))]))
    assert_same(recording, run | {"target": np.repeat(run["target"][::4], 4, axis=0)})
    np.testing.assert_allclose(recording.commands.time, run["time"][::4] - 0.001)


@pytest.mark.parametrize("missing", [8, 50])
def test_cut_last_line_is_left_out_and_reported(read, run, missing):
    recording = read(text(cells(run))[:-missing])
    assert_same(recording, messes.rows(run, slice(199)))
    assert "line 201" in said(recording, "lost_data")


def with_cell(rows, row, column, cell):
    rows[row][column] = cell
    return text(rows)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: with_cell(rows, 7, 4, "oops"), ["line 8", "'oops'", "hip_position"]),
        (lambda rows: with_cell(rows, 7, 0, "#VALUE!"), ["line 8", "#VALUE!"]),
        (lambda rows: with_cell(rows, 7, 0, ""), ["line 8 has no time"]),
        (lambda rows: with_cell(rows, 7, 4, ""), ["NaN", "sample 6", "hip"]),
        (lambda rows: with_cell(rows, 7, 4, '"0,5"'), ["line 8", "decimal point"]),
        (lambda rows: with_cell(rows, 0, 4, "HIP_target"), ["'hip_target' and 'HIP_target'"]),
        (lambda rows: with_cell(rows, 0, 4, "hip_torque"), ["'hip_target' has no column of positions"]),
        (lambda rows: with_cell(rows, 0, 4, "hip_position_deg"), ["only some", "degrees"]),
        (lambda rows: text(commas(rows)), ["14 cells under 7 headings", "semicolons"]),
        (lambda rows: text([*rows[:9], rows[9][:3], *rows[10:]]), ["line 10 has 3 cells"]),
        (lambda rows: text([row[:1] + row[4:] for row in rows]), ["no target column", "--target", "hip_position"]),
        (lambda rows: text(rows[1:]), ["no header row", "FL_hip_target"]),
        (lambda rows: text(rows[:1]), ["no rows"]),
    ],
)
def test_table_that_could_be_misread_is_refused_with_the_place(pace, tmp_path, run, spoil, words):
    (tmp_path / "run.csv").write_text(spoil(cells(run)))
    pace("inspect", "run.csv").refused("run.csv", *words)


def test_spreadsheet_in_capitals_fits_like_its_twin(read, leg, assert_fits_like_its_twin):
    rows = commas([[row[at].upper() for at in (6, 2, 0, 5, 1, 3, 4)] for row in cells(leg.arrays)])
    recording = read("Messung 3\n\n" + text(rows, ";", "\r\n"), "utf-8-sig")
    assert recording.joints == ("KNEE", "THIGH", "HIP") and not warnings(recording)
    assert_fits_like_its_twin(recording, order=[2, 1, 0])


def test_workbook_is_refused_with_the_way_out(pace, tmp_path, run):
    pace("inspect", write_csv(tmp_path / "run.xlsx", run)).refused("save the sheet as CSV")
