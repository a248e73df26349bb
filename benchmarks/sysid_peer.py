"""`mujoco.sysid` on the job that `pace fit --terms armature,damping,friction,delay` does.

The peer gets every core, the same stripped model and solver flags as PACE, and the best of its settings.
"""

import contextlib
import os
import time
from dataclasses import replace

import mujoco
import numpy as np
from mujoco import sysid

SETTINGS = [
    {"optimizer": "mujoco"},
    {"optimizer": "mujoco", "x_scale": "jac"},
    {"optimizer": "scipy_parallel_fd", "x_scale": "jac"},
]
UPPER_BOUNDS = {"armature": 0.2, "damping": 2.0, "frictionloss": 3.0}
# PACE is given no first guess. The peer needs one, and its time depends on it.
UNINFORMED_STARTS = [tuple(share * bound for bound in UPPER_BOUNDS.values()) for share in (0.01, 0.5)]
NEAR_THE_ANSWER = (0.01, 0.1, 0.2)  # about what the hips and thighs turn out to have
MAX_ITERATIONS = 15
MAX_STEP = 0.00525  # s, as PACE's


class ReachedError(Exception):
    pass


def hanging_spec(robot, recording, flags):
    spec = robot.spec.copy()
    for element in (*spec.actuators, *spec.geoms):
        spec.delete(element)
    spec.option.timestep = recording.period
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    needed = int(mujoco.mjtDisableBit.mjDSBL_ACTUATION) | int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    spec.option.disableflags = flags & ~needed
    for joint, kp, kd in zip(recording.joints, recording.kp[0], recording.kd[0], strict=True):
        limit = robot.joint(joint).effort_limit
        servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kd)
        servo.ctrllimited, servo.forcelimited, servo.forcerange = False, True, (-limit, limit)
        spec.add_sensor(
            name=joint, type=mujoco.mjtSensor.mjSENS_JOINTPOS, objtype=mujoco.mjtObj.mjOBJ_JOINT, objname=joint
        )
    return spec


def parameters(joints, start):
    def modifier(term):
        def apply(spec, parameter):
            for joint, value in zip(joints, parameter.value, strict=True):
                setattr(spec.joint(joint), term, [value, 0, 0] if term == "damping" else value)

        return apply

    found = sysid.ParameterDict()
    for (term, upper), first in zip(UPPER_BOUNDS.items(), start, strict=True):
        numbers = first, 0.0, upper
        found.add(sysid.Parameter(term, *(np.full(len(joints), x) for x in numbers), modifier=modifier(term)))
    found.add(sysid.Parameter("delay", 0.002, 0.0, 0.03))
    return found


def difference(params, predicted, measured, model, return_pred_all, **_):
    """On the peer's own time stamps, which carry the one-step lag of its sensors."""
    at = measured.times - params["delay"].value[0]
    delayed = np.column_stack([np.interp(at, predicted.times, column) for column in predicted.data.T])
    return delayed - measured.data, predicted, measured


def residual_function(spec, recording):
    model, times = spec.compile(), recording.period * np.arange(len(recording.time))
    sequences = sysid.ModelSequences(
        "robot",
        spec,
        "recording",
        sysid.create_initial_state(model, recording.position[0]),
        sysid.TimeSeries.from_control_names(times, recording.target, model),
        sysid.TimeSeries.from_names(times, recording.position, model),
    )
    return sysid.build_residual_fn(models_sequences=[sequences], modify_residual=difference, n_threads=os.cpu_count())


def race(robot, train, holdout, flags, goal, settings, start):
    """Seconds until the peer first holds a candidate within `goal` on the held-out data, and that error."""
    spec = hanging_spec(robot, train, flags)
    on_holdout = residual_function(spec, holdout)
    spent, error, resumed = 0.0, np.inf, time.perf_counter()
    on_train = residual_function(spec, train)

    def watched(x, params):
        nonlocal spent, error, resumed
        result = on_train(x, params)
        if x.size == len(x):  # a candidate, and not a Jacobian; scoring it is off the clock
            spent += time.perf_counter() - resumed
            error = min(error, np.sqrt(np.mean(on_holdout(x, params.copy())[0][0] ** 2)))
            if error <= goal:
                raise ReachedError
            resumed = time.perf_counter()
        return result

    try:
        with contextlib.redirect_stdout(None):
            sysid.optimize(
                parameters(train.joints, start), watched, verbose=False, max_iters=MAX_ITERATIONS, **settings
            )
    except ReachedError:
        return spent, error
    return np.inf, error


def converged(robot, fitted, scored):
    """Its RMS on the `scored` recordings, once it has converged on the `fitted`. Their gains are in SI."""
    joints = [name for name in robot.joint_names if name in fitted[0].joints]
    flags = int(mujoco.mjtDisableBit.mjDSBL_CONTACT)

    def residuals(recordings):
        """On an even clock, as the peer needs it. Each recording has a model of its own, for its gains."""
        functions = []
        for each in recordings:
            each = each.select([each.joints.index(name) for name in joints], joints)
            time = np.arange(each.time[0], each.time[-1], each.period / np.ceil(each.period / MAX_STEP))
            target, position = (
                np.column_stack([np.interp(time, each.time[rows], column[rows]) for column in series.T])
                for series, rows in ((each.target, slice(None)), (each.position, each.trusted))
            )
            even = replace(each, time=time, target=target, position=position)
            spec = hanging_spec(robot, even, flags)
            for joint in [joint for joint in spec.joints if joint.name not in joints]:
                spec.delete(joint)
            counted = np.repeat(np.interp(time, each.time, each.scored) > 0.5, len(joints))
            functions.append((residual_function(spec, even), counted))

        def residual(x, params):
            parts = [(function(x, params), counted) for function, counted in functions]
            return [part[0][0][counted] for part, counted in parts], *parts[0][0][1:]

        return residual

    with contextlib.redirect_stdout(None):
        found = parameters(joints, NEAR_THE_ANSWER)
        found, _ = sysid.optimize(found, residuals(fitted), verbose=False, max_iters=MAX_ITERATIONS, **SETTINGS[1])
    return float(np.sqrt(np.mean(np.concatenate(residuals(scored)(found.as_vector(), found)[0]) ** 2)))
