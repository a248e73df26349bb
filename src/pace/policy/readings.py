"""Checks a reading from a user's own program, and turns it into the `State` that a policy observes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pace.core.arrays import Floats, Ints
from pace.errors import InputError, listing
from pace.policy.layout import Layout
from pace.policy.observations import OBSERVATIONS, State

MAX_QUATERNION_ERROR = 0.1  # of its squared length; a filter's rounding is far less
_SOURCES = {"velocity": "velocity", "angular_velocity": "gyro", "gravity": "quat"}  # of each term
_RARE_SOURCES = {"accelerometer": "accel", "foot_contact": "contact"}  # which no other package's observation sees


class Sensed(Protocol):
    """The fields of `pace.runtime.Reading` that a policy can observe. A few also observe `accel` or `contact`."""

    @property
    def position(self) -> ArrayLike: ...
    @property
    def velocity(self) -> ArrayLike | None: ...
    @property
    def gyro(self) -> ArrayLike | None: ...
    @property
    def quat(self) -> ArrayLike | None: ...
    @property
    def linear_velocity(self) -> ArrayLike | None: ...


class StateReader:
    """`order` is where each of the policy's joints is in a reading."""

    def __init__(self, layout: Layout, order: Ints, imu_rpy: ArrayLike) -> None:
        terms = {term.term for term in layout.observation}
        terms |= {"angular_velocity" for term in layout.observation if term.at}
        may_use_all = not terms.isdisjoint(OBSERVATIONS)
        observed = [field for term, field in _SOURCES.items() if may_use_all or term in terms]
        self.sensors = ["position", *observed, *["linear_velocity"] * layout.needs_odometry]
        self.sensors += [field for term, field in _RARE_SOURCES.items() if term in terms]
        self._feet = layout.feet
        self._order, self._imu_to_base = order, _rotation(*checked("imu_rpy", imu_rpy, 3))
        at_rest = dict.fromkeys(("position", "velocity"), np.zeros(len(order)))
        at_rest |= dict.fromkeys(("gyro", "accel", "linear_velocity"), np.zeros(3))
        self._at_rest = at_rest | {"quat": np.eye(4)[0], "contact": np.ones(len(self._feet))}

    def __call__(self, reading: Sensed) -> State:
        """A sensor that the policy does not observe is never looked at."""
        read = self._at_rest.copy()
        for field in self.sensors:
            if (given := getattr(reading, field, None)) is None:
                raise InputError(f"the reading has no {field}; this policy needs {', '.join(self.sensors)}")
            if field == "contact":
                given = foot_contact(given, self._feet)
            read[field] = checked(f"the reading's {field}", given, len(read[field]))
        return State(
            linear_velocity=read["linear_velocity"],
            angular_velocity=self._imu_to_base @ read["gyro"],
            gravity=self._imu_to_base @ _down(read["quat"]),
            position=read["position"][self._order],
            velocity=read["velocity"][self._order],
            accelerometer=self._imu_to_base @ read["accel"] if "accel" in self.sensors else None,
            foot_contact=read["contact"] if self._feet else None,
        )


def foot_contact(given: object, feet: Sequence[str] | None = None) -> Floats:
    """1 or 0 for each of `feet`, or for all that are given. A force is refused: its threshold is not known here."""
    if not isinstance(given, Mapping):
        raise InputError("the reading's contact is not a dict; give True or False for each foot, by its link's name")
    for foot in (feet := list(given) if feet is None else feet):
        if foot not in given:
            raise InputError(f"the reading's contact lacks '{foot}'; this policy observes {listing(feet)}")
        if not np.isscalar(given[foot]) or given[foot] not in (0, 1):
            raise InputError(f"the reading's contact has {given[foot]!r} for '{foot}'; give True or False")
    return np.array([given[foot] for foot in feet], dtype=float)


def checked(what: str, given: ArrayLike, size: int) -> Floats:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} is not a list of numbers; give {size} of them") from error
    if values.shape != (size,):
        raise InputError(f"{what} has the shape {values.shape}; it must have ({size},)")
    if not np.isfinite(values).all():
        at = np.isfinite(values).argmin()
        raise InputError(f"{what} has {values[at]} at index {at}; every number must be finite")
    return values


def _down(quat: Floats) -> Floats:
    """The direction of gravity, in the axes that have this orientation."""
    w, x, y, z = quat.tolist()
    square = w * w + x * x + y * y + z * z
    if abs(square - 1) > MAX_QUATERNION_ERROR:
        raise InputError(f"the reading's quat has the length {square**0.5:.3g}; give a unit quaternion, with w first")
    return np.asarray(np.array([2 * (w * y - x * z), -2 * (w * x + y * z), x * x + y * y - w * w - z * z]) / square)


def _rotation(roll: float, pitch: float, yaw: float) -> Floats:
    """About the fixed x, y and z axes, as in URDF."""
    (cx, cy, cz), (sx, sy, sz) = np.cos([roll, pitch, yaw]), np.sin([roll, pitch, yaw])
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    return np.asarray(about_z @ about_y @ about_x)
