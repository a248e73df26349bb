"""A simulated robot that can be made to fail as real ones do, to test the guards and to rehearse."""

import numpy as np

from pace.arrays import Floats
from pace.errors import InputError, suggestion
from pace.sim.live import LiveRobot

FAULTS = ("none", "freeze", "nan", "silence", "swing")


class FaultyRobot(LiveRobot):
    silent = swinging = False  # for whoever publishes its states
    _stuck: Floats | None = None
    _affected: list[int]

    def inject(self, fault: str) -> None:
        """One of `FAULTS`. freeze and nan strike every joint, or one as in "freeze:FL_hip"."""
        kind, _, joint = fault.partition(":")
        if kind not in FAULTS:
            raise InputError(f"unknown fault '{kind}'; {suggestion(kind, FAULTS)}")
        if joint and joint not in self.joints:
            raise InputError(f"unknown joint '{joint}'; {suggestion(joint, self.joints)}")
        self.silent, self.swinging = kind == "silence", kind == "swing"
        self._affected = [at for at, name in enumerate(self.joints) if joint in ("", name)]
        self._stuck = {"freeze": np.array(super().read()), "nan": np.full((2, len(self.joints)), np.nan)}.get(kind)

    def read(self) -> tuple[Floats, Floats]:
        reading = np.array(super().read())
        if self._stuck is not None:
            reading[:, self._affected] = self._stuck[:, self._affected]
        return reading[0], reading[1]
