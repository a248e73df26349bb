import mujoco
import numpy as np
import pytest

from pace.dynamics import Simulation
from pace.robot import load_robot
from pace.sim.model import build
from pace.sim.mounts.clamped import Clamped
from support import models
from support.cases import GO2_JOINTS
from support.urdfs import mechanics

TETRAHEDRON = "v 0 0 0\nv .2 0 0\nv 0 .2 0\nv 0 0 -.3\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"
MAIN = """<mujoco><compiler meshdir="assets"/><include file="parts/defaults.xml"/>
<asset><mesh file="absent.stl"/><mesh file="shin.obj"/><texture type="2d" file="absent.png"/></asset>
<worldbody><geom type="plane" size="1 1 1"/><body name="trunk" pos="0 0 1" euler="10 0 30">FREE
<geom size=".1"/><geom type="mesh" mesh="absent" density="0"/><include file="parts/leg.xml"/></body></worldbody>
<actuator><motor joint="hip" gear="5" ctrlrange="-2 2"/><position joint="knee" kp="90" ctrlrange="-1 1"
forcerange="-7 7"/><motor joint="twist"/></actuator><sensor><jointpos joint="hip"/></sensor>KEY</mujoco>"""
DEFAULTS = """<mujoco><default><default class="leg"><joint axis="0 1 0" range="-90 45" damping="0.3"/>
<geom type="capsule" size=".03"/></default></default></mujoco>"""
LEG = """<mujoco><frame pos="0 .1 0" euler="0 20 0"><body childclass="leg"><joint name="hip" ref="10"/>
<joint name="twist" axis="1 0 1" pos=".02 0 0"/><geom fromto="0 0 0 0 0 -.2"/>
<body pos="0 0 -.2" zaxis="1 0 3"><geom size=".04" type="sphere" mass="1"/>
<body pos=".05 0 0"><joint name="knee" pos="0 0 .01"/><geom type="mesh" mesh="shin"/></body></body></body></frame>
</mujoco>"""


@pytest.fixture
def files(tmp_path):
    """A model as people have it, and the plain MuJoCo model of the same robot on a fixed base."""
    home = '<keyframe><key name="home" qpos="0 0 1 1 0 0 0 0.3 0.1 -0.6"/></keyframe>'
    plain = MAIN.replace("FREE", "").replace("KEY", "").replace('<texture type="2d" file="absent.png"/>', "")
    texts = {
        "robot.xml": MAIN.replace("FREE", "<freejoint/>").replace("KEY", home),
        "plain.xml": plain.replace('<mesh file="absent.stl"/>', '<mesh name="absent" file="shin.obj"/>'),
        "parts/defaults.xml": DEFAULTS,
        "parts/leg.xml": LEG,
        "assets/shin.obj": TETRAHEDRON,
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / "robot.xml", mujoco.MjModel.from_xml_path(str(tmp_path / "plain.xml"))


@pytest.mark.parametrize("name", ["robot.xml", "robot.mjcf", "ROBOT 2.XML"])
def test_includes_defaults_actuators_and_keyframes_are_understood(files, name):
    robot = load_robot(files[0].rename(files[0].with_name(name)))
    hip, _, knee = robot.joints
    assert (hip.lower, hip.upper) == pytest.approx((-np.pi / 2, np.pi / 4))
    assert (hip.effort_limit, knee.effort_limit, hip.posture, knee.posture) == (10, 7, 0.3, -0.6)
    assert {path.name for path in robot.files} == {name, "defaults.xml", "leg.xml"}
    assert [notice.message.split()[0] for notice in robot.notices] == ["fixed"]


@pytest.mark.parametrize(
    "recorded", [("hip", "twist", "knee"), ("hip", "knee"), ("twist", "knee"), ("knee",), ("hip",)]
)
def test_repairs_fusing_and_holding_joints_keep_the_dynamics(files, recorded):
    mounted = build(load_robot(files[0]), Clamped(), recorded, Simulation(step=0.002))
    state, posture = dict.fromkeys(recorded, (0.4, 1.5)), {"hip": 0.3, "twist": 0.1, "knee": -0.6}
    assert mounted.model.nv == len(recorded)
    np.testing.assert_allclose(mechanics(mounted.model, state), mechanics(files[1], state, posture), rtol=1e-6)


def test_missing_mesh_that_carries_a_moving_mass_is_refused(pace, files):
    (files[0].parent / "assets/shin.obj").unlink()
    pace("init", files[0]).refused("shin.obj", "<inertial>")


def test_missing_or_circular_include_is_refused(pace, files):
    leg = files[0].parent / "parts/leg.xml"
    leg.write_text('<mujoco><include file="robot.xml"/></mujoco>')
    pace("init", files[0]).refused("includes itself")
    leg.unlink()
    pace("init", files[0]).refused("parts/leg.xml", "missing")


def test_closed_loop_is_one_limb_with_two_drives(tmp_path):
    (tmp_path / "loop.xml").write_text(models.linkage())
    robot = load_robot(tmp_path / "loop.xml")
    mounted = build(robot, Clamped(), robot.driven, Simulation(step=0.002))
    assert robot.driven == ("knee", "crank") and len(mounted.limbs) == 1
    qpos, _ = mounted.place(np.array([[0.2, 0.7]]), np.zeros((1, 2)))
    assert qpos[0, mounted.model.joint("ankle").qposadr[0]] == pytest.approx(0.7)  # a parallelogram


def test_go2_is_described_from_its_geometry(data):
    robot = load_robot(data / "go2/go2.xml")
    assert list(robot.driven) == GO2_JOINTS and len(robot.feet) == 4
    assert robot.column("effort_limit", GO2_JOINTS[:3]).tolist() == [23.7, 23.7, 45.43]
    assert [robot.joint(name).mirror for name in GO2_JOINTS[:6]] == GO2_JOINTS[3:6] + GO2_JOINTS[:3]


@pytest.mark.parametrize(
    "actuator",
    [
        '<position joint="hip" kp="100" kv="0" dampratio="1" forcerange="-7 7"/>',
        '<motor joint="hip" gear="2" ctrlrange="-3.5 3.5" no_such_attribute="1"/>',
        '<plugin joint="hip" plugin="vendor.servo" forcerange="-7 7"/>',
        '<position joint="hip" forcerange="-7 7"/><motor joint="absent"/>',
        '<general joint="hip" actlimited="true" actrange="0 1" forcerange="-7 7"/>',
    ],
)
def test_actuators_that_mujoco_rejects_still_say_what_is_driven_and_how_hard(tmp_path, actuator):
    (tmp_path / "model.xml").write_text(models.mjcf(models.leg(), f"<actuator>{actuator}</actuator>"))
    with pytest.raises(ValueError, match="rror"):
        mujoco.MjModel.from_xml_path(str(tmp_path / "model.xml"))
    robot = load_robot(tmp_path / "model.xml")
    assert (robot.driven, robot.joint("hip").effort_limit) == (("hip",), 7) and "rejects" in robot.notices[0].message


def test_joint_with_no_actuator_is_passive_unless_its_gains_are_stated(tmp_path):
    (tmp_path / "model.xml").write_text(models.mjcf(models.leg(), '<actuator><motor joint="thigh"/></actuator>'))
    (tmp_path / "robot.yaml").write_text("model: model.xml\njoints: {knee: {kp: 20, kd: 1}}")
    assert [load_robot(tmp_path / each).driven for each in ("model.xml", "robot.yaml")] == [
        ("thigh",),
        ("thigh", "knee"),
    ]


@pytest.mark.parametrize("way", ["nested", "included", "attached"])
def test_model_that_multiplies_itself_is_refused_before_mujoco_sees_it(pace, tmp_path, monkeypatch, way):
    many = '<replicate count="1000">{}</replicate>'.format
    inner = many('<body><joint/><geom size=".1"/></body>')
    (tmp_path / "part.xml").write_text(f"<mujoco>{inner}</mujoco>")
    (tmp_path / "sub.xml").write_text(models.mjcf(f'<body name="b">{inner}</body>'))
    inside = {
        "nested": inner,
        "included": '<include file="part.xml"/>',
        "attached": '<attach model="m" body="b" prefix="p"/>',
    }
    asset = '<asset><model name="m" file="sub.xml"/></asset>' if way == "attached" else ""
    (tmp_path / "model.xml").write_text(models.mjcf(many(inside[way]), asset))
    monkeypatch.delattr(mujoco, "MjSpec")
    pace("init", "model.xml").refused("5,000 copies")
