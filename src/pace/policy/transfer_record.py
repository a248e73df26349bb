"""What `pace transfer` leaves in a policy's ladder for each fit, and what a deployment makes of it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel, Field

from pace import __version__
from pace.core.files import read_record, write_text
from pace.dynamics import Dynamics
from pace.errors import UnsafeError
from pace.policy.file import BUNDLED_POLICIES, policy_file
from pace.policy.policy import Policy
from pace.robot import Robot

FORMAT_VERSION: Final = 1


class TransferRecord(BaseModel):
    version: Literal[1] = FORMAT_VERSION
    pace: str = __version__
    date: str = Field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%S%z"))
    passed: bool
    reasons: list[str]
    policy_sha256: str
    model_sha256: str
    dynamics: Dynamics

    def save(self, ladder: Path) -> Path:
        write_text(path := _path(ladder, self.dynamics), self.model_dump_json(indent=2) + "\n")
        return path


def ladder_of(policy: str | Path) -> Path:
    """The folder of its records, where none is named."""
    file = policy_file(policy)
    return (Path(file.name) if file.absolute() in BUNDLED_POLICIES.values() else file).with_suffix(".ladder")


def as_deployed(policy: Policy, robot: Robot, ladder: Path, fit: Dynamics | None) -> Policy:
    """The policy, on the fit that it is known to walk on. `fit` is the robot's current one, if the operator names it.

    An imported policy must have passed a transfer. One that PACE trained may have, for another fit than its own.
    """
    about = policy.metadata
    if about.imported:
        return _transferred(policy, robot, ladder, fit)
    if fit and fit.sha256() != about.dynamics_sha256:
        with suppress(UnsafeError):
            return _transferred(policy, robot, ladder, fit)
    return policy


def _transferred(policy: Policy, robot: Robot, ladder: Path, fit: Dynamics | None) -> Policy:
    """The policy on the fit for which it passed. Without a `fit`, the ladder must hold the record of only one."""
    paths = [_path(ladder, fit)] if fit else sorted(ladder.glob("transfer_*.json"))
    records = [
        read_record(path, TransferRecord, FORMAT_VERSION, "run `pace transfer` again")
        for path in paths
        if path.exists()
    ]
    own = [
        record
        for record in records
        if record.policy_sha256 == policy.sha256 and (not fit or record.dynamics.sha256() == fit.sha256())
    ]
    advice = "Run: pace transfer POLICY `dynamics='FIT'`"
    if len(own) > 1:
        lack, advice = "has run on several fits", "Name this robot's with `dynamics='FIT'`"
    elif not own:
        lack = "has not run with this policy" + (" on this fit" if fit else "")
    elif own[0].model_sha256 != robot.model_sha256:
        lack, advice = "ran with another model of the robot", f"{advice} `robot='ROBOT'`"
    elif not own[0].passed:
        lack, advice = "failed", " ".join(own[0].reasons)
    else:
        return policy.on(own[0].dynamics)
    raise UnsafeError(
        f"refused: the policy was not trained on this robot's fit, and by the records in {ladder}, "
        f"`pace transfer` {lack}. {advice}"
    )


def _path(ladder: Path, fit: Dynamics) -> Path:
    return ladder / f"transfer_{fit.sha256()[:12]}.json"
