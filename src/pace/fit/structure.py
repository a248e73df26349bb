"""The search over structure: which terms the model has, where its delay acts, and which joints share motors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import PAPER_TERMS, TERMS, USUAL_TERMS, members
from pace.actuator.terms.transmission import MotorSharing
from pace.fit.estimate import Estimate
from pace.fit.jumps import far_terms, imitates_torque_delay, other_delay_position, with_other_delay_position
from pace.fit.search import Search
from pace.fit.selection import Choice, CrossValidation, Terms, explicable, optional, ranked, without
from pace.fit.solver.jacobian import linearise
from pace.fit.solver.linear import MIN_NOISE, Linear, Noise

MAX_ROUNDS = 12
MAX_LOSSES = 4  # refits that may lose in one round
# A linearisation underestimates a large gain by up to this share of it. For a term that was probed at a guessed size,
# it does so by the second share of the gain's logarithm.
UNDERESTIMATE, GUESSED_UNDERESTIMATE = 0.04, 0.75


def select_structure(search: Search, estimate: Estimate) -> Estimate:
    """Propose other structures, refit the most promising, and accept the one with the lowest cross-validated cost."""
    models = _Models(search)
    best = search.accept(models.scored(estimate, prunes=estimate.explains_all))
    proposals = (
        models.candidates_left_behind,
        models.gear_alone,
        models.screened,
        partial(far_terms, search),
        partial(other_delay_position, search),
        models.torque_delay_again,
        models.screened_by_replays,
    )
    for _ in range(MAX_ROUNDS):
        incumbent = best
        for propose in proposals:
            if (best := models.best_refit(best, propose(best))) is not incumbent:
                break
        else:
            break
    every, structure = ranked(models.known.values(), best.best.noise), _structure(best)
    choices = tuple(sorted(every, key=lambda choice: choice.structure != structure))
    return replace(best, choices=choices, screening=models.screening if best is incumbent else None)


def ablations(estimate: Estimate) -> dict[str, Choice]:
    """For each term that was chosen beyond the paper's, the model without it."""
    known = {
        choice.terms: choice for choice in estimate.choices if choice.delay_position == estimate.best.delay_position
    }
    lesser = {
        family: without(estimate.terms, family) for family in optional(estimate.terms) if family not in PAPER_TERMS
    }
    return {family: known[terms] for family, terms in lesser.items() if terms in known}


def _structure(estimate: Estimate) -> tuple[Terms, DelayPosition]:
    return estimate.terms, estimate.best.delay_position


def _further(terms: Terms) -> set[str]:
    return set(optional(terms)) - set(USUAL_TERMS)


def _beats(one: Choice, other: Choice, noise: Noise) -> bool:
    return ranked([other, one], noise)[0].vector is not other.vector


def _is_long_shot(candidate: Choice, best: Estimate) -> bool:
    """A delay on the torque, if the one on the command leaves only noise, or won before a gear was added."""
    is_moved = (best.best.delay_position, candidate.delay_position) == ("command", "torque")
    return is_moved and (best.at_noise_floor or any(TERMS[name].hides_state for name in best.terms))


class _Models:
    """The score of every model that was met. One from a refit outranks a prediction."""

    def __init__(self, search: Search) -> None:
        self._search, self._space, self._samples = search, search.space, search.objective.samples
        self.known: dict[tuple[Terms, DelayPosition], Choice] = {}
        self.screening: Linear | None = None  # the latest
        self._refitted: set[tuple[Terms, DelayPosition]] = set()
        self._retried: set[tuple[Terms, DelayPosition]] = set()

    def best_refit(self, incumbent: Estimate, candidates: Iterator[Choice]) -> Estimate:
        """Refit each candidate that, at its most hopeful, would beat the best so far."""
        best, losses = incumbent, 0
        for candidate in candidates:
            score, noise = self.known[_structure(best)], best.best.noise
            if candidate.structure in self._refitted or not _beats(candidate, score, noise):
                continue
            self._refitted.add(candidate.structure)
            # A smaller model may win with more error.
            allowance = explicable(score.rms**2, noise) * max(np.expm1(score.penalty - candidate.penalty), 0)
            to_beat, refit = best.best.error + allowance * self._samples, self._start(incumbent, candidate)
            # With nothing to beat, a refit ends after one linearisation, and is scored by what that predicts.
            bars = (0.0, to_beat) if _is_long_shot(candidate, best) else (to_beat,)
            for bar in bars:
                refit = self.scored(self._search.refit(refit, bar), bar)
                noise = min(noise, refit.best.noise, key=lambda choice: choice.total)
                if not (wins := _beats(self.known[_structure(refit)], score, noise)):
                    break
            if wins:
                best = self._search.accept(refit)
            else:
                self.known[score.structure], losses = score, losses + 1
            if losses == MAX_LOSSES or best.best.delay_position != incumbent.best.delay_position:
                break
        return best

    def candidates_left_behind(self, estimate: Estimate) -> Iterator[Choice]:
        """Other terms that did as well as these at the delay's other position, where its error hid the difference."""
        behind = [
            choice
            for choice in self.known.values()
            if choice.fitted and choice.delay_position != _structure(estimate)[1]
        ]
        for own in (choice for choice in behind if choice.terms == estimate.terms):
            for candidate in behind:
                if candidate.rms < own.rms and not set(own.terms) <= set(candidate.terms):
                    yield with_other_delay_position(self._space, candidate)

    def torque_delay_again(self, estimate: Estimate) -> Iterator[Choice]:
        """Fewer terms with the delay on the torque, where some of these could imitate that.

        They were judged from afar, which understates a gain. This time each starts from the values that were predicted.
        """
        if estimate.best.delay_position == "command" and any(
            imitates_torque_delay(TERMS[name]) for name in estimate.terms
        ):
            fewer = [choice for choice in self.known.values() if set(choice.terms) < set(estimate.terms)]
            fewer = [
                choice
                for choice in fewer
                if choice.delay_position == "torque" and choice.structure not in self._retried
            ]
            for choice in ranked(fewer, estimate.best.noise)[:2] if fewer else ():
                self._retried.add(choice.structure)
                self._refitted.discard(choice.structure)
                yield replace(choice, rms=0.0)

    def gear_alone(self, estimate: Estimate) -> Iterator[Choice]:
        """A gear is tried last, so other terms may stand in for a part of it. Its impacts hide that from a screen."""
        gear, position = [name for name in estimate.terms if TERMS[name].hides_state], estimate.best.delay_position
        plain = [choice for choice in self.known.values() if choice.fitted and not _further(choice.terms)]
        plain = [choice for choice in plain if choice.delay_position == position]
        if gear and plain and len(_further(estimate.terms)) > 1:
            rigid = ranked(plain, estimate.best.noise)[0]
            vector = np.where(self._space.of(gear), estimate.best.vector, rigid.vector)
            yield Choice(members([*rigid.terms, *gear]), position, vector)

    def screened(self, estimate: Estimate) -> Iterator[Choice]:
        """Among the terms whose columns come from the estimate's own replay."""
        if self._search.options.chooses_terms:
            self._search.on_stage("choosing terms")
            terms = [name for name in self._space.terms if not TERMS[name].hides_state]
            tried = [name for name in terms if TERMS[name].may_go_unnoticed or not estimate.at_noise_floor]
            self.screening = self._screening(estimate, tried)
            for candidate in self._promising(estimate, self.screening):
                yield candidate
                # Such terms would pile up to imitate a delay on the torque, and leave no way across to it.
                if any(imitates_torque_delay(TERMS[name]) for name in set(candidate.terms) - set(estimate.terms)):
                    yield from islice(other_delay_position(self._search, estimate), 1)

    def screened_by_replays(self, estimate: Estimate) -> Iterator[Choice]:
        """Among the gears, whose columns take a replay each. `far_terms` tries shared motors."""
        if self._search.options.chooses_terms and (not estimate.at_noise_floor or len(_further(estimate.terms)) > 1):
            tried = [name for name in self._space.terms if TERMS[name].hides_state and name != MotorSharing.name]
            yield from self._promising(estimate, self._screening(estimate, [*PAPER_TERMS, *tried]))

    def _screening(self, estimate: Estimate, tried: Sequence[str]) -> Linear:
        wanted = (self._space.of([*estimate.terms, *tried]) | self._space.always) & ~self._space.fixed
        return linearise(self._search.objective, estimate.best, wanted, rough=True)

    def _promising(self, estimate: Estimate, linear: Linear) -> Iterator[Choice]:
        """The best model with each set of new terms, as these columns predict it, with its cost at its most hopeful."""
        space, terms, validation = self._space, estimate.terms, self._validation(estimate, linear)
        validation.judge_neighbours(terms)
        self._learn(validation, self.known[_structure(estimate)])
        guessed, offered = set(space.term[space.zero_gradient(estimate.best.vector)]), set()
        for predicted in ranked(validation.choices.values(), linear.noise):
            new = frozenset(predicted.terms) - {*terms, *PAPER_TERMS}
            grows = estimate.at_noise_floor and len(_further(predicted.terms)) > len(_further(terms))
            if new in offered or predicted.terms == terms or not np.isfinite(predicted.cost) or grows:
                continue
            offered.add(new)
            left = predicted.rms**2
            hopeful = left - UNDERESTIMATE * max(validation.judge(terms).rms ** 2 - left, 0)
            hope = _gain(left, hopeful, linear.noise)
            if new & guessed:
                lacking = validation.judge(tuple(name for name in predicted.terms if name not in new))
                hope = max(hope, GUESSED_UNDERESTIMATE * _gain(lacking.rms**2, left, linear.noise))
            choice = self.known[predicted.structure]
            yield replace(choice, vector=predicted.vector, penalty=choice.penalty - hope)

    def scored(self, fitted: Estimate, to_beat: float = np.inf, prunes: bool = True) -> Estimate:
        """Cross-validate a fitted model. Terms that gain too little are dropped, and the rest is fitted again."""
        search, space = self._search, self._space
        droppable = optional(fitted.terms) if search.options.chooses_terms else ()
        idle = members(family for family in droppable if space.is_idle(fitted.best.vector, family))
        terms = tuple(name for name in fitted.terms if name not in idle)
        linear, free = search.linearised(fitted, (space.of(terms) | space.always) & ~space.fixed), space.free(terms)
        validation = self._validation(fitted, linear)
        kept, own = validation.pruned(terms), validation.judge(terms)
        # A descent may end short of the linearisation's minimum. One that gave up is known only by that minimum.
        gave_up = np.isfinite(to_beat) and linear.hopeless(free, to_beat)
        short = 0.0 if gave_up else max(fitted.best.error - linear.error(linear.solve(free)), 0) / self._samples
        own = replace(own, rms=float(np.sqrt(own.rms**2 + short)), fitted=True)
        self._learn(validation, own)
        self.known[own.structure] = own
        self._refitted.add(own.structure)
        if kept.terms == terms or gave_up or not prunes:
            return replace(fitted, terms=terms, free=free, linear=linear)
        lesser = search.moved(fitted, kept.vector, kept.terms)
        as_foreseen = lesser.best.error - linear.error(kept.vector) < 4 * lesser.free.sum() * linear.noise.effective
        return self.scored(
            replace(lesser, linear=linear) if as_foreseen and linear.share == 1 else search.refit(lesser)
        )

    def _start(self, estimate: Estimate, candidate: Choice) -> Estimate:
        """At the candidate's predicted values, or at the present ones where that step reaches too far."""
        start = self._search.moved(
            estimate, candidate.vector, *candidate.structure, candidate.rms**2 * self._samples or np.inf
        )
        only_adds = candidate.delay_position == estimate.best.delay_position and not (estimate.free & ~start.free).any()
        # The values that make up for a lag lie along a curve, so the way to them starts uphill.
        adds_lag = (start.free & ~estimate.free & self._space.lags).any()
        too_far = candidate.rms > 0 and only_adds and not adds_lag and start.best.error > estimate.best.error
        return replace(start, best=estimate.best) if too_far else start

    def _validation(self, estimate: Estimate, linear: Linear) -> CrossValidation:
        return CrossValidation(linear, estimate.best.delay_position, self._samples, self._search.options.chooses_terms)

    def _learn(self, validation: CrossValidation, actual: Choice) -> None:
        """Each prediction is scaled as that of the `actual` model must be."""
        scale = actual.rms / max(validation.judge(actual.terms).rms, MIN_NOISE**2)
        for choice in validation.choices.values():
            if not self.known.get(choice.structure, choice).fitted:
                self.known[choice.structure] = replace(choice, rms=scale * choice.rms)


def _gain(before: float, after: float, noise: Noise) -> float:
    """From one mean squared error to another, in the logarithm of what a model could explain."""
    return float(np.log(max(explicable(before, noise) / explicable(after, noise), 1)))
