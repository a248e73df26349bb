"""Peak memory of `pace inspect` on a large bag that is mostly camera images.

python benchmarks/big_bag.py [--gigabytes 2] [--frame-rate 30]

Each bag is made in a temporary folder, read by a child process, and deleted. Exits 1 past the target.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MB = 500
JOINTS, RATE = 12, 400
HEIGHT, WIDTH = 480, 640
STORAGES = ("mcap", "sqlite3")


def write_bag(folder: Path, storage: str, frames: int, frame_rate: int) -> None:
    # Imported in the writing process alone: a child's peak memory starts from its parent's.
    import numpy as np
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store, random = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(0)
    state, image = store.types["sensor_msgs/msg/JointState"], store.types["sensor_msgs/msg/Image"]
    names, phases, none = [f"joint_{number}" for number in range(JOINTS)], np.arange(JOINTS), np.zeros(0)
    pixels = random.integers(256, size=HEIGHT * WIDTH * 3, dtype=np.uint8)
    with Writer(folder, version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer:
        topics = {"/camera/image_raw": image, "/joint_states": state, "/joint_commands": state}
        connections = {
            topic: writer.add_connection(topic, kind.__msgtype__, typestore=store) for topic, kind in topics.items()
        }
        for row in range(frames * RATE // frame_rate):
            stamp = 10**18 + row * 10**9 // RATE
            moment = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            header = store.types["std_msgs/msg/Header"](moment, "")
            messages = {
                "/joint_commands": state(header, names, np.sin(row / RATE + phases), none, none),
                "/joint_states": state(header, names, np.sin(row / RATE + phases - 0.02), none, none),
            }
            if row * frame_rate % RATE < frame_rate:
                messages["/camera/image_raw"] = image(header, HEIGHT, WIDTH, "rgb8", 0, WIDTH * 3, pixels)
            for topic, message in messages.items():
                writer.write(connections[topic], stamp, store.serialize_cdr(message, message.__msgtype__))


def inspect(folder: Path) -> tuple[dict, float]:
    """What `pace inspect --json` prints, and its peak resident memory in MB."""
    command = [sys.executable, "-m", "pace", "inspect", str(folder), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"pace inspect failed on {folder}")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=2.0, help="of images in each bag")
    parser.add_argument(
        "--frame-rate", type=int, default=30, help="a lower one makes a longer run, with more joint data"
    )
    arguments = parser.parse_args()
    frame_rate, frames = arguments.frame_rate, int(arguments.gigabytes * 1e9 / (HEIGHT * WIDTH * 3)) + 1
    passed = True
    for storage in STORAGES:
        with tempfile.TemporaryDirectory(prefix="pace-big-bag-") as scratch:
            folder = Path(scratch) / "bag"
            writing = multiprocessing.Process(target=write_bag, args=(folder, storage, frames, frame_rate))
            writing.start()
            writing.join()
            size, started = sum(file.stat().st_size for file in folder.iterdir()), time.perf_counter()
            summary, peak = inspect(folder)
        whole = summary["samples"] == frames * RATE // frame_rate and len(summary["joints"]) == JOINTS
        passed &= whole and peak < TARGET_MB
        print(
            f"{storage:8} {size / 1e9:.2f} GB, {summary['samples']} samples{'' if whole else ' (SOME ARE MISSING)'}: "
            f"peak {peak:.0f} MB (target: under {TARGET_MB}), {time.perf_counter() - started:.1f} s"
        )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
