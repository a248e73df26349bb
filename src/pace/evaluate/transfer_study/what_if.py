"""A fit with a load that the robot does not carry yet."""

from collections.abc import Sequence

import numpy as np

from pace.actuator.terms import TERMS, Values
from pace.actuator.terms.load import LOAD_TERMS, PLACE, BaseMass
from pace.dynamics import Dynamics, Parameter
from pace.errors import InputError
from pace.robot import Robot, links

MAX_REACH = 2.0  # m from the base's origin


def with_load(fit: Dynamics, robot: Robot, mass: float | None, place: Sequence[float] | None) -> Dynamics:
    """This load replaces the fit's own, and the other terms keep their intervals."""
    if mass is None:
        raise InputError("`base_com` is the place of a load; give its `base_mass` too")
    if not abs(mass) <= links.MAX_PAYLOAD:
        raise InputError(f"`base_mass` is {mass:g}; give the load in kg, up to {links.MAX_PAYLOAD:g}")
    if place is not None and (len(place) != 3 or not np.abs(place).max() <= MAX_REACH):
        raise InputError("`base_com` needs three numbers, X,Y,Z, in m from the base's origin, such as 0.1,0,0.08")
    if place is None:
        place = links.of_base(robot.model, robot.base).centre.tolist()
    load = dict(zip(LOAD_TERMS, (mass, *place), strict=True))
    parameters = fit.parameters | {name: Parameter(unit=TERMS[name].unit, value=load[name]) for name in load}
    draws = [draw | load for draw in fit.draws]
    return fit.model_copy(update={"terms": list(parameters), "parameters": parameters, "draws": draws})


def with_no_load_at_hips(values: Values, robot: Robot) -> Values:
    """Where these have no load, its place is the hips' centre. Another fit's mass is then tried there, by itself."""
    if BaseMass.name in values:
        return values
    return values | {
        term.name: np.full(len(robot.driven), at) for term, at in zip(PLACE, robot.hip_centre, strict=True)
    }
