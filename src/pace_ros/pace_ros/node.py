"""What every node shares: parameters, signals, topics, and errors as exit statuses."""

import gc
import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import pace_msgs.msg as ours
import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import EventHandler
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from pace.errors import BAD_INPUT, UNSAFE, InputError, UnsafeError
from pace_ros.convert import Item, from_message, to_message
from pace_ros.deadline import exit_after
from pace_ros.log import NodeLog, worded

TEARDOWN_TIME = 5  # s

LATCHED = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def best_effort(depth: int) -> Any:
    """Matches every publisher, reliable or not."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def take(subscription: Any) -> Any:
    """A subscription's next message, if one waits."""
    with subscription.handle:
        taken = subscription.handle.take_message(subscription.msg_type, False)
    return taken and taken[0]


def polled() -> Any:
    """A callback group whose messages never wake the executor, which costs more than most callbacks do."""
    group = ReentrantCallbackGroup()
    group.can_execute = lambda _: False
    return group


class Mailbox:
    """Call it for a topic's newest message, or None if there is no new one."""

    def __init__(self, ros: Any, kind: Any, topic: str) -> None:
        self._ros = ros
        self._subscription = ros.create_subscription(
            kind, topic, lambda _: None, best_effort(1), callback_group=polled()
        )

    def __call__(self) -> Any:
        return take(self._subscription)

    def close(self) -> None:
        self._ros.destroy_subscription(self._subscription)


class Executor(SingleThreadedExecutor):  # type: ignore[misc]
    """rclpy builds its wait set anew for each message, and most of that time goes to QoS events that nothing uses."""

    only: Any = None

    def can_execute(self, entity: Any) -> bool:
        if self.only:
            return entity is self.only
        return not isinstance(entity, EventHandler) and bool(super().can_execute(entity))


class Node:
    def __init__(self, name: str) -> None:
        self.interrupted = False
        # A launch sends SIGUSR2 when another node has ended: this one is to end as soon as that is safe.
        self.wind_down: Callable[[], None] = lambda: setattr(self, "interrupted", True)
        signal.signal(signal.SIGUSR2, lambda *_: self.wind_down())
        # rclpy's own handler would shut the context down before a node could leave the robot safe.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda *_: setattr(self, "interrupted", True))
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        self.ros = rclpy.create_node(
            name, automatically_declare_parameters_from_overrides=True, start_parameter_services=False
        )
        self.log = NodeLog(self.ros.get_logger())
        self._executor = Executor()
        self._executor.add_node(self.ros)

    def text(self, name: str, default: str = "") -> str:
        value = self.ros.get_parameter(name).value if self.ros.has_parameter(name) else None
        return default if value in (None, "") else ",".join(map(str, value)) if isinstance(value, list) else str(value)

    def texts(self) -> dict[str, str]:
        return {name: self.text(name) for name in self.ros.get_parameters_by_prefix("")}

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.text(name, str(default)))
        except ValueError as error:
            raise InputError(f"{name} is '{self.text(name)}'; give a number, with a decimal point") from error

    def timer(self, period: float, callback: Callable[[], None]) -> Any:
        """rclpy's own timers follow the wall clock, and stand still for as long as it is set back."""
        return self.ros.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def publisher(self, kind: type[Item], topic: str, qos: Any = 10) -> Callable[[Item], None]:
        """`kind` is one of the library's messages, and is sent as that of pace_msgs with its name."""
        publisher = self.ros.create_publisher(message := getattr(ours, kind.__name__), topic, qos)
        return lambda item: publisher.publish(to_message(message, item))

    def listen(self, kind: type[Item], topic: str, on_item: Callable[[Item], object], qos: Any = 10) -> None:
        self.ros.create_subscription(
            getattr(ours, kind.__name__), topic, lambda got: on_item(from_message(kind, got)), qos
        )

    def text_publisher(self, topic: str, qos: Any = 10) -> Callable[[str], None]:
        publisher = self.ros.create_publisher(String, topic, qos)
        return lambda text: publisher.publish(String(data=text))

    def serve(self, name: str, act: Callable[[], str | None]) -> None:
        """`act` returns why it refuses, if it does."""

        def respond(_: Any, response: Any) -> Any:
            refusal = act()
            response.success, response.message = not refusal, worded(refusal or "done")
            return response

        self.ros.create_service(Trigger, name, respond)

    def mailbox(self, kind: Any, topic: str) -> Mailbox:
        return Mailbox(self.ros, kind, topic)

    def ask(self, other: str, names: Sequence[str]) -> list[Any]:
        """Another node's parameters; empty lists if this one is interrupted first."""
        client = self.ros.create_client(GetParameters, f"{other}/get_parameters")
        while not self.interrupted:
            if client.wait_for_service(0.2):
                answer = client.call_async(GetParameters.Request(names=names))
                self.spin_until(answer.done, 2)
                if answer.done() and len(answer.result().values) == len(names):
                    self.ros.destroy_client(client)
                    return [parameter_value_to_python(value) for value in answer.result().values]
                self.spin_until(lambda: self.interrupted, 0.2)
        return [[] for _ in names]

    def published_twice(self, *topics: str) -> list[str]:
        return [topic for topic in map(self.ros.resolve_topic_name, topics) if self.ros.count_publishers(topic) > 1]

    def spin_once(self, timeout: float, only: Any = None) -> None:
        """If `only` is a subscription, everything else waits."""
        self._executor.only = only
        self._executor.spin_once(timeout_sec=timeout)

    def spin_until(self, done: Callable[[], object], seconds: float = float("inf")) -> None:
        gc.freeze()  # a full collection of everything imported would outlast a watchdog
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            self.spin_once(0.02)


def run(name: str, job: Callable[[Node], int]) -> NoReturn:
    node = Node(name)
    try:
        status = job(node)
    except (InputError, UnsafeError, OSError) as error:
        node.log.error(str(error))
        status = UNSAFE if isinstance(error, UnsafeError) else BAD_INPUT
    # The job is done and its files are closed. The middleware's teardown can hang, and a launch would wait for ever.
    exit_after(TEARDOWN_TIME, status)
    node.ros.destroy_node()
    rclpy.try_shutdown()
    os._exit(status)
