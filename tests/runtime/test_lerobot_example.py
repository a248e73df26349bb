"""examples/lerobot_driver.py, on a stand-in for the calls and registers of LeRobot 0.7's `SerialMotorsBus`."""

import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from pace.errors import InputError, UnsafeError
from pace.runtime import Command

EXAMPLE = Path(__file__).parents[2] / "examples/lerobot_driver.py"
MODELS = {
    "sts3215": {"Operating_Mode": 0, "P_Coefficient": 32, "D_Coefficient": 32},
    "xl330-m288": {"Operating_Mode": 3, "Position_P_Gain": 400, "Position_D_Gain": 0},
}
COUNT = 2 * np.pi / 4096  # rad


class Bus:
    """A servo with torque is at its goal at once. Both servos start with a goal far from where they are."""

    def __init__(self, own_registers):
        common = {"Torque_Enable": 0, "Goal_Position": 0, "Min_Position_Limit": 500, "Max_Position_Limit": 3500}
        self.hip, self.knee = ({"Present_Position": at} | common | own_registers for at in (3072, 1512))
        self.servos = {"hip": self.hip, "knee": self.knee}
        self.connected, self.lost, self.visited = False, set(), []

    def resolution(self, model):
        return 4096

    def connect(self):
        self.connected = True

    def disconnect(self, disable_torque=True):
        if disable_torque:
            self.sync_write("Torque_Enable", dict.fromkeys(self.servos, 0))
        self.connected = False

    def read(self, register, motor, *, normalize=True, num_retry=0):
        self._check(register, normalize)
        return self.servos[motor][register]

    def write(self, register, motor, value, *, normalize=True, num_retry=0):
        self._check(register, normalize)
        (servo := self.servos[motor])[register] = int(value)
        if servo["Torque_Enable"]:
            servo["Present_Position"] = servo["Goal_Position"]
            self.visited.append((motor, servo["Present_Position"]))

    def sync_read(self, register, **options):
        return {motor: self.read(register, motor, **options) for motor in reversed(self.servos)}

    def sync_write(self, register, values, **options):
        for motor, value in values.items():
            if register not in self.lost:
                self.write(register, motor, value, **options)

    def _check(self, register, normalize):
        assert self.connected and register in self.hip
        assert not (normalize and register in ("Goal_Position", "Present_Position")), "it has no calibration"


@pytest.fixture(params=MODELS)
def rig(request, monkeypatch, tmp_path):
    """The bus, and a function that starts a driver on it. Its `knee` changes that entry; a None leaves a key out."""
    model, bus = request.param, Bus(MODELS[request.param])
    library = SimpleNamespace(
        Motor=lambda id, model, norm_mode: None,
        MotorNormMode=SimpleNamespace(DEGREES="degrees"),
        SerialMotorsBus=lambda port, motors: bus,
    )
    monkeypatch.setitem(sys.modules, "lerobot.motors", library)

    def start(knee=(), **options):
        hip = {"id": 1, "model": model, "zero": 2048, "direction": 1, "p": 16, "d": 8}
        knee = hip | {"id": 2, "zero": 1000, "direction": -1} | dict(knee)
        servos = {"hip": hip, "knee": {key: value for key, value in knee.items() if value is not None}}
        (file := tmp_path / "servos.yaml").write_text(yaml.safe_dump(servos))
        return runpy.run_path(str(EXAMPLE))["ServoBus"](port="unused", servos=str(file), **options)

    return bus, start


def command(*position):
    return Command(np.array(position), *np.zeros((4, 2)))


def test_reading_is_in_the_models_radians_and_leaves_the_joints_limp(rig):
    bus, start = rig
    driver = start()
    reading = driver.read()
    driver.close()
    assert (driver.joints, driver.drive) == (["hip", "knee"], "position") and not hasattr(driver, "simulated")
    assert reading.position == pytest.approx([np.pi / 2, -np.pi / 4]) and reading.velocity is None
    assert not bus.visited and bus.hip["Goal_Position"] == 0
    assert list(bus.hip.values())[-2:] == [16, 8]


def test_torque_comes_on_where_the_joints_are_and_stays_on_after_close(rig):
    bus, start = rig
    driver = start()
    driver.read()
    bus.knee["Present_Position"] = 1600  # moved by hand since
    driver.write(command(9.6 * COUNT, -9.6 * COUNT))
    assert bus.visited == [("hip", 3072), ("knee", 1600), ("hip", 2058), ("knee", 1010)]
    driver.write(command(3.0, 3.0))
    driver.close()
    assert bus.visited[4:] == [("hip", 3500), ("knee", 500)]
    assert bus.hip["Torque_Enable"] and bus.knee["Torque_Enable"] and not bus.connected


@pytest.mark.parametrize(("limp", "torque"), [("false", 1), ("true", 0)])
def test_servo_that_holds_lets_go_only_when_asked(rig, limp, torque):
    bus, start = rig
    bus.hip["Torque_Enable"] = 1
    start(limp=limp)
    assert bus.hip["Torque_Enable"] == torque


@pytest.mark.parametrize(
    ("lost", "knee"), [("Goal_Position", 1512), ("Torque_Enable", 1512), (None, 450), (None, 1512 + 4096)]
)
def test_lost_packet_or_joint_outside_its_range_moves_nothing(rig, lost, knee):
    bus, start = rig
    bus.lost, bus.knee["Present_Position"] = {lost}, knee
    with pytest.raises(UnsafeError):
        start().write(command(0.0, 0.0))
    assert not bus.visited


def test_unstated_zero_odd_direction_and_speed_mode_are_refused(rig):
    bus, start = rig
    with pytest.raises(TypeError, match="zero"):
        start({"zero": None})
    with pytest.raises(InputError, match="knee"):
        start({"direction": 0})
    bus.knee["Operating_Mode"] = 1
    with pytest.raises(UnsafeError, match="knee"):
        start()


def test_readings_keep_the_rate_and_do_not_catch_up_after_a_stall(rig):
    driver = rig[1](rate="200")
    time.sleep(0.05)
    before = time.monotonic()
    stamps = [driver.read().time for _ in range(11)]
    assert before <= stamps[0] and before + 0.05 <= stamps[-1] <= time.monotonic() and all(np.diff(stamps) > 0)
