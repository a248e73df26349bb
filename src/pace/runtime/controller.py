"""`Controller`: the compiled law between targets and a driver, as pace_controller is in ros2_control."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.runtime.driver import Command
from pace.runtime.law import CompiledLaw
from pace.runtime.messages import Sample, Targets


class Controller:
    """`parameters` are pace_controller's, and arrays follow their `joints`. `now` is steady seconds."""

    def __init__(self, parameters: Mapping[str, Any], rate: float) -> None:
        self.parameters, self.law, self._rate = dict(parameters), CompiledLaw(parameters), rate
        self._sequence = self._target_stamp = self._last_stamp = 0

    @property
    def is_damping(self) -> bool:
        return self.law.status[0] == "damping"

    def reset(self) -> None:
        if self.is_damping:
            self.law.reset()

    def obey(self, now: float, targets: Targets) -> None:
        """Malformed targets are a fault. Those whose stamp is no newer than the last one are ignored."""
        names = targets.name
        kp, kd = (
            given if len(given) else [self.parameters.get(f"settings.{name}.{key}", 0.0) for name in names]
            for key, given in (("kp", targets.kp), ("kd", targets.kd))
        )
        sizes = {len(set(names)), len(names), len(targets.position), len(kp), len(kd)}
        if not names or len(sizes) > 1 or not set(names) <= set(self.law.joints):
            self.law.stop(malformed=True)
        elif not 0 < targets.stamp <= self._last_stamp:
            self._target_stamp = targets.stamp
            for values in zip(names, targets.position, kp, kd, strict=True):
                self.law.command(now, *values)
        self._last_stamp = targets.stamp

    def update(self, now: float, stamp: int, position: Floats, velocity: Floats) -> tuple[Sample, Command | None]:
        """One cycle. There is no command for position drives until every joint's position is known."""
        law, drive, zero = self.law, self.parameters["drive"], np.zeros(len(position))
        out, self._sequence = law.update(now, position, velocity), self._sequence + 1
        if drive == "effort":
            command = Command(out["drive_position"], zero, out["effort"], zero, zero)
        else:
            command = Command(out["drive_position"], zero, zero, out["drive_kp"], out["drive_kd"])
        state, fault, fault_joint = law.status
        sample = Sample(
            stamp=stamp,
            name=law.joints,
            position=position,
            may_run=law.may_run(now),
            sequence=self._sequence,
            rate=self._rate,
            drive=drive,
            state=state,
            fault=fault,
            fault_joint=fault_joint,
            moved_joint=law.moved_joint if fault else "",
            target_stamp=self._target_stamp,
            command=command.effort if drive == "effort" else command.position,
            **{key: out[key] for key in ("velocity", "requested", "target", "effort", "kp", "kd", "speed_ratio")},
        )
        return sample, command if drive != "position" or np.isfinite(command.position).all() else None
