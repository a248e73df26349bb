"""`supervisor CONTROLLER COMMAND...` runs the command that keeps that controller alive, out of the terminal's reach.

Ctrl-Z, Ctrl-\\ and a hang-up reach every process of a launch. A controller manager that got them would leave the drives
with their last command. This one is ended only once the robot has been damped and has settled.
"""

import os
import signal
import stat
import subprocess
import sys
import time
from functools import partial
from pathlib import PurePosixPath

import numpy as np
from pace_msgs.msg import Sample, Targets

from pace.runtime.rest import LONGEST_SETTLING, Rest
from pace_ros.claims import claim
from pace_ros.node import Mailbox, Node, run

GRACE = 0.3  # s in which the run stops the robot itself, and gives its own reason
SILENCE, SHUTDOWN_TIME = 3.0, 10.0  # s


def supervise(controller: str, command: list[str], node: Node) -> int:
    for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    # A launch that is suspended or dead reads no output. A write must then fail, and neither block nor kill.
    for stream in (sys.stdout, sys.stderr):
        if stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
            os.set_blocking(stream.fileno(), False)
    launch, samples = os.getppid(), node.mailbox(Sample, f"{controller}/sample")
    # If this process is killed, the command still shuts down in order, and does not stay behind on the hardware.
    child = subprocess.Popen(
        ["setpriv", "--pdeathsig", "INT", *command],
        start_new_session=True,
        restore_signals=False,
        stdin=subprocess.DEVNULL,
    )
    node.spin_until(lambda: node.interrupted or os.getppid() != launch or child.poll() is not None)
    if child.returncode is not None:
        return child.returncode if child.returncode >= 0 else 128 - child.returncode
    damp_until_settled(node, controller, samples)
    child.send_signal(signal.SIGINT)
    try:
        child.wait(SHUTDOWN_TIME)
    except subprocess.TimeoutExpired:
        child.kill()
    return 0


def damp_until_settled(node: Node, controller: str, samples: Mailbox) -> None:
    began = heard_at = time.monotonic()
    targets, rest = None, Rest()
    while (now := time.monotonic()) - began < LONGEST_SETTLING and now - heard_at < SILENCE:
        time.sleep(0.02)
        if not (sample := samples()):
            continue
        heard_at, clock, position = now, sample.sequence / sample.rate, np.array(sample.position)
        if sample.state != "damping" and now - began > GRACE:
            targets = targets or node.ros.create_publisher(Targets, f"{controller}/targets", 10)
            targets.publish(Targets(stop=True))
        rest.update(clock, position, damping=sample.state == "damping")
        if not rest.is_settling(clock):
            return


if __name__ == "__main__":
    # It outlives its launch until the robot has settled, and the next launch must wait for that.
    claimed = claim(PurePosixPath(sys.argv[2]).name, str(PurePosixPath(sys.argv[1]).parent))
    job = partial(supervise, sys.argv[1], sys.argv[2:])
    del sys.argv[1:]  # the ROS arguments among them are the command's
    run(f"pace_supervisor_{os.getpid()}", job)
