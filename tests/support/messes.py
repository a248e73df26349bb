"""What loggers do to a recording. Each takes the arrays of a clean run, and returns them spoiled."""

import numpy as np

BY_SAMPLE = ("time", "target", "position")


def rows(run, index):
    return run | {key: run[key][index] for key in BY_SAMPLE}


def _chance(run, share):
    return np.flatnonzero(np.random.default_rng(1).random(len(run["time"]) - 20) < share) + 10


def _span(run, seconds, at=0.45):
    first = int(at * len(run["time"]))
    return slice(first, first + round(seconds / (run["time"][1] - run["time"][0])))


def _held(run, stale, keys=("position",), columns=slice(None)):
    index = np.arange(len(run["time"]))
    index[stale] = 0
    spoiled = {key: run[key].copy() for key in keys}
    for key in keys:
        spoiled[key][:, columns] = run[key][np.maximum.accumulate(index)][:, columns]
    return run | spoiled


def _changed(run, key, where, by):
    array = run[key].copy()
    array[where] += by
    return run | {key: array}


def _lengthened(run, before, after):
    period, count = run["time"][1] - run["time"][0], len(run["time"])
    longer = rows(run, np.arange(-round(before / period), count + round(after / period)).clip(0, count - 1))
    return longer | {"time": period * np.arange(len(longer["time"]))}


def idle_start(run):
    return _lengthened(run, 3, 0)


def idle_end(run):
    return _lengthened(run, 0, 3)


def unpowered_start(run):
    longer = _lengthened(run, 1, 0)
    return _changed(longer, "target", slice(len(longer["time"]) - len(run["time"])), 0.8)


def zeros_before_the_first_reading(run):
    longer = _lengthened(run, 0.02, 0)
    longer["position"][: len(longer["time"]) - len(run["time"])] = 0
    return longer


def gap(run):
    return rows(run, np.delete(np.arange(len(run["time"])), _span(run, 0.5)))


def dropped_samples(run):
    return rows(run, np.delete(np.arange(len(run["time"])), _chance(run, 0.1)))


def stale_readings(run):
    return _held(run, _chance(run, 0.1))


def stale_rows(run):
    return _held(run, _chance(run, 0.1), ("position", "target"))


def readings_at_half_rate(run):
    return _held(run, slice(1, None, 2))


def one_joint_at_half_rate(run):
    return _held(run, slice(1, None, 2), columns=[1])


def frozen_readings(run):
    return _held(run, _span(run, 0.4))


def frozen_rows(run):
    return _held(run, _span(run, 0.4), ("position", "target"))


def frozen_joint(run):
    return _held(run, _span(run, 0.4), columns=[1])


def frozen_to_the_end(run):
    return _held(run, _span(run, 100, at=0.85))


def jitter(run):
    period = run["time"][1] - run["time"][0]
    return _changed(run, "time", slice(None), np.random.default_rng(2).uniform(-0.4, 0.4, len(run["time"])) * period)


def jitter_past_neighbours(run):
    period = run["time"][1] - run["time"][0]
    return _changed(run, "time", slice(None), np.random.default_rng(2).normal(0, 0.5 * period, len(run["time"])))


def jitter_and_dropped_samples(run):
    return dropped_samples(_changed(run, "time", slice(None), (jitter(run)["time"] - run["time"]) / 2))


def stamps_in_whole_milliseconds(run):
    return run | {"time": np.round(run["time"] * 1.0000001, 3)}


def stamps_in_hundredths(run):
    return run | {"time": np.round(run["time"] + 1e-6, 2)}


def stray_stamps(run):
    return _changed(run, "time", _chance(run, 0.003), -0.3)


def stray_first_and_last_stamp(run):
    return _changed(run, "time", [0, -1], np.array([-1000.0, 1000.0]))


def clock_reset(run):
    return _changed(run, "time", _span(run, 100), -1.2345)


def swapped_rows(run):
    index, at = np.arange(len(run["time"])), np.arange(50, len(run["time"]) - 50, 37)
    index[at], index[at + 1] = at + 1, at
    return rows(run, index)


def newest_first(run):
    return rows(run, slice(None, None, -1))


def doubled_rows(run):
    return rows(run, np.sort(np.r_[np.arange(len(run["time"])), _chance(run, 0.05)]))


def spikes(run):
    at = _chance(run, 0.005)
    return _changed(run, "position", (at, at % 3), np.resize([0.2, -1.5, 2 * np.pi, 300.0], len(at)))


def spike_of_three_samples(run):
    return _changed(run, "position", (np.arange(3) + _span(run, 0).start, 1), 0.7)


def spike_in_the_first_sample(run):
    return _changed(run, "position", (0, 1), 1.0)


def rows_of_zeros(run):
    at = _chance(run, 0.01)
    return _changed(run, "position", at, -run["position"][at])
