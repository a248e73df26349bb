"""Rhoban/bam's models of the XL330, fitted to its mean absolute error by CMA-ES, as its own `bam.fit` does.

Its simulator takes arrays, so a whole generation runs at once. It also gets the falls with the torque off.
"""

import json
import sys

import cma
import numpy as np

STEP, POPULATION, GENERATIONS = 0.005, 32, 200
KEYS = ("position", "speed", "goal_position", "torque_enable")


def batch(files, copies):
    """The logs on one even clock, side by side."""
    logs, clock = [json.loads(file.read_text()) for file in files], np.arange(0, 5.98, STEP)
    columns = {
        key: np.repeat(
            [
                np.interp(clock, *zip(*((each["timestamp"], each[key]) for each in log["entries"]), strict=True))
                for log in logs
            ],
            copies,
            axis=0,
        )
        for key in KEYS
    }
    columns["torque_enable"] = columns["torque_enable"] > 0.5
    head = {
        key: np.repeat([log.get(key, 0.0) for log in logs], copies)
        for key in ("mass", "arm_mass", "length", "kp", "vin")
    }
    entries = [{key: columns[key][:, at] for key in KEYS} for at in range(len(clock))]
    return head | {"dt": STEP, "entries": entries}, columns


def held_out_error(clone, name, fitted, held):
    """The RMS in rad, over the held-out samples with the torque on."""
    sys.path.insert(0, str(clone))
    from bam.actuators import actuators
    from bam.model import models
    from bam.simulate import Simulator

    model = models[name]()
    model.set_actuator(actuators["xl330"]())
    parameters = [each for each in model.get_parameters().values() if each.optimize]
    low, high = np.array([(each.min, each.max) for each in parameters]).T

    def errors(shares, log, columns):
        for parameter, values in zip(parameters, (low + np.array(shares) * (high - low)).T, strict=True):
            parameter.value = np.tile(values, len(log["kp"]) // len(values))
        return np.array(Simulator(model).rollout_log(log, simulate_control=True)[0]).T - columns["position"]

    options = {"bounds": [0, 1], "popsize": POPULATION, "seed": 1, "verbose": -9}
    search, training = cma.CMAEvolutionStrategy(np.full(len(low), 0.5), 1 / 6, options), batch(fitted, POPULATION)
    for _ in range(GENERATIONS):
        losses = np.abs(errors(shares := search.ask(), *training)).mean(axis=1).reshape(-1, POPULATION).mean(axis=0)
        search.tell(shares, losses.tolist())
    log, columns = batch(held, 1)
    return float(np.sqrt(np.mean(errors([search.result.xbest], log, columns)[columns["torque_enable"]] ** 2)))
