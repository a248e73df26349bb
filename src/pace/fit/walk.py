"""Fits the joints to the swings of a walk, and to any suspended recordings beside it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pace.actuator.terms import TERMS, Values, total_delay
from pace.actuator.terms.load import LOAD_TERMS
from pace.actuator.terms.paper import Bias
from pace.errors import InputError, Notice, listing
from pace.fit.diagnose.lead import moved_ahead
from pace.fit.estimate import Estimate
from pace.fit.fitter import Fitted, Fitter
from pace.fit.notices import fit_notices
from pace.fit.options import Options
from pace.fit.parameter_space import shows_in_swing
from pace.fit.pooling import pool
from pace.fit.search import Search
from pace.fit.seed import first_guess
from pace.fit.solver.linear import USUAL_MISFIT
from pace.fit.structure import select_structure
from pace.fit.unobservable import reset_unobservable
from pace.problem.ground import CARRIED
from pace.problem.match import Problem
from pace.problem.score import rms_by_joint
from pace.problem.swing_replay import SwingReplay
from pace.sim.sensitivity import can_linearise

MAX_ROUNDS, FEW = 3, 0.15  # scuffed swings bend the values, and so hide others, unless they are only this share
MIN_TRAVEL = 0.1  # of the leg that swings furthest
MAX_DELAY_GAP = 0.006  # s; the regression's delay is good to a few ms
PARTS, HELD_OUT = 15, 5  # of so many parts of a walk, every fifth is held out


def check_walk_options(problem: Problem, options: Options) -> None:
    """Refuse what a walk cannot be fitted with, and what only a walk can."""
    walks = [recording for recording in problem.recordings if recording.on_ground]
    if not problem.walk:
        if options.mass is not None:
            raise InputError("`mass` needs a recording on the ground, and in these the robot hangs; leave it out")
        return
    if len(walks) < len(problem.recordings) and not problem.walk.shows_joints:
        raise InputError(f"{walks[0].source}: {problem.walk.lack().message}; fit the other recordings without it")
    if all(walk.holdout.all() for walk in walks):
        raise InputError(
            f"{walks[0].source} is a walk, and only held out; fit it too, or score it with `pace validate`"
        )
    if problem.walk.shows_joints and not all(can_linearise(limb, {}) for limb in problem.walk.limb_models):
        raise InputError(
            "a walk cannot be fitted with shared motors, tendons, closed loops or a PD law below 190 Hz; "
            "take those out of the robot, or record it suspended"
        )
    if options.optimizer != "hybrid":
        raise InputError(f"the optimizer {options.optimizer} cannot fit a walk's swings; use hybrid")
    named = [*(options.named_terms or ()), *(key.partition(":")[0] for key in options.fix)]
    if unseen := [name for name in named if not shows_in_swing(TERMS[name])]:
        raise InputError(
            f"a walk cannot be fitted with {listing(unseen)}; leave that out, or fit a suspended run alone"
        )
    if held := [name for name in options.fix if name in LOAD_TERMS]:
        raise InputError(f"`fix` cannot hold {listing(held)}, which the legs weigh; state the robot's whole `mass`")
    if options.mass is not None and not CARRIED[0] < options.mass / problem.walk.model_mass < CARRIED[1]:
        raise InputError(
            f"`mass` is {options.mass:g} kg, and the model has {problem.walk.model_mass:.3g}; "
            "give the whole robot's mass with its load, in kg"
        )


def keeping_earlier(problem: Problem, options: Options) -> tuple[Problem, Options]:
    """A refit from walks alone keeps what a walk hardly shows and wear does not change."""
    earlier, joints, kept = options.start_from, problem.mounted.joints, []
    if not (earlier and options.chooses_terms and all(recording.on_ground for recording in problem.recordings)):
        return problem, options
    if Bias.name in earlier.terms and Bias.name not in options.fix:
        biases = earlier.values(joints)[Bias.name].tolist()
        held = {f"{Bias.name}:{joint}": bias for joint, bias in zip(joints, biases, strict=True)}
        options = replace(options, fix=held | dict(options.fix))
        kept.append("the encoders' bias")
    was_in_doubt = any(notice.code == "delay_position" for notice in earlier.warnings)
    if "delay" in earlier.terms and not (options.delay_position or was_in_doubt):
        options = replace(options, delay_position=earlier.delay_position)
        kept.append("where the delay acts")
    message = f"a walk hardly shows {' or '.join(kept)}, so that is as in the earlier fit; name the `terms` to fit it"
    return replace(problem, notices=(*problem.notices, *[Notice("remembered", message)] * bool(kept))), options


def fit_walk(problem: Problem, fitter: Fitter) -> tuple[Fitted, list[Notice]]:
    assert problem.walk is not None
    # One logger's habit says nothing of another's, and PACE's own recorder has no lead.
    may_lead = all(recording.on_ground and not recording.robot for recording in problem.recordings)
    if may_lead and (apparent := float(problem.walk.guess["delay"][0])) < 0 and not problem.corrections.command_lead:
        problem = moved_ahead(problem, apparent)
    swings = SwingReplay.of(problem := _with_holdout(problem), fitter.threads)
    search, estimate = _first_descent(fitter, problem, swings)
    for _ in range(MAX_ROUNDS):
        values, position = search.space.values(estimate.best.vector), estimate.best.delay_position
        scuffed = swings.scuffed(swings.settled(values, position))
        swings, error = swings.only(~scuffed), estimate.best.noise.total
        search = fitter.search(problem.with_swings(swings.swings), swings)
        estimate = search.descend(first_guess(search, values, position))
        if scuffed.mean() < FEW or estimate.best.noise.total > error / 2:
            break
    estimate = pool(search, reset_unobservable(search, select_structure(search, estimate)))
    search.on_stage("validating")
    fitted = fitter.replayed(search.objective, estimate)
    notices = fit_notices(fitted, finished=True, terms_were_chosen=fitter.options.chooses_terms)
    doubts = _other_delay(problem, search.space.values(estimate.best.vector))
    return fitted, [*notices, *doubts, *_missed_swings(fitted), *_dragging(fitted.problem)]


def _first_descent(fitter: Fitter, problem: Problem, swings: SwingReplay) -> tuple[Search, Estimate]:
    """Without the worst scuffs, since one can bend the values until it no longer stands out."""
    search = fitter.search(problem, swings)
    guess = first_guess(search)
    values, position = search.space.values(guess.best.vector), guess.best.delay_position
    if (scuffed := swings.badly_scuffed(swings.settled(values, position))).any():
        swings = swings.only(~scuffed)
        search = fitter.search(problem.with_swings(swings.swings), swings)
        guess = first_guess(search, values, position)
    return search, search.descend(guess)


def _other_delay(problem: Problem, values: Values) -> Iterator[Notice]:
    """The regression and the replays measure the delay independently. Feet that scuff all along mislead them apart."""
    assert problem.walk is not None
    by_regression = float(problem.walk.guess["delay"][0])
    by_replay = float(np.median(total_delay(values)))
    if abs(by_regression - by_replay) > MAX_DELAY_GAP:
        sides = f"{by_replay * 1e3:.1f} ms by the replays, and {by_regression * 1e3:.1f} by the torques"
        yield Notice("unclear_swings", f"the swings disagree on the delay: {sides}", "delay")


def _missed_swings(fitted: Fitted) -> Iterator[Notice]:
    """A fitted start hides most of a wrong model's error, so a swing is held to less than a long replay is."""
    objective = fitted.objective
    errors = rms_by_joint([trace for trace in fitted.traces if trace.recording.on_ground], "fitted")
    limits = np.sqrt(USUAL_MISFIT**2 + objective.from_imu + objective.timing_floor**2)
    for joint, limit in zip(objective.mounted.joints, limits, strict=True):
        if (error := errors.get(joint, 0)) > limit:
            message = f"the model misses {joint} by {error * 1e3:.1f} mrad in swing (limit {limit * 1e3:.1f})"
            yield Notice("poor_fit", message, joint=joint)


def _dragging(problem: Problem) -> Iterator[Notice]:
    """A leg that is stated wrongly seems never to be free of force, and the swings that are left may well fit."""
    assert problem.walk is not None
    resampled, feet = problem.resampled, problem.walk.stance.feet
    travel = np.abs(np.diff(resampled.measured, axis=0)) * resampled.trusted[1:]
    by_leg = np.array([travel[:, foot.columns].sum() for foot in feet])
    for foot, share in zip(feet, by_leg / by_leg.max(), strict=True):
        if share < MIN_TRAVEL:
            joint = problem.mounted.joints[foot.columns[0]]
            message = f"the leg of {joint} moves only {share:.0%} as far as another in swings that are free of force"
            yield Notice("dragging", message, joint=joint)


def _with_holdout(problem: Problem) -> Problem:
    """Some of the swings only validate, unless other samples do. A swing that is partly held out is so as a whole."""
    assert problem.walk is not None
    walk, resampled, recordings = problem.walk, problem.resampled, list(problem.recordings)
    is_held = np.asarray((resampled.trusted & ~resampled.fitted).any(axis=1))
    if not is_held.any():
        edges = np.quantile(walk.swings[:, 1], np.linspace(0, 1, PARTS + 1)[1:-1])
        is_held = walk.on_ground & (np.searchsorted(edges, np.arange(len(is_held))) % HELD_OUT == HELD_OUT - 1)
        for number, recording in enumerate(recordings):
            recordings[number] = replace(recording, holdout=recording.holdout | is_held[resampled.ticks_of(number)])
    fitted = np.array([not is_held[begin:end].any() for _, begin, end in walk.swings])
    resampled = replace(resampled, fitted=resampled.fitted & walk.during(walk.swings[fitted]))
    return replace(problem, recordings=tuple(recordings), resampled=resampled)
