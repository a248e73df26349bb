"""A first guess from the inverse-dynamics regression, with no replay."""

import numpy as np

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import PAPER_TERMS, TERMS, Values, members, total_delay
from pace.core.arrays import Floats
from pace.fit.estimate import Estimate
from pace.fit.inverse_dynamics import ARMATURE, DAMPING, EARLINESS, FRICTION
from pace.fit.sample_windows import DELAYS
from pace.fit.search import Search
from pace.fit.solver.objective import Objective
from pace.sim.convert import convert

FAR_BETTER = 0.7  # of another start's squared error


def first_guess(search: Search, rough: Values | None = None, rough_position: DelayPosition = "command") -> Estimate:
    """An earlier fit, unless the regression is far better. `rough` values take the regression's place."""
    objective, space, position, earlier = (
        search.objective,
        search.space,
        search.options.delay_position,
        search.options.start_from,
    )
    terms = search.options.named_terms or members([*PAPER_TERMS, *(earlier.terms if earlier else ())])
    seeds = {rough_position: space.vector(rough)} if rough else _regress(objective, position)
    free = space.free(terms)
    likeliest = next(iter(seeds))
    objective.suit_windows_to(seeds[likeliest])
    objective.weigh_imu_errors(space.start(seeds[likeliest], free), likeliest)
    # A lag has no slope at zero.
    starts = [
        (space.values(np.where(space.lags, space.probe_value / 2, seed)), position) for position, seed in seeds.items()
    ]
    if earlier and position in (None, earlier.delay_position):
        values, gains = earlier.values(space.joints, of_the_log=True), (space.scale.kp, space.scale.kd)
        values = convert(values, earlier.delay_position, *gains, earlier.simulation, objective.mounted.simulation)
        starts.insert(0, (values, earlier.delay_position))
    guess, profile = None, objective.problem.first_profile
    for values, delay_position in starts:
        sums = {name: total_delay(values) + space.scale.full(0) for name in terms if TERMS[name].refines}
        vector = space.start(space.vector(objective.problem.imu_guess | values | sums | profile), free)
        tried = objective.try_out(vector, delay_position, objective.measured)
        if guess is None or tried.error < FAR_BETTER * guess.best.error:
            guess = search.accept(Estimate(tried, terms, free, dropped=np.zeros_like(free)))
    assert guess is not None
    return guess


def _regress(objective: Objective, fixed_position: DelayPosition | None) -> dict[DelayPosition, Floats]:
    """A parameter vector for the delay on the command, then one for the torque if that explains more."""
    space, simulation, scale = objective.space, objective.mounted.simulation, objective.space.scale
    min_armature = scale.steady_armature(simulation.tick) if simulation.servo_rate else scale.full(0)
    if walk := objective.problem.walk:
        guess = walk.guess | {"armature": np.maximum(walk.guess["armature"], scale.steady_armature(simulation.tick))}
        return {
            fixed_position or "command": space.vector(objective.problem.imu_guess | guess).clip(space.low, space.high)
        }
    if (regression := objective.inverse_dynamics) is None:  # too little data for one
        return {fixed_position or "command": space.vector({"armature": scale.steady_armature(simulation.tick)})}
    misfit, found = regression.at_each_delay()
    loss, lags = (misfit**2).sum(axis=0).reshape(2, -1), simulation.tick * np.array(regression.windows.lags)
    if not (space.of(["delay"]) & ~space.fixed).any():
        loss = np.where(
            np.arange(len(lags)) == np.abs(lags - space.base[space.of(["delay"])].sum()).argmin(), loss, np.inf
        )
    seeds, lowest = dict[DelayPosition, Floats](), np.inf
    positions: tuple[DelayPosition, ...] = ("command", "torque")
    for side, position in enumerate(positions):
        if fixed_position in (None, position) and loss[side].min() < 0.9 * lowest:
            best, lowest = loss[side].argmin(), loss[side].min()
            own = found[..., side * len(DELAYS) + best].T
            # The midpoint's own step holds the target back by half a tick.
            delay = lags[best] - np.median(own[EARLINESS]) - simulation.tick / 2 * simulation.is_midpoint * (not side)
            values = {
                "armature": np.maximum(own[ARMATURE], min_armature),
                "damping": own[DAMPING],
                "friction": own[FRICTION],
                "delay": scale.full(max(delay, 0)),
            }
            seeds[position] = space.vector(objective.problem.imu_guess | values).clip(space.low, space.high)
    return seeds
