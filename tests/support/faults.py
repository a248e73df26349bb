"""The faults that an excitation meets both under ROS and through a driver, by the reason that its bag must give.

Each is a function of the program's process and of a way to spoil the robot, beside the program's exit status.
"""

import signal

from support.runs import reason_in

FAULTS = {
    "stale": (lambda program, inject: inject("silence"), 3),
    "nan": (lambda program, inject: inject("nan:knee"), 3),
    "frozen": (lambda program, inject: inject("unplug"), 3),
    "interrupted": (lambda program, inject: program.signal(signal.SIGINT), 130),
    "cut_off": (lambda program, inject: program.signal(signal.SIGKILL), -9),
}


def assert_whole_bag(pace, bag, reason):
    assert reason_in(bag) == reason
    seen = pace("inspect", bag, "--json").json
    assert "stopped" in {warning["code"] for warning in seen["warnings"]} and "knee" in seen["joints"]
