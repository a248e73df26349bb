"""Whether a policy in training walks well yet: on flat ground, with sensor noise, and with no exploration or pushes."""

from dataclasses import replace

import numpy as np
import torch

from pace.sim.walking import fine_enough
from pace.task.criteria import violations
from pace.train.learner import Learner

SECONDS, STARTING = 4.0, 1.0  # of each robot's walk, and of that which is not scored
PERIOD = 30  # iterations
MIN_PENALTIES = 0.85  # until then the gait is wasteful, however well it tracks
MAX_ERROR, MAX_BIPED_ERROR = 0.11, 0.14  # m/s and rad/s; a biped sways at each step
MAX_COLLISIONS = 0.02  # of the time
MAX_TOO_FAST = 0.02  # of the robots have a joint past its velocity limit, however briefly
MIN_CLEARANCE = 0.04  # of the base's height, for each foot of the brisk robots
BRISK = 0.25  # the share of the robots that have the fastest forward commands
SWING_TOP = 0.9  # the quantile of a foot's heights that stands for the top of its swing


def is_due(learner: Learner) -> bool:
    return learner.iteration > 0 and learner.iteration % PERIOD == 0 and learner.penalties >= MIN_PENALTIES


def shortcoming(learner: Learner) -> str | None:
    """None if it walks well. The evaluation has a world of its own, so the training goes on as if it had not been."""
    setup = learner.setup
    if setup.fits:  # a shuffle that works in training's long steps may trip in finer ones
        setup = replace(setup, simulation=fine_enough(setup.fits[0].simulation))
    environment, rows, heights = learner.make_environment(setup, rough=False, disturbed=False), [], []
    scene, batch = environment.scene, environment.batch
    with torch.no_grad():
        for _ in range(round(SECONDS / batch.period)):
            action = learner.agent.decide(learner.observe(environment)["actor"])
            step = environment.step(action.cpu().numpy().astype(float))
            if step.terminated.any():
                return "it falls"
            rows.append([step.velocity_error, step.yaw_error, step.rewards["collision"], step.too_fast])
            heights.append(scene.clearance(batch.feet()[0]))
    first = round(STARTING / batch.period)
    scored, forward = np.array(rows[first:]), environment.command[:, 0]
    (velocity, yaw, collisions, _), too_fast = scored.mean(axis=(0, 2)), scored[:, 3].any(axis=0).mean()
    brisk = forward >= np.quantile(forward, 1 - BRISK)
    clearance = np.quantile(np.array(heights[first:])[:, brisk], SWING_TOP, axis=(0, 1))
    error = MAX_ERROR if len(scene.feet) > 2 else MAX_BIPED_ERROR
    scores = {"velocity_error": velocity, "yaw_error": yaw, "collisions": collisions, "too_fast": too_fast}
    limits = {"velocity_error": error, "yaw_error": error, "collisions": MAX_COLLISIONS, "too_fast": MAX_TOO_FAST}
    if found := violations(scores, limits):
        return found[0]
    if clearance.min() < MIN_CLEARANCE * scene.stance:
        return f"it shuffles, lifting {setup.robot.feet[clearance.argmin()]} by {1000 * clearance.min():.0f} mm"
    return None
