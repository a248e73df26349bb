"""Measures the staircase's stopping rules on drawn outcomes: `make bench-staircase`.

The fixed design is the usual two-sided z test at 5 %, with the fewest trials that give the sequential rule's power.
"""

import numpy as np
from figures import finish, report
from scipy.stats import binom

from pace.evaluate.staircase.evidence import FALSE_SEPARATIONS, beats, wealth

Z = 1.959963984540054  # of a two-sided 95 % interval
RUNS, ROUNDS = 20_000, 200
RANDOM = np.random.default_rng(0)
WEALTH = np.array([[wealth(wins, losses) for losses in range(ROUNDS + 1)] for wins in range(ROUNDS + 1)])


def separated(rates, rule):
    """Whether the first of each ordered pair has beaten the second, as `(runs, rounds, policies, policies)`."""
    outcomes = RANDOM.random((RUNS // len(rates), ROUNDS, len(rates))) < rates
    if rule == "sequential":
        wins = np.cumsum(outcomes[..., :, None] > outcomes[..., None, :], axis=1, dtype=np.int16)
        ahead = WEALTH[wins, wins.swapaxes(2, 3)] >= len(rates) * (len(rates) - 1) / FALSE_SEPARATIONS
        found = np.logical_or.accumulate(ahead, axis=1)
    else:
        successes, trials = outcomes.cumsum(axis=1), np.arange(1, ROUNDS + 1)[:, None]
        reach = Z * np.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
        found = (successes - reach)[..., :, None] > (successes + reach)[..., None, :]
    for run in range(200):  # this is the product's rule, only faster
        assert beats(dict(enumerate(outcomes[run].T.tolist())), rule) == set(
            zip(*np.nonzero(found[run, -1]), strict=True)
        )
    return found


def fixed_trials(rates, power):
    """Of each policy, by the z test's exact power."""
    for trials in range(2, 2000):
        one, other = np.arange(trials + 1)[:, None], np.arange(trials + 1)
        pooled = (one + other) / (2 * trials)
        rejects = (one - other) > Z * np.sqrt(2 * trials * pooled * (1 - pooled))
        if binom.pmf(one[:, 0], trials, rates[0]) @ rejects @ binom.pmf(other, trials, rates[1]) >= power:
            return trials
    raise ValueError(power)


if __name__ == "__main__":
    for count in (2, 4):
        for rule, target in (("wilson", None), ("sequential", 5)):
            worst = max(separated([rate] * count, rule).any(axis=(1, 2, 3)).mean() for rate in (0.5, 0.8))
            report(f"{count} equal policies, {rule}: separated within {ROUNDS} rounds, %", 100 * worst, target)
    for budget, planned in ((50, (0.9, 0.5)), (200, (0.7, 0.5))):
        power = separated(planned, "sequential")[:, budget - 1, 0, 1].mean()
        fixed = fixed_trials(planned, power)
        print(f"A budget of {budget} has a power of {power:.2f} for {planned}; a fixed design needs {fixed} rounds")
        for rates in (planned, (0.9, 0.3), (0.98, 0.2), (0.5, 0.5)):
            found = separated(rates, "sequential")[:, :budget].any(axis=(2, 3))
            rounds = np.minimum((~found).sum(axis=1) + 1, budget).mean()
            report(f"  at {rates}: {rounds:.1f} rounds on average; rollouts saved, %", 100 * (1 - rounds / fixed))
    finish()
