import json

import numpy as np
import pytest

from support import models
from support.cases import codes, make_case


def written(folder, name, joints=("a", "b"), **terms):
    parameters = {
        term: {"value": value, "low": np.subtract(value, reach).tolist(), "high": np.add(value, reach).tolist()}
        for term, (value, reach) in terms.items()
    }
    content = {"joints": joints, "terms": list(terms), "parameters": parameters, "simulation": {"step": 0.0025}}
    (folder / name).write_text(json.dumps(content))
    return name


def drifted(found):
    return [(each["parameter"], each["joint"]) for each in found["drifted"]]


def test_worn_knee_is_found_and_nothing_else(pace, tmp_path):
    before = make_case(tmp_path, models.biped(), "before", noise=5e-4, seconds=4, rate=400)
    worn = before.truth | {"friction": before.truth["friction"] * [1, 1, 1, 1, 1, 1.3]}
    after = make_case(tmp_path, models.biped(), "after", seed=1, noise=5e-4, dynamics=worn, seconds=4, rate=400)
    for case in (before, after):
        assert pace("fit", case.file, *case.flags, "--out", case.file.stem).status == 0
    assert drifted(pace("compare", "before", "after", "--json").json) == [("friction", "right_knee")]
    shown = pace("compare", "before", "after").out
    assert "+30%" in shown and "1 of 25" in shown and (tmp_path / "drift.html").exists()


@pytest.mark.parametrize(("moved", "found"), [(0.0170, []), (0.0176, [("friction", "b")])])
def test_threshold_is_the_combined_interval_widened_for_the_number_of_parameters(pace, tmp_path, moved, found):
    """Three parameters: z = 2.394, and 2.394 / 1.96 · √2 · 0.01 = 0.01727. Joints are matched by name."""
    one = written(tmp_path, "1.json", friction=([0.1, 0.2], 0.01), delay=(0.005, 0.001))
    other = written(tmp_path, "2.json", ("b", "a"), friction=([0.2 + moved, 0.1], 0.01), delay=(0.005, 0.001))
    assert drifted(pace("compare", one, other, "--json").json) == found


def test_doubt_that_both_fits_share_does_not_hide_a_change(pace, tmp_path):
    one, other = (written(tmp_path, f"{value}.json", friction=([0.1, value], 0.1)) for value in (0.2, 0.25))
    assert drifted(pace("compare", one, other, "--json").json) == []
    for path in (tmp_path / one, tmp_path / other):
        content = json.loads(path.read_text())
        content["parameters"]["friction"]["repeatability"] = [0.01, 0.01]
        path.write_text(json.dumps(content))
    assert drifted(pace("compare", one, other, "--json").json) == [("friction", "b")]


def test_term_that_only_one_fit_has_counts_as_neutral_in_the_other(pace, tmp_path):
    one = written(tmp_path, "1.json", delay=(0.005, 1e-4))
    other = written(tmp_path, "2.json", delay=(0.008, 1e-4), torque_scale=([1.01, 0.8], 0.02))
    found = pace("compare", one, other, "--json").json
    assert set(drifted(found)) == {("delay", None), ("torque_scale", "b")} and "other_terms" in codes(found)
    pace("compare", one, written(tmp_path, "3.json", ("c",), delay=(0.005, 0))).refused("share no joint")
    pace("compare", one, other, "--out", one).refused("is an input")
