"""Adds further terms while error is left: it predicts what each would gain, and gives the best a real fit."""

from dataclasses import replace

from pace.fit.delay_position import choose_delay_position, with_other_delay_position
from pace.fit.differentials import with_differentials
from pace.fit.estimate import ENCODER_NOISE, Estimate
from pace.fit.search import Search
from pace.fit.selection import LATER_TERM_COST, PROMISING, Choice, CrossValidation, Terms, optional, ranked, without
from pace.terms import PAPER_TERMS, TERMS, USUAL_TERMS, members

# Error that is not worth explaining: a share of the white noise's variance, and an RMS in rad.
FLOOR_SHARE, FLOOR_ERROR = 0.05, 0.1 * ENCODER_NOISE
MAX_ROUNDS = 6
LOOKALIKE = 1.25  # times the chosen model's error
LONG_DELAY = 0.012  # s
MISJUDGED = 0.25  # of a predicted gain
MAX_LOSSES = 2  # real fits that may lose, before no further term is tried


def add_further_terms(search: Search, estimate: Estimate, choose_position: bool) -> Estimate:
    """With `choose_position`, the delay may move as terms are added."""
    if _is_settled(estimate) and estimate.choices:
        return estimate
    search.on_stage("trying further terms")
    models = _Models(search, estimate.choices)
    estimate = models.try_differentials(models.adopt(estimate))
    estimate = models.try_filter_for_long_delay(estimate, choose_position)
    tried, losses, placed_for = {estimate.terms}, 0, estimate.terms
    for _ in range(MAX_ROUNDS):
        if choose_position:
            estimate = models.try_filter_for_torque_delay(estimate)
        if losses >= MAX_LOSSES or _is_settled(estimate):
            break
        before, candidates = estimate, [each for each in models.promising(estimate) if each.terms not in tried]
        for candidate in candidates[: MAX_LOSSES - losses]:
            tried.add(candidate.terms)
            estimate = models.challenge(estimate, models.start(before, candidate))
            if estimate.terms != before.terms:
                break
            losses += 1
        else:
            break
        for rival in models.as_promising(before, candidate, candidates):
            if rival.terms not in tried and not _at_noise_floor(estimate):
                tried.add(rival.terms)
                estimate = models.challenge(estimate, models.start(before, rival))
        estimate = models.try_without_each(estimate, before.terms)
        if choose_position and not _at_noise_floor(estimate):
            placed_for = estimate.terms
            estimate = models.adopt(choose_delay_position(search, estimate))
    estimate = models.try_lookalike(estimate, tried)
    # A velocity filter makes the two positions more alike than they were.
    in_doubt = estimate.best.delay_position == "torque" or (estimate.free & search.space.lagging).any()
    if choose_position and in_doubt and estimate.terms != placed_for:
        estimate = models.adopt(choose_delay_position(search, estimate))
    every = ranked(models.known.values(), estimate.best.noise)
    return replace(estimate, choices=tuple(sorted(every, key=lambda each: each.terms != estimate.terms)))


def _is_settled(estimate: Estimate) -> bool:
    """At the floor too, one further term may do in place of a usual one, or of several."""
    extras = set(optional(estimate.terms)) - set(PAPER_TERMS)
    return _at_noise_floor(estimate) and len(extras) < 2 and extras.isdisjoint(USUAL_TERMS)


def _at_noise_floor(estimate: Estimate) -> bool:
    noise = estimate.best.noise
    return noise.total - noise.white < FLOOR_SHARE * noise.white + FLOOR_ERROR**2 + noise.unresolved


class _Models:
    """The score of every model met so far, and the ways to meet more."""

    def __init__(self, search: Search, choices: tuple[Choice, ...]) -> None:
        self._search, self._space = search, search.space
        self.known = {each.terms: each for each in choices}

    def adopt(self, estimate: Estimate) -> Estimate:
        return self._search.accept(self._scored(estimate))

    def promising(self, estimate: Estimate) -> list[Choice]:
        """Predictions far from the present values are too gloomy, so a far lower error excuses odd values."""
        objective, terms = self._search.objective, estimate.terms
        linear = objective.linearise(estimate.best, ~self._space.fixed, sketch=True)
        validation = CrossValidation(linear, objective.samples)
        near = validation.rank([terms, *(each.terms for each in validation.rank_near(terms))])
        self._learn(validation)
        present = next(each for each in near if each.terms == terms)
        better = [each for each in near if each.cost < present.cost or each.rms < PROMISING * present.rms]
        # A term that was tried at a guessed size is predicted to gain only a part of what it would.
        guessed = set(self._space.term[self._space.asleep(estimate.best.vector)])
        every = validation.rank(list(validation.choices))
        limit = next(each.cost for each in every if each.terms == terms) + LATER_TERM_COST / 2
        return better or [each for each in every if each.cost < limit and guessed & (set(each.terms) - set(terms))][:1]

    def as_promising(self, before: Estimate, winner: Choice, candidates: list[Choice]) -> list[Choice]:
        """A prediction is wrong by a share of the gain that it foresees, so it cannot rank those that gain much."""
        present = self.known[before.terms].rms
        most = winner.rms**2 + MISJUDGED * (present**2 - winner.rms**2)
        return [each for each in candidates if each.rms**2 < most and each.rms < PROMISING * present]

    def start(self, estimate: Estimate, candidate: Choice) -> Estimate:
        """At the candidate's predicted values, or at the present ones where that step reaches too far."""
        start = self._search.moved(estimate, candidate.vector, candidate.terms)
        too_far = start.best.error > estimate.best.error and not (estimate.free & ~start.free).any()
        leaps = any(TERMS[name].all_or_nothing for name in set(candidate.terms) - set(estimate.terms))
        return replace(start, best=estimate.best) if too_far and not leaps else start

    def challenge(self, estimate: Estimate, start: Estimate) -> Estimate:
        """Fit a rival from `start`, and return the better of the two."""
        score = self.known[estimate.terms]
        rival = self._scored(self._search.fit_rival(start))
        rival_score = self.known[rival.terms]
        if ranked([score, rival_score], rival.best.noise)[0].vector is rival_score.vector:
            return self._search.accept(rival)
        self.known[estimate.terms] = score
        return estimate

    def try_without_each(self, estimate: Estimate, before: Terms) -> Estimate:
        """A term that stood in for the newest one may be predicted to matter still: a usual one by a little."""
        stand_ins = set(optional(before)) - set(USUAL_TERMS)
        for family in optional(estimate.terms):
            lesser = self.known.get(without(estimate.terms, family))
            if not lesser or lesser.fitted or family in PAPER_TERMS:
                continue
            if family in stand_ins or PROMISING * lesser.rms < self.known[estimate.terms].rms:
                estimate = self.challenge(estimate, self.start(estimate, lesser))
        return estimate

    def try_lookalike(self, estimate: Estimate, tried: set[Terms]) -> Estimate:
        """Another further term that is predicted to do nearly as well, in place of a chosen one, may do better."""
        chosen, most = set(optional(estimate.terms)) - set(USUAL_TERMS), LOOKALIKE * self.known[estimate.terms].rms
        rivals = []
        for each in self.known.values():
            further = set(optional(each.terms)) - set(USUAL_TERMS)
            swapped = further != chosen and len(further) == len(chosen)
            if swapped and not each.fitted and each.terms not in tried and each.rms < most:
                rivals.append(each)
        if not rivals:
            return estimate
        closest = min(rivals, key=lambda each: (len(optional(each.terms)), each.rms))
        terms = members([*closest.terms, *PAPER_TERMS])
        return self.challenge(estimate, self._search.moved(estimate, closest.vector, terms))

    def try_differentials(self, estimate: Estimate) -> Estimate:
        """Friction on other motors sticks at other times, which a prediction hardly foresees."""
        if _at_noise_floor(estimate) or not (values := with_differentials(self._search.objective, estimate.best)):
            return estimate
        terms = members([*estimate.terms, *(name for name in values if TERMS[name].all_or_nothing)])
        return self.challenge(estimate, self._search.moved(estimate, self._space.vector(values), terms))

    def try_filter_for_long_delay(self, estimate: Estimate, choose_position: bool) -> Estimate:
        """A filter on the target passes for a long delay, and is then too far off for a prediction."""
        search, space = self._search, self._space
        filters = [name for name in space.terms if TERMS[name].lags_target and not space.fixed[space.of([name])].any()]
        delay = space.of(["delay"]) & estimate.free
        if not filters or not (estimate.best.vector[delay] > LONG_DELAY).any() or _at_noise_floor(estimate):
            return estimate
        start, terms = estimate, members([*estimate.terms, *filters])
        if choose_position and estimate.best.delay_position == "torque":
            start = with_other_delay_position(search, estimate, estimate.terms)
        vector = start.best.vector.copy()
        vector[space.of(filters)] = vector[delay]
        vector[delay] /= 4
        return self.challenge(estimate, search.moved(start, vector, terms))

    def try_filter_for_torque_delay(self, estimate: Estimate) -> Estimate:
        """A delayed torque delays the velocity too, and so hides a filter."""
        space = self._space
        terms = members([*estimate.terms, *space.term[space.lagging]])
        hidden = estimate.best.delay_position == "torque" and terms != estimate.terms
        if not hidden or _at_noise_floor(estimate) or space.fixed[space.lagging].any():
            return estimate
        return self.challenge(estimate, with_other_delay_position(self._search, estimate, terms))

    def _scored(self, fitted: Estimate) -> Estimate:
        """Cross-validate a fitted model. Terms that gain too little are dropped, and the rest is fitted again."""
        search, space = self._search, self._space
        idle = members(each for each in optional(fitted.terms) if space.is_idle(fitted.best.vector, each))
        terms = tuple(name for name in fitted.terms if name not in idle)
        linear = search.linearised(fitted, space.of(terms) & ~space.fixed)
        validation = CrossValidation(linear, search.objective.samples)
        kept = validation.pruned(terms)
        self._learn(validation)
        self.known[terms] = replace(validation.judge(terms), fitted=True)
        if kept.terms == terms:
            return replace(fitted, terms=terms, free=space.free(terms), linear=linear)
        return self._scored(search.fit_rival(search.moved(fitted, kept.vector, kept.terms)))

    def _learn(self, validation: CrossValidation) -> None:
        """A real fit's score outranks a prediction, and a prediction from all the data one from a sketch."""
        surer = {terms: each for terms, each in self.known.items() if each.fitted}
        if validation.linear.sketched:
            surer = {terms: each for terms, each in self.known.items() if not each.sketched}
        self.known = self.known | validation.choices | surer


def bought(estimate: Estimate) -> dict[str, float]:
    """For each term that was chosen beyond the paper's, the cross-validated RMS of the model without it."""
    known = {choice.terms: choice.rms for choice in estimate.choices}
    lesser = {each: without(estimate.terms, each) for each in optional(estimate.terms) if each not in PAPER_TERMS}
    return {family: known[terms] for family, terms in lesser.items() if terms in known}
