"""Trimming, units, names and gains, through the commands."""

import numpy as np
import pytest

from pace.record import ReadOptions, read_recording
from support import bags, messes
from support.cases import codes
from support.recordings import assert_same, said
from support.tables import write_csv


def in_degrees(run):
    return run | {key: np.degrees(run[key]) for key in ("target", "position")}


def validate(pace, leg, file, *flags):
    return pace("validate", file, *leg.flags, "--json", *flags)


def test_inspect_prints_the_contract(pace, leg):
    summary = pace("inspect", leg.file, "--json").json
    expected = {"topics": {}, "joints": ["hip", "thigh", "knee"], "samples": 2400, "warnings": []}
    assert summary == expected | {"duration": pytest.approx(2399 / 400)}
    assert "2400 samples in 6.00 s, at 400.0 Hz" in pace("inspect", leg.file).out


def test_inspect_says_what_a_fit_will_need(pace, leg):
    bare = leg.variant("bare.npz", joints=None, kp=None)
    assert codes(pace("inspect", bare, "--json").json) == {"unnamed", "no_gains"}


def test_convert_writes_the_contracts_keys_with_the_flags_filled_in(pace, leg):
    flags = ["--joints", "a,-,c", "--kp", "1,2,3", "--kd", "0.5"]
    assert pace("convert", leg.variant("bare.npz", joints=None, kp=None, kd=None), "out.npz", *flags).status == 0
    with np.load("out.npz") as out:
        assert [out[key].tolist() for key in ("joints", "kp", "kd")] == [["a", "c"], [1, 3], [0.5, 0.5]]
        np.testing.assert_array_equal(out["time"], leg.arrays["time"])
        for key in ("target", "position"):
            np.testing.assert_array_equal(out[key], leg.arrays[key][:, [0, 2]])


@pytest.mark.parametrize("name", ["bag", "one.mcap"])
def test_recording_survives_a_trip_through_a_bag(pace, leg, run, name):
    kp, holdout = np.outer(np.where(run["time"] < 0.2, 20, 30), [1, 2, 3]), run["time"] > 0.4
    assert pace("convert", leg.variant("short.npz", **run | {"kp": kp, "holdout": holdout}), name).status == 0
    recording = read_recording(name)
    assert_same(recording, run)
    np.testing.assert_array_equal(recording.kp, kp)
    np.testing.assert_array_equal(recording.holdout, holdout)
    pace("convert", leg.file, name).refused("never overwritten")


def test_convert_never_adds_a_file_to_the_bag_that_it_reads(pace, tmp_path, run):
    bags.write_ros2(tmp_path / "bag", bags.commands(run) + bags.states(run))
    pace("convert", "bag", "bag/copy.mcap").refused("another folder")
    pace("convert", "bag", "copy.xlsx").refused("does not write .xlsx")


def test_start_and_end_count_from_the_first_sample(leg, tmp_path, run):
    bag = bags.write_mcap(tmp_path / "run.mcap", bags.commands(run) + bags.states(run))
    for file in (bag, write_csv(tmp_path / "run.csv", run | {"time": run["time"] + 1.75e9})):
        assert_same(read_recording(file, ReadOptions(start=0.099, end=0.301)), messes.rows(run, slice(40, 121)))


def test_trimmed_recording_leaves_out_bad_values_and_fits_like_its_twin(leg, assert_fits_like_its_twin):
    outside = (leg.arrays["time"] < 0.4) | (leg.arrays["time"] > 5.9)
    file = leg.variant("ends.npz", position=np.where(outside[:, None], np.nan, leg.arrays["position"]))
    assert_fits_like_its_twin(read_recording(file, ReadOptions(start=0.4, end=5.89)))


@pytest.mark.parametrize("flags", ["--start 3 --end 2", "--start -1", "--end 0", "--start nan", "--start 5.99"])
def test_trim_that_leaves_nothing_is_refused(pace, leg, flags):
    pace("inspect", leg.file, *flags.split()).refused("--start", "--end")


@pytest.mark.parametrize(("unit", "scale", "word"), [("ms", 1e3, "milli"), ("us", 1e6, "micro"), ("ns", 1e9, "nano")])
@pytest.mark.parametrize("origin", [0, 1_750_000_000])
def test_time_in_another_unit_names_the_flag_that_fixes_it(pace, leg, run, unit, scale, word, origin):
    file = leg.variant("unit.npz", **run | {"time": (run["time"] + origin) * scale})
    pace("inspect", file).refused(f"{word}seconds", f"--time-unit {unit}")
    assert_same(read_recording(file, ReadOptions(time_unit=unit)), run)


def test_time_that_may_count_samples_says_so(pace, leg):
    pace("inspect", leg.variant("counted.npz", time=np.arange(2400))).refused("counts the samples")


def test_wrong_unit_flag_names_the_right_one(pace, leg):
    pace("inspect", leg.file, "--time-unit", "ms").refused("--time-unit s")
    pace("inspect", leg.file, "--angle-unit", "grad").refused("rad, deg")


def test_degrees_name_the_flag_that_fixes_them(pace, leg, tmp_path, run):
    degrees = in_degrees(run)
    bag = bags.write_mcap(tmp_path / "run.mcap", bags.commands(degrees) + bags.states(degrees))
    for file in (bag, write_csv(tmp_path / "run.csv", degrees)):
        pace("convert", file, "out.npz").refused("degrees", "--angle-unit deg")
        assert_same(read_recording(file, ReadOptions(angle_unit="deg")), run, atol=1e-12)


def test_few_degrees_are_told_from_the_models_limits(pace, leg):
    slow = messes.rows(leg.arrays, slice(600))
    small = in_degrees(slow | {key: 0.3 * slow[key] for key in ("target", "position")})
    validate(pace, leg, leg.variant("small.npz", **small)).refused("outside its limits", "--angle-unit deg")


@pytest.mark.parametrize("key", ["target", "position"])
def test_degrees_on_one_side_only_are_refused_even_with_the_flag(pace, leg, key):
    file = leg.variant("mixed.npz", **{key: np.degrees(leg.arrays[key])})
    pace("inspect", file, "--angle-unit", "deg").refused(f"the {key}s of hip", "one unit")


def test_flag_that_contradicts_the_files_own_unit_is_reported(tmp_path, run):
    file = write_csv(tmp_path / "run.csv", run, target="{}_target_rad", position="{}_position_rad")
    assert "states rad" in said(read_recording(file, ReadOptions(angle_unit="deg")), "unit_mismatch")


def test_names_match_the_model_in_any_letter_case_and_are_never_reordered(pace, leg, run):
    expected = validate(pace, leg, leg.variant("short.npz", **run)).json["rms_by_joint"]
    file = leg.variant("capitals.npz", **run | {"joints": ["HIP", "Thigh", "KNEE"], "kp": None})
    assert validate(pace, leg, file, "--kp", "25").json["rms_by_joint"] == expected
    assert validate(pace, leg, file, "--joints", "knee,THIGH,hip", "--kp", "25,25,25").json["rms_by_joint"] == expected
    assert pace("convert", file, "out.npz", "--joints", "knee,thigh,hip").status == 0
    assert_same(read_recording("out.npz"), run)


def test_renaming_that_would_swap_joints_is_refused(pace, leg, run):
    file = leg.variant("suffixed.npz", **run | {"joints": ["hip_motor", "thigh_motor", "knee_motor"]})
    validate(pace, leg, file, "--joints", "knee,thigh,hip").refused("'hip_motor' to 'knee'")
    assert list(validate(pace, leg, file, "--joints", "hip,thigh,knee").json["rms_by_joint"]) == [
        "hip",
        "thigh",
        "knee",
    ]


def test_gains_that_disagree_are_shown_side_by_side_and_the_recordings_are_used(pace, leg, tmp_path, run):
    file = leg.variant("short.npz", **run)
    (tmp_path / "robot.yaml").write_text(
        f"model: {leg.model}\njoints:\n  hip: {{}}\n  thigh: {{}}\n  knee: {{kp: 40}}\n"
    )
    result = validate(pace, leg, file, "--robot", "robot.yaml", "--kp", "25,25,30", "--kd", "0.6").json
    (message,) = (each["message"] for each in result["warnings"] if each["code"] == "gain_mismatch")
    assert "kp of knee: recording 25 | --kp 30 | robot file 40" in message
    assert result["rms"] == validate(pace, leg, file).json["rms"]


def test_flags_fill_in_gains_that_the_logger_left_at_zero(pace, leg, run):
    unset = leg.variant("unset.npz", **run | {"kp": np.zeros(3), "kd": np.zeros(3)})
    result = validate(pace, leg, unset, "--kp", "25", "--kd", "0.6").json
    assert result["rms"] == validate(pace, leg, leg.variant("short.npz", **run)).json["rms"]
