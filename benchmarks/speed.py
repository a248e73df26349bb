"""Measures the fit's accuracy and speed, each beside its target. Run it on an idle machine: `make bench`.

What is compared takes turns within each of several rounds. A figure is the median over the rounds.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
import sysid_peer
from figures import DATA, JOINTS, finish, report
from mujoco import rollout
from mujoco.batch import Batch

from pace.fit import fit
from pace.problem.match import match
from pace.record import make_recording, read_recording
from pace.record.columns import name_columns
from pace.record.gains import Overrides
from pace.robot import load_robot
from pace.sim.replay import InitialState, replay, worker_count

ROUNDS = 5


def timed(*jobs, rounds=ROUNDS):
    """Seconds, as `(jobs, rounds)`."""
    seconds = np.empty((len(jobs), rounds))
    for turn in range(rounds):
        for index, job in enumerate(jobs):
            started = time.perf_counter()
            job()
            seconds[index, turn] = time.perf_counter() - started
    return seconds


def anymal():
    robot = load_robot(DATA / "anymal/anymal_c.xml")
    truths = json.loads((DATA / "anymal/truth.json").read_text())
    for name, targets in (("clean", (1, 1, 0.01, 2, 0.2)), ("noisy", (2, 2, 0.05, 10, 0.3))):
        result = fit(robot, [read_recording(DATA / f"anymal/{name}.npz")], terms="paper", servo_rate=400)
        truth, found = truths[f"{name}.npz"], result.dynamics.values(result.dynamics.joints)
        units = {"armature": "%", "damping": "%", "friction": "N m", "bias": "mrad", "delay": "ms"}
        for (term, unit), target in zip(units.items(), targets, strict=True):
            factor = {"%": 100 / np.array(truth[term]), "N m": 1}.get(unit, 1e3)
            report(
                f"ANYmal {name}: worst {term} error, {unit}", np.max(factor * abs(found[term] - truth[term])), target
            )
        report(f"ANYmal {name}: replays", result.replays, 20)
        report(f"ANYmal {name}: seconds", result.seconds)


def go2_accuracy(robot, train, holdout):
    auto, paper = (fit(robot, [train], holdout=[holdout], terms=terms) for terms in ("auto", "paper"))
    report(f"Go2 auto ({', '.join(auto.dynamics.terms[3:])}): held-out mrad", 1e3 * auto.dynamics.rms["holdout"], 2.3)
    report("Go2 paper: held-out mrad", 1e3 * paper.dynamics.rms["holdout"], 4.2)
    report("Go2 with the model file's values: held-out mrad", 1e3 * auto.dynamics.rms["holdout_model"])
    report("Go2 unfitted: held-out mrad", 1e3 * auto.dynamics.rms["holdout_unfitted"])


def against_sysid(robot, train, holdout):
    flags = int(match(robot, [train], Overrides()).mounted.model.opt.disableflags)
    rivals = {
        "with no first guess": list(product(sysid_peer.SETTINGS, sysid_peer.UNINFORMED_STARTS)),
        "started near the answer": list(product(sysid_peer.SETTINGS, [sysid_peer.NEAR_THE_ANSWER])),
    }
    ours, peers = [], {name: [] for name in rivals}
    for _ in range(2 * ROUNDS):
        steps, started = [], time.perf_counter()
        result = fit(
            robot,
            [train],
            holdout=[holdout],
            terms="armature,damping,friction,delay",
            progress=lambda progress, steps=steps: steps.append((progress.stage, time.perf_counter())),
        )
        ours.append((result.seconds, next(at for stage, at in steps if stage == "validating") - started))
        goal = 1.02 * result.dynamics.rms["holdout"]
        for name, entrants in rivals.items():
            times = [sysid_peer.race(robot, train, holdout, flags, goal, *entrant)[0] for entrant in entrants]
            rivals[name] = [entrants[np.argmin(times)]]
            peers[name].append(min(times))
    whole, search = np.transpose(ours)
    report("Go2, four terms: held-out mrad", 1e3 * result.dynamics.rms["holdout"])
    report("Go2, four terms: seconds for the whole fit", whole)
    report("Go2, four terms: seconds before its validation", search)
    for (name, times), target in zip(peers.items(), (5, None), strict=True):
        report(f"mujoco.sysid {name}: seconds", times)
        report(f"mujoco.sysid {name}: over the whole fit", times / whole, target, at_most=False)
        report(f"mujoco.sysid {name}: over the fit before validation", times / search)


def throughput(robot, train):
    """A batch the size of the fit's Jacobian, against MuJoCo stepping that many with no Python in between."""
    problem, cores, rows, ticks = match(robot, [train], Overrides()), worker_count(None), 168, 400
    mounted, resampled = problem.mounted, problem.resampled
    values = {name: np.tile(value, (rows, 1)) for name, value in mounted.own_values().items()}
    values["delay"] = np.full((rows, len(mounted.joints)), 0.006)
    starts = np.arange(rows) // 14 * 350
    initial = InitialState.afresh(starts, resampled.measured[starts], np.zeros((rows, len(mounted.joints))))

    def ours(workers):
        return lambda: replay(mounted, resampled.commands, values, "command", initial, ticks, workers)

    # The peer's PD law is a position actuator, so that its joints make the same motion.
    model = sysid_peer.hanging_spec(robot, train, int(mounted.model.opt.disableflags)).compile()
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    model.dof_armature += train.kd[0] * model.opt.timestep
    mujoco.mj_setConst(model, mujoco.MjData(model))
    states = np.array(
        [sysid_peer.sysid.create_initial_state(model, position) for position in resampled.measured[starts]]
    )
    controls = np.array([resampled.commands.target[start : start + ticks] for start in starts])
    workspaces = [mujoco.MjData(model) for _ in range(cores)]

    def bare_batch():
        batch = Batch(mounted.model, rows, cores)
        batch.bind("qpos")[:] = resampled.measured[starts]
        for _ in range(ticks):
            batch.step()

    one, two, every, native, batched = timed(
        ours(1),
        ours(2),
        ours(cores),
        lambda: rollout.rollout(model, workspaces, states, controls),
        bare_batch,
        rounds=15,
    )
    report(f"Replay: thousand steps a second on {cores} cores", rows * ticks / every / 1e3)
    report("Replay throughput over mujoco.rollout's, same motion", native / every, 0.8, at_most=False)
    report("Replay throughput over bare mujoco.batch stepping, limp joints", batched / every, 0.8, at_most=False)
    report("Replay on two cores over one", one / two, 1.7, at_most=False)


def scaling(robot, train, holdout):
    def job(recording, **settings):
        return lambda: fit(robot, [recording], **settings)

    auto, paper, alone = timed(
        job(train, holdout=[holdout]),
        job(train, holdout=[holdout], terms="paper"),
        job(train, holdout=[holdout], workers=1),
    )
    report("Go2 auto: seconds", auto)
    report("Go2 auto over paper, in time", auto / paper, 10)
    report("Go2 auto, whole job: one core's time over all cores'", alone / auto, 1.8, at_most=False)
    target, position = (np.tile(each, (10, 1)) for each in (train.target, train.position))
    clock = train.period * np.arange(len(target))
    long = make_recording(clock, target, position, JOINTS, kp=train.kp[0], kd=train.kd[0])
    short_time, long_time = timed(job(train), job(long), rounds=3)
    report("Go2 ten times as long, in time", long_time / short_time, 12)


def run_command(pace, *arguments):
    """Seconds from start to exit, and peak MB."""
    # A small parent, since a child's peak memory starts at its parent's.
    measure = "import resource, subprocess, sys, time; started = time.perf_counter();"
    measure += "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    measure += "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", measure, pace, *arguments, "--out", out]
        seconds, peak = map(float, subprocess.check_output(command, cwd=DATA / "go2").split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def command_line(other=None):
    """`command:PATH` also times another release's `pace`, turn by turn."""
    ours = Path(sys.executable).with_name("pace")
    go2 = ["fit", "traj_7.pt", "--robot", "go2.xml", "--holdout", "traj_9.pt", "--joints", ",".join(JOINTS)]
    programs = [ours, Path(other).absolute()] if other else [ours]
    seconds, peaks = np.array([[run_command(each, *go2) for each in programs] for _ in range(2 * ROUNDS)]).T
    report("pace fit on the Go2: seconds from start to exit", seconds[0])
    report("pace fit on the Go2: peak MB", peaks[0], 500)
    if other:
        report("pace fit on the Go2: the other release's seconds", seconds[1])
        report("pace fit on the Go2: time over the other release's", seconds[0] / seconds[1], 0.5)
    report("pace demo: seconds from start to exit", run_command(ours, "demo")[0], 60)


def main():
    if not DATA.is_dir():
        sys.exit(f"the recordings are not in {DATA}; docs/benchmarks.md says where they come from")
    robot = load_robot(DATA / "go2/go2.xml")
    train, holdout = (name_columns(read_recording(DATA / f"go2/traj_{run}.pt"), JOINTS) for run in (7, 9))
    parts = {
        "anymal": anymal,
        "go2": lambda: go2_accuracy(robot, train, holdout),
        "sysid": lambda: against_sysid(robot, train, holdout),
        "throughput": lambda: throughput(robot, train),
        "scaling": lambda: scaling(robot, train, holdout),
        "command": command_line,
    }
    for part in sys.argv[1:] or parts:
        name, *arguments = part.split(":", 1)
        parts[name](*arguments)
    finish()


if __name__ == "__main__":
    main()
