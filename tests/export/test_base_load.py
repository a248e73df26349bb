"""A load on the base in each export, against plain MuJoCo with that load as a body."""

from pathlib import Path

import mujoco
import pytest

from support.cases import codes
from support.exported import read_module
from support.loads import LOAD, free_inertia, with_load_body

# The base's mass is on a part that is fixed to it, moved and turned, as many URDFs have it.
XML = """<mujoco><worldbody><body name="base" pos="0 0 1">
  <inertial pos="0 0 0" mass="0.001" diaginertia="1e-6 1e-6 1e-6"/>
  <body name="trunk" pos="0.05 0 0.02" euler="10 20 90">
    <inertial pos="0.01 0.02 0" euler="0 30 0" mass="6" diaginertia="0.03 0.09 0.1"/>
    <body name="leg" pos="0.2 0 0">
      <joint name="hip" axis="0 1 0" range="-90 90" actuatorfrcrange="-30 30"/>
      <inertial pos="0 0 -0.1" mass="1" diaginertia="0.01 0.01 0.001"/>
    </body>
  </body>
</body></worldbody></mujoco>"""
VALUES, LEG = LOAD | {"damping": [0.1]}, {"xml": XML, "joints": ["hip"]}


@pytest.fixture
def expected():
    return pytest.approx(free_inertia(with_load_body(mujoco.MjSpec.from_string(XML), "base")), abs=1e-5)


@pytest.mark.parametrize(("to", "out"), [("mjcf", "out.xml"), ("urdf", "out.urdf")])
def test_model_carries_the_load(export, expected, to, out):
    result = export(VALUES, to, out, **LEG).json
    assert result["lost"] == [] and "load_lost" not in codes(result)
    assert free_inertia(mujoco.MjSpec.from_file(out)) == expected


def test_mjlab_module_adds_the_load(export, expected):
    assert export(VALUES, "mjlab", "cfg.py", **LEG).json["lost"] == []
    module, spec = read_module("cfg.py"), mujoco.MjSpec.from_string(XML)
    module["load_base"](spec, "hip", *module["ACTUATORS"][0]["base_load"])
    assert free_inertia(spec) == expected


@pytest.mark.parametrize(("to", "out"), [("isaaclab", "cfg.py"), ("pace", "mean.json")])
def test_target_with_no_base_says_which_load_to_add(export, to, out):
    result = export(VALUES, to, out, **LEG).json
    assert [loss["what"] for loss in result["lost"]] == ["base_mass", "base_com"] and "load_lost" in codes(result)
    assert "3 kg at (0.080, 0.020, 0.100) m" in Path(out).read_text()


def test_place_with_no_mass_is_no_loss(export):
    assert export(VALUES | {"base_mass": 0}, "isaaclab", "cfg.py", **LEG).json["lost"] == []
