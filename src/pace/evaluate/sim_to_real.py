"""`compare_with_simulation`: walks a deployment's commands again in simulation, to set the two side by side."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats, Mask, runs
from pace.core.files import atomic_write
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice
from pace.policy.policy import parse_policy
from pace.policy.robot_settings import with_settings_of
from pace.record.io.bag.deployment import Deployed
from pace.robot import Robot
from pace.task.rollout import make_batch, standing, walk
from pace.trust import caveats

SHORTEST_WALK = 1.0  # s
WINDOW, MAX_SHIFT = 1.0, 0.3  # s; see `Retrace.rms_by_joint`


@dataclass(frozen=True)
class WalkLog:
    """Arrays are `(steps, ...)`."""

    velocity: Floats  # vx, vy and wz
    position: Floats
    torque: Floats

    def errors(self, command: Floats) -> dict[str, float]:
        error = self.velocity - command
        planar = np.linalg.norm(error[:, :2], axis=1)
        return {
            "velocity_error": float(np.nanmean(planar)) if np.isfinite(planar).any() else np.nan,
            "yaw_error": float(np.abs(error[:, 2]).mean()),
            "torque_rms": float(np.sqrt((self.torque**2).mean())),
        }


@dataclass(frozen=True)
class SimToReal:
    """Over the steps in which the policy was in control."""

    deployed: Deployed
    robot: Robot
    joints: Sequence[str]
    period: float
    time: Floats
    command: Floats
    measured: WalkLog
    simulated: WalkLog
    fallen: Mask  # in simulation
    latency: float  # as measured, and as simulated
    trained_latency: float
    warnings: Sequence[Notice]

    def rms_by_joint(self) -> Floats:
        """Two gaits drift out of step, so each window of the simulation is first shifted to where it fits best."""
        size, most, count = round(WINDOW / self.period), round(MAX_SHIFT / self.period), len(self.time)
        squares = []
        for first in range(0, count, size):
            window = self.measured.position[first : first + size]
            starts = range(max(first - most, 0), min(first + most, count - len(window)) + 1)
            tried = ((self.simulated.position[at : at + len(window)] - window) ** 2 for at in starts)
            squares.append(min(tried, key=lambda mask: mask.sum()))
        return np.asarray(np.sqrt(np.concatenate(squares).mean(axis=0)))

    def summary(self) -> dict[str, Any]:
        """What `pace validate` prints as JSON."""
        rms = self.rms_by_joint()
        return {
            "rms": float(np.sqrt((rms**2).mean())),
            "rms_by_joint": dict(zip(self.joints, rms.tolist(), strict=True)),
            "latency": self.latency,
            "measured": self.measured.errors(self.command),
            "simulated": self.simulated.errors(self.command) | {"fell": bool(self.fallen.any())},
            "warnings": list(map(asdict, self.warnings)),
        }

    def save_traces(self, path: str | Path) -> None:
        sides = {"measured": self.measured, "simulated": self.simulated}
        arrays: dict[str, Any] = {name: side.position for name, side in sides.items()}
        arrays |= {
            f"{name}_{key}": getattr(side, key) for name, side in sides.items() for key in ("velocity", "torque")
        }
        with atomic_write(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, version=1, joints=np.array(self.joints), time=self.time, command=self.command, **arrays)


def compare_with_simulation(
    deployed: Deployed, dynamics: Dynamics | None = None, robot: Robot | None = None
) -> SimToReal:
    """With the policy that the bag carries, and by default on the robot and the fit that it was deployed for."""
    policy, differences = with_settings_of(parse_policy(deployed.policy, deployed.source), robot)
    about, period = policy.metadata, 1 / policy.metadata.policy_rate
    walks = [
        np.arange(first, last)
        for first, last in runs(deployed.walking)
        if SHORTEST_WALK <= deployed.time[last - 1] - deployed.time[first] <= 10 * period * (last - first)
    ]
    if not walks or deployed.position.shape[1] != len(about.joints):
        raise InputError(f"{deployed.source}: the robot never walked for a second, so there is nothing to compare")
    known = deployed.latency[deployed.walking & np.isfinite(deployed.latency)]
    latency = float(np.median(known).clip(0, 1)) if len(known) else about.policy_latency
    dynamics = dynamics or deployed.info.dynamics or about.dynamics
    batch, logs, rows = make_batch(policy, dynamics, robot, 1, False, latency), [], []
    for steps in walks:  # a step that was skipped or lost repeats the one before
        time = deployed.time[steps]
        rows.append(steps[np.searchsorted(time, np.arange(time[0], time[-1], period) + period / 2) - 1])
        commands = np.nan_to_num(deployed.command[rows[-1], None])
        logs.append(walk(policy, batch, standing(batch), commands, np.random.default_rng(0)))
    log, at = {name: np.concatenate([log[name][0] for log in logs]) for name in logs[0]}, np.concatenate(rows)
    # What the simulation logs after a step, the robot reads at the next one.
    after = np.minimum(at + 1, len(deployed.time) - 1)
    measured = WalkLog(deployed.base_velocity[after], deployed.position[after], deployed.effort[after])
    # The latency is the one that was measured.
    warnings = [
        *deployed.notices,
        *(difference for difference in differences if difference.code != "latency"),
        *caveats(dynamics),
    ]
    if not np.isfinite(measured.velocity[:, :2]).any():
        warnings.append(Notice("no_odometry", "there was no odometry, so the base's speed is not compared"))
    if log["fallen"].any():
        warnings.append(
            Notice("fell", f"the simulated robot falls at {deployed.time[at[log['fallen'].argmax()]]:.1f} s")
        )
    simulated = WalkLog(log["velocity"], log["position"], log["torque"])
    return SimToReal(
        deployed,
        batch.scene.robot,
        about.joints,
        period,
        deployed.time[at],
        deployed.command[at],
        measured,
        simulated,
        log["fallen"],
        latency,
        about.policy_latency,
        warnings,
    )
