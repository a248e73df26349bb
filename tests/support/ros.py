"""Real ROS processes in a scratch folder, and a node that watches them."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import rclpy
from pace_msgs.msg import Sample
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from pace_ros.node import Executor, polled, take
from support.processes import Processes
from support.runs import write_demo, write_robot

SIMULATOR_PATIENCE = 5.0  # s for which a node may stall before the simulator takes it for dead
# Only for a robot that keeps real time, and so does not wait for a test machine that stalls.
REAL_TIME = {"command_timeout": 5.0, "heartbeat_timeout": 5.0, "sensor_timeout": 5.0}


def stalling(name, seconds):
    """For `start_node`: that node, which stalls for so long on SIGUSR1. -P keeps this folder off its import path."""
    return ["-P", Path(__file__).with_name("stalling.py"), name, seconds]


def node_command(stage, name, /, **parameters):
    """`name` is one of PACE's nodes, or Python's arguments."""
    parameters = {"patience": SIMULATOR_PATIENCE} | parameters if name == "simulator" else parameters
    flags = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    program = ["-m", f"pace_ros.{name}"] if isinstance(name, str) else name
    return [sys.executable, *program, "--ros-args", "-r", f"__ns:={stage.namespace}", *flags]


def start_node(stage, name, options=None, /, **parameters):
    return stage.start(*node_command(stage, name, **parameters), **options or {})


def start_run(stage, bag="bag", console=None, each=None, world=None, **excite):
    """The leg's excitation. `console` starts another console, and `each` holds options for every process."""
    return SimpleNamespace(
        simulator=start_node(stage, "simulator", each, robot="robot.yaml", dynamics="hidden.json", **world or {}),
        console=console() if console else start_node(stage, "console", each),
        recorder=start_node(stage, "recorder", each, bag=bag),
        excite=start_node(stage, "excite", each, **{"robot": "robot.yaml", "confirm": "auto"} | excite),
    )


def start_playing(stage, **options):
    """The quickest way into a long signal: a slow loop, on drives that need no proof of their sign."""
    write_robot(stage.folder, duration=40, rate=100, **{"drive": "gains"} | options.pop("ros", {}))
    run = start_run(stage, joints="knee", world={"speed": 3}, **options)
    stage.wait_for_phase("signal")
    return run


def start_deployment(stage, /, world=None, node="deploy", ros=None, each=None, **plan):
    write_demo(stage.folder, **ros or {})
    return start_policy(stage, {"robot": "robot.yaml", "policy": "policy.onnx"}, world, node, each, **plan)


def start_policy(stage, files, /, world=None, node="deploy", each=None, **plan):
    return SimpleNamespace(
        simulator=start_node(stage, "simulator", each, **files, **{"speed": 4} | (world or {})),
        console=start_node(stage, "console", each),
        recorder=start_node(stage, "recorder", each, bag="bag"),
        deploy=start_node(stage, node, each, **files, **plan),
    )


def launch_command(name, /, **arguments):
    return ["ros2", "launch", "pace", f"{name}.launch.py", *(f"{key}:={value}" for key, value in arguments.items())]


def launch(stage, name, /, **arguments):
    return stage.start(*launch_command(name, **arguments))


def assert_damped(stage):
    stage.wait(lambda: stage.sample and stage.sample.state == "damping")
    assert not any(stage.sample.kp) and all(stage.sample.kd)


class Stage(Processes):
    def __init__(self, folder, namespace):
        super().__init__(folder)
        self.namespace = namespace
        self.node = rclpy.create_node("probe", namespace=namespace)
        self.executor = Executor()
        self.executor.add_node(self.node)
        self.status, self.fit, self.sample = {}, [], None
        latched = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic, hear, qos in (
            ("pace/status", self.status.update, 10),
            ("pace/fit/status", self.fit.append, latched),
        ):
            self.node.create_subscription(String, topic, lambda text, hear=hear: hear(json.loads(text.data)), qos)
        self.node.create_subscription(Sample, "pace_controller/sample", lambda got: setattr(self, "sample", got), 1)

    def serve(self):
        for _ in range(4):
            self.executor.spin_once(timeout_sec=0)

    def wait_for_phase(self, phase):
        """Of the process that was started last."""
        run = self.processes[-1]
        self.wait(lambda: self.status.get("phase") in (phase, "end") or run.popen.poll() is not None)
        assert self.status.get("phase") == phase, run.output

    def call(self, name, kind=Trigger, **fields):
        client = self.node.create_client(kind, name)
        self.wait(client.service_is_ready)
        answer = client.call_async(kind.Request(**fields))
        self.wait(answer.done)
        self.node.destroy_client(client)
        return answer.result()

    def publish(self, topic, message):
        publisher = self.node.create_publisher(type(message), topic, 10)
        self.wait(publisher.get_subscription_count)
        self.spin(0.2)  # the subscriber learns of the match later than the publisher
        publisher.publish(message)
        return publisher

    def tap(self, kind, topic):
        """Returns, once the topic is heard, a function for all its messages so far. `wait` takes too few for that."""
        subscription, heard = self.node.create_subscription(kind, topic, print, 20_000, callback_group=polled()), []

        def so_far():
            heard.extend(iter(lambda: take(subscription), None))
            return heard

        self.wait(so_far)
        return so_far

    def close(self):
        self.close_processes()
        self.node.destroy_node()
