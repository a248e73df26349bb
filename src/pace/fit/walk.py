"""Fits the joints to the swings of a walk, and to any suspended recordings beside it."""

from dataclasses import replace

import numpy as np

from pace.actuator.terms import TERMS
from pace.actuator.terms.load import LOAD_TERMS
from pace.errors import InputError, Notice, listing
from pace.fit.fitter import Fitted, Fitter
from pace.fit.notices import fit_notices
from pace.fit.options import Options
from pace.fit.parameter_space import shows_in_swing
from pace.fit.pooling import pool
from pace.fit.seed import first_guess
from pace.fit.structure import select_structure
from pace.fit.unobservable import reset_unobservable
from pace.problem.ground import CARRIED
from pace.problem.match import Problem
from pace.problem.swing_replay import SwingReplay

MAX_ROUNDS, FEW = 3, 0.15  # scuffed swings bend the values, and so hide others, unless they are only this share
HELD_OUT = 0.2  # of the swings, where no recording is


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


def fit_walk(problem: Problem, fitter: Fitter) -> tuple[Fitted, list[Notice]]:
    swings = SwingReplay.of(problem := _with_holdout(problem), fitter.threads)
    search = fitter.search(problem, swings)
    estimate = search.descend(first_guess(search))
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
    return fitted, fit_notices(fitted, finished=True, terms_were_chosen=fitter.options.chooses_terms)


def _with_holdout(problem: Problem) -> Problem:
    """The last swings only validate, unless other samples do. A swing that is partly held out is so as a whole."""
    assert problem.walk is not None
    walk, resampled, recordings = problem.walk, problem.resampled, list(problem.recordings)
    is_held = np.asarray((resampled.trusted & ~resampled.fitted).any(axis=1))
    if not is_held.any():
        is_held = walk.on_ground & (np.arange(len(is_held)) > np.quantile(walk.swings[:, 1], 1 - HELD_OUT))
        for number, recording in enumerate(recordings):
            recordings[number] = replace(recording, holdout=recording.holdout | is_held[resampled.ticks_of(number)])
    fitted = np.array([not is_held[begin:end].any() for _, begin, end in walk.swings])
    resampled = replace(resampled, fitted=resampled.fitted & walk.during(walk.swings[fitted]))
    return replace(problem, recordings=tuple(recordings), resampled=resampled)
