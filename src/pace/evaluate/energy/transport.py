"""The cost of transport, `E / (m·g·distance)`, and where the energy goes."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pace.core.constants import GRAVITY
from pace.errors import InputError, Notice

WATT_HOUR = 3600.0  # J
MIN_DISTANCE = 0.05  # m
USUAL_COSTS = (0.05, 50)


@dataclass(frozen=True)
class Run:
    """In SI units. What is not known is None."""

    mass: float | None = None
    distance: float | None = None
    seconds: float | None = None
    energy: float | None = None  # taken from the battery
    capacity: float | None = None  # of the full battery
    off_power: float | None = None  # with the drives off
    rest_power: float | None = None  # with the drives on, at rest
    copper_power: float | None = None  # these two are the model's means, from joint data
    mechanical_power: float | None = None
    simulated: bool = False
    notices: Sequence[Notice] = ()


@dataclass(frozen=True)
class Transport:
    run: Run
    cost_of_transport: float | None
    parts: dict[str, float]  # of that cost: electronics, idle_drives and locomotion, as far as they are known
    model: dict[str, float]  # copper and mechanical, as costs of transport
    power: float | None
    range: float | None  # m on a full battery
    endurance: float | None  # s
    warnings: Sequence[Notice]

    def summary(self) -> dict[str, Any]:
        """What `pace energy` prints as JSON."""
        found = asdict(self)
        return {key: value for key, value in found.pop("run").items() if key != "notices"} | found


def transport(run: Run) -> Transport:
    mass, distance, seconds, energy = _checked(run)
    work, warnings = mass * GRAVITY * distance, list(run.notices)
    power = energy / seconds if energy and seconds else None
    parts, off, rest = {}, run.off_power, run.rest_power
    if off is not None or rest is not None:
        if not (power and seconds):
            raise InputError("the split needs the run's energy and duration; give `minutes`, and a battery's figures")
        if off is not None and rest is not None and off > rest:
            raise InputError(f"`off_power` is {off:g} W, above the {rest:g} W of `rest_power`; check which is which")
        if (standing := max(off or 0, rest or 0)) > power:
            raise InputError(
                f"standing still takes {standing:g} W, above the run's mean of {power:.4g}; check the units"
            )
        if off is None or rest is None:
            names = ("electronics", "drives") if rest is None else ("at_rest", "locomotion")
            watts = dict(zip(names, (standing, power - standing), strict=True))
        else:
            watts = {"electronics": off, "idle_drives": rest - off, "locomotion": power - rest}
        parts = {name: watt * seconds / work for name, watt in watts.items()}
    modelled = {"copper": run.copper_power, "mechanical": run.mechanical_power}
    if energy and not USUAL_COSTS[0] < energy / work < USUAL_COSTS[1]:
        warnings.append(Notice("implausible", "that cost is hard to believe; give kg, m and Wh"))
    charges = run.capacity / energy if run.capacity and energy else None
    return Transport(
        run,
        energy and energy / work,
        parts,
        {name: watts * seconds / work for name, watts in modelled.items() if watts is not None and seconds},
        power,
        charges and charges * distance,
        charges * seconds if charges and seconds else None,
        warnings,
    )


def _checked(run: Run) -> tuple[float, float, float | None, float | None]:
    for name in ("mass", "distance", "seconds", "energy", "capacity", "off_power", "rest_power"):
        value, may_be_zero = getattr(run, name), name in ("distance", "off_power", "rest_power")
        if value is not None and not (0 < value < math.inf or (value == 0 and may_be_zero)):
            what = "duration" if name == "seconds" else name.replace("_", " ")
            raise InputError(f"the {what} is {'zero' if value == 0 else 'negative or not a number'}; give more than 0")
    if run.distance is None:
        raise InputError("the distance is not known; give `distance` in m, or a log with odometry")
    if run.distance < MIN_DISTANCE:
        mean = f" Its mean power is {run.energy / run.seconds:.4g} W." if run.energy and run.seconds else ""
        raise InputError(
            f"the distance is zero, so there is no cost of transport; give a run that went somewhere.{mean}"
        )
    if run.mass is None:
        raise InputError("the mass is not known; give `mass` in kg")
    if run.energy is None and run.copper_power is None:
        raise InputError(
            "the energy is not known; give `energy`, `power`, `capacity` with `charge`, "
            "or a log with the battery's voltage and current"
        )
    return run.mass, run.distance, run.seconds, run.energy
