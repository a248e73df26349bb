"""Adds further terms while error is left: it predicts what each would gain, and gives the best a real fit."""

from dataclasses import replace

import numpy as np

from pace.arrays import Floats
from pace.fit.objective import Evaluation
from pace.fit.search import ENCODER_NOISE, PROMISING, Search
from pace.fit.selection import FIRST_TERMS, Choice, CrossValidation, Model, optional, ranked, without
from pace.terms import PAPER_TERMS, members

# Error that is not worth explaining: a share of the white noise's variance, and an RMS in rad.
FLOOR_SHARE, FLOOR_ERROR = 0.05, 0.1 * ENCODER_NOISE
MAX_ROUNDS = 6
LOOKALIKE = 1.25  # times the chosen model's error
HEARINGS = 2  # real fits that may lose, before no further term is tried


class ForwardSelection:
    def __init__(self, search: Search, choose_position: bool) -> None:
        self._search, self._objective, self._choose_position = search, search.objective, choose_position
        self._known: dict[Model, Choice] = {}

    def run(self) -> None:
        search = self._search
        if self._is_settled() and search.choices:
            return
        search.on_stage("trying further terms")
        self._widen()
        self._incumbent = self._hear(search.terms, search.best)
        heard, lost = {search.terms}, 0
        for _ in range(MAX_ROUNDS):
            self._try_filter_for_torque_delay()
            if lost >= HEARINGS or self._is_settled():
                break
            for candidate in [each for each in self._promising() if each.terms not in heard][: HEARINGS - lost]:
                heard.add(candidate.terms)
                if self._challenge(candidate.terms, self._start(candidate)):
                    break
                lost += 1
            else:
                break
            self._try_without_each()
            if self._choose_position and not self._at_noise_floor():
                search.try_other_delay_position()
                self._incumbent = self._hear(search.terms, search.best)
        self._try_lookalike(heard)
        every = ranked(self._known.values(), search.best.noise.white)
        search.choices = sorted(every, key=lambda each: each.terms != search.terms)

    def _is_settled(self) -> bool:
        """At the floor too, one further term may do in place of a usual one, or of several."""
        extras = set(optional(self._search.terms)) - set(PAPER_TERMS)
        return self._at_noise_floor() and len(extras) < 2 and extras.isdisjoint(FIRST_TERMS)

    def _at_noise_floor(self) -> bool:
        noise = self._search.best.noise
        return noise.total - noise.white < FLOOR_SHARE * noise.white + FLOOR_ERROR**2

    def _widen(self) -> None:
        search, narrow, wide = self._search, self._objective.space, self._objective.space.with_every_term()

        def carried(vector: Floats) -> Floats:
            return wide.vector(narrow.values(vector))

        self._known = {each.terms: replace(each, vector=carried(each.vector)) for each in search.choices}
        best, free = replace(search.best, vector=carried(search.best.vector)), wide.free(search.terms)
        self._objective.space, search.best, search.free, search.linear = wide, best, free, None
        search.dropped = np.zeros_like(free)

    def _promising(self) -> list[Choice]:
        """Predictions far from the present values are too gloomy, so a far lower error excuses odd values."""
        search, objective = self._search, self._objective
        validation = CrossValidation(objective.linearise(search.best, ~objective.space.fixed), objective.samples)
        near = validation.rank([search.terms, *(each.terms for each in validation.rank_near(search.terms))])
        self._learn(validation)
        present = next(each for each in near if each.terms == search.terms)
        return [each for each in near if each.cost < present.cost or each.rms < PROMISING * present.rms]

    def _try_without_each(self) -> None:
        """A term that stood in for the newest one may be predicted to matter still, by a little."""
        search = self._search
        for family in optional(search.terms):
            lesser = self._known.get(without(search.terms, family))
            close = lesser and not lesser.fitted and PROMISING * lesser.rms < self._incumbent.rms
            if lesser and close and family not in PAPER_TERMS:
                self._challenge(lesser.terms, self._start(lesser))

    def _try_lookalike(self, heard: set[Model]) -> None:
        """Another further term that is predicted to do nearly as well, in place of a chosen one, may do better."""
        chosen = set(optional(self._search.terms)) - set(FIRST_TERMS)
        rivals = []
        for each in self._known.values():
            further = set(optional(each.terms)) - set(FIRST_TERMS)
            swapped = further != chosen and len(further) == len(chosen)
            if swapped and not each.fitted and each.terms not in heard and each.rms < LOOKALIKE * self._incumbent.rms:
                rivals.append(each)
        if rivals:
            closest = min(rivals, key=lambda each: (len(optional(each.terms)), each.rms))
            terms = members([*closest.terms, *PAPER_TERMS])
            self._challenge(terms, self._search.moved(closest.vector, self._objective.space.free(terms)))

    def _try_filter_for_torque_delay(self) -> None:
        """A delayed torque delays the velocity too, and so hides a filter."""
        search, space = self._search, self._objective.space
        terms = members([*search.terms, "velocity_filter"])
        hidden = search.best.delay_position == "torque" and terms != search.terms and self._choose_position
        if hidden and not self._at_noise_floor() and not space.fixed[space.of(["velocity_filter"])].any():
            self._challenge(terms, search.with_other_delay_position(space.free(terms)))

    def _start(self, candidate: Choice) -> Evaluation:
        search, free = self._search, self._objective.space.free(candidate.terms)
        start = search.moved(candidate.vector, free)
        reached_too_far = start.error > search.best.error and not (search.free & ~free).any()
        return search.best if reached_too_far else start

    def _challenge(self, terms: Model, start: Evaluation) -> bool:
        """Fit this model, and keep it if it beats the present one."""
        search = self._search
        before, known = (search.best, search.free, search.linear, search.terms), self._incumbent
        challenger = self._hear(terms, start)
        if ranked([known, challenger], search.best.noise.white)[0].vector is challenger.vector:
            self._incumbent = challenger
            return challenger.terms != known.terms
        best, search.free, search.linear, search.terms = before
        search.keep(best)
        self._known[known.terms] = known
        return False

    def _hear(self, terms: Model, start: Evaluation) -> Choice:
        """Fit this model, and then whatever is left of it once the terms that gain too little are dropped."""
        search, objective, space = self._search, self._objective, self._objective.space
        if start is not search.best or terms != search.terms:
            search.descend(start, space.free(terms))
        idle = members(each for each in optional(terms) if space.is_idle(search.best.vector, each))
        search.terms = terms = tuple(name for name in terms if name not in idle)
        search.free = space.free(terms)
        search.linear = objective.linearise(search.best, space.of(terms) & ~space.fixed)
        validation = CrossValidation(search.linear, objective.samples)
        kept = validation.pruned(terms)
        self._learn(validation)
        self._known[terms] = replace(validation.judge(terms), fitted=True)
        if kept.terms == terms:
            return self._known[terms]
        return self._hear(kept.terms, search.moved(kept.vector, space.free(kept.terms)))

    def _learn(self, validation: CrossValidation) -> None:
        """A real fit's score outranks a prediction."""
        self._known = (
            self._known | validation.choices | {terms: each for terms, each in self._known.items() if each.fitted}
        )


def bought(search: Search) -> dict[str, float]:
    """For each term that was chosen beyond the paper's, the cross-validated RMS of the model without it."""
    known = {choice.terms: choice.rms for choice in search.choices}
    lesser = {each: without(search.terms, each) for each in optional(search.terms) if each not in PAPER_TERMS}
    return {family: known[terms] for family, terms in lesser.items() if terms in known}
