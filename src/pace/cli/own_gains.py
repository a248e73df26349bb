"""`--gains REC=KP:KD`: the gains of one recording among several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pace.cli import options as flag
from pace.errors import InputError

if TYPE_CHECKING:
    from pace.record import Recording


class OwnGains:
    """REC is a recording's path, or a pattern for the end of it, such as `kp20_*.csv`."""

    def __init__(self, items: Sequence[str], paths: Sequence[Path], joints: Sequence[str] | None) -> None:
        self._joints, self._by_path = joints, dict[Path, tuple[list[float] | None, ...]]()
        for item in items:
            name, _, gains = item.rpartition("=")
            if not name or gains.count(":") != 1:
                raise InputError(f"--gains is '{item}'; write REC=KP:KD, such as run2.csv=40:1.5")
            named = [path for path in paths if path == Path(name)] or [path for path in paths if path.match(name)]
            if not named:
                raise InputError(f"--gains names '{name}', which is none of the recordings; write it as they are given")
            for path in named:
                if path in self._by_path:
                    raise InputError(f"--gains names {path} twice; give each recording one set of gains")
                self._by_path[path] = tuple(flag.numbers("--gains", part) for part in gains.split(":"))

    def stated_for(self, recording: "Recording") -> "Recording":
        from pace.record.columns import SKIP
        from pace.record.gains import Overrides, settle_gains

        if (gains := self._by_path.get(Path(recording.source))) is None:
            return recording
        # Lists follow --joints, which either picks among the columns or names them all in order.
        joints, columns = self._joints, recording.joints
        if joints and not set(joints) <= set(columns) and len(joints) == len(columns):
            joints = [SKIP if name == SKIP else column for name, column in zip(joints, columns, strict=True)]
        if recording.gain_units == "firmware":
            recording = replace(recording, kp=None, kd=None, gain_units="si")
        (settled,), disagreements = settle_gains([recording], Overrides(joints, gains[0], gains[1]))
        return replace(settled, notices=(*settled.notices, *settled.headed(disagreements)))
