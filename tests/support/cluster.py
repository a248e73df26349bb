"""Fits on a real local Ray cluster, and kills a worker in the middle. Run it in a network with only loopback."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

import ray

from pace.cli import main
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot


def kill_a_worker_once(killed):
    def progress(now):
        if now.replays > 100 and not killed:
            killed.append(ray.get(ray.remote(lambda: os.getpid()).remote()))
            threading.Timer(0.02, os.kill, [killed[-1], signal.SIGKILL]).start()

    return progress


if __name__ == "__main__":
    model, short, *fleet, settings = sys.argv[1:]
    started = ray.init(num_cpus=1, include_dashboard=False, object_store_memory=10**8, _node_ip_address="127.0.0.1")
    address, killed = started.address_info["gcs_address"], []
    progress = kill_a_worker_once(killed)
    result = fit(load_robot(model), [read_recording(short)], ray=address, progress=progress, **json.loads(settings))
    result.dynamics.save("spread.json")
    Path("killed").write_text(str(len(killed)))
    main(["fit", *fleet, "--robot", model, "--servo-rate", "200", "--each", "--ray", address, "--out", "fleet"])
