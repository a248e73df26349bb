"""Starts Ray as the docs say, fits on it, and kills a worker in the middle. Run it in a network with only loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import ray

from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot


def kill_a_worker_once(killed):
    def progress(now):
        if now.replays > 100 and not killed:
            killed.append(ray.get(ray.remote(lambda: os.getpid()).remote()))
            threading.Timer(0.02, os.kill, [killed[-1], signal.SIGKILL]).start()

    return progress


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    model, short, *fleet, settings = sys.argv[1:]
    docs = (Path(__file__).parents[2] / "docs/further-fits.md").read_text()
    token, start = (["env", *line.split()] for line in re.findall(r"^(?:\w+=\w+ )?ray [^#\n]*", docs, re.MULTILINE))
    run(*token)
    run(*start, "--num-cpus=1", "--object-store-memory=100000000", "--node-ip-address=127.0.0.1")
    progress = kill_a_worker_once(killed := [])
    result = fit(load_robot(model), [read_recording(short)], ray="auto", progress=progress, **json.loads(settings))
    result.dynamics.save("spread.json")
    Path("killed").write_text(str(len(killed)))
    flags = ("--robot", model, "--servo-rate", "200")
    run("pace", "fit", *fleet, *flags, "--each", "--ray", "127.0.0.1:6379", "--out", "fleet")
    run("pace", "fit", fleet[0], *flags, "--ray", "ray://127.0.0.1:10001", "--out", "by_client")
