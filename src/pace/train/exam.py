"""Whether a policy in training walks well yet: on flat ground, with sensor noise, and with no exploration or pushes."""

from dataclasses import replace

import numpy as np
import torch

from pace.sim.walking import fine_enough
from pace.train.learner import Learner

SECONDS, STARTING = 4.0, 1.0  # of each robot's walk, and of that which is not scored
PERIOD = 30  # iterations
LEAST_PENALTIES = 0.85  # until then the gait is wasteful, however well it tracks
MOST_ERROR, MOST_BIPED_ERROR = 0.11, 0.14  # m/s and rad/s; a biped sways at each step
MOST_COLLISIONS = 0.02  # of the time
MOST_TOO_FAST = 0.02  # of the robots have a joint past its velocity limit, however briefly


def is_due(learner: Learner) -> bool:
    return learner.iteration > 0 and learner.iteration % PERIOD == 0 and learner.penalties >= LEAST_PENALTIES


def walks_well(learner: Learner) -> bool:
    """It has a world of its own, so the training goes on as if it had not been."""
    setup = learner.setup
    if setup.fits:  # a shuffle that works in training's long steps may trip in finer ones
        setup = replace(setup, simulation=fine_enough(setup.fits[0].simulation))
    environment, rows = learner.make_environment(setup, rough=False, disturbed=False), []
    with torch.no_grad():
        for _ in range(round(SECONDS / environment.batch.period)):
            action = learner.agent.decide(learner.observe(environment)["actor"])
            step = environment.step(action.cpu().numpy().astype(float))
            if step.fell.any():
                return False
            rows.append([step.velocity_error, step.yaw_error, step.rewards["collision"], step.too_fast])
    scored = np.array(rows[round(STARTING / environment.batch.period) :])
    (velocity, yaw, collisions, _), too_fast = scored.mean(axis=(0, 2)), scored[:, 3].any(axis=0).mean()
    most = MOST_ERROR if len(environment.scene.feet) > 2 else MOST_BIPED_ERROR
    return bool(max(velocity, yaw) <= most and collisions <= MOST_COLLISIONS and too_fast <= MOST_TOO_FAST)
