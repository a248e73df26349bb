import pytest

from pace.robot import load_robot
from support.urdfs import joint, link

OPEN = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">'
LEG = f"""{OPEN}<xacro:macro name="leg" params="side y">
{link("${side}_leg", "${mass * 2}", "0 0 -0.2")}{joint("${side}_hip", "base", "${side}_leg", xyz="0 ${y} 0")}
</xacro:macro></robot>"""
MAIN = f"""{OPEN}<xacro:arg name="both" default="true"/><xacro:property name="mass" value="$(arg mass)"/>
<xacro:include filename="$(find parts)/urdf/leg.xacro"/>{link("base")}<xacro:leg side="left" y="0.1"/>
<xacro:if value="$(arg both)"><xacro:leg side="right" y="-0.1"/></xacro:if></robot>"""


@pytest.fixture
def model(tmp_path):
    """A workspace of two packages, in folders with other names than theirs."""
    texts = {
        "src/shared-parts/package.xml": "<package><name>parts</name></package>",
        "src/shared-parts/urdf/leg.xacro": LEG,
        "src/description/urdf/robot.urdf.xacro": MAIN,
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / name


def test_macros_packages_and_arguments_expand_with_no_ros(pace, model):
    assert pace("init", model, "--xacro-arg", "mass:=1.5").status == 0
    robot = load_robot("robot.yaml")
    assert robot.driven == ("left_hip", "right_hip") and robot.model.body("left_leg").mass == 3
    assert pace("init", model, "--xacro-arg", "mass=1", "--xacro-arg", "both=false", "--out", "one.yaml").status == 0
    assert load_robot("one.yaml").driven == ("left_hip",)


def test_missing_argument_or_package_names_the_fix(pace, model, tmp_path):
    pace("init", model).refused("mass", "--xacro-arg")
    (tmp_path / "src/shared-parts/package.xml").unlink()
    pace("init", model, "--xacro-arg", "mass=1").refused("parts", "ROS_PACKAGE_PATH")


def test_macro_that_never_ends_is_refused(pace, model):
    model.write_text(f'{OPEN}<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/></robot>')
    pace("init", model).refused("xacro cannot expand")


def test_missing_include_that_nothing_uses_is_only_a_warning(pace, model):
    model.write_text(
        MAIN.replace("<xacro:include", '<xacro:include filename="$(find absent)/colours.xacro"/><xacro:include')
    )
    ran = pace("init", model, "--xacro-arg", "mass=1")
    assert ran.status == 0 and "warning" in ran.err and "colours.xacro" in ran.err and "2 driven joints" in ran.out
