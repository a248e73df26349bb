"""The library names arguments, and each front end words them."""

import shlex

import pytest

from pace.core.advice import argument, as_flags, as_launch_arguments
from pace.errors import InputError
from pace.fit import fit
from pace.robot import load_robot


def test_python_is_told_of_its_argument_and_the_command_line_of_its_flag(pace, quick_leg):
    with pytest.raises(InputError, match=r"^`population` is 1"):
        fit(load_robot("demo"), [], population=1)
    flags = ("--robot", "demo", "--optimizer", "cma", "--population", 1)
    pace("fit", quick_leg.file, *flags).refused("--population is 1")


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("force", True, ["--force"]),
        ("linear_velocity", False, ["--no-linear-velocity"]),
        ("base_rpy", [-1.571, 0.0, 0.0], ["--base-rpy=-1.571,0,0"]),
        ("kp_scale", {"": 2.0}, ["--kp-scale", "2"]),
        ("zero", {"hip": 0.3, "knee": -1.0}, ["--zero", "hip=0.3,knee=-1"]),
        ("swap", [("a b", "$(c)`d`'\"")], ["--swap", "a b,$(c)`d`'\""]),
    ],
)
def test_argument_becomes_words_that_a_shell_keeps_as_they_are(name, value, words):
    assert shlex.split(as_flags(argument(name, value))) == words


def test_launch_file_gets_its_own_arguments_and_flags_for_the_rest():
    text = "add `skip=['sil', 'hil']`, give `dynamics`, or fit with `angle_unit='deg'`"
    assert (
        as_launch_arguments(text, ["skip", "dynamics"])
        == "add skip:=sil,hil, give dynamics:=, or fit with --angle-unit deg"
    )


@pytest.mark.parametrize(
    "text", ["joint '`id`' is unknown", "set `mount: clamped`", "`pace fit`", "`seed=(`", "`seed=os.x`"]
)
def test_other_text_between_backticks_stays(text):
    assert as_flags(text) == text
