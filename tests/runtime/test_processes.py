"""Runs through a driver as real processes, with real terminals and signals."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
import yaml
from rosbags.highlevel import AnyReader

from pace.robot.load import DEMO_DYNAMICS
from support.faults import FAULTS, assert_whole_bag
from support.processes import Processes
from support.runs import assert_hidden_dynamics, messages, reason_in, write_demo, write_robot
from support.shell import Shell, is_running

DRIVER = Path(__file__).parents[1] / "support/bench_robot.py"
PACE = [sys.executable, "-m", "pace"]
EXCITE = [*PACE, "excite", "--robot", "robot.yaml", "--out", "bag", "--joints", "knee", "--json"]
SIMULATED = ["--driver", f"{DRIVER}:Robot", "--driver-option", "simulated=1"]
# A robot that keeps real time does not wait for a test machine that stalls.
TIMEOUTS = {"command_timeout": 2.0, "heartbeat_timeout": 2.0, "sensor_timeout": 2.0}


class Bench(Processes):
    def inject(self, fault):
        (self.folder / "next_fault").write_text(fault)
        (self.folder / "next_fault").rename(self.folder / "fault")

    def commands(self):
        """The highest kp, the lowest kd and the highest torque of each; or a word."""
        lines = (self.folder / "commands.csv").read_text().split("\n")[:-1]
        return [tuple(map(float, line.split(","))) if "," in line else line for line in lines]

    def in_terminal(self, *command):
        """Its result is in result.json, and the shell then prints its exit status."""
        shell = Shell(self)
        (self.folder / "run.sh").write_text('exec "$@" > result.json\n')
        shell.run(["sh", "run.sh", *command], then='echo "status $?."')
        return shell

    def press_enter(self, shell, question):
        self.wait(lambda: f"to {question}: press Enter" in shell.output or self.has_ended(shell))
        assert not self.has_ended(shell), shell.output
        shell.type(b"\n")

    def has_ended(self, shell):
        return shell.output.count("status ") > 1

    def ending(self, shell):
        self.wait(lambda: self.has_ended(shell))
        assert "Traceback" not in shell.output, shell.output
        return int(shell.output.rpartition("status ")[2].partition(".")[0])

    def fault(self):
        return json.loads((self.folder / "result.json").read_text())["fault"]

    def assert_left_damping(self, kd=0.6):
        """Stiff once, damping at last, closed once, and with a bag that was finished."""
        self.wait(lambda: not is_running(int((self.folder / "driver.pid").read_text())))
        self.wait((self.folder / "bag/metadata.yaml").exists)
        *commands, last = self.commands()
        assert max(kp for kp, _, _ in commands) == 25 and commands[-1] == (0, kd, 0) and last == "closed"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.close_processes()


@pytest.fixture
def stiff(bench):
    """The terminal of an excitation on a robot that is not declared simulated, once that holds a joint aside."""
    write_robot(bench.folder, duration=2, rate=100, drive="gains", **TIMEOUTS)
    shell = bench.in_terminal(*EXCITE, "--driver", f"{DRIVER}:Robot")
    bench.press_enter(shell, "arm")
    bench.wait(lambda: "to confirm: press Enter" in shell.output or bench.has_ended(shell))
    assert not bench.has_ended(shell), shell.output
    return shell


@pytest.mark.parametrize("reason", FAULTS)
def test_fault_ends_in_damping_and_the_bag_is_kept_with_the_reason(bench, pace, reason):
    write_robot(bench.folder, duration=40, rate=100, drive="gains")
    run = bench.start(*EXCITE, *SIMULATED)
    bench.wait(lambda: "playing" in run.output or run.popen.poll() is not None)
    played = len(bench.commands())
    bench.wait(lambda: len(bench.commands()) > played + 200)
    cause, status = FAULTS[reason]
    cause(run, bench.inject)
    assert bench.exit_status(run) == status, run.output
    bench.assert_left_damping()
    assert_whole_bag(pace, bench.folder / "bag", reason)


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("raise", "driver", "ZeroDivisionError"),
        ("hang_in_c", "stale", ""),
        ("old", "stale", ""),
        ("button", "emergency_stop", "B was pressed"),
    ],
)
def test_driver_that_fails_in_real_time_is_left_damping(bench, stiff, fault, code, words):
    bench.inject(fault)
    assert bench.ending(stiff) == 3
    assert bench.fault()["code"] == reason_in(bench.folder / "bag") == code and words in bench.fault()["message"]
    bench.assert_left_damping()


def test_key_is_the_emergency_stop(bench, stiff):
    stiff.type(b" ")
    assert bench.ending(stiff) == 3 and bench.fault()["code"] == reason_in(bench.folder / "bag") == "emergency_stop"
    bench.assert_left_damping()


def test_hung_program_is_damped_and_its_death_closes_the_driver_and_the_bag(bench, stiff):
    os.killpg(job := stiff.job, signal.SIGSTOP)
    bench.wait(lambda: bench.commands()[-1] == (0, 0.6, 0))
    os.killpg(job, signal.SIGKILL)
    bench.assert_left_damping()
    assert reason_in(bench.folder / "bag") == "cut_off"


def test_killed_recorder_stops_the_robot(bench, stiff):
    children = Path(f"/proc/{stiff.job}/task/{stiff.job}/children").read_text().split()
    (recorder,) = set(children) - {(bench.folder / "driver.pid").read_text()}
    os.kill(int(recorder), signal.SIGKILL)
    assert bench.ending(stiff) == 3 and bench.fault()["code"] == "recorder"
    assert bench.commands()[-2:] == [(0, 0.6, 0), "closed"]


def test_crashed_driver_is_reported_as_a_robot_that_may_be_stiff(bench, stiff):
    bench.inject("crash")
    assert bench.ending(stiff) == 3 and "use the hardware stop" in bench.fault()["message"]
    assert reason_in(bench.folder / "bag") == "driver"


@pytest.mark.parametrize(("key", "taken"), [(b"\n", True), (b"n", False)])
def test_robots_own_controller_is_released_only_after_a_confirmation(bench, key, taken):
    write_robot(bench.folder, duration=2, rate=100, drive="gains", **TIMEOUTS)
    shell = bench.in_terminal(*EXCITE, "--driver", f"{DRIVER}:WithOwnController")
    bench.wait(lambda: "to take over: press Enter" in shell.output)
    assert "its own controller lets go" in shell.output and bench.commands() == []
    shell.type(key)
    if taken:
        bench.wait(lambda: "to arm: press Enter" in shell.output)
        shell.type(b"\x03")
    assert bench.ending(shell) == (130 if taken else 3)
    assert bench.commands()[0] == ("taken over" if taken else "closed")


@pytest.mark.parametrize(("drive", "words"), [("gains", "nobody could stop"), ("effort", "needs ros2_control")])
def test_real_robot_with_no_terminal_or_with_effort_drives_gets_no_command(bench, drive, words):
    write_robot(bench.folder, rate=100, drive=drive)
    run = bench.start(*EXCITE, "--driver", f"{DRIVER}:Robot")
    assert bench.exit_status(run) == 3 and words in run.output
    assert bench.commands() == ["closed"] and not (bench.folder / "bag").exists()


def test_excitation_through_a_drivers_own_process_fits(bench, pace):
    write_robot(bench.folder, rate=200, drive="gains")
    assert pace("excite", "--robot", "robot.yaml", "--out", "bag", "--json", *SIMULATED).json["passed"]
    found = pace("fit", "bag", "--servo-rate", 200, "--json").json
    assert found["verdict"]["status"] == "good" and found["made_from"]["recordings"][0]["simulated"]
    assert_hidden_dynamics(found)
    sequence = [sample.sequence for sample in messages(bench.folder / "bag", "/pace/sample")]
    assert sequence == list(range(sequence[0], sequence[-1] + 1))


def test_enter_stands_a_real_robot_up_and_a_key_damps_it(bench):
    write_demo(bench.folder, drive="gains", **TIMEOUTS)
    options = [f"--driver-option={text}" for text in (f"dynamics={DEMO_DYNAMICS}", "grounded=1")]
    stage = ["--stage", "free", "--skip", "sil,hil,restrained", "--accept", "fit", "--out", "bag", "--json"]
    deploy = [*PACE, "deploy", "policy.onnx", "--robot", "robot.yaml", *stage, "--driver", f"{DRIVER}:Robot", *options]
    shell = bench.in_terminal(*deploy)
    bench.press_enter(shell, "stand up")
    bench.wait(lambda: bench.commands()[-1][0] == 25 or "waiting" in shell.output.rpartition("to stand up")[2])
    shell.type(b" ")
    bench.wait(lambda: "damping: " in shell.output)
    shell.type(b"\x03")
    assert bench.ending(shell) == 3 and bench.fault()["code"] == "emergency_stop"
    record = json.loads((bench.folder / "policy.ladder/free.json").read_text())
    assert (record["passed"], record["simulated"], bench.commands()[-2]) == (False, False, (0, 0.5, 0))
    with AnyReader([bench.folder / "bag"]) as reader:  # it refuses messages that are out of order
        assert {about.topic for about, _, _ in reader.messages()} >= {"/pace/sample", "/pace/step", "/imu"}


def test_real_driver_whose_loop_is_not_the_robot_files_is_refused(bench, pace):
    write_demo(bench.folder, drive="gains")
    settings = yaml.safe_load((bench.folder / "robot.yaml").read_text())
    (bench.folder / "other.yaml").write_text(yaml.safe_dump(settings | {"ros": {"drive": "position"}}))
    driver = ["--driver", f"{DRIVER}:Robot", "--driver-option", f"dynamics={DEMO_DYNAMICS}"]
    pace("deploy", "demo", "--robot", "other.yaml", "--stage", "free", *driver).refused("position at 400 Hz | driver")
    pace("deploy", "demo", "--robot", "robot.yaml", "--stage", "sil", *driver).refused("leave out --driver")
    assert bench.commands() == ["closed"]


def test_hil_keeps_real_time_with_no_ros(bench):
    run = bench.start(*PACE, "deploy", "demo", "--stage", "hil", "--skip", "sil", "--ladder", ".", "--out", "bag")
    bench.wait(lambda: "measuring the latency" in run.output or run.popen.poll() is not None)
    run.signal(signal.SIGINT)
    assert bench.exit_status(run) == 130 and not json.loads((bench.folder / "hil.json").read_text())["passed"]
    assert not json.loads(messages(bench.folder / "bag", "/pace/info")[0].data)["lockstep"]
