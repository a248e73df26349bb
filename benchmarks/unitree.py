"""Runs `--driver unitree` against Unitree's own SDK and simulator, each figure beside its target.

    python tests/nodes/environment.py '' python benchmarks/unitree.py CLONES PYTHON

CLONES holds unitree_sdk2_python and unitree_mujoco. PYTHON has cyclonedds 0.10.2, mujoco and pygame, and runs this same
file as the simulator. Unitree's bridge is unchanged. The loop around it is ours: it has no window, it sets the tick,
and it waits for each command, so that the figures do not depend on this computer's load.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from figures import DATA, finish, report

ROOT = Path(__file__).resolve().parents[1]
PERIOD, SUBSTEPS = 0.002, 4  # s between two states; the PD law runs at each substep, as a motor's does
CYCLES = 2500
HOISTED = 1.0  # m
HOOK = [0, 0, 0.5]  # m, in the base's axes
LYING, HANGING = [0.0, 1.36, -2.65] * 4, [0.0, 0.67, -1.3] * 4  # rad, of the Go2's joints at the start
G1_STANCE = 0.785  # m, the pelvis's height in the policy's posture
TRUTH = {"armature": 0.01, "damping": 0.1, "friction": 0.2}  # in unitree_mujoco's go2.xml
FREE = ("--stage", "free", "--skip", "sil,hil,restrained")


def load_scene(clones, robot, hung):
    """Unitree's robot on a flat floor, with a harness that can hold its base rigidly, or by a hook."""
    spec = mujoco.MjSpec.from_file(str(clones / f"unitree_mujoco/unitree_robots/{robot}/scene.xml"))
    for geom in spec.geoms:
        is_obstacle = geom.parent == spec.worldbody and geom.name != "floor"
        if is_obstacle or not (geom.contype or geom.conaffinity):
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in [mesh for mesh in spec.meshes if mesh.name not in used]:
        spec.delete(mesh)
    base = spec.worldbody.first_body()
    base.pos = [0, 0, HOISTED if hung else 0.12]
    spec.worldbody.add_body(name="harness", mocap=True, pos=base.pos)
    for kind in (mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_CONNECT):
        hold = spec.add_equality(type=kind, objtype=mujoco.mjtObj.mjOBJ_BODY, name1="harness", name2=base.name)
        hold.data[:3] = HOOK
        if robot == "go2":  # a clamp
            hold.solref, hold.solimp[:2] = [0.002, 1], [0.999, 0.9999]
    model = spec.compile()
    data = mujoco.MjData(model)
    data.eq_active = [hung and robot == "go2", hung and robot == "g1"]
    if robot == "go2":
        data.qpos[7:] = HANGING if hung else LYING
    return model, data


def simulate(clones, robot, start):
    """`start` is hung, lying or firmware. Each line of input is the deployment's mode; after the last, it reports."""
    sys.path[:0] = [f"{clones}/unitree_sdk2_python", f"{clones}/unitree_mujoco/simulate_python"]
    import config

    config.ROBOT = robot
    from unitree_sdk2py.core.channel import ChannelFactoryInitialize
    from unitree_sdk2py.utils.crc import CRC
    from unitree_sdk2py_bridge import UnitreeSdk2Bridge

    class Bridge(UnitreeSdk2Bridge):
        command, answered, wrong_crcs = None, threading.Event(), 0

        def LowCmdHandler(self, command):
            self.command = command
            self.wrong_crcs += command.crc != CRC().Crc(command)
            self.answered.set()

    model, data = load_scene(Path(clones), robot, start != "lying")
    ChannelFactoryInitialize(0, "lo")
    model.opt.timestep = 3600  # the period of the bridge's own threads, which so stay idle
    bridge = Bridge(model, data)
    if start == "firmware":
        serve_motion_switcher()
        for motor in bridge.low_state.motor_state:
            motor.mode = 1
        write = bridge.low_state_puber.Write
        bridge.low_state_puber.Write = lambda state: write(replace(state, crc=CRC().Crc(state)))
    time.sleep(0.5)  # they publish once, with no tick
    print("ready", flush=True)
    model.opt.timestep = PERIOD / SUBSTEPS
    modes, path = ["passive"], []
    listener = threading.Thread(target=lambda: [modes.append(line.strip()) for line in sys.stdin])
    listener.start()
    mujoco.mj_step1(model, data)
    while listener.is_alive():
        if robot == "g1":
            work_harness(model, data, modes[-1])
        for _ in range(SUBSTEPS):
            if bridge.command:
                UnitreeSdk2Bridge.LowCmdHandler(bridge, bridge.command)
            mujoco.mj_step2(model, data)
            mujoco.mj_step1(model, data)
        bridge.answered.clear()
        bridge.low_state.tick = round(data.time * 1000)
        bridge.PublishLowState()
        bridge.answered.wait(1 if bridge.command else PERIOD)
        if modes[-1] == "walk":
            path.append(data.qpos[:3].copy())
    steps = np.diff(np.reshape(path, (-1, 3))[:: round(1 / PERIOD), :2], axis=0)
    lowest = min((position[2] for position in path), default=0)
    print(json.dumps({"metres": np.hypot(*steps.T).sum(), "lowest": lowest, "wrong_crcs": bridge.wrong_crcs}))


def serve_motion_switcher():
    from unitree_sdk2py.comm.motion_switcher import motion_switcher_api as api
    from unitree_sdk2py.rpc.server import Server

    server, mode = Server(api.MOTION_SWITCHER_SERVICE_NAME), {"form": "0", "name": "ai"}
    server._RegistHandler(api.MOTION_SWITCHER_API_ID_CHECK_MODE, lambda _: (0, json.dumps(mode)), False)
    server._RegistHandler(api.MOTION_SWITCHER_API_ID_RELEASE_MODE, lambda _: (0, mode.update(name="") or ""), False)
    server.Start()


def work_harness(model, data, mode):
    """The G1 hangs from a hook, is lowered upright in hold, and is free while it walks."""
    is_rigid, hangs = mode == "hold", mode not in ("hold", "walk")
    position, quat = data.mocap_pos[0], data.mocap_quat[0]
    if list(data.eq_active) != [is_rigid, hangs]:
        data.eq_active, position[:], quat[:] = [is_rigid, hangs], data.qpos[:3], data.qpos[3:7]
    model.dof_damping[3:6] = 5 * hangs  # N m s/rad, so that it does not swing for ever
    height, seconds = (G1_STANCE, 0.25) if is_rigid else (HOISTED, 1.0)
    position[2] += (height - position[2]) * PERIOD / seconds
    quat[1:3] *= 1 - PERIOD / seconds


def pace(*arguments):
    ran = subprocess.run([sys.executable, "-m", "pace", *map(str, arguments)], text=True, stdout=subprocess.PIPE)
    if ran.returncode:
        sys.exit(f"pace {arguments[0]} ended with status {ran.returncode}:\n{ran.stdout}")


def modes_in(log):
    """A biped's last "walk" says that the script has confirmed its support, so the harness must then hold it."""
    awaits_support = False
    for line in log:
        print(line, end="", file=sys.stderr)
        if line.strip() in ("stand up", "hold", "walk", "lie down"):
            yield "hold" if awaits_support and line.strip() == "walk" else line.strip()
        awaits_support |= line.startswith("walk: it balances")


def simulator(setup, robot, start):
    command = [setup.python, __file__, "simulate", setup.clones, robot, start]
    simulation = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    if "ready\n" not in simulation.stdout:
        sys.exit("the simulator does not start")
    return simulation


def pace_on_simulator(setup, robot, start, *arguments):
    """The command's JSON, with what the simulator saw."""
    options = [f"--driver-option={option}" for option in ("interface=lo", f"model={robot}", "simulated=true")]
    command = [sys.executable, "-m", "pace", *map(str, arguments), "--driver", "unitree", *options, "--json"]
    with simulator(setup, robot, start) as simulation:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            for mode in modes_in(run.stderr):
                print(mode, file=simulation.stdin, flush=True)
            outcome = json.loads(run.stdout.read() or sys.exit(f"pace {arguments[0]} did not run"))
        return outcome | json.loads(simulation.communicate()[0].splitlines()[-1])


def report_walk(name, walk):
    from pace.record.io.bag.deployment import read_deployed

    steps = read_deployed(Path(walk["bag"]))
    commanded = np.trapezoid(np.hypot(*steps.command[:, :2].T), steps.time)
    report(f"{name}: the stage passed", float(walk["passed"]), 1, at_most=False)
    report(f"{name}: distance commanded, m", commanded)
    report(f"{name}: distance walked in the simulator, m", walk["metres"], round(0.7 * commanded, 1), at_most=False)
    report(f"{name}: lowest height of the base, m", walk["lowest"])
    report(f"{name}: commands whose CRC the SDK rejects", walk["wrong_crcs"], 0)


def cost(setup):
    """As on a real G1: the states carry the SDK's CRC, and the take-over is answered by the SDK's server."""
    from pace.runtime.driver import Command
    from pace.runtime.drivers.unitree import Unitree

    with simulator(setup, "g1", "firmware") as simulation, closing(Unitree(interface="lo", model="g1")) as driver:
        driver.take_over()
        damping = Command(*np.zeros((4, len(driver.joints))), kd=np.ones(len(driver.joints)))
        thread, process, stops = time.thread_time(), time.process_time(), 0
        for _ in range(CYCLES):
            stops += bool(driver.read().stop)
            driver.write(damping)
        report("G1: CPU for a read and a write, µs", 1e6 * (time.thread_time() - thread) / CYCLES, 500)
        report("G1: the same with Cyclone's threads, µs", 1e6 * (time.process_time() - process) / CYCLES)
        report("G1: readings that ask for a stop", stops, 0)
        simulation.communicate()


def go2(setup):
    """The model is the simulator's, less its joints' values: Unitree's URDF has calves that are 47 g lighter."""
    model = (setup.clones / "unitree_mujoco/unitree_robots/go2/go2.xml").read_text()
    Path("go2.xml").write_text(re.sub(r' (armature|damping|frictionloss)="[^"]*"', "", model))
    Path("go2.yaml").write_text((ROOT / "config/go2.yaml").read_text().replace("go2.urdf", "go2.xml"))
    run = pace_on_simulator(setup, "go2", "hung", "excite", "--robot", "go2.yaml", "--out", "go2_bag")
    report("Go2: the excitation passed", float(run["passed"]), 1, at_most=False)
    # Unless it is stated, the PD law is taken to be continuous, and the values make up for the difference.
    for out, flags, target in (("go2_fit", (), None), ("go2_stated", ("--servo-rate", SUBSTEPS / PERIOD), 2)):
        pace("fit", "go2_bag", *flags, "--out", out)
        fitted = json.loads(Path(out, "dynamics.json").read_text())["parameters"]
        for name, truth in TRUTH.items():
            errors = 100 * np.abs(np.array(fitted[name]["value"]) / truth - 1)
            report(f"Go2: worst error of the {name}{', servo rate stated' * bool(flags)}, %", errors.max(), target)
    pace("train", "--dynamics", "go2_fit", "--no-linear-velocity", "--workers", setup.workers, "--out", "go2_walk")
    report_walk("Go2", pace_on_simulator(setup, "go2", "lying", "deploy", "go2_walk", *FREE))


def g1(setup):
    """The transfer is to plausible dynamics, and not to the simulator's."""
    source, model = DATA / "policies/unitree_g1", DATA / "robots/g1_29dof.urdf"
    pace("init", model, "--from", source / "params/deploy.yaml", "--out", "g1.yaml")
    pace("import", source / "exported/policy.onnx", "--robot", "g1.yaml", "--out", "g1.onnx")
    pace("transfer", "g1.onnx", "--dynamics", model.with_suffix(".json"), "--trials", 16)
    report_walk("G1", pace_on_simulator(setup, "g1", "hung", "deploy", "g1.onnx", *FREE))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=lambda path: Path(path).resolve())
    parser.add_argument("python", type=lambda path: Path(path).absolute())
    parser.add_argument("--only", choices=("cost", "go2", "g1"))
    parser.add_argument("--workers", default=os.cpu_count(), help="of the training")
    parser.add_argument("--out", help="an empty folder, in which to keep the bags and the policies")
    setup = parser.parse_args()
    if not os.environ.get("PACE_ISOLATED"):
        sys.exit("run this through tests/nodes/environment.py, so that no robot can hear it")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(setup.out or scratch)
        for job in (cost, go2, g1):
            if setup.only in (None, job.__name__):
                job(setup)
    finish()


if __name__ == "__main__":
    simulate(*sys.argv[2:]) if sys.argv[1:2] == ["simulate"] else main()
