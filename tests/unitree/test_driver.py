"""The driver against a mock robot, over DDS."""

import hashlib
import socket
import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pace.errors import InputError
from pace.runtime.driver import Command, DriverError
from pace.runtime.drivers.unitree import Unitree, commands, driver, switcher

CHECK_MODE, RELEASE_MODE = 1001, 1003
# Some of the indices in the SDK's examples.
MOTORS = {
    "go2": {0: "FR_hip", 4: "FL_thigh", 8: "RR_calf", 9: "RL_hip", 11: "RL_calf"},
    "g1": {3: "left_knee", 5: "left_ankle_roll", 7: "right_hip_roll", 13: "waist_roll", 18: "left_elbow"}
    | {19: "left_wrist_roll", 22: "right_shoulder_pitch", 28: "right_wrist_yaw"},
}


def numbered(unitree):
    return Command(*(np.arange(len(unitree.joints)) + 0.125 * field for field in range(5)))


def remote(keys=0, left_x=0.0, right_x=0.0, right_y=0.0, left_y=0.0):
    return list(struct.pack("<2sH5f16x", b"\x55\x51", keys, left_x, right_x, right_y, 0, left_y))


@pytest.mark.parametrize("model", MOTORS)
def test_a_reading_has_the_motors_by_name_and_the_imu(make_robot, connect, until, model):
    robot = make_robot(model)
    motors, imu = robot.state["motor_state"], robot.state["imu_state"]
    imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = (1, 2, 3, 4), (5, 6, 7), (8, 9, 10)
    motors["q"], motors["dq"] = np.arange(len(motors)), -np.arange(len(motors))
    unitree = connect(robot)
    until(lambda: unitree.read().velocity.any())
    first, second = unitree.read(), unitree.read()
    assert len(unitree.joints) == len(first.position) == max(MOTORS[model]) + 1
    for index, name in MOTORS[model].items():
        column = unitree.joints.index(f"{name}_joint")
        assert (first.position[column], first.velocity[column]) == (index, -index)
    assert [*first.quat, *first.gyro, *first.accel] == list(range(1, 11))
    assert first.time < second.time <= robot.state["tick"] / 1000
    assert (first.stop, first.twist, unitree.simulated) == ("", None, False)


@pytest.mark.parametrize("model", MOTORS)
def test_the_robot_gets_the_sdks_bytes_and_only_after_its_controller_is_off(make_robot, connect, until, sdk, model):
    robot = make_robot(model)
    if model == "g1":
        robot.state["mode_machine"], cycles = 5, robot.cycles
        until(lambda: robot.cycles > cycles)
    unitree = connect(robot)
    unitree.read()
    with pytest.raises(DriverError):
        unitree.write(numbered(unitree))
    assert (robot.calls, robot.commands) == ([], [])
    unitree.take_over()
    assert RELEASE_MODE in robot.calls and robot.calls[-1] == CHECK_MODE
    until(lambda: unitree.write(numbered(unitree)) or robot.commands)
    assert hashlib.sha256(robot.commands[0]).hexdigest() == sdk["commands"][model]["sha256"]
    assert not unitree.read().stop  # its own commands are not another program's


@pytest.mark.parametrize(
    ("controller", "change", "limit", "cause"),
    [
        ("ai", {"obeys": False}, "RELEASE_TIME", "'ai' does not turn off"),
        ("", {"status": 3202}, "ANSWER_TIME", "does not say"),
        (None, {"seal": commands.crc}, "ANSWER_TIME", "does not say"),
    ],
)
def test_nothing_is_written_unless_the_robot_says_that_its_controller_is_off(
    make_robot, connect, monkeypatch, controller, change, limit, cause
):
    vars(robot := make_robot(controller=controller)).update(change)
    unitree = connect(robot)
    monkeypatch.setattr(switcher, limit, 0.2)
    with pytest.raises(DriverError, match=cause):
        unitree.take_over()
    with pytest.raises(DriverError):
        unitree.write(numbered(unitree))


def test_a_robot_with_a_fault_keeps_its_own_controller(make_robot, connect, until):
    unitree = connect(robot := make_robot())
    robot.state["motor_state"]["temperature"][2] = 90
    until(lambda: unitree.read().stop)
    with pytest.raises(DriverError, match="FR_calf_joint"):
        unitree.take_over()
    assert robot.calls == []


def test_another_program_on_the_command_topic_refuses_the_take_over(make_robot, connect, until, monkeypatch):
    unitree = connect(robot := make_robot(controller=""))
    robot.has_rival = True
    others, ticks = unitree._commands._others._reader, iter(range(0, 10**6, 100))
    monkeypatch.setattr(commands, "time", SimpleNamespace(monotonic=ticks.__next__, sleep=lambda _: until(others.read)))
    with pytest.raises(DriverError, match="another program"):
        unitree.take_over()


def test_another_program_that_starts_later_is_a_stop(make_robot, connect, until):
    unitree = connect(robot := make_robot(controller=""))
    unitree.take_over()
    assert RELEASE_MODE not in robot.calls
    robot.has_rival = True
    assert "another program" in until(lambda: unitree.read().stop)


@pytest.mark.parametrize(
    ("model", "field", "index", "harmless", "value", "cause"),
    [
        ("go2", "temperature", 11, 251, 86, "RL_calf_joint is at 86"),  # 251 is -5 °C
        ("go2", "reserve", 4, (0, 525), (4, 525), "FL_thigh_joint reports the error 0x4"),
        ("g1", "temperature", 3, (85, 120), (86, 40), "casing of left_knee_joint"),
        ("g1", "temperature", 28, (85, 120), (40, 121), "winding of right_wrist_yaw_joint"),
        ("g1", "motorstate", 13, 0, 0x80000000, "waist_roll_joint reports the error 0x80000000"),
    ],
)
def test_a_hot_or_faulty_motor_is_a_stop(make_robot, connect, until, model, field, index, harmless, value, cause):
    unitree = connect(robot := make_robot(model))
    motors = robot.state["motor_state"]
    motors[field][index], motors[field][-1], motors["q"] = harmless, value, 1  # the last place has no motor
    until(lambda: unitree.read().position.any())
    assert not unitree.read().stop
    motors[field][index] = value
    assert cause in until(lambda: unitree.read().stop)


@pytest.mark.parametrize(
    ("model", "field", "harmless", "value"), [("go2", "bit_flag", 36, 0x80), ("g1", "mode_pr", 0, 1)]
)
def test_a_silent_motor_or_the_wrong_mode_is_a_stop(make_robot, connect, until, model, field, harmless, value):
    robot = make_robot(model)
    robot.state[field] = harmless
    unitree = connect(robot)
    assert not unitree.read().stop
    robot.state[field] = value
    until(lambda: unitree.read().stop)


def test_a_motor_that_stays_off_under_commands_is_a_stop(make_robot, connect, until):
    robot = make_robot(controller="")
    robot.state["motor_state"]["mode"][5] = 0
    (unitree := connect(robot)).take_over()
    assert not unitree.read().stop
    for _ in range(501):
        unitree.write(numbered(unitree))
    assert "FL_calf_joint is off" in unitree.read().stop


def test_every_button_is_a_stop_and_the_sticks_are_the_twist(make_robot, connect, until):
    unitree = connect(robot := make_robot())
    for bit in range(16):
        robot.state["wireless_remote"] = remote(keys=1 << bit)
        stop = until(lambda: unitree.read().stop)
        assert stop.startswith({0: "R1 ", 5: "L2 ", 9: "B ", 15: "left "}.get(bit, ""))
        robot.state["wireless_remote"] = remote(left_x=0.09, right_y=1)
        until(lambda: not unitree.read().stop)
    assert not unitree.read().twist.any()
    robot.state["wireless_remote"] = remote(left_y=1, left_x=0.55, right_x=-0.28)  # forward, to the right, turn left
    until(lambda: unitree.read().twist.any())
    assert unitree.read().twist == pytest.approx([1, -0.5, 0.2])


def test_a_robot_whose_tick_stands_still_gives_no_reading(make_robot, connect, monkeypatch):
    unitree = connect(robot := make_robot())
    robot.tick_step = 0
    monkeypatch.setattr(driver, "TIMEOUT", 0.1)
    with pytest.raises(DriverError) as raised:
        for _ in range(1000):
            unitree.read()
    assert raised.value.code == "stale"


def test_a_g1_with_fewer_joints_is_refused(make_robot, connect, until):
    robot = make_robot("g1")
    robot.state["mode_machine"], cycles = 4, robot.cycles
    until(lambda: robot.cycles > cycles)
    with pytest.raises(InputError, match="type 4"):
        connect(robot)


def test_a_simulator_runs_only_if_it_is_called_one(make_robot, connect, until):
    robot = make_robot(controller=None)
    with pytest.raises(DriverError, match="simulated=true"):
        connect(robot)
    (unitree := connect(robot, simulated="true")).take_over()
    assert unitree.simulated is True
    until(lambda: unitree.write(numbered(unitree)) or robot.commands)


def test_a_robot_that_is_called_a_simulator_is_refused(make_robot, connect, until):
    unitree = connect(robot := make_robot(controller=""), simulated="true")
    until(unitree._switcher.is_present)
    with pytest.raises(DriverError, match="real robot"):
        unitree.take_over()
    assert robot.calls == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"interface": ""}, "interface=NAME"),
        ({"interface": "absent0"}, "it has .*lo"),
        ({"interface": "absent0", "simulated": "true"}, "interface=lo"),
        ({"model": "h1"}, "model=go2 or model=g1"),
        ({"domain": "-1"}, "0 to 232"),
        ({"domain": "233"}, "0 to 232"),
        ({"simulated": "yes"}, "true or false"),
        ({"interfaces": "lo"}, "did you mean 'interface'"),
        ({}, "no go2 sends its state on lo, in domain 0"),
    ],
)
def test_what_cannot_work_is_an_input_error(monkeypatch, options, cause):
    monkeypatch.setattr(driver, "TIMEOUT", 0.1)
    with pytest.raises(InputError, match=cause):
        Unitree(**{"interface": "lo", "model": "go2"} | options)


def test_an_interface_with_no_address_is_an_input_error(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(2, "absent0")])
    with pytest.raises(InputError, match="IPv4 address"):
        Unitree(interface="absent0", model="go2")


def test_without_cyclonedds_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cyclonedds.core", None)
    monkeypatch.delitem(sys.modules, "pace.runtime.drivers.unitree.network")
    with pytest.raises(InputError, match=r"\[unitree\]"):
        Unitree(interface="lo", model="go2")


def test_the_command_line_finds_it_and_asks_for_the_interface(pace):
    pace("check-driver", "--driver", "unitree", "--driver-option", "model=go2").refused("interface=NAME")
