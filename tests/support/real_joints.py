"""The real recordings in ../shared/data, row by row as they were logged, played to the controller's compiled law."""

import csv
import json
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet
import torch

from pace.runtime.faults import untrusted_speeds
from pace.runtime.law import CompiledLaw

GO2_EFFORTS = np.tile([23.7, 23.7, 45.43], 4)


@dataclass
class Run:
    """Arrays are `(rows, joints)`. Where a log states no gains or effort limits, these are plausible ones."""

    name: str
    time: np.ndarray
    target: np.ndarray
    position: np.ndarray
    velocity: np.ndarray | None  # where none was logged, the positions' difference stands in
    kp: object
    kd: object
    effort_limit: object
    drive: str = "gains"


def real_runs(data):
    for file in [*sorted(data.glob("go2/*.pt")), data / "aliengo/traj_0.pt", *sorted(data.glob("formats/*.pt"))]:
        log = {key: np.asarray(value, float) for key, value in torch.load(file, weights_only=False).items()}
        log = {key: value.T if value.shape[-1] == len(log["time"]) else value for key, value in log.items()}
        used = slice(8) if "igris" in file.name else slice(None)
        columns = log["des_dof_pos"][:, used], log["dof_pos"][:, used], log.get("dof_vel")
        efforts = {"go2": GO2_EFFORTS, "aliengo": np.tile([35.278, 35.278, 44.4], 4)}.get(file.parent.name, 30)
        yield Run(str(file.relative_to(data)), log["time"], *columns, log.get("kp", 25), log.get("kd", 1), efforts)
    for file in [*sorted(data.glob("real/*/*.npz")), data / "ground/real_trot.npz"]:
        log, efforts = np.load(file), 3 if file.parent.name == "pupper" else GO2_EFFORTS
        columns = log["time"], log["target"], log["position"], None, log["kp"], log["kd"]
        yield Run(str(file.relative_to(data)), *columns, efforts)
    table = np.loadtxt(data / "real/pupper/m1_as_published.csv", delimiter=",", skiprows=1)
    yield Run("real/pupper/m1_as_published.csv", table[:, 0], *np.hsplit(table[:, 6:], 3), 5, 0.25, 3)
    for file in sorted(data.glob("real/xl330/*.json")):
        log = json.loads(file.read_text())
        rows = [row for row in log["entries"] if row["torque_enable"]]
        table = np.array([[row[key] for key in ("timestamp", "goal_position", "position", "speed")] for row in rows])
        yield Run(
            str(file.relative_to(data)),
            table[:, 0],
            *np.hsplit(table[:, 1:], 3),
            log["kp"] / 400,
            0.02,
            0.8,
            "position",
        )
    for folder in ("real/so101/chirp_sweep", "real/so101/multisine"):
        sent, read = (_table(data / folder / name) for name in ("control.csv", "state_motor.csv"))
        yield Run(
            folder,
            read["timestamp"] / 1e6,
            sent["positions"],
            read["positions"],
            read["velocities"],
            17.8,
            1,
            3,
            "position",
        )
    log = pyarrow.parquet.read_table(data / "real/lerobot_knee/data/chunk-000/file-000.parquet").to_pydict()
    target, state = np.radians(log["action"]), np.radians(log["observation.state"])
    yield Run("real/lerobot_knee", np.array(log["timestamp"]), target, state[:, :36:3], state[:, 1:36:3], 40, 1, 60)


def _table(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {key: np.array([json.loads(row[key]) for row in rows]) for key in rows[0] if key != "type"}


def trip_on(run):
    """The first guard that trips, or the first speed that is doubted; or nothing."""
    joints = [f"joint_{number}" for number in range(run.position.shape[1])]
    kp, kd, efforts = (np.broadcast_to(each, len(joints)).tolist() for each in (run.kp, run.kd, run.effort_limit))
    stated = {"kp": kp, "kd": kd, "effort_limit": efforts}
    settings = {f"settings.{name}.{key}": x[at] for key, x in stated.items() for at, name in enumerate(joints)}
    law = CompiledLaw({"joints": joints, "drive": run.drive, "command_timeout": 5, "heartbeat_timeout": 5, **settings})
    velocity = np.gradient(run.position, np.diff(run.time).mean(), axis=0) if run.velocity is None else run.velocity
    for now, target, position, speed in zip(
        run.time.tolist(), run.target.tolist(), run.position, velocity, strict=True
    ):
        law.heartbeat(now)
        for values in zip(joints, target, kp, kd, strict=True):
            law.command(now, *values)
        ratios = law.update(now, position, speed)["speed_ratio"]
        if law.status[1]:
            return f"{law.status[1]} of {law.status[2]} at {now:.2f} s"
        if (doubted := untrusted_speeds(ratios)).any():
            return f"the speed of {joints[doubted.argmax()]} is {ratios[doubted.argmax()]:.2f} times, at {now:.2f} s"
    assert law.status[0] == "following"
    return ""
