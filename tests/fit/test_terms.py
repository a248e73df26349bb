"""`--terms auto` on data from plain MuJoCo that has a further term."""

import numpy as np
import pytest

from pace.actuator.terms import PAPER_TERMS, families
from pace.fit.solver import jacobian
from pace.robot.load import DEMO_DYNAMICS
from support import models, truth
from support.cases import codes, make_case

FURTHER = truth.further_terms(np.random.default_rng(0), 3)
# In the air a link's centre shows only across its axis, and in part through its neighbours; a slow joint shows no fade.
SEEN = {"com_x": [], "com_z": [2], "torque_fade": [0], "mass_scale": [1, 2]}
TWO_KDS = np.where(np.arange(800) % 400 < 200, 0.4, 0.9)[:, None]


def fit(pace, case, *more):
    return pace("fit", case.file, *case.flags, "--out", "out", "--json", *more).json


def assert_found(result, hidden):
    for name, value in hidden.items():
        found, seen = np.atleast_1d(result["parameters"][name]["value"]), SEEN.get(name, slice(None))
        size = np.abs(np.subtract(value, name.endswith("scale"))).max()
        np.testing.assert_allclose(found[seen], np.atleast_1d(value)[seen], atol=0.15 * size, err_msg=name)


@pytest.mark.parametrize("family", FURTHER)
def test_auto_adds_the_term_that_the_data_has_and_no_other(pace, tmp_path, family):
    more = {"kd_scale": {"kd": TWO_KDS}, "backlash": {"rate": 400}}.get(family, {})
    case = make_case(tmp_path, dynamics=FURTHER[family], seconds=4, **more)
    result = fit(pace, case)
    assert set(families(result["terms"])) - set(PAPER_TERMS) == {family}
    assert result["rms"]["train"] < 2.1e-4 < result["made_from"]["bought"][family]
    assert_found(result, FURTHER[family])


def test_filter_and_gain_scales_are_found_together_though_they_look_like_a_torque_delay(pace, tmp_path):
    hidden = FURTHER["velocity_filter"] | FURTHER["kd_scale"] | FURTHER["torque_scale"]
    result = fit(pace, make_case(tmp_path, dynamics=hidden, kd=TWO_KDS, seconds=4))
    assert (set(result["terms"]), result["delay_position"]) == ({*PAPER_TERMS, *hidden}, "command")
    assert_found(result, hidden)


def test_named_terms_are_fitted_from_nothing_and_an_earlier_fit_saves_work(pace, tmp_path):
    hidden = FURTHER["backlash"] | FURTHER["joint_delay"]
    case = make_case(tmp_path, dynamics=hidden, seconds=3)
    first = fit(pace, case, "--terms", terms := "paper,backlash,joint_delay")
    assert_found(first, hidden)
    assert first["parameters"]["delay"]["value"] == pytest.approx(case.truth["delay"], abs=1e-4)
    again = pace(
        "fit", case.file, *case.flags, "--terms", terms, "--start-from", "out", "--out", "again", "--json"
    ).json
    assert again["terms"] == first["terms"] and again["replays"] < 0.8 * first["replays"]
    assert pace("compare", "out", "again", "--json").json["drifted"] == []
    pace("fit", case.file, *case.flags, "--start-from", "out", "--out", "out").refused("is an input")


@pytest.mark.parametrize("cause", ["torque_scale", "mass_scale"])
def test_known_mass_on_the_foot_tells_weak_drives_from_heavy_links(pace, tmp_path, cause):
    hidden = {cause: np.full(3, 0.8 if cause == "torque_scale" else 1.25)}
    xml = models.mjcf(models.leg()).replace("</body>", '<body name="foot" pos="0 0 -0.2"/></body>', 1)
    bare = make_case(tmp_path, xml, dynamics=hidden, seconds=4, rate=400)
    loaded = make_case(
        tmp_path, xml, "loaded", dynamics=hidden | {"payload": [("foot", [0, 0, 0], 0.4)]}, seconds=4, rate=400
    )
    unsure = fit(pace, bare)
    (message,) = [each["message"] for each in unsure["warnings"] if each["code"] == "ambiguous"]
    assert ("25% stronger" if "torque_scale" in unsure["terms"] else "20% weaker") in message and "--loaded" in message
    sure = fit(pace, bare, "--loaded", loaded.file, "--payload", "foot=0.4")
    assert set(sure["terms"]) - set(PAPER_TERMS) == {cause} and "ambiguous" not in codes(sure)
    assert_found(sure, hidden)
    flags = [*bare.flags, "--dynamics", "out", "--json"]
    assert pace("validate", loaded.file, *flags, "--payload", "foot=0.4").json["rms"] < 2.2e-4


def test_payload_travels_in_the_recording(pace):
    for out in ("bag", "run.npz"):
        assert pace("excite", "--robot", "demo", "--sim", "--payload", 0.5, "--duration", 1, "--out", out).status == 0
        flags = ["--robot", "demo", "--dynamics", DEMO_DYNAMICS, "--json"]
        assert (
            pace("validate", out, *flags).json["rms"]
            < 5e-4
            < pace("validate", out, *flags, "--payload", 0.1).json["rms"]
        )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--payload", "0.5"], "go together"),
        (["--loaded", "RUN", "--payload", "0.5"], "no feet"),
        (["--loaded", "RUN", "--payload", "knee_lnk=0.5"], "did you mean 'knee_link'"),
        (["--loaded", "RUN", "--payload", "knee_link=-1"], "more than 0"),
        (["--terms", "paper,stribek"], "did you mean 'stribeck'"),
        (["--population", "1"], "--population is 1"),
        (["--ray", "somewhere"], "HOST:PORT"),
    ],
    ids=str,
)
def test_bad_flag_is_named(pace, leg, flags, words):
    pace("fit", leg.file, *leg.flags, "--out", "out", *(leg.file if each == "RUN" else each for each in flags)).refused(
        words
    )


@pytest.mark.parametrize("family", [None, "torque_offset", "load_friction"])
def test_long_recording_is_screened_on_a_subsample_and_fitted_on_all_of_it(pace, tmp_path, monkeypatch, family):
    """Each joint moves for only a third of the time, so a subsample of any one stretch would miss two."""
    monkeypatch.setattr(jacobian, "MANY_SAMPLES", 0)
    _, chirp = truth.chirp(3, seconds=6, rate=200)
    eased = np.sin(np.linspace(0, np.pi, len(chirp)))[:, None] ** 0.5 * (chirp - chirp[0])
    target = np.vstack([chirp[0] + eased * moving for moving in np.eye(3)])
    case = make_case(tmp_path, dynamics=FURTHER.get(family), target=target)
    chosen = fit(pace, case)
    assert set(families(chosen["terms"])) - set(PAPER_TERMS) == {family} - {None}
    assert_found(chosen, FURTHER.get(family, {}))
    named = fit(pace, case, "--terms", ",".join(chosen["terms"]))
    monkeypatch.setattr(jacobian, "MANY_SAMPLES", np.inf)
    on_all = fit(pace, case, "--terms", ",".join(chosen["terms"]))
    for name in ("armature", "damping", "friction"):
        found = chosen["parameters"][name]
        assert ((found["low"] <= case.truth[name]) & (case.truth[name] <= found["high"])).all(), name
        widths = [
            np.subtract(each["parameters"][name]["high"], each["parameters"][name]["low"]) for each in (named, on_all)
        ]
        assert (widths[0] < 1.2 * widths[1]).all(), name  # a subsample's would be √2 times as wide


def test_term_that_shows_only_in_the_last_seconds_of_a_long_chirp_is_found(pace, tmp_path):
    hidden = truth.further_terms(np.random.default_rng(1), 3)["torque_fade"]
    case = make_case(tmp_path, seed=1, dynamics=hidden, delay_position="torque", seconds=20, rate=400, noise=5e-4)
    result = fit(pace, case)
    assert "torque_fade" in result["terms"] and result["rms"]["train"] < 5.2e-4
