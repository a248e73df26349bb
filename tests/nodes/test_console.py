"""The emergency stop in a real terminal, under real job control and real signals."""

import os
import signal

import pytest
from pace_msgs.msg import ConsoleStatus, RunStatus
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from pace_ros.node import LATCHED
from support.ros import REAL_TIME, assert_damped, node_command, start_node, start_playing, start_run
from support.runs import reason_in, write_robot
from support.shell import TMUX, XTERM, Shell


class Heartbeat:
    def __init__(self, stage):
        self.stage, self.beats = stage, []
        stage.node.create_subscription(Bool, "pace/heartbeat", lambda run: self.beats.append(run.data), 1000)

    def wait_for(self, run):
        del self.beats[:]
        self.stage.wait(lambda: run in self.beats)

    def assert_stays_false(self):
        self.wait_for(False)
        del self.beats[:]
        self.stage.wait(lambda: len(self.beats) > 20)
        assert not any(self.beats)


def console_in(stage, shell):
    return shell.run(node_command(stage, "console"))


@pytest.fixture
def beating(stage):
    """A console beside no simulator, so that its robot is taken to be real."""
    heartbeat, shell = Heartbeat(stage), console_in(stage, Shell(stage))
    heartbeat.wait_for(True)
    return heartbeat, shell


def test_terminal_arms_with_enter_and_stops_with_any_other_key(stage):
    write_robot(stage.folder, rate=100, drive="gains")
    run = start_run(stage, console=lambda: console_in(stage, Shell(stage)), confirm="operator", world={"speed": 3})
    for question in ("arm", "confirm"):
        stage.wait(lambda question=question: f"to {question}: press Enter" in run.console.output)
        run.console.type(b"\n" if question == "arm" else b" ")
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (3, 0)
    assert_damped(stage)
    assert reason_in(stage.folder / "bag") == stage.sample.fault == "emergency_stop"


@pytest.mark.parametrize("key", [b"\x1a", b"\x1c", b"\x13", b"\x1b", b"\x1b[A", b"\t"], ids=repr)
def test_suspend_quit_flow_control_and_escape_keys_stop_like_any_other(stage, beating, key):
    heartbeat, shell = beating
    shell.type(key)
    heartbeat.assert_stays_false()
    stage.wait(lambda: "EMERGENCY STOP: a key was pressed" in shell.output)


@pytest.mark.parametrize("resume", [b"fg\n", b"bg\n"], ids=repr)
def test_suspended_console_never_says_run_again(stage, beating, resume):
    heartbeat, shell = beating
    os.killpg(shell.job, signal.SIGSTOP)
    stage.wait(lambda: "Stopped" in shell.output)
    shell.type(b"\x15" + resume)  # Ctrl-U erases the answer to a ping that was on its way
    heartbeat.assert_stays_false()


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGQUIT, signal.SIGINT], ids=lambda each: each.name)
def test_terminal_signal_stops(beating, number):
    heartbeat, shell = beating
    os.killpg(shell.job, number)
    heartbeat.wait_for(False)


def test_hang_up_in_mid_signal_ends_in_damping_with_the_bag_kept(stage):
    run = start_playing(stage, console=lambda: console_in(stage, Shell(stage)))
    run.console.hang_up()
    assert (stage.exit_status(run.excite), stage.exit_status(run.recorder)) == (3, 0)
    assert_damped(stage)
    assert reason_in(stage.folder / "bag") == "emergency_stop"


def test_lost_connection_stops_though_the_terminal_stays_open(beating):
    heartbeat, shell = beating
    shell.identity = b""
    heartbeat.assert_stays_false()


def test_lost_connection_leaves_a_robot_that_stands_running_and_tells_it_but_a_key_still_stops_it(stage, beating):
    (heartbeat, shell), told = beating, {}
    stage.node.create_subscription(
        ConsoleStatus, "pace/console", lambda got: told.update(attended=got.attended), LATCHED
    )
    status = stage.publish("pace/run", RunStatus(standing=True))
    stage.node.create_timer(0.1, lambda: status.publish(RunStatus(standing=True)))
    stage.spin(0.5)
    shell.identity = b""
    stage.wait(lambda: told.get("attended") is False)
    stage.spin(0.5)
    assert all(heartbeat.beats)
    shell.type(b" ")
    heartbeat.assert_stays_false()


def test_enter_that_a_stall_held_up_does_not_say_that_a_bipeds_weight_is_taken(stage, beating):
    (_, shell), told, calls = beating, {}, []
    stage.node.create_subscription(
        ConsoleStatus, "pace/console", lambda got: told.update(attended=got.attended), LATCHED
    )
    stage.node.create_service(Trigger, "pace/confirm_support", lambda _, response: calls.append(1) or response)
    stage.publish("pace/run", RunStatus(question="confirm_support", standing=True))
    shell.identity = b""
    stage.wait(lambda: told.get("attended") is False)
    shell.type(b"\n")
    shell.identity = XTERM
    stage.wait(lambda: told["attended"])
    stage.spin(1.5)
    assert not calls
    shell.type(b"\n")
    stage.wait(lambda: calls)


def test_under_tmux_only_a_key_shows_that_the_operator_is_there(stage):
    heartbeat, shell = Heartbeat(stage), console_in(stage, Shell(stage, TMUX))
    status = stage.publish("pace/run", RunStatus())
    speaking = stage.node.create_timer(0.1, lambda: status.publish(RunStatus()))
    stage.wait(lambda: "hold Tab down" in shell.output)
    speaking.cancel()
    assert not heartbeat.beats
    holding = stage.node.create_timer(0.05, lambda: shell.type(b"\t"))
    heartbeat.wait_for(True)
    holding.cancel()  # as when the session is detached
    heartbeat.assert_stays_false()


def test_real_robot_is_refused_when_the_console_has_no_terminal(stage):
    write_robot(stage.folder, drive="effort", **REAL_TIME)
    heartbeat, console = Heartbeat(stage), start_node(stage, "console")
    stage.wait(lambda: "no terminal" in console.output)
    stage.start(*node_command(stage, "simulator", robot="robot.yaml"), "-r", "simulator/info:=unheard")
    excite = start_node(stage, "excite", robot="robot.yaml")
    assert stage.exit_status(excite) == 3 and "nobody could stop the robot" in excite.output and not heartbeat.beats
