import ast
import io
import json
import sys
from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from pace.evaluate.staircase import evidence
from pace.evaluate.staircase.log import read_log
from pace.evaluate.staircase.plan import Staircase
from pace.evaluate.staircase.study import Entrant, Level, Study
from pace.policy.policy import DEMO_POLICY
from support.trials import PUBLISHED, sheet

BLIND = [
    "run",
    "steady",
    "shaky",
    "--task",
    "gap",
    "--levels",
    "narrow,wide",
    "--success",
    "it crosses",
    "--out",
    "run",
]


@pytest.fixture
def press(pace, monkeypatch):
    def run(keys, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        return pace("staircase", *arguments)

    return run


def report(pace, tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return pace("staircase", "report", "t.csv", "--json")


def test_published_study_is_reproduced(pace, tmp_path):
    found = report(pace, tmp_path, sheet()).json
    tiers = [level["tiers"] for level in found["levels"]]
    assert tiers == [[["A"], ["B", "C", "D"]], [["A"], ["B"], ["C", "D"]], [["A"], ["B"]], [["A"], ["B"]]]
    first, last = found["levels"][0]["policies"][0], found["levels"][3]["policies"][1]
    assert [first["low"], first["high"], last["low"], last["high"]] == pytest.approx(
        [0.8950, 0.9965, 0.0185, 0.2132], abs=5e-5
    )
    assert (found["hardest_informative_level"], found["boundaries"]) == ("4", {"A": "4", "B": "2", "C": "1", "D": "1"})
    assert found["levels"][0]["policies"][3]["entropy"] == 1


def test_wilson_is_scipys():
    for trials, share in product((1, 7, 50), (0, 0.3, 1)):
        expected = binomtest(successes := round(share * trials), trials).proportion_ci(method="wilson")
        assert evidence.wilson(successes, trials) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("separator", "words", "encoding", "head"),
    [
        (";", ("Yes", "no"), "utf-8-sig", "sep=;\r\n"),
        ("\t", ("PASS", "FAIL"), "utf-16", "Gaps\n\n"),
        (" | ", ("1,0", "0,0"), "cp1252", ""),
    ],
)
def test_sheet_is_read_as_people_save_it_in_any_order_of_rows(pace, tmp_path, separator, words, encoding, head):
    rows = sheet(separator, words).splitlines()
    text = head + "\r\n".join([rows[0].title(), *rows[:0:-1], separator * 2, ""])
    levels = report(pace, tmp_path, text, encoding).json["levels"]
    assert {
        each["level"]: {one["policy"]: (one["successes"], one["trials"]) for one in each["policies"]} for each in levels
    } == PUBLISHED
    assert [each["level"] for each in levels] == list(PUBLISHED)


def sheet_of(successes):
    rows = ((level, policy, int(k < count)) for level, count in successes.items() for policy in "ab" for k in range(10))
    return "level;policy;success\n" + "".join(";".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "levels",
    [
        ("mu 0.8", "mu 0.5", "mu 0.3"),
        ("500 g", "1,000 g", "2,000 g"),
        ("500 g", "1.000 g", "2.000 g"),
        ("900 g", "1 200 g", "10 000 g"),
        ("1,250 m", "1,5 m", "2 m"),
        ("0.5 m", "1.250 m", "2 m"),
    ],
    ids=str,
)
def test_numbered_levels_come_out_easiest_first_from_any_order_of_rows(pace, tmp_path, levels):
    successes = dict(zip(levels, (10, 6, 1), strict=True))
    found = report(pace, tmp_path, sheet_of({levels[at]: successes[levels[at]] for at in (1, 2, 0)})).json
    assert tuple(each["level"] for each in found["levels"]) == levels


@pytest.mark.parametrize(
    "successes", [{"ice": 2, "grass": 9}, {"1 Hz": 3, "2 Hz": 10, "3 Hz": 1}, {"mu 0.3": 5, "mu 0.8": 7}]
)
def test_order_that_the_rates_put_in_doubt_is_asked_for(pace, tmp_path, successes):
    report(pace, tmp_path, sheet_of(successes)).refused("--order")
    (tmp_path / "own.csv").write_text(sheet_of(successes))
    found = pace("staircase", "report", "own.csv", "--order", " < ".join(reversed(successes)), "--json").json
    assert [each["level"] for each in found["levels"]] == list(reversed(successes))


@pytest.mark.parametrize(("name", "hardest"), [("levels_that_fall", "mu 0.3"), ("levels_with_commas", "2,000 g")])
def test_winner_is_that_of_the_level_that_is_truly_hardest(pace, data, name, hardest):
    shown = pace("staircase", "report", data / "faults" / name / "sheet.csv").out
    assert f"level is {hardest}. There new is the best" in shown


@pytest.mark.parametrize(
    ("names", "order"), [(["10 cm", "7,5 cm"], [1, 0]), (["low", "high"], [0, 1]), (["L10", "L9"], [1, 0])]
)
def test_levels_go_by_their_numbers_or_else_by_their_rows(pace, tmp_path, names, order):
    text = "success;level;policy\n" + "".join(f"1;{name};{policy}\n" for name in names for policy in "ab")
    assert [each["level"] for each in report(pace, tmp_path, text).json["levels"]] == [names[at] for at in order]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("level,policy,success\n1,a,1\n\n1,b,maybe\n", "row 4 has the unknown outcome 'maybe'"),
        ("level,policy,success\n1,a,1\n1,,0\n", "row 3 has no policy"),
        ("level,policy,success\n1,a,1\n1,b,0\n2,a,1\n", "'b' is missing from level '2'"),
        ("level,policy,success\n1,a,1\n1,b,0\n1,c,1\n2,a,1\n2,b,1\n", "'c' is missing from level '2'"),
        ("level,policy\n1,a\n", "no success column"),
        ("level,policy,success\n", "no trials"),
        ('{"version": 2}\n', "upgrade PACE"),
    ],
)
def test_bad_sheet_is_refused_with_its_row_or_cause(pace, tmp_path, text, words):
    report(pace, tmp_path, text).refused(words)


@pytest.mark.parametrize("count", [2, 4])
def test_sequential_rule_seldom_separates_equal_policies_however_long_one_peeks(count):
    """Exactly, for the worst case, in which every round has one success and one failure."""
    chances, separated, bets = {0: 1.0}, 0.0, count * (count - 1)
    for rounds in range(1, 201):
        chances = {wins: (chances.get(wins, 0) + chances.get(wins - 1, 0)) / 2 for wins in range(rounds + 1)}
        for wins in [each for each in chances if evidence.wealth(each, rounds - each) >= bets / 0.05]:
            separated += chances.pop(wins)
    assert 0.02 < bets * separated <= 0.05
    assert [bool(evidence.beats({"a": [True] * n, "b": [False] * n}, "sequential")) for n in (6, 7)] == [False, True]


def climb(rates, start, rule="sequential", seed=0):
    """Who ran at which level, in order, and how often."""
    levels = [Level(name=str(at), success="", timeout=1) for at in range(len(next(iter(rates.values()))))]
    settings = {"start": start, "budget": 30, "rule": rule, "simulated": True, "seed": seed}
    plan = Staircase(Study(task="", levels=levels, policies=[Entrant(name=name) for name in rates], **settings))
    random, counts = np.random.default_rng(seed), {}
    while turn := plan.turn:
        own = counts.setdefault(at := int(turn.level.name), {})
        own[turn.policy] = own.get(turn.policy, 0) + 1
        plan.hear(random.random() < rates[turn.policy][at])
    return counts


def test_it_steps_down_from_the_floor_and_up_from_the_ceiling_and_stops_at_separation():
    rates = {"a": [1, 1, 1, 0, 0], "b": [1, 1, 0, 0, 0]}
    assert climb(rates, 4) == {4: {"a": 8, "b": 8}, 3: {"a": 8, "b": 8}, 2: {"a": 7, "b": 7}}
    assert list(climb(rates, 0)) == [0, 1, 2, 3] and climb(rates, 2, "wilson")[2] == {"a": 4, "b": 4}


def test_tie_spends_the_budget_and_the_beaten_are_dropped_but_for_a_reference():
    counts = climb({"a": [1, 1, 1], "b": [1, 0.4, 0], "c": [0, 0, 0], "d": [0, 0, 0]}, 0)
    assert set(counts[0]) == set("abcd") and set(counts[1]) == set(counts[2]) == {"a", "b"}
    assert climb({"a": [0.5, 0], "b": [0.5, 0]}, 0) == {0: {"a": 30, "b": 30}, 1: {"a": 8, "b": 8}}
    assert set(climb({"a": [1, 1], "b": [0.3, 0], "c": [0, 0]}, 0)[1]) == {"a", "b"}


def test_blind_run_hides_names_undoes_survives_a_crash_and_reveals_at_the_end(pace, press, tmp_path):
    first = press("sxfsus", *BLIND, "--budget", 3)
    log = tmp_path / "run/trials.jsonl"
    assert [each.success for each in read_log(log).trials] == [
        True,
        False,
        True,
    ] and "it crosses, within 30 s" in first.err
    with log.open("a") as file:
        file.write('{"event": "trial", "lev')
    midway = pace("staircase", "report", "run")
    assert "cut off" in midway.err and "Next: run" in midway.out
    assert not any(
        name in text
        for name in ("steady", "shaky")
        for text in (
            first.out,
            first.err,
            midway.out,
            (tmp_path / "staircase.html").read_text().rpartition('id="plots"')[2][:3000],
        )
    )
    press("", *BLIND, "--budget", 4).refused("other budget")
    last = press("fsf" + "f" * 6 + "use", *BLIND, "--budget", 3)
    assert "steady" in last.out and "steady" not in last.err and (tmp_path / "run/report.html").exists()
    assert [each.success for each in read_log(log).trials[-2:]] == [False, True] and len(read_log(log).trials) == 12


def test_order_and_labels_are_shuffled():
    names = ["a", "b", "c"]
    settings = {
        "task": "",
        "levels": [Level(name="1", success="", timeout=1)],
        "start": 0,
        "budget": 9,
        "rule": "wilson",
    }
    studies = [
        Study(**settings, policies=[Entrant(name=name) for name in names], simulated=False, seed=seed)
        for seed in range(40)
    ]
    assert {each.labels["a"] for each in studies} == set("ABC")
    assert len({tuple(studies[0].shuffled(names, str(number))) for number in range(40)}) == 6


def test_launch_gets_an_anonymous_copy_with_its_ladder_and_the_level_as_one_word(press, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name / "policy.ladder").mkdir(parents=True)
        (tmp_path / name / "policy.onnx").write_text(name)
        (tmp_path / name / "policy.ladder/sil.json").write_text(name)
    command = (
        f'{sys.executable} -c \'import sys; print(sys.argv[1:], file=open("seen", "a"))\' policy:={{policy}} {{level}}'
    )
    flags = ["--task", "gap", "--levels", "a; $(b)", "--success", "x", "--launch", command, "--out", "run"]
    assert press("sgsgf", "run", "old", "new", *flags).status == 0
    trials, seen = read_log(tmp_path / "run").trials, (tmp_path / "seen").read_text().splitlines()
    for trial, (policy, level) in zip(trials, map(ast.literal_eval, seen), strict=True):
        copy = tmp_path / policy.removeprefix("policy:=")
        assert copy.read_text() == (copy.with_suffix(".ladder") / "sil.json").read_text() == trial.policy
        assert copy.stem in "AB" and level == "a; $(b)"
    assert len(trials) == 2


@pytest.mark.parametrize(("task", "levels"), [("speed", "0.5,3"), ("push", "0.2,6"), ("step", "0.01,0.3")])
def test_simulation_runs_by_itself_and_is_set_beside_real_trials(pace, tmp_path, task, levels):
    flags = [
        "--task",
        task,
        "--levels",
        levels,
        "--timeout",
        5 if task == "step" else 2.5,
        "--sim",
        "--out",
        "sim",
        "--json",
    ]
    found = pace("staircase", "run", f"a={DEMO_POLICY}", "b=demo", *flags).json
    assert [each["finding"] for each in found["levels"]] == ["too easy", "too hard"] and found["simulated"]
    (tmp_path / "real.csv").write_text(
        f"level,policy,success\n{levels.partition(',')[0]}0,a,0\n{levels.partition(',')[0]},b,1\n"
    )
    (level,) = pace("staircase", "report", "real.csv", "--simulated", "sim", "--json").json["levels"]
    assert (level["policies"][0]["rate"], level["policies"][0]["simulated"]["trials"]) == (0, 8)
    assert json.loads((tmp_path / "sim/trials.jsonl").read_text().splitlines()[0])["version"] == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["a", "--task", "speed", "--levels", "1"], "two policies"),
        (["a", "a", "--task", "speed", "--levels", "1"], "named twice"),
        (["a", "b", "--task", "speed", "--levels", "2,1"], "easiest to the hardest"),
        (["a", "b", "--task", "gap", "--levels", "1"], "--success"),
        (["a", "b", "--task", "speed", "--levels", "1", "--sim"], "a does not exist"),
        (["a", "b.onnx", "--task", "speed", "--levels", "1"], "b.onnx does not exist"),
        (["a", "b", "--task", "speed", "--levels", "1,2,3", "--timeout", "1,2"], "--timeout has 2"),
        (["a", "b", "--task", "speed", "--levels", "1", "--launch", "true"], "{policy}"),
    ],
    ids=str,
)
def test_bad_study_is_refused_before_anything_is_written(pace, tmp_path, flags, words):
    pace("staircase", "run", *flags, "--out", "run").refused(words)
    assert not (tmp_path / "run").exists()
