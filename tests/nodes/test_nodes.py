"""The real nodes under real rclpy, each a process of its own, with the simulator standing in for ros2_control."""

import json
import resource
import signal
import subprocess

import numpy as np
import pytest
from pace_msgs.msg import RunStatus, Targets
from std_msgs.msg import String

from pace.record import read_recording
from pace_ros.node import LATCHED
from support.faults import FAULTS, assert_whole_bag
from support.ros import assert_damped, node_command, stalling, start_node, start_playing, start_run
from support.runs import JOINTS, assert_hidden_dynamics, messages, reason_in, write_robot

# A fit can end before the test has discovered its node, so this one waits for a listener.
FIT_ONCE_HEARD = """
import pace_ros.node
from pace_ros import fit

def run(node):
    fitting = fit.Fitting(node)
    node.spin_until(lambda: node.ros.count_subscribers(node.ros.resolve_topic_name("pace/fit/status")) > 0)
    node.spin_until(lambda: False, 1)
    return fitting.run()

pace_ros.node.run("pace_fit", run)
"""


def test_excite_record_and_fit_recover_the_hidden_dynamics(stage):
    write_robot(stage.folder, drive="effort")
    run = start_run(stage, world={"speed": 3})
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (0, 0), run.excite.output
    assert_damped(stage)
    assert "SIMULATED" in run.excite.output and reason_in(stage.folder / "bag") is None
    assert set(np.diff([each.sequence for each in messages(stage.folder / "bag", "/pace/sample")])) == {1}
    stage.close_processes()

    for name in ("robot.yaml", "leg.xml"):  # the bag needs neither
        (stage.folder / name).unlink()
    assert stage.exit_status(start_node(stage, ["-c", FIT_ONCE_HEARD], bag="bag")) == 0
    stage.wait(lambda: stage.fit and stage.fit[-1]["stage"] == "done")
    assert stage.fit[-1]["report"] == str(stage.folder / "bag_fit/report.html") and "fitting" in str(stage.fit)
    found = json.loads((stage.folder / "bag_fit/dynamics.json").read_text())
    assert_hidden_dynamics(found)
    recorded = found["made_from"]["recordings"][0]
    assert [(each["held_out"], each["kp"][0]) for each in recorded["segments"]] == [
        (False, 25),
        (False, 37.5),
        (True, 37.5),
    ]
    assert (found["verdict"]["status"], found["made_from"]["firmware"]) == ("good", "test drives") and recorded[
        "simulated"
    ]


def test_robot_with_plain_topics_is_driven_and_told_which_guards_it_loses(stage, pace):
    write_robot(stage.folder, rate=100, controller="joint_states")
    run = start_run(stage, scale=0.8, world={"speed": 3})
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (0, 0), run.excite.output
    assert "no damping state" in run.excite.output
    stage.close_processes()
    found = pace("fit", "bag", "--json").json
    assert found["joints"] == JOINTS and found["rms"]["holdout"] < found["rms"]["holdout_unfitted"] / 2


def test_nothing_moves_until_the_recorder_receives_and_the_operator_arms_and_confirms(stage):
    write_robot(stage.folder)
    start_node(stage, "simulator", robot="robot.yaml")
    start_node(stage, "console")
    excite = start_node(stage, "excite", robot="robot.yaml", joints="thigh,knee")
    stage.wait(lambda: "recorder is not receiving" in stage.status.get("text", ""))
    assert not stage.call("pace/arm").success
    start_node(stage, "recorder", bag="bag")
    stage.wait(lambda: stage.status["question"] == "arm")
    assert not stage.call("pace/confirm").success and stage.sample.target_stamp.sec == 0
    rest = np.array(stage.sample.position)
    assert not any(stage.sample.kp) and not any(stage.sample.effort) and stage.call("pace/arm").success
    stage.wait(lambda: stage.status["question"] == "confirm")
    stage.spin(1)
    assert stage.status["text"].startswith("thigh moved by") and "watch thigh: knee_link moves" in excite.output
    assert np.abs(stage.sample.position - rest) == pytest.approx([0, 0.1, 0], abs=0.02)


def inject(fault):
    return lambda stage, run: stage.publish("simulator/fault", String(data=fault))


@pytest.mark.parametrize("reason", FAULTS)
def test_fault_ends_in_damping_and_the_bag_is_kept_with_the_reason(stage, pace, reason):
    run = start_playing(stage)
    stage.spin(0.5)
    cause, status = FAULTS[reason]
    cause(run.excite, lambda fault: inject(fault)(stage, run))
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (status, 0)
    if reason == "stale":
        inject("none")(stage, run)
    assert_damped(stage)
    assert_whole_bag(pace, stage.folder / "bag", reason)


def test_second_publisher_of_targets_ends_in_damping(stage):
    run = start_playing(stage)
    stage.node.create_publisher(Targets, "pace_controller/targets", 1)
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (3, 0)
    assert_damped(stage)
    assert reason_in(stage.folder / "bag") == "second_publisher"


def test_simulation_keeps_off_the_real_robots_topics_and_a_fault_stops_it(stage):
    run = start_playing(stage, ros={"controller": "joint_states", "target_topic": "/cmd", "state_topic": "/states"})
    assert [stage.node.count_publishers(topic) for topic in ("/cmd", "/states", "cmd", "states")] == [0, 0, 1, 1]
    inject("freeze")(stage, run)
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (3, 0)
    assert reason_in(stage.folder / "bag") == "frozen"


def test_killed_recorder_stops_the_motion_and_loses_at_most_a_second_and_the_rest_fits(stage, pace):
    write_robot(stage.folder, duration=8, rate=200)
    run = start_run(stage, dynamics="hidden.json", world={"speed": 2})
    stage.wait_for_phase("signal")
    first = stage.sample.sequence
    stage.wait(lambda: stage.sample.sequence > first + 7.5 * 200)  # a slower chirp hardly shows where the delay lies
    run.recorder.signal(signal.SIGKILL)
    played = stage.sample.sequence - first
    assert stage.exit_status(run.excite) == 3 and "recorder" in run.excite.output
    assert_damped(stage)
    stage.close_processes()
    assert len(read_recording(stage.folder / "bag").time) > played - 200
    assert_hidden_dynamics(pace("fit", "bag", "--json").json)


def test_recorder_outlasts_a_slow_start_and_its_own_stall_but_not_a_silent_run(stage):
    recorder = start_node(stage, stalling("recorder", 3.5), bag="bag")
    stage.node.create_publisher(String, "pace/info", LATCHED).publish(String(data="{}"))
    stage.wait(lambda: "recording to" in recorder.output)
    status = stage.node.create_publisher(RunStatus, "pace/run", 10)
    stage.spin(4)
    assert recorder.popen.poll() is None, "it did not wait for the run's first word"
    speaking = stage.node.create_timer(0.1, lambda: status.publish(RunStatus()))
    stage.spin(0.5)
    recorder.signal(signal.SIGUSR1)
    stage.spin(4.5)
    assert recorder.popen.poll() is None, "it took its own stall for the run's silence"
    speaking.cancel()
    assert stage.exit_status(recorder) == 0 and reason_in(stage.folder / "bag") == "cut_off"


def test_full_disk_stops_the_motion_and_the_bag_says_so(stage):
    disk = stage.folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    try:
        run = start_playing(stage, bag="disk/bag")
        (disk / "other").write_bytes(bytes(40 * 2**20))
        assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (3, 2)
        assert_damped(stage)
        assert "is full" in run.excite.output and reason_in(disk / "bag") == "recorder"
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_write_that_fails_stops_the_motion(stage):
    run = start_playing(stage)
    resource.prlimit(run.recorder.popen.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert stage.exit_status(run.excite) == 3 and "stopped: the recorder" in run.excite.output
    assert_damped(stage)


def test_robot_that_is_not_the_simulator_is_never_armed_automatically(stage):
    write_robot(stage.folder, rate=200)
    stage.start(*node_command(stage, "simulator", robot="robot.yaml"), "-r", "simulator/info:=unheard")
    excite = start_node(stage, "excite", robot="robot.yaml", confirm="auto")
    assert stage.exit_status(excite) == 3 and "an operator must confirm" in excite.output


def test_existing_bag_is_never_overwritten(stage):
    (stage.folder / "bag").mkdir()
    (stage.folder / "bag/mine").write_text("data")
    recorder = start_node(stage, "recorder", bag="bag")
    assert stage.exit_status(recorder) == 2 and "never overwritten" in recorder.output
    assert [file.name for file in (stage.folder / "bag").iterdir()] == ["mine"]


def test_fit_can_be_cancelled_and_keeps_its_best(stage, pace):
    pace("excite", "--robot", "demo", "--sim", "--duration", 40, "--noise", 2e-4, "--out", "bag")
    fit = start_node(stage, "fit", bag="bag", terms="paper,play")  # play takes a replay for each column, and so minutes
    stage.wait(lambda: any(each.get("rms") for each in stage.fit))
    assert stage.call("pace/fit/cancel").success and stage.exit_status(fit) == 130
    assert json.loads((stage.folder / "bag_fit/dynamics.json").read_text())["verdict"]["status"] == "unfinished"
    missing = start_node(stage, "fit", bag="absent")
    assert stage.exit_status(missing) == 2 and "absent does not exist" in missing.output
