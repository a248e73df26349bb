"""Takes every URDF of example-robot-data through `pace init`, `pace excite --sim` and `pace validate`.

It lists those that fail, with the reason, and checks that the guessed excitation stays within the limits.
"""

import contextlib
import io
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mujoco
import numpy as np

from pace.cli import main
from pace.record import read_recording
from pace.robot import load_robot

TARGET = 66


def pace(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            if exit_.code:
                raise RuntimeError(f"{arguments[0]}: {err.getvalue().strip().splitlines()[-1]}") from None
    return out.getvalue()


def mujoco_loads(urdf):
    try:
        mujoco.MjModel.from_xml_path(str(urdf))
    except ValueError:
        return False
    return True


def try_model(urdf):
    """Why it failed or None, which limits its excitation passed, and whether MuJoCo loads it by itself."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        loads = mujoco_loads(urdf)
        try:
            pace("init", urdf)
            pace("excite", "--robot", "robot.yaml", "--sim", "--dynamics", "model", "--out", "bag")
            scores = json.loads(pace("validate", "bag", "--robot", "robot.yaml", "--json"))
        except RuntimeError as error:
            return str(error).replace(str(urdf.parent) + "/", ""), [], loads
        robot, run = load_robot("robot.yaml"), read_recording("bag")
    # The bag was simulated with the model's own values, so those must replay it.
    error = scores.get("rms_model", scores["rms"])
    if not error < 5e-3:
        return f"its own values replay it with an error of {error}", [], loads
    limits, velocity = robot.limits(run.joints), np.diff(run.position, axis=0, prepend=run.position[:1]) / run.period
    passed = {
        "position": (run.position < limits.lower) | (run.position > limits.upper),
        "speed": np.abs(velocity) > robot.column("velocity_limit", run.joints),
        "torque": np.abs(run.kp * (run.target - run.position) - run.kd * velocity) > limits.effort,
    }
    return None, [f"{kind} ({over.any(axis=0).sum()} joints)" for kind, over in passed.items() if over.any()], loads


def run(folder):
    urdfs = sorted(Path(folder).resolve().rglob("*.urdf"))
    with ProcessPoolExecutor() as pool:
        results = dict(zip(urdfs, pool.map(try_model, urdfs), strict=True))
    for urdf, (failure, passed, _) in results.items():
        if failure or passed:
            print(f"{urdf.name}: {failure or 'the excitation passes a limit on ' + ', '.join(passed)}")
    through = sum(failure is None for failure, _, _ in results.values())
    within = sum(failure is None and not passed for failure, passed, _ in results.values())
    print(f"{through} of {len(urdfs)} go through (target: {TARGET}); {within} stay within every limit")
    print(f"MuJoCo alone loads {sum(loads for _, _, loads in results.values())}")
    sys.exit(through < TARGET)


if __name__ == "__main__":
    run(sys.argv[1])
