"""Ordinary events around a running robot: a stepped clock, a stalled computer, a dead link, a crash."""

import json
import signal
import sys
import time

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from pace_msgs.msg import PolicyStep, Sample
from rosbags.highlevel import AnyReader

from pace.record import read_recording
from pace_ros.convert import nanoseconds
from support.ros import assert_damped, node_command, stalling, start_deployment, start_node, start_playing, start_run
from support.runs import messages, reason_in, write_robot
from support.shell import is_running
from support.stepped_clock import SteppedClock

STEPS = (-3600, 0.2, 7200, -0.09)  # s


def run_for(stage, seconds, process):
    """Of simulated time."""
    end = stage.sample.sequence + seconds * stage.sample.rate
    stage.wait(lambda: stage.sample.sequence > end or process.popen.poll() is not None)


def assert_bag_keeps_steady_time(bag, began):
    with AnyReader([bag]) as reader:
        arrivals = np.array([arrival for _, arrival, _ in reader.messages()])
        assert 0 < reader.duration / 1e9 < time.monotonic() - began and np.ptp(arrivals) <= reader.duration
    samples = messages(bag, "/pace/sample")
    assert set(np.diff([each.sequence for each in samples])) == {1}
    assert np.diff([nanoseconds(each.header.stamp) for each in samples]) == pytest.approx(1e9 / samples[0].rate, abs=2)


def test_clock_step_changes_nothing_in_an_excitation_or_its_bag(stage):
    clock, began = SteppedClock(stage.folder), time.monotonic()
    write_robot(stage.folder, duration=8, rate=100, drive="gains")
    run = start_run(stage, each=clock.options, joints="knee", world={"speed": 2})
    stage.wait_for_phase("signal")
    for seconds in STEPS:
        clock.step(seconds)
        run_for(stage, 1, run.excite)
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (0, 0), run.excite.output
    assert_bag_keeps_steady_time(stage.folder / "bag", began)
    recording = read_recording(stage.folder / "bag")
    assert (recording.duration, recording.holdout.mean()) == pytest.approx((8 + 2 + 4, 4 / 14), abs=0.05)
    witness = stage.start(sys.executable, "-c", "import time; print(time.time())", **clock.options)
    assert stage.exit_status(witness) == 0 and float(witness.output) - time.time() > 3000


def test_clock_step_does_not_drop_a_walking_robot_or_deafen_it(stage):
    clock, began = SteppedClock(stage.folder), time.monotonic()
    run = start_deployment(stage, ros={"drive": "gains"}, each=clock.options)
    stage.wait_for_phase("walk")
    for seconds in (*STEPS, -7200):
        clock.step(seconds)
        run_for(stage, 1, run.deploy)
    assert stage.call("pace/finish").success
    assert (stage.exit_status(run.deploy), stage.exit_status(run.recorder)) == (0, 0), run.deploy.output
    assert reason_in(stage.folder / "bag") is None
    assert_bag_keeps_steady_time(stage.folder / "bag", began)


def test_node_that_stalls_slows_the_simulation_and_trips_nothing(stage):
    write_robot(stage.folder, duration=8, rate=100, drive="gains")
    start_node(stage, "simulator", robot="robot.yaml", dynamics="hidden.json", speed=3)
    nodes = [
        start_node(stage, stalling(name, 1.5), **parameters)
        for name, parameters in (
            ("console", {}),
            ("recorder", {"bag": "bag"}),
            ("excite", {"robot": "robot.yaml", "confirm": "auto", "joints": "knee"}),
        )
    ]
    stage.wait_for_phase("signal")
    for node in nodes:
        node.signal(signal.SIGUSR1)
        run_for(stage, 1, nodes[-1])
    assert stage.exit_status(nodes[-1]) == 0, nodes[-1].output


def test_command_left_on_cmd_vel_keeps_the_robot_standing_and_the_real_topic_is_not_heard(stage):
    forward = Twist()
    forward.linear.x = 0.5
    real, own = (stage.node.create_publisher(Twist, topic, 1) for topic in ("/cmd_vel", "cmd_vel"))
    left = stage.node.create_timer(0.02, lambda: own.publish(forward))
    run = start_deployment(stage, {"speed": 2}, ros={"drive": "gains"})
    stage.wait(lambda: "not zero" in stage.status.get("text", "") or stage.status.get("phase") == "walk")
    run_for(stage, 2, run.deploy)
    assert stage.status["phase"] == "hold" and real.get_subscription_count() == 0
    left.cancel()
    stage.wait_for_phase("walk")


def test_recorder_crash_of_which_the_launch_tells_lies_down_and_fails_the_stage(stage):
    run = start_deployment(stage, ros={"drive": "gains"}, stage="sil", seconds=600)
    stage.wait_for_phase("walk")
    steps = stage.tap(PolicyStep, "pace/step")
    run.recorder.signal(signal.SIGKILL)
    run.deploy.signal(signal.SIGUSR2)
    assert stage.exit_status(run.deploy) == 3 and "lie down" in run.deploy.output
    stage.wait(lambda: steps()[-1].mode == "passive")
    assert not json.loads((stage.folder / "policy.ladder/sil.json").read_text())["passed"]


# Any command will do in the place of a controller manager. This one says how it ended.
MANAGER = """
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: sys.exit(print("interrupted")))
print("pid", os.getpid(), flush=True)
signal.pause()
"""


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT], ids=lambda each: each.name)
def test_hang_up_reaches_the_manager_only_once_the_robot_is_damped_and_at_rest(stage, number):
    run = start_playing(stage)
    supervisor = node_command(stage, "supervisor")[:3]
    manager = stage.start(*supervisor, f"{stage.namespace}/pace_controller", sys.executable, "-c", MANAGER)
    stage.wait(lambda: "pid" in manager.output)
    stage.wait(lambda: "pace_supervisor" in str(stage.node.get_node_names()))
    samples = stage.tap(Sample, "pace_controller/sample")
    manager.signal(signal.SIGTSTP)
    manager.signal(number)
    assert stage.exit_status(manager) == 0 and "interrupted" in manager.output
    assert not is_running(manager.output.split()[1])
    assert samples()[-1].state == "damping" and np.abs(samples()[-1].velocity).max() < 0.2
    assert stage.exit_status(run.excite) == 3
    assert_damped(stage)
