"""`check_drift`: whether a deployed robot is still the one that was fitted, by a quick fit of its own walk."""

import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pace.actuator.terms import PAPER_TERMS, TERMS
from pace.actuator.terms.load import base_load
from pace.core.advice import argument
from pace.core.arrays import runs
from pace.core.diagnostics import diagnostic
from pace.dynamics import Dynamics
from pace.errors import InputError, listing
from pace.fit import fit
from pace.fit.parameter_space import shows_in_swing
from pace.policy import Policy
from pace.policy.policy import parse_policy
from pace.record import ReadOptions, read_recording
from pace.record.io.bag.deployment import Deployed, read_deployed
from pace.robot import Robot
from pace.task.rollout import robot_of
from pace.validate.comparison import Change, compare

SHORTEST_WALK, LONGEST_WALK = 5.0, 12.0  # s that are fitted
# The least changes that are reported. No model is exact, so a walk and a chirp give somewhat different values.
MIN_SHARE = 0.25  # of a joint's value
MIN_LOAD = 0.05  # of the robot's mass
MIN_DELAY = 0.002  # s
MIN_STRENGTH = 0.1  # of a drive's torque
NEGLIGIBLE_LOAD = 1e-3  # kg
MAX_DOUBTED = 0.25  # of the joints; if the fit is bad on more, none of it counts
WATCHED = ("base_mass", "torque_scale", "delay", "friction", "damping", "armature")


@dataclass(frozen=True)
class Drift:
    status: Literal["drifted", "unchanged", "unknown"]
    summary: str
    changes: Sequence[Change] = ()
    next_steps: Sequence[str] = ()  # commands

    def lines(self) -> list[str]:
        """For a terminal or a log."""
        terms = [[change for change in self.changes if change.parameter == name] for name in WATCHED]
        steps = ["To refit it, and to adapt the policy:"] if self.next_steps else []
        return [
            self.summary,
            *(f"  {_in_words(own)}" for own in terms if own),
            *steps,
            *map("  {}".format, self.next_steps),
        ]

    def as_json(self) -> dict[str, Any]:
        changes = [asdict(change) | {"before": change.before[0], "after": change.after[0]} for change in self.changes]
        return {"status": self.status, "summary": self.summary, "changes": changes, "next_steps": list(self.next_steps)}


def check_drift(
    bag: Path,
    policy_file: str | Path = "POLICY",
    robot: Robot | None = None,
    dynamics: Dynamics | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Drift:
    """By default against the fit that was deployed. It raises nothing, since the run's result must not depend on it."""
    try:
        if not (deployed := read_deployed(bag)):
            raise InputError(f"{bag} is not a deployment's bag")
        policy = parse_policy(deployed.policy, bag)
        if not (before := dynamics or deployed.info.dynamics or policy.metadata.dynamics):
            raise InputError("the policy has no fit to compare with")
        driven = robot_of(policy, robot)
        after = _refit(deployed, driven, before, cancelled)
        doubted = _doubted_joints(after)
        changes = [change for change in _changes(before, after, driven) if change.joint not in doubted]
    except KeyboardInterrupt:
        return Drift("unknown", f"The check for drift was stopped. To repeat it: pace validate {shlex.quote(str(bag))}")
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"the check failed ({type(error).__name__}: {error})"
        return Drift(
            "unknown", f"This run cannot tell whether the robot has drifted from its fit: {cause.rstrip('.')}."
        )
    subject = "The simulated robot" if deployed.info.simulated else "The robot"
    caveat = f" It cannot tell for {listing(doubted, 4)}, which the model does not follow." * bool(doubted)
    if not changes:
        return Drift("unchanged", f"{subject} has not drifted from its fit, as far as this walk shows.{caveat}")
    commands = _commands(bag, policy, Path(policy_file), robot)
    return Drift("drifted", f"{subject} has drifted from its fit.{caveat}", changes, commands)


def _refit(deployed: Deployed, robot: Robot, before: Dynamics, cancelled: Callable[[], bool]) -> Dynamics:
    """The end of the longest walk, with the earlier fit's terms, so that none stands in for another."""
    walks = [(deployed.time[first], deployed.time[last - 1]) for first, last in runs(deployed.walking)]
    start, end = max(walks, key=lambda walk: walk[1] - walk[0], default=(0.0, 0.0))
    if end - start < SHORTEST_WALK:
        raise InputError(f"it walked for {end - start:.1f} s, and that takes {SHORTEST_WALK:g} s or more")

    def progress(_: object) -> None:
        if cancelled():
            raise KeyboardInterrupt

    recording = read_recording(deployed.source, ReadOptions(start=max(start, end - LONGEST_WALK), end=end))
    held = _held_values(before, robot)
    after = fit(
        robot,
        [recording],
        terms=[name for name in WATCHED if name in (*PAPER_TERMS, *before.terms)]
        + [key.partition(":")[0] for key in held],
        fix=held,
        delay_position=before.delay_position,
        start_from=before,
        progress=progress,
    ).dynamics
    if not after.finished:
        raise KeyboardInterrupt
    return after


def _doubted_joints(after: Dynamics) -> list[str]:
    """A foot that drags spoils its own leg's values, and leaves the others'."""
    if not after.verdict or after.verdict.status != "bad":
        return []
    faults = {notice.joint for notice in after.warnings if diagnostic(notice.code).severity == "fault"}
    joints = [joint for joint in after.joints if joint in faults]
    if None in faults or not 0 < len(joints) <= MAX_DOUBTED * len(after.joints):
        raise InputError(f"a fit of its walk is bad. {' '.join(after.verdict.reasons[1:3])}")
    return joints


def _held_values(before: Dynamics, robot: Robot) -> dict[str, float]:
    """Those that are not watched. A walk hardly shows a bias, for one, which would then falsify the load."""
    held: dict[str, float] = {}
    for name, values in before.values(robot.driven).items():
        term = TERMS[name]
        if name not in WATCHED and shows_in_swing(term) and not (term.of_the_stand or term.of_the_base):
            keys = [name] if term.shared else [f"{name}:{joint}" for joint in robot.driven]
            held |= dict(zip(keys, values.tolist(), strict=False))
    return held


def _changes(before: Dynamics, after: Dynamics, robot: Robot) -> list[Change]:
    """Those beyond the fits' intervals and the model's inexactness together."""
    of_joints = [change for change in compare(before, after).changes if change.parameter in WATCHED[1:]]
    least = {"base_mass": MIN_LOAD * robot.model.body_mass.sum(), "delay": MIN_DELAY, "torque_scale": MIN_STRENGTH}

    def matters(change: Change) -> bool:
        old, new = change.before[0], change.after[0]
        inexact = least.get(change.parameter, MIN_SHARE * abs(old))
        return abs(new - old) > math.hypot(change.allowed, inexact)

    if changes := list(filter(matters, [_load_change(before, after), *of_joints])):
        return changes
    frictions = [change for change in of_joints if change.parameter == "friction"]
    if np.mean([change.allowed > change.before[0] > 0 for change in frictions]) > 0.5:
        raise InputError("it would not show twice the joints' friction; walk for longer, and faster")
    return []


def _load_change(before: Dynamics, after: Dynamics) -> Change:
    """A suspended fit says nothing of the load, but a policy that was trained on it expects none."""

    def ends(dynamics: Dynamics) -> tuple[float, float, float]:
        value, low, high = (base_load(dynamics.values(dynamics.joints, end))[0] for end in ("value", "low", "high"))
        return float(value), float(low), float(high)

    old, new = ends(before), ends(after)
    reaches = (max(value - low, high - value) for value, low, high in (old, new))
    return Change("base_mass", None, "kg", old, new, max(math.hypot(*reaches), NEGLIGIBLE_LOAD))


def _in_words(changes: Sequence[Change]) -> str:
    """Of one term."""
    before, after = np.median([(change.before[0], change.after[0]) for change in changes], axis=0)
    joints = [change.joint for change in changes if change.joint]
    where = f" on {listing(joints, 3)}" + ", in the median" * (len(joints) > 1) if joints else ""
    return f"{changes[0].parameter}: {before:.3g} to {after:.3g} {changes[0].unit}".removesuffix(" 1") + where


def _commands(bag: Path, policy: Policy, file: Path, robot: Robot | None) -> list[str]:
    def command(verb: str, *paths: Path, **settings: object) -> str:
        settings = {"robot": robot and robot.source} | settings
        stated = (argument(name, value) for name, value in settings.items() if value)
        return " ".join([shlex.join(["pace", verb, *map(str, paths)]), *stated])

    refit, name = f"{bag}_fit", (file.parent if file.name == "policy.onnx" else file).stem or "walk"
    if policy.metadata.imported:  # only its own trainer can adapt it
        return [command("fit", bag, out=refit), command("transfer", file, dynamics=refit)]
    preset = "agile" if policy.metadata.training.get("preset", {}).get("name") == "agile" else None
    adapt = command("train", start_from=str(file), dynamics=refit, preset=preset, out=f"{name}_adapted")
    return [command("fit", bag, out=refit), adapt]
