"""Whatever a user calls things, it stays text in every export."""

import ast
import json
import random
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import mujoco
import pytest

from pace.dynamics import Cause, Dynamics, Verdict
from pace.export import cost, export
from pace.robot import load_robot
from support import models

IN_XML = [*"\"'\\#.*+?()[]{}|^$<>&-%; é\u2028\u202e", '"""', "'''", "--", "---", "-->", "]]>", "\\N", "{{ 1 }}", "{%"]
IN_XML += ["coding: abs14", "coding=utf-7", "+AAo-", "<!--"]
ANYWHERE = [*IN_XML, *"\n\r\t\0\f\x1b\x85\ud800\ufffe\uffff", "\nimport os\n", "\r1/0"]


def text(rng, pieces):
    return "".join(rng.sample(pieces, len(pieces)))


def shape(source):
    """Python's tree with the strings left out, and the strings."""
    tree, strings = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append(node.value)
            node.value = ""
    return ast.dump(tree), strings


def written(folder, to, joint, words):
    """The export of one joint, with `words()` wherever else a user's text can stand."""
    body = models.link("j", (0, 0, 0), models.Y, 1.0, (0, 0, -0.2)).replace('name="j"', f"name={quoteattr(joint)}")
    (folder / "model.xml").write_text(models.mjcf(body), encoding="utf-8")
    robot = replace(load_robot(folder / "model.xml"), name=words(), firmware=words())
    cause = Cause(code="zero", joints=[joint], message="", fix="").model_copy(update={"message": words()})
    verdict = Verdict(status="good", summary="", reasons=[], next_steps=[], causes=[cause])
    fit = Dynamics(
        joints=[joint],
        terms=["armature"],
        parameters={"armature": {"value": [0.02]}},
        simulation={"step": 0.005, "servo_rate": 200},
        corrections={"reverse": [joint]},
        verdict=verdict.model_copy(update={"summary": words()}),
    )
    export(fit, robot, to, folder / "out", kp=25, kd=0.6)
    return (folder / "out").read_bytes()


@pytest.mark.parametrize("to", ["mjlab", "isaaclab", "mjcf", "urdf", "pace"])
def test_any_names_and_verdict_leave_the_file_valid_and_the_joint_named(tmp_path, monkeypatch, to):
    monkeypatch.setattr(cost, "SECONDS", 0.05)
    rng, plain = random.Random(0), written(tmp_path, to, "hip", lambda: "plain")
    folder = tmp_path / text(rng, IN_XML).replace("\\", "")  # MuJoCo takes that for a separator
    folder.mkdir()
    for _ in range(6):
        joint = f"a{text(rng, IN_XML)}z"
        content = written(folder, to, joint, lambda: text(rng, ANYWHERE))
        if to in ("mjlab", "isaaclab"):
            (tree, strings), (plain_tree, plain_strings) = shape(content), shape(plain)
            names = {ours for ours, theirs in zip(strings, plain_strings, strict=True) if theirs == "hip"}
            (pattern,) = names - {joint}
            assert tree == plain_tree and joint in names
            assert re.fullmatch(pattern, joint) and not re.fullmatch(pattern, joint.replace(".", "x"))
        elif to == "pace":
            assert json.loads(content)["joint_order"] == [joint]
        else:
            tags = [[each.tag for each in ElementTree.fromstring(file).iter()] for file in (content, plain)]
            assert tags[0] == tags[1] and mujoco.MjModel.from_xml_string(content.decode()).joint(0).name == joint


@pytest.mark.parametrize("to", ["mjlab", "isaaclab"])
def test_name_that_reads_like_an_encoding_gives_valid_python(pace, data, to):
    folder = data / "faults/name_in_export"
    assert pace("export", folder, "--robot", folder / "robot.yaml", "--to", to, "--out", "cfg.py").status == 0
    source = Path("cfg.py").read_bytes()
    assert b"Go2 (encoding: abs14)" in source and "ACTUATORS" in compile(source, "cfg.py", "exec").co_names
