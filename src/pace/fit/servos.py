"""Sizes servos whose gains are their firmware's numbers: the factor to SI, and the torque at full voltage.

The links' weight and inertia are the only torques of a known size, so both are measured against those. A regression
gives a start, and short fits bring it near enough for the search, in which `torque_scale` and `effort_scale` go on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pace.actuator.terms import TERMS, Values, members
from pace.core.arrays import Floats, Ints, Mask
from pace.dynamics import GainFactors
from pace.errors import InputError, Notice, listing
from pace.fit.estimate import ENCODER_NOISE, Estimate
from pace.fit.fitter import Fitter
from pace.fit.inverse_dynamics import InverseDynamics, Signals, profiled
from pace.fit.sample_windows import DELAYS
from pace.fit.search import Search
from pace.fit.seed import first_guess
from pace.fit.selection import explicable
from pace.fit.solver.space import Space
from pace.problem.gain_units import Servos, converted
from pace.problem.match import Problem, rematched
from pace.robot.joint_groups import servo_kinds

SIZING_TERMS = members(["armature", "damping", "friction", "bias", "delay"])
LIMIT_SHARES = (1.0, 0.75, 0.56, 0.42, 0.32)  # of the most that a drive was asked for; those that a regression tries
PROFILES = np.append(0, np.geomspace(0.004, 0.2, 16))  # s²/rad; likewise
LEADS = np.linspace(0.015, 0.09, 6)  # s
PROFILE_GAIN = 0.2  # in the logarithm of the regression's misfit
CREEPS = 0.8  # of the error; MuJoCo's own friction must leave less to be taken for the servos'
MAX_ROUNDS, NEAR = 5, 0.08  # a scale within this of one ends the rounds
LIMIT_GAIN = 1.02  # times the error
SEEN = 0.25  # the widest ± of a scale that the data can be said to show


@dataclass(frozen=True)
class Size:
    """Arrays are `(joints,)`."""

    kp: Floats  # the factors to SI
    kd: Floats
    limit: Floats  # N m
    is_open: Mask  # where that limit is still to be fitted
    profile: Values  # of that family; none if the servos follow their targets at once
    hold_firmly: bool = True

    def applied_to(self, problem: Problem) -> Problem:
        joints, resampled = problem.mounted.joints, problem.resampled
        first_kd = resampled.commands.kd[resampled.fitted.argmax(axis=0), np.arange(len(joints))]
        factors = {
            name: GainFactors(kp=self.kp[at], kd=self.kd[at], only_kd=None if self.kd[at] else first_kd[at])
            for at, name in enumerate(joints)
        }
        profile = {name: dict(zip(joints, value.tolist(), strict=True)) for name, value in self.profile.items()}
        servos = Servos(factors, tuple(np.compress(self.is_open, joints).tolist()), profile, self.hold_firmly)
        recordings = [converted(recording, factors) for recording in problem.recordings]
        found = rematched(replace(problem, servos=servos), recordings, self.limit)
        return replace(found, robot=problem.robot, notices=problem.notices, corrections=problem.corrections)


def sized(problem: Problem, fitter: Fitter, effort_is_stated: bool) -> Problem:
    """From a problem with the firmware's numbers for its gains to one in SI."""
    fitter.log.on_stage("sizing the servos")
    may_have_profile = "target_profile" in (fitter.options.named_terms or TERMS)
    stated = problem.mounted.limits.effort
    fitter = replace(fitter, options=replace(fitter.options, terms=SIZING_TERMS, optimizer="hybrid", start_from=None))
    given = _regression(problem)
    starts = [
        regressed(given, likely_profile)
        for likely_profile in (_likely_profiles(given) if may_have_profile else []) or [{}]
    ]
    if effort_is_stated:
        starts = [replace(start, limit=stated, is_open=~start.is_open) for start in starts]
    for _ in range(MAX_ROUNDS):
        tried = [(*_short_fit(fitter, start.applied_to(problem)), start) for start in starts]
        search, estimate, size = min(tried, key=lambda attempt: attempt[1].best.error)
        space = search.space
        values = space.values(estimate.best.vector)
        scale, headroom, fitted = values["torque_scale"], values["effort_scale"], size
        kd_scale = values.get("kd_scale", 1 + 0 * scale)
        asked = size.limit * scale * space.scale.demand
        limit = np.where(size.is_open, size.limit * scale * headroom, size.limit)
        profile = {name: values[name] for name in size.profile}
        size = replace(size, kp=size.kp * scale, kd=size.kd * scale * kd_scale, limit=limit, profile=profile)
        if np.abs(np.log([scale, headroom, kd_scale])).max() < NEAR:
            break
        starts = [size]
    firm, creeping = estimate.best, _short_fit(fitter, replace(fitted, hold_firmly=False).applied_to(problem))[1].best
    is_unseen = size.is_open & ~_shows_its_limit(search, estimate)
    size = replace(
        size,
        limit=np.where(is_unseen, np.maximum(stated, 1.1 * asked), size.limit),
        is_open=size.is_open & ~is_unseen,
        hold_firmly=explicable(creeping.noise.total, firm.noise) > CREEPS * explicable(firm.noise.total, firm.noise),
    )
    message = (
        f"no run drives {listing(np.compress(is_unseen, space.joints), 4)} at full voltage, so the effort limit is "
        "the model's. To measure it, record large steps at a high gain"
    )
    notices = [Notice("full_voltage_unseen", message)] if is_unseen.any() else []
    return replace(size.applied_to(problem), notices=(*problem.notices, *notices))


def _short_fit(fitter: Fitter, problem: Problem) -> tuple[Search, Estimate]:
    search = replace(fitter.search(problem), on_stage=lambda _: None, on_estimate=lambda _: None)
    return search, search.descend(first_guess(search))


def _shows_its_limit(search: Search, estimate: Estimate) -> Mask:
    """The joints of each kind whose replay is clearly worse with no limit. A fit may leave one just under the peak."""
    space, best, shows = search.space, estimate.best, np.zeros(len(search.space.joints), dtype=bool)
    for kind in servo_kinds(search.objective.problem.robot, space.joints):
        lifted = np.where(space.of(["effort_scale"]) & np.isin(space.joint, kind), space.high, best.vector)
        without = search.moved(estimate, lifted).best.noise.total
        shows[kind] = explicable(without, best.noise) > LIMIT_GAIN * explicable(best.noise.total, best.noise)
    return shows


def _regression(problem: Problem) -> InverseDynamics:
    if (regression := InverseDynamics.of(problem)) is None:
        raise InputError("the recordings are too short to size the servos by; record at least 10 s of motion")
    return regression


def _likely_profiles(given: InverseDynamics) -> list[Values]:
    """A target that cannot keep up swings out of step, so no descent finds its profile from afar.

    Nor does one find its way between a lead and the lack of one, since a delay and an armature imitate that.
    """
    problem, signals = given.problem, _unlimited(given.signals)
    unsized = replace(given, links=0 * given.links).with_regressor(given.links, positive=True)

    def best_of(profiles: Floats, lead: float) -> tuple[float, Values]:
        costs, leads = [], np.full(profiles.shape[1], lead)
        for profile in profiles:
            target = profiled(problem, given.windows, {"target_profile": profile, "target_lead": leads})
            shaped = unsized.driven_by(replace(signals, target=target))
            costs.append(np.log(shaped.at_each_delay()[0] / shaped.drive.std(axis=1).clip(1e-9))[:, : len(DELAYS)])
        at_best_delay = np.array(costs)[..., np.min(costs, axis=0).sum(axis=0).argmin()]
        best = profiles[at_best_delay.argmin(axis=0), np.arange(len(leads))]
        return at_best_delay.min(axis=0).mean(), {"target_profile": best, "target_lead": leads}

    cost, found = best_of(PROFILES[:, None] / problem.robot.column("unit_scale", problem.mounted.joints), 0)
    if cost > best_of(0 * found["target_profile"][None], 0)[0] - PROFILE_GAIN:
        return []
    size = regressed(given, found)
    signals = replace(signals, effort=(size.limit / size.kp)[:, None, None])
    found = best_of(found["target_profile"] * np.geomspace(0.8, 1.25, 15)[:, None], 0)[1]
    return [
        found,
        min((best_of(found["target_profile"][None], lead) for lead in LEADS), key=lambda attempt: attempt[0])[1],
    ]


def _unlimited(signals: Signals) -> Signals:
    """With kp alone, since kd has a factor of its own."""
    return replace(signals, kd=0 * signals.kd, effort=np.inf * signals.effort)


def regressed(given: InverseDynamics, profile: Values) -> Size:
    """With a torque limit that the recordings reach, so that a fit can move it either way."""
    problem, signals = given.problem, _unlimited(given.signals)
    if profile:
        signals = replace(signals, target=profiled(problem, given.windows, profile))
    kp, kd, limit = np.zeros((3, len(problem.mounted.joints)))
    of_kd = given.windows.mean(given.signals.kd * signals.velocity)
    fitted_kd = np.where(problem.resampled.fitted, problem.resampled.commands.kd, np.nan)
    asked = np.abs(signals.kp * (signals.target - signals.position) * given.usable[..., None]).max(axis=(1, 2))
    for kind in servo_kinds(problem.robot, problem.mounted.joints):
        kd_varies = bool((np.fmax.reduce(fitted_kd[:, kind]) > np.fmin.reduce(fitted_kd[:, kind])).any())
        columns, tried = np.dstack([given.links, of_kd][: 1 + kd_varies]), []
        for share in LIMIT_SHARES:
            limited = given.driven_by(replace(signals, effort=np.full_like(signals.effort, share * asked[kind].max())))
            tried.append((*_least_squares(limited, columns, kind), share))
        _, amounts, share = min(tried, key=lambda attempt: attempt[0])
        # Where the links' torque does not show, it is taken to be a part of the drives'.
        usual = np.abs(given.links[kind]).max() / max(asked[kind].max(), 1e-9)
        kp[kind] = min(1 / amounts[0], 100 * usual) if amounts[0] > 0 else usual
        if not kp[kind].all():
            names = listing(np.array(problem.mounted.joints)[kind], 4)
            raise InputError(f"the model gives {names} no mass to move, so nothing sizes the gains; give it its links")
        kd[kind] = kp[kind] * max(amounts[-1], 1e-4) * kd_varies
        limit[kind] = kp[kind] * min(share, 0.9) * max(asked[kind].max(), 1e-9)
    return Size(kp, kd, limit, np.ones(len(kp), dtype=bool), profile)


def _least_squares(regression: InverseDynamics, columns: Floats, kind: Ints) -> tuple[float, Floats]:
    """The cost and the amounts of `columns`, in place of the links' torque, that these joints share."""
    regression = replace(regression, links=0 * regression.links)
    regression = replace(regression, usable=regression.usable & np.isin(np.arange(len(columns)), kind)[:, None])
    solution = regression.solve()
    for _ in range(3):
        gram, moments = (
            np.tensordot(solution.misfit**-2, moment, 1) for moment in regression.quadratic(columns, solution)
        )
        amounts = np.linalg.lstsq(gram, moments, rcond=None)[0]
        solution = regression.solve(columns @ amounts)
    spread = regression.drive[kind, :, solution.delay].std(axis=1).clip(1e-9)  # less torque is easier to balance
    return float(np.log(solution.misfit[kind] / spread).sum()), amounts.astype(float)


def servo_notices(problem: Problem, space: Space, estimate: Estimate) -> Iterator[Notice]:
    if not (servos := problem.servos) or estimate.linear is None:
        return
    values, widths = space.values(estimate.best.vector), _half_widths(space, estimate, "torque_scale")
    effort = problem.mounted.limits.effort * values["effort_scale"] * values["torque_scale"]
    for kind in servo_kinds(problem.robot, space.joints):
        names, at = listing(np.array(space.joints)[kind], 4), kind[widths[kind].argmin()]
        factor = servos.factors[space.joints[at]].kp * values["torque_scale"][at]
        if widths[at] > SEEN:
            message = f"the links of {names} load their servos too little to show how strong those are"
            yield Notice("unknown_strength", message, joint=space.joints[at])
            continue
        most = f", and full voltage gives {effort[at]:.3g} N m" if space.joints[at] in servos.open_limits else ""
        yield Notice("servo_size", f"by the model's masses, one unit of kp is {factor:.3g} N m/rad on {names}{most}")


def _half_widths(space: Space, estimate: Estimate, name: str) -> Floats:
    """Of a term on each joint. It is infinite where the term was dropped, or could not be fitted."""
    assert estimate.linear is not None
    widths = estimate.linear.half_widths(estimate.best.vector, estimate.free, ENCODER_NOISE)
    is_open = estimate.dropped | space.unknown | space.absent
    return np.where(is_open, np.inf, widths)[space.of([name])]
