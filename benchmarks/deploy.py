"""Measures the deployment under real rclpy, each figure beside its target. Run it idle: `make bench-deploy`.

A reaction lasts from when the controller's sample is published until its targets reach a subscriber. The middleware
stamps both, so the measuring takes nothing from the nodes. The echo answers the same samples, and computes nothing.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
from figures import finish, report
from pace_msgs.msg import Sample, Targets

from pace_ros.convert import nanoseconds
from pace_ros.node import best_effort

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.ros import Stage, start_node
from support.runs import write_demo

FILES = {"robot": "robot.yaml", "policy": "policy.onnx"}
SECONDS, ROUNDS, CYCLES_IN_A_STEP = 15, 2, 8


def echo():
    rclpy.init()
    node = rclpy.create_node("echo", namespace="/robot")
    targets = node.create_publisher(Targets, "echoed", 1)

    def answer(sample):
        if sample.sequence % CYCLES_IN_A_STEP == 0:
            targets.publish(Targets(header=sample.header, name=sample.name, position=sample.position))

    node.create_subscription(Sample, "pace_controller/sample", answer, best_effort(64))
    rclpy.spin(node)


def drained(subscription, stamp):
    """That one of the middleware's stamps, for each message by its own."""
    found = {}
    while taken := subscription.handle.take_message(subscription.msg_type, False):
        found[nanoseconds(taken[0].header.stamp)] = taken[1][stamp]
    return found


def reactions(stage, echoing):
    """In ms."""
    start_node(stage, "simulator", **FILES, realtime="true")
    start_node(stage, "console")
    if echoing:
        stage.start(sys.executable, __file__, "echo")
        stage.wait(lambda: stage.sample and stage.node.count_publishers("echoed"))
    else:
        start_node(stage, "recorder", bag="bag")
        start_node(stage, "deploy", **FILES)
        stage.wait_for_phase("walk")
    listener = rclpy.create_node("listener", namespace="/robot")
    samples, targets = (
        listener.create_subscription(kind, topic, print, best_effort(10_000))
        for kind, topic in (
            (Sample, "pace_controller/sample"),
            (Targets, "echoed" if echoing else "pace_controller/targets"),
        )
    )
    stage.node.destroy_node()
    time.sleep(SECONDS)
    sent, answered = drained(samples, "source_timestamp"), drained(targets, "received_timestamp")
    listener.destroy_node()
    return [(answered[stamp] - sent[stamp]) / 1e6 for stamp in answered if stamp in sent]


def tracking(stage):
    start_node(stage, "simulator", **FILES)
    start_node(stage, "console")
    start_node(stage, "recorder", bag="bag")
    stage.exit_status(start_node(stage, "deploy", **FILES, stage="sil"))
    return json.loads((stage.folder / "policy.ladder/sil.json").read_text())["figures"]


def staged(job, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        write_demo(Path(folder))
        stage = Stage(Path(folder), "/robot")
        try:
            return job(stage, *arguments)
        finally:
            stage.close_processes()


def main():
    rclpy.init()
    ours, bare = [], []
    for _ in range(ROUNDS):
        ours += staged(reactions, False)
        bare += staged(reactions, True)
    for name, times, target in (("The deployment", ours, 2), ("A bare rclpy echo", bare, None)):
        report(f"{name}: median of {len(times)} reactions, ms", np.median(times))
        report(f"{name}: 99th percentile, ms", np.percentile(times, 99), target)
    figures = staged(tracking)
    for key in ("velocity_error", "yaw_error"):
        report(f"{key} through ROS", figures["measured"][key])
        report(
            f"{key} through ROS, over that in pace play's loop",
            figures["measured"][key] / figures["simulated"][key],
            1.1,
        )
    finish()


if __name__ == "__main__":
    echo() if sys.argv[1:] else main()
