"""Faults are marked afresh after an edit, and a column that is left out leaves no trace."""

from dataclasses import replace

import numpy as np
import pytest

from pace.errors import Notice
from pace.record import read_recording
from pace.record.clean.faults import mark_faults
from pace.record.columns import name_columns
from support import messes
from support.cases import codes
from support.recordings import said, warnings


def test_marking_twice_changes_nothing(leg):
    run = messes.doubled_rows(messes.gap(messes.spikes(messes.stale_rows(leg.arrays))))
    once = read_recording(leg.variant("messy.npz", **run))
    twice = mark_faults(once)
    assert warnings(once) >= {"duplicates", "gap", "spike", "stale"} and once.commands is not None
    assert (twice.notices, twice.restarts) == (once.notices, once.restarts)
    for name in ("trusted", "scored", "holdout"):
        np.testing.assert_array_equal(getattr(twice, name), getattr(once, name))
    np.testing.assert_array_equal(twice.commands.target, once.commands.target)


def test_mended_recording_loses_its_marks_and_keeps_its_other_notices(leg):
    held, note = leg.arrays["time"] > 5, Notice("clock", "from another source")
    messy = read_recording(leg.variant("messy.npz", **messes.stale_rows(leg.arrays), holdout=held))
    clean = {name: leg.arrays[name] for name in ("target", "position")}
    mended = mark_faults(replace(messy, **clean, notices=(*messy.notices, note)))
    assert mended.notices == (note,) and mended.commands is None and mended.trusted.all() and mended.scored.all()
    np.testing.assert_array_equal(mended.holdout, held)


@pytest.mark.parametrize("names", [["hip", "knee"], ["a", "-", "c"]], ids=["picked", "skipped"])
def test_column_that_is_left_out_costs_no_samples(leg, names):
    run = messes.spike_of_three_samples(messes.one_joint_at_half_rate(leg.arrays))
    kept = name_columns(read_recording(leg.variant("messy.npz", **run)), names)
    assert not kept.notices and kept.trusted.all() and kept.scored.all()


def test_notice_names_the_file_once_and_the_joint_by_its_new_name(leg):
    messy = read_recording(leg.variant("messy.npz", **messes.spike_of_three_samples(leg.arrays)))
    assert said(name_columns(messy, ["-", "b", "c"]), "spike").startswith("messy.npz: 3 samples have a spike in b ")


def test_inspect_is_silent_about_a_skipped_column(pace, data):
    run = data / "faults/stale_in_skipped_column/run.npz"
    assert "stale" in codes(pace("inspect", run, "--joints=hip,knee", "--json").json)
    assert "stale" not in codes(pace("inspect", run, "--joints=-,knee", "--json").json)


@pytest.mark.parametrize("junk", [np.nan, 4096.0], ids=["NaN", "counts"])
def test_skipped_column_may_hold_anything(pace, leg, junk):
    run = leg.variant("junk.npz", position=leg.arrays["position"] * [1, junk, 1])
    assert pace("inspect", run).status == 2
    assert pace("inspect", run, "--joints=a,-,c", "--json").json["samples"] == len(leg.arrays["time"])
