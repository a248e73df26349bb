"""`LinkSlopes`: how the torque that the links need changes with their motion, and with each term that acts on them."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS, Values, acting, clock_rate, stacked
from pace.actuator.terms.imu import base_motion
from pace.core.arrays import Floats, Ints
from pace.sim.actuators import true_angle
from pace.sim.model import MountedModel
from pace.sim.simulator import Simulator

SAMPLE_PERIOD = 0.025  # s; the slopes are right for motion up to about 10 Hz, and fade out by 20
LOBES = 3  # of the Lanczos kernel that filters the motion before it is sampled, and interpolates the slopes after
STEP = 1e-6  # of a finite difference, in SI units
_NEIGHBOURS = np.arange(1 - LOBES, LOBES + 1)  # the samples that bear on the ticks from sample zero to the next
_ON_MODEL = ("shape_link", "shape_gravity")
MOTION = ("position", "velocity", "acceleration")


def acts_on_links(name: str) -> bool:
    term = TERMS[name]
    return term.of_the_imu or term.overrides("shape_link", "shape_gravity", "shape_clock", "unread")


class LinkSlopes:
    """Along one unbroken stretch of measured motion, which every good candidate follows closely.

    The slopes are smooth in time and nearly the same for all candidates with the same links. So each is found once,
    by MuJoCo's inverse dynamics at a few ticks with the terms at `values`, and is interpolated.
    """

    def __init__(
        self, mounted: MountedModel, measured: Floats, imu: Floats | None, ticks: range, values: Values
    ) -> None:
        self.mounted, self._values, self._first = mounted, values, ticks.start
        tick, self._limb_size = mounted.simulation.tick, max(map(len, mounted.limbs))
        self._stride = stride = max(1, round(SAMPLE_PERIOD / tick))
        self._samples = np.arange(0, len(ticks), stride)
        position = _low_pass(measured[ticks.start : ticks.stop], stride, margin=1)
        before, at, after = (position[self._samples + shift] for shift in range(3))
        self._motion = np.array([at, (after - before) / (2 * tick), (after - 2 * at + before) / tick**2])
        self._imu = _low_pass(imu[ticks.start : ticks.stop], stride) if imu is not None and mounted.base_dofs else None
        weights = _lanczos(np.arange(stride)[:, None] - stride * _NEIGHBOURS, stride)
        self._weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        self._masses: bytes | None = None  # of the links for which these were found:
        self._origin, self._found = np.empty(0), dict[str, Floats]()
        self._lock = Lock()

    def over(self, name: str, joints: Ints, first: int, count: int, values: Values) -> Floats:
        """The slopes by a term, or by a part of `MOTION`, at `count` ticks from `first` on.

        `joints` are `(limbs, size)`. The slopes have that shape at each tick, and then a column for each joint of the
        limb, or one for a shared term.
        Of `values`, only those that change the links count.
        """
        with self._lock:
            samples = self._sampled(name, values)
        sample, offset = divmod(first - self._first, self._stride)
        centres = sample + np.arange(-(-(offset + count) // self._stride))
        near = samples.take(np.arange(centres[0] + _NEIGHBOURS[0], centres[-1] + LOBES + 1), axis=0, mode="clip")
        near = near[:, joints, : joints.shape[1]]
        around = near.reshape(len(near), -1)[np.arange(len(centres))[:, None] + np.arange(len(_NEIGHBOURS))]
        return np.asarray(self._weights @ around).reshape(-1, *near.shape[1:])[offset : offset + count]

    def _sampled(self, name: str, values: Values) -> Floats:
        masses = {term.name: value for term, value in acting(values, "shape_link")}
        if (key := b"".join(mass.tobytes() for mass in masses.values())) != self._masses:
            self._masses, self._found = key, {}
            self._origin = self._torque(self._values | masses, self._motion)
        if name not in self._found:
            probes = self._probes(name, self._values | masses)
            slopes = [(self._torque(*probe) - self._origin) / STEP for probe in probes]
            self._found[name] = np.stack(slopes, axis=-1, dtype=np.float32)
        return self._found[name]

    def _probes(self, name: str, values: Values) -> list[tuple[Values, Floats]]:
        """The values and the motion for each column. Limbs are independent, so each probes a joint of every limb."""
        count = len(self.mounted.joints)
        steps = np.zeros((self._limb_size, count))
        for limb in self.mounted.limbs:
            steps[np.arange(len(limb)), limb] = STEP
        if name in MOTION:
            moved = np.eye(len(MOTION))[MOTION.index(name), :, None, None]
            return [(values, self._motion + moved * step) for step in steps]
        value = values.get(name, np.full(count, TERMS[name].neutral))
        return [(values | {name: value + step}, self._motion) for step in ([STEP] if TERMS[name].shared else steps)]

    def _torque(self, values: Values, motion: Floats) -> Floats:
        mounted, batch = self.mounted, stacked([values], len(self.mounted.joints))
        if any(acting(values, method) for method in _ON_MODEL):
            changes = tuple((term.name, *value) for method in _ON_MODEL for term, value in acting(values, method))
            mounted = _with_links(mounted, changes)
        tick, clock = mounted.simulation.tick, clock_rate(values)
        base = None if self._imu is None else base_motion(self._imu, self._samples[:, None], batch, tick)[:, 0]
        angle = true_angle(values, motion[0], motion[1])
        springs = mounted.model.jnt_stiffness[mounted.model.dof_jntid[mounted.dof_index]] * angle
        return np.asarray(mounted.link_torque(angle, motion[1] / clock, motion[2] / clock**2, base) + springs)


@dataclass(frozen=True)
class LimbSlopes:
    """The slopes of a whole robot with the model's masses, for a model of one limb alone."""

    whole: LinkSlopes
    mounted: MountedModel
    columns: Ints  # the limb's joints in the whole
    _found: dict[tuple[str, int, int], Floats] = field(default_factory=dict)

    def over(self, name: str, joints: Ints, first: int, count: int, values: Values) -> Floats:
        if (key := (name, first, count)) not in self._found:
            self._found[key] = self.whole.over(name, self.columns[joints], first, count, {})
        return self._found[key]


@lru_cache(64)  # each stretch asks for the same ones
def _with_links(mounted: MountedModel, changes: tuple[tuple[Any, ...], ...]) -> MountedModel:
    """`changes` have a term's name, and then its value on each joint."""
    batch = {name: np.array([value]) for name, *value in changes}
    return replace(mounted, model=Simulator(mounted, batch, "command", 1).model(0))


def _lanczos(ticks: Ints, stride: int) -> Floats:
    distance = ticks / stride
    return np.asarray(np.sinc(distance) * np.sinc(distance / LOBES) * (np.abs(distance) < LOBES))


def _low_pass(signal: Floats, stride: int, margin: int = 0) -> Floats:
    """Without what samples `stride` ticks apart would alias. It has `margin` more ticks at each end."""
    reach = LOBES * stride
    kernel = _lanczos(np.arange(-reach, reach + 1), stride)
    padded = np.pad(signal, ((reach + margin, reach + margin), (0, 0)), mode="reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, kernel / kernel.sum(), mode="valid") for column in padded.T])
