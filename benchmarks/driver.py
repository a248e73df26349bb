"""Late cycles and the reaction of a run through a driver, at 500 Hz with the G1's 29 joints, all on one core.

The peer is a bare loop that reads the same driver, and writes the reading back.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from pace.runtime import Command, Reading

RATE, SECONDS = 500, 30
DATA = Path(__file__).parents[2] / "shared/data"


class Clocked:
    """Independent joints, which cost next to nothing. It notes when each cycle was due, was read and was answered."""

    rate, drive = RATE, "gains"

    def __init__(self, joints, posture):
        self.joints, self._position = joints.split(","), np.array(posture.split(","), dtype=float)
        self._velocity, self._random, self._due, self._times = 0 * self._position, np.random.default_rng(0), None, []

    def read(self):
        noise = self._random.normal(0, 1e-4, 6 + len(self.joints))
        imu = {"gyro": 10 * noise[:3], "accel": 100 * noise[3:6] + [0, 0, 9.81], "quat": np.array([1.0, 0, 0, 0])}
        self._due = (self._due or time.monotonic()) + 1 / RATE
        time.sleep(max(self._due - time.monotonic(), 0))
        self._read_at = time.monotonic()
        return Reading(self._read_at, self._position + noise[6:], self._velocity, **imu)

    def write(self, command):
        self._times.append((self._due, self._read_at, time.monotonic()))
        inertia = 1e-3 * np.maximum(command.kp, 50)
        pushed = self._velocity + command.kp * (command.position - self._position) / inertia / RATE
        self._velocity = pushed / (1 + (command.kd / inertia + 30) / RATE)
        self._position = self._position + self._velocity / RATE

    def close(self):
        np.save("times.npy", self._times)


def echo(options):
    driver = Clocked(**options)
    for _ in range(SECONDS * RATE):
        reading = driver.read()
        driver.write(Command(reading.position, *np.zeros((4, len(driver.joints)))))
    driver.close()


def operated(options, command, prompts, under_way):
    """Presses Enter at each of the prompts, and Ctrl-C once it has been under way for long enough."""
    desk, flags = Processes(Path.cwd()), [f"--driver-option={key}={value}" for key, value in options.items()]
    shell = Shell(desk).run([sys.executable, "-m", "pace", *command, "--driver", f"{__file__}:Clocked", *flags])
    for text in (*prompts, under_way):
        desk.wait(lambda text=text: text in shell.output)
        time.sleep(1)
        shell.type(b"\n" * (text != under_way))
    time.sleep(SECONDS)
    shell.type(b"\x03")
    desk.wait(Path("times.npy").exists)
    desk.close_processes()


def measure(name):
    due, read, written = np.load("times.npy")[-SECONDS * RATE :].T
    Path("times.npy").unlink()
    report(f"{name}: cycles answered after the next one was due, %", 100 * np.mean(written - due > 1 / RATE), 1)
    for label, share in (("median", 50), ("99th percentile", 99)):
        report(f"{name}: from a reading to its command, ms, {label}", 1e3 * np.percentile(written - read, share))


def own_runtime():
    runner, session = Runner("demo"), onnxruntime.InferenceSession(DEMO_POLICY)
    level, still = np.array([1.0, 0, 0, 0]), np.zeros(3)
    reading = Reading(0, runner.posture, 0 * runner.posture, still, still, level, still)
    observation = {"observation": np.zeros((1, session.get_inputs()[0].shape[1]), np.float32)}
    calls = {
        "Runner.step": lambda: runner.step(reading, still),
        "A bare onnxruntime call": lambda: session.run(None, observation),
    }
    for name, call in calls.items():
        report(f"{name}, µs", 1e3 * np.array(timeit.repeat(call, number=1000)))


def main():
    pace = [sys.executable, "-m", "pace"]
    subprocess.run([*pace, "init", DATA / "robots/g1_29dof.urdf", "--out", "g1.yaml"], check=True, capture_output=True)
    robot, settings = load_robot("g1.yaml"), yaml.safe_load(Path("g1.yaml").read_text())
    settings["ros"], settings["excitation"] = {"drive": "gains"}, {"rate": RATE, "duration": SECONDS + 5}
    for name, joint in settings["joints"].items():
        joint |= {"kp": float(robot.joint(name).effective_kp), "kd": float(robot.joint(name).effective_kd)}
    Path("g1.yaml").write_text(yaml.safe_dump(settings))
    train = ["train", "--robot=g1.yaml", "--iterations=1", "--no-linear-velocity", "--out=walk"]
    subprocess.run([*pace, *train], check=True, capture_output=True)
    options = {"joints": ",".join(robot.driven), "posture": ",".join(map(str, robot.column("posture", robot.driven)))}

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    echo(options)
    measure("A bare echo")
    excite = ["excite", "--robot=g1.yaml", "--joints=left_elbow_joint", "--out=chirp"]
    operated(options, excite, ["to arm", "to confirm"], "playing")
    measure("An excitation")
    deploy = ["deploy", "walk", "--robot=g1.yaml", "--stage=free", "--skip=sil,hil,restrained", "--accept=fit"]
    operated(options, [*deploy, "--out=run"], [], "to stand up")
    measure("A policy, which runs while the robot is passive")
    steps = messages(Path("run"), "/pace/step")
    report("The policy's step, ms, median", 1e3 * np.median([step.compute_time for step in steps]))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import onnxruntime
    import yaml
    from figures import finish, report

    from pace.policy import Runner
    from pace.policy.policy import DEMO_POLICY
    from pace.robot import load_robot
    from support.processes import Processes
    from support.runs import messages
    from support.shell import Shell

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        own_runtime()
        main()
    finish()
