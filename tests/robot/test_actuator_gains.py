import pytest

from pace.robot import load_robot
from support import arms


def test_init_takes_the_gains_of_position_actuators_and_leaves_the_others_open(pace, tmp_path):
    actuators = (
        '<position joint="j0" kp="17.8" kv="0.9"/><position joint="j1" kp="2" kv="0.1" gear="3"/><motor joint="j2"/>'
    )
    (tmp_path / "arm.xml").write_text(arms.SERVO_ARM.replace("</mujoco>", f"<actuator>{actuators}</actuator></mujoco>"))
    assert "from its position actuators" in pace("init", "arm.xml").out
    gains = [(joint.kp, joint.kd) for joint in load_robot(tmp_path / "robot.yaml").joints]
    assert gains == [(17.8, 0.9), pytest.approx((18, 0.9)), (None, None)]
