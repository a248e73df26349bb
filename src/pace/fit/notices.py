"""What an operator should know about a fit before trusting it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pace.actuator.terms import TERMS, clock_rate, gear
from pace.actuator.terms.drive import EffortScale
from pace.actuator.terms.rig import CableStiffness
from pace.core.arrays import Mask, noise_level
from pace.errors import Notice, listing
from pace.fit.estimate import ENCODER_NOISE, Estimate
from pace.fit.fitter import Fitted
from pace.fit.floor import drive_torque, timing_floor
from pace.fit.solver.objective import Objective
from pace.fit.solver.space import SHARED
from pace.fit.stillness import travelled
from pace.problem.match import STILL
from pace.problem.score import Traces, rms_by_joint
from pace.sim.transmission import ON_MOTORS

SLOW = 2.0  # Hz; a gait is faster than this
SATURATED = 0.01  # of the time
POOR_FIT = 0.25  # of the tracking error
MIN_ERROR = 0.002  # rad; an error that matters to no gait
MAX_ERROR = 0.015  # rad beyond the joint's floor; too much, however far the joint trails its target
HOLDOUT_GAP = 3.0


def fit_notices(fitted: Fitted, finished: bool, terms_were_chosen: bool = False) -> list[Notice]:
    problem, objective, estimate, traces = fitted.problem, fitted.objective, fitted.estimate, fitted.traces
    noise = 8 * np.sqrt(estimate.best.noise.white)
    still = travelled(objective.measured, objective.weight) < STILL / 2 * objective.space.scale.unit_scale + noise
    # A joint whose drive was off, or whose reading was frozen, for most of the time may well have moved.
    kept = problem.resampled.trusted.sum(axis=0)
    moved = np.ptp(problem.resampled.measured, axis=0) > STILL * objective.space.scale.unit_scale + noise
    was_left_out, notices = (kept == 0) | (moved & (kept < kept.max())), []
    for column in np.flatnonzero(still):
        joint, driven = problem.mounted.joints[column], not was_left_out[column]
        if problem.walk and kept[column]:
            message = f"{joint} hardly moves in this walk, so the data cannot see its"
            notices += [Notice("unobservable", f"{message} {name}", name, joint) for name in ON_MOTORS]
        elif driven:
            notices.append(Notice("never_moved", f"{joint} never moved, so its values mean nothing", joint=joint))
        else:
            message = f"all of {joint}'s motion was left out, so its values mean nothing"
            notices.append(Notice("nothing_left", message, joint=joint))
    if finished:
        notices += _values(objective, estimate, still)
    else:
        notices.append(Notice("unfinished", "the search was stopped early; run the same command to resume it"))
    return [
        *notices,
        *_unexplained(estimate),
        *_of_the_rig(objective, estimate),
        *(_doubtful_spring(objective, estimate) if terms_were_chosen else ()),
        *_slow_sweep(objective, estimate),
        *_saturation(objective, estimate),
        *_errors(fitted, set(np.array(problem.mounted.joints)[still])),
        *_validation(traces),
    ]


def _values(objective: Objective, estimate: Estimate, still: Mask) -> Iterator[Notice]:
    assert estimate.linear is not None
    space, vector = objective.space, estimate.best.vector
    widths = estimate.linear.half_widths(vector, estimate.free, ENCODER_NOISE)
    resolution, margin = space.resolution(vector), 1e-3 * space.resolution(vector)
    for index in np.flatnonzero(estimate.free | estimate.dropped):
        name, column, value = str(space.term[index]), space.joint[index], vector[index]
        joint = None if column == SHARED else space.joints[column]
        if joint and still[column]:
            continue
        term = TERMS[name]
        on_bound = min(value - space.low[index], space.high[index] - value) < margin[index]
        # What does not show in the joints' motion does not matter of an IMU.
        if (term.of_the_imu and not on_bound) or term.most - value < margin[index]:
            continue
        slides = joint is not None and space.scale.unit_scale[column] != 1
        unit = "" if term.unit == "1" else " " + (term.slide_unit if slides else term.unit)
        subject = f"{name} of {joint}" if joint else name
        if estimate.dropped[index]:
            yield Notice("unobservable", f"the data cannot see {subject}, so it is left at {value:g}", name, joint)
        elif on_bound:
            if value - term.least < margin[index] and term.of_a_servo:
                continue
            if value - term.least < margin[index] and name == "armature" and objective.problem.walk:
                message = f"the data cannot see {subject}: it ends on zero, though every rotor has some"
                yield Notice("unobservable", message, name, joint)
            elif value - term.least < margin[index]:
                yield Notice("at_zero", f"{subject} is on its bound of zero: it is too small to see", name, joint)
            else:
                message = f"{subject} is on its bound, {value:.3g}{unit}: it probably makes up for another error"
                yield Notice("on_bound", message, name, joint)
        elif widths[index] > resolution[index]:
            message = f"the data cannot see {subject}: {value:.3g} ± {widths[index]:.2g}{unit}"
            yield Notice("unobservable", message, name, joint)
        elif name == "torque_scale" and objective.problem.servos:
            continue  # it only corrects PACE's own first guess of the factor to SI
        elif term.optional and abs(value - term.neutral) > space.prior_range[index]:
            message = f"{subject} is {value:.3g}{unit}, which is unusual; check the joint's zero, gains and link masses"
            weighed = term.lookalike and objective.problem.has_known_mass and estimate.explains_all
            yield Notice("unusual" if weighed else "implausible", message, name, joint)


def _unexplained(estimate: Estimate) -> Iterator[Notice]:
    if (noise := estimate.best.noise).unexplained():
        left = np.sqrt(noise.total - noise.white) * 1e3
        yield Notice("unexplained", f"{left:.1f} mrad of the error is systematic, so the intervals are widened for it")


def _of_the_rig(objective: Objective, estimate: Estimate) -> Iterator[Notice]:
    space = objective.space
    values, left_out = space.values(estimate.best.vector), "so training and the exports leave it out"
    if (stiffness := values.get(CableStiffness.name, space.scale.full(0))).any():
        pulled = np.compress(stiffness > 0.1 * stiffness.max(), space.joints)
        message = f"a cable or a spring pulls on {listing(pulled, 4)}, with up to {stiffness.max():.2g} N m/rad"
        advice = "If it is part of the robot, give the joint that stiffness in the model"
        yield Notice("cable", f"{message}. It is taken for the rig's, {left_out}. {advice}")
    if len(above := np.flatnonzero((values.get(EffortScale.name, 1.0) > 1) & ~space.scale.open_limit)):
        stated = objective.mounted.limits.effort[above]
        message = (
            f"the drive of {listing(np.take(space.joints, above), 4)} gave up to "
            f"{(stated * values[EffortScale.name][above]).max():.2g} N m, above its effort limit of {stated.max():.3g}"
        )
        advice = "If a policy may use that much, raise effort_limit in the robot file"
        yield Notice("low_limit", f"{message}. The fit allows for that, and training keeps to the limit. {advice}")
    if (clock := float(np.max(clock_rate(values)))) != 1:
        message = f"the loop ran {clock - 1:.1%} slower than its logged times say. That is the logger's, {left_out}"
        yield Notice("slow_clock", f"{message}; log the time at which each row is read")


def _doubtful_spring(objective: Objective, estimate: Estimate) -> Iterator[Notice]:
    """A spring in the gears imitates any resonance. A true one leaves only noise, and a stand-in does not."""
    values, space = objective.space.values(estimate.best.vector), objective.space
    if gear(values, (len(space.joints),)).compliance.any() and not estimate.explains_all:
        left = np.sqrt(estimate.best.noise.total - estimate.best.noise.white) * 1e3
        message = (
            f"a spring in the gears explains much of the error, but {left:.1f} mrad of systematic error is left. "
            "A stand that flexes looks much the same"
        )
        yield Notice("doubtful_spring", message)


def excited_frequency(objective: Objective) -> float:
    """The frequency below which 99 % of the fitted commands' power lies, in Hz."""
    target = objective.resampled.commands.target[objective.windows.block >= 0] / objective.space.scale.unit_scale
    # Followed by its mirror image, the signal has no jump where the transform wraps it round.
    size = 2 << len(target).bit_length()
    swings = (np.concatenate([signal, signal[::-1]]) - signal.mean() for signal in target.T)
    power = np.cumsum(sum(np.abs(np.fft.rfft(swing, size)) ** 2 for swing in swings))
    return round(float(np.fft.rfftfreq(size, objective.tick)[np.searchsorted(power, 0.99 * power[-1])]), 2)


def _slow_sweep(objective: Objective, estimate: Estimate) -> Iterator[Notice]:
    top = excited_frequency(objective)
    for name in ("delay", "armature"):
        if top < SLOW and (estimate.free & objective.space.of([name])).any():
            message = f"the motion stays below {top:.2g} Hz, and a sweep this slow can hardly see {name}"
            yield Notice("slow_sweep", message, name)


def _saturation(objective: Objective, estimate: Estimate) -> Iterator[Notice]:
    best, values = estimate.best, objective.space.values(estimate.best.vector)
    asked, least, most, _ = drive_torque(objective.problem, values, best.delay_position, best.trajectory)
    shares = (((asked < least) | (asked > most)) & objective.weight).sum(axis=0) / objective.weight.sum(axis=0).clip(1)
    for joint, share in zip(objective.mounted.joints, shares, strict=True):
        if share > SATURATED:
            message = f"{joint} was saturated {share:.0%} of the time; its values rest on its effort limit"
            yield Notice("saturated", message, joint=joint)


def _errors(result: Fitted, still: set[str]) -> Iterator[Notice]:
    traces, objective, joints = result.traces, result.objective, result.problem.mounted.joints
    trusted = result.problem.resampled.trusted
    timing = np.maximum(
        objective.timing_floor, timing_floor(result.problem, objective.measured, trusted & ~objective.weight)
    )
    noise = dict(zip(joints, timing, strict=True))
    of_friction = dict(zip(joints, objective.friction_floor(result.estimate.best), strict=True))
    for recording in (trace.recording for trace in traces):
        for joint, level in zip(recording.joints, noise_level(recording.position), strict=True):
            noise[joint] = max(noise[joint], level)
    fitted, held = (rms_by_joint(traces, "fitted", held_out) for held_out in (False, True))
    fitted_lag, held_lag = (rms_by_joint(traces, "target", held_out) for held_out in (False, True))
    for joint, error in fitted.items():
        if joint in still:
            continue
        floor, accepted = max(MIN_ERROR, 2 * noise[joint]), 0.0
        for data, errors, lags in (("fitted", fitted, fitted_lag), ("held-out", held, held_lag)):
            beyond_floor = min(POOR_FIT * lags.get(joint, 0), MAX_ERROR)
            if errors.get(joint, 0) > max(math.hypot(beyond_floor, noise[joint], of_friction[joint]), floor, accepted):
                message = (
                    f"the model misses {joint} by {errors[joint] * 1e3:.1f} mrad on the {data} data, "
                    f"where the joint trails its target by {lags[joint] * 1e3:.1f}"
                )
                yield Notice("poor_fit", message, joint=joint)
                break
            accepted = error  # it is no worse for coming up again in a gentler run
        if held.get(joint, 0) > max(HOLDOUT_GAP * error, floor):
            message = f"{joint}'s held-out error, {held[joint] * 1e3:.1f} mrad, is far above its {error * 1e3:.1f}"
            yield Notice("holdout_gap", message, joint=joint)


def _validation(traces: Sequence[Traces]) -> Iterator[Notice]:
    fitted = [trace.recording for trace in traces if not trace.recording.holdout.all()]
    checked = rms_by_joint(traces, "fitted", held_out=True)
    if not checked:
        yield Notice("unvalidated", "there is no held-out data, so the fit is unvalidated")
        return
    for joint in dict.fromkeys(joint for recording in fitted for joint in recording.joints if joint not in checked):
        yield Notice("unvalidated", f"{joint} is in no held-out data, so it is unvalidated", joint=joint)
