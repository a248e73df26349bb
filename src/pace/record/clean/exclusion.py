"""`Exclusion`: what a detector has found, and the one way in which samples are kept out of a fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pace.core.arrays import Mask
from pace.errors import Notice
from pace.record.recording import Recording


@dataclass(frozen=True)
class Exclusion:
    notices: Sequence[Notice] = ()
    unfitted: Mask | bool = False  # (samples,) that no fit may use
    unscored: Mask | bool = False  # (samples,) that count in no reported error
    of_joints: Mask | None = None  # (samples, joints) that are neither, while the other joints' are both
    restarts: Iterable[int] = ()  # samples at which a replay is to start afresh

    def applied_to(self, recording: Recording) -> Recording:
        return replace(
            recording,
            trusted=recording.trusted > self.unfitted,
            scored=recording.scored > self.unscored,
            left_out=recording.left_out if self.of_joints is None else self.of_joints | ~recording.kept,
            restarts=tuple(sorted({*recording.restarts, *self.restarts} - {0, len(recording.time)})),
            notices=(*recording.notices, *self.notices),
        )
