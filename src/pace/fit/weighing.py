"""Adds the load on the base to a walk's fit, and tells a weak drive from a heavy robot.

Multiplying every mass and every torque by one factor changes no motion, in the air or on the ground. The robot's known
mass settles that factor. Without it, the factor is settled only if one explanation needs no load at all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pace.actuator.terms import TERMS, Values, in_effect
from pace.actuator.terms.body import MassScale
from pace.actuator.terms.drive import TorqueScale
from pace.actuator.terms.load import LOAD_TERMS, BaseMass
from pace.core.arrays import Floats, rounded
from pace.dynamics import Dynamics, Parameter
from pace.errors import Notice
from pace.fit.ambiguity import MIN_DIFFERENCE
from pace.fit.solver.linear import student_95
from pace.problem.load import MAX_IMBALANCE, Balance, Scale, weigh
from pace.problem.walk import Walk

BLOCKS = 10
INSTANTS_FOR_DRAWS = 120
LEG_ERROR = 0.02  # of the robot's mass, at 95 %: a joint that sticks in stance hides its friction
LEVER_ERROR = (0.003, 0.003, 0.01)  # m, likewise, of the robot's centre of mass. Only its sway shows the height
PLACE_RANGE = 0.25  # m from the base's origin, within which a load lies
UNWEIGHED = 0.2  # of the robot's mass; a load with a wider interval could as well be weak drives
MAX_LIGHTER = 0.5  # of the base's mass
SCALES = (TorqueScale.name, MassScale.name)
USUAL_SCALE = 0.2  # by which either may differ from one


@dataclass(frozen=True)
class Weighed:
    """The fitted robot in the first row, and then each of its draws."""

    links: Floats  # (robots,) the mass of all that the joints move
    base: Floats  # (robots, 4) the base's mass with its load, and the load's first moment

    @property
    def total(self) -> Floats:
        return np.asarray(self.links + self.base[:, 0])

    def times(self, factors: Floats) -> "Weighed":
        return Weighed(factors * self.links, factors[:, None] * self.base)


def with_load(
    dynamics: Dynamics, notices: Sequence[Notice], walk: Walk, mass: float | None, random: np.random.Generator
) -> tuple[Dynamics, list[Notice]]:
    """`mass` is the whole robot's in kg, if it was weighed."""
    values = dynamics.values(dynamics.joints, of_the_log=True)
    if (scale_and_balance := weigh(walk, values)) is None:
        message = "the legs' torques do not give every foot's force, so the load on the base is not fitted"
        return dynamics, [*notices, Notice("not_weighed", message)]
    dynamics = dynamics if dynamics.drawn() else dynamics.model_copy(update={"draws": []})
    (scale, balance), bare = scale_and_balance, walk.model_mass - walk.moved.links.mass.sum()
    weighed, noise = _weigh_draws(scale, balance, dynamics, bare), _noise(balance)
    rivals, factors = _rival_factors(values), np.ones(len(weighed.links))
    unloaded = [factor for factor in (1.0, *rivals) if abs(factor * weighed.base[0, 0] - bare) < noise[0]]
    is_settled = mass is not None or len(unloaded) == 1
    if mass is not None:
        factors, rivals = mass / weighed.total, []
        factors[0] = factors[0] if abs(mass - weighed.total[0]) > noise[0] else 1.0
    elif is_settled:
        factors, rivals = factors * unloaded[0], []
    dynamics, weighed = _rescaled(dynamics, factors, rivals, noise[0] / weighed.total[0]), weighed.times(factors)
    if mass is not None:
        weighed.base[:, 0] = mass - weighed.links
    others = [(factor - 1) * weighed.base[0, 0] for factor in rivals]
    dynamics = _with_load_terms(dynamics, weighed.base - [bare, 0, 0, 0], noise, others, bare, random)
    weight = {"mass": float(weighed.total[0]), "model_mass": walk.model_mass, "stated": mass is not None}
    weight["imbalance"] = balance.imbalance()
    dynamics = dynamics.model_copy(update={"made_from": dynamics.made_from | {"weighed": weight}})
    found = list(notices) if rivals else _confirmed(notices, dynamics)
    is_vague = (
        np.ptp([dynamics.parameters[BaseMass.name].at(end) for end in ("low", "high")]) > UNWEIGHED * weighed.total[0]
    )
    is_ambiguous = not is_settled and bool(rivals or is_vague)
    if weighed.base[:, 0].max() + noise[0] < (1 - MAX_LIGHTER) * bare:
        message = f"the legs leave only {weighed.base[0, 0]:.3g} kg for the base, which has {bare:.3g} in the model"
        found.append(Notice("other_mass", message))
    return dynamics, [*found, *_doubts(dynamics, float(factors[0]), is_ambiguous)]


def _weigh_draws(scale: Scale, balance: Balance, dynamics: Dynamics, bare: float) -> Weighed:
    """A draw changes the balance at every instant alike, so a few instants show by how much."""
    values = dynamics.values(dynamics.joints, of_the_log=True)
    of_the_stand = {name: value for name, value in values.items() if TERMS[name].of_the_stand}
    sparse, loads, masses = scale.sparse(INSTANTS_FOR_DRAWS), [balance.load()], [balance.model_mass]
    origin = sparse.balance(values).load()
    for draw in dynamics.drawn():
        drawn = sparse.balance(in_effect(draw.values(dynamics.joints)) | of_the_stand)
        loads.append(loads[0] + drawn.load() - origin)
        masses.append(drawn.model_mass)
    return Weighed(np.array(masses) - bare, np.add(loads, [bare, 0, 0, 0]))


def _noise(balance: Balance) -> Floats:
    """Half the 95 % interval of the load's mass and moment, for given joints: a jackknife, and the legs' error."""
    instants = np.arange(len(balance.up))
    loads = [balance.at(np.setdiff1d(instants, block)).load() for block in np.array_split(instants, BLOCKS)]
    jackknife = student_95(BLOCKS - 1) * np.sqrt((BLOCKS - 1) * np.var(loads, axis=0))
    of_the_legs = (balance.model_mass + loads[0][0]) * np.array([LEG_ERROR, *LEVER_ERROR])
    return np.asarray(np.hypot(jackknife, of_the_legs))


def _rival_factors(values: Values) -> list[float]:
    """Those that would make the drives as strong as they are said to be, or the links as heavy."""
    factors = [1 / float(np.median(values[name])) for name in SCALES if name in values]
    return [factor for factor in factors if abs(factor - 1) > MIN_DIFFERENCE]


def _rescaled(dynamics: Dynamics, factors: Floats, rivals: Sequence[float], error: float) -> Dynamics:
    """With all masses and torques multiplied: the fit's by the first factor, and each draw's by its own.

    The intervals also cover the `rivals`, and the factor's relative `error`.
    """
    if (factors == 1).all() and not rivals:
        return dynamics
    factor, ones, parameters = float(factors[0]), [1.0] * len(dynamics.joints), dict(dynamics.parameters)
    low, high = min(factor * (1 - error), *rivals, factor), max(factor * (1 + error), *rivals, factor)
    scaled = [name for name, term in TERMS.items() if term.is_torque or name in SCALES]
    for name in scaled if factor != 1 or rivals else ():
        if name in parameters or (name in SCALES and factor != 1):
            own = parameters.get(name, Parameter(unit="1", value=ones))
            ends = np.array([own.at(end) for end in ("low", "high")]) * np.array([low, high])[:, None, None]
            value, repeatability = (factor * np.array(own.at(end)) for end in ("value", "repeatability"))
            parameters[name] = Parameter(
                unit=own.unit,
                value=value.tolist(),
                low=ends.min(axis=(0, 1)).tolist(),
                high=ends.max(axis=(0, 1)).tolist(),
                repeatability=np.hypot(repeatability * bool(own.repeatability), error * value).tolist(),
            )
    draws = [
        draw
        | {name: [rounded(own * x, 4) for x in np.ravel(draw.get(name, ones))] for name in {*draw, *SCALES} & {*scaled}}
        for draw, own in zip(dynamics.draws, factors[1:], strict=True)
    ]
    return _with_parameters(dynamics, parameters, draws)


def _with_load_terms(
    dynamics: Dynamics, loads: Floats, noise: Floats, others: Sequence[float], bare: float, random: np.random.Generator
) -> Dynamics:
    """`loads` are as `Weighed.base`, without the base. `others` are changes of the mass that fit as well."""
    load, lightest = loads[0], -MAX_LIGHTER * bare
    # Each term that was not chosen is in only a few of the draws, so the furthest one counts.
    reach = np.hypot(noise, np.abs(loads - load).max(axis=0))
    drawn = loads[1:] + noise / 1.96 * random.standard_normal(loads[1:].shape)

    def as_terms(rows: Floats) -> Floats:
        """A light load shows no place, and is put near the base's origin."""
        mass = rows[..., :1].clip(lightest)
        place = rows[..., 1:] * mass / (mass**2 + (noise[1:] / 1.96 / PLACE_RANGE) ** 2)
        return np.concatenate([mass, place.clip(-2 * PLACE_RANGE, 2 * PLACE_RANGE)], axis=-1)

    def half_widths(widths: Floats) -> Floats:
        place = np.hypot(widths[1:], value[1:] * widths[0]) / max(abs(load[0]) - widths[0] / 2, 1e-9)
        return np.append(widths[0], np.minimum(place, 2 * PLACE_RANGE))

    value = as_terms(load)
    low, high, repeatability = value - half_widths(reach), value + half_widths(reach), half_widths(noise)
    low[0], high[0] = max(low[0] + min([0, *others]), lightest), high[0] + max([0, *others])
    parameters = {
        name: Parameter(unit=TERMS[name].unit, value=own[0], low=own[1], high=own[2], repeatability=own[3])
        for name, own in zip(LOAD_TERMS, np.column_stack([value, low, high, repeatability]).tolist(), strict=True)
    }
    draws = [
        draw | {name: rounded(number, 4) for name, number in zip(LOAD_TERMS, own, strict=True)}
        for draw, own in zip(dynamics.draws, as_terms(drawn).clip(low, high), strict=True)
    ]
    return _with_parameters(dynamics, dynamics.parameters | parameters, draws)


def _with_parameters(dynamics: Dynamics, parameters: dict[str, Parameter], draws: list[dict[str, Any]]) -> Dynamics:
    ordered = {name: parameters[name] for name in TERMS if name in parameters}
    draws = [{name: draw[name] for name in TERMS if name in draw} for draw in draws]
    return dynamics.model_copy(update={"terms": list(ordered), "parameters": ordered, "draws": draws})


def _confirmed(notices: Sequence[Notice], dynamics: Dynamics) -> list[Notice]:
    """The weight bears out a strength or a mass that is common to the joints, however unusual it is."""
    values, found = dynamics.values(dynamics.joints), []
    for notice in notices:
        if notice.code == "implausible" and notice.parameter in SCALES and notice.joint:
            own = values[notice.parameter]
            value = own[dynamics.joints.index(notice.joint)]
            if abs(value / np.median(own) - 1) < USUAL_SCALE:
                message = f"{notice.parameter} of {notice.joint} is {value:.3g}, and the robot's weight agrees"
                found += [replace(notice, code="unusual", message=message)] * bool(abs(value - 1) > USUAL_SCALE)
                continue
        found.append(notice)
    return found


def _doubts(dynamics: Dynamics, factor: float, is_ambiguous: bool) -> Iterator[Notice]:
    weight = dynamics.made_from["weighed"]
    if is_ambiguous:
        message = (
            f"the legs carry {weight['mass']:.3g} kg if the drives are as fitted, but other drives under another mass "
            "would move alike. To decide, weigh the robot as it walked, and add `mass='KG'`"
        )
        yield Notice("ambiguous", message, BaseMass.name)
    values = dynamics.values(dynamics.joints)
    if all(abs(np.median(values.get(name, 1.0)) - 1) > USUAL_SCALE for name in SCALES):
        message = f"the legs seem to carry {weight['mass'] / factor:.3g} kg, and not {weight['mass']:.3g}"
        yield Notice("other_mass", message)
    if (imbalance := weight["imbalance"]) > MAX_IMBALANCE:
        yield Notice("unbalanced", f"the feet's forces miss the base's motion by {imbalance:.0%} of the robot's weight")
