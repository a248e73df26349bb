"""Each column of the Jacobian from one replay, against finite differences of MuJoCo's own replays."""

import numpy as np
import pytest

from pace.actuator.terms import TERMS, stacked
from pace.problem.match import match
from pace.record import read_recording
from pace.record.gains import Overrides
from pace.robot import load_robot
from pace.sim.link_slopes import LinkSlopes
from pace.sim.replay import InitialState, replay
from pace.sim.sensitivity import ReplayedWindows, can_linearise
from support import models, rigs
from support.cases import make_case

SMOOTH = [name for name, term in TERMS.items() if not (term.hides_state or term.of_the_imu or term.of_the_base)]
OF_THE_IMU = [name for name, term in TERMS.items() if term.of_the_imu]
PLAIN = {"armature": 0.02, "damping": 0.3, "friction": 0.3, "delay": 0.0062, "bias": 0.02}
# Some have no slope at their neutral value, and the others change the loop that every column passes through.
FIRMWARE = {"velocity_filter": 0.006, "torque_lag": 0.002, "target_filter": 0.01, "target_slew": 0.15, "kd_scale": 1.2}
LOSSES = {"torque_fade": 0.1, "load_friction": 0.1, "stiction": 0.1, "torque_scale": 0.9, "joint_delay": 0.001}
RIG = {"cable_stiffness": 2.0, "cable_torque": 0.3, "clock_scale": 1.05, "mass_scale": 1.1, "torque_offset": 0.1}


def column_errors(problem, values, position, names):
    """For each term, the distance of its columns from the finite differences, as a share of their size."""
    mounted, resampled = problem.mounted, problem.resampled
    count, ticks = len(mounted.joints), min(len(resampled.measured), 1200)
    values = problem.imu_guess | {name: np.full(count, value) for name, value in values.items()}
    assert can_linearise(mounted, values)

    def replayed(variants):
        first = np.zeros(len(variants), dtype=int)
        initial = InitialState.afresh(first, resampled.measured[first], np.zeros((len(first), count)))
        return replay(mounted, resampled.commands, stacked(variants, count), position, initial, ticks)

    (readings,), zero = replayed([values]), np.zeros(1, dtype=int)
    links = LinkSlopes(mounted, readings, resampled.commands.imu, range(ticks), values)
    windows = ReplayedWindows(resampled.commands, readings, values, position, [links], zero, zero, ticks)
    errors = {}
    for name in names:
        slopes = dict(windows.sensitivities({name: np.full(count, 1e-7)}))
        for number, limb in enumerate(mounted.limbs):
            steps = 1e-7 * (np.ones((1, count)) if TERMS[name].shared else np.eye(count)[limb])
            probed = replayed([values | {name: values.get(name, TERMS[name].neutral) + step} for step in steps])
            expected = np.moveaxis((probed - readings)[..., limb], 0, -1) / 1e-7
            error = np.linalg.norm(slopes[number][:, 0] - expected) / max(np.linalg.norm(expected), 1e-4)
            errors[name] = max(errors.get(name, 0), float(error))
    return errors


@pytest.mark.parametrize("servo_rate", [None, 400])
@pytest.mark.parametrize("position", ["command", "torque"])
@pytest.mark.parametrize("more", [{}, FIRMWARE | LOSSES | RIG, {"drag": 0.002}], ids=["plain", "many terms", "drag"])
def test_every_column_matches_finite_differences(tmp_path, servo_rate, position, more):
    case = make_case(tmp_path, models.mjcf(models.leg(limit=8)), rate=400, seconds=3)
    problem = match(load_robot(case.model), [read_recording(case.file)], Overrides(servo_rate=servo_rate))
    names = [name for name in SMOOTH if name in more or not TERMS[name].overrides("probe_value")]
    errors = column_errors(problem, PLAIN | more, position, names)
    assert errors.pop("effort_scale") < 0.15  # it acts on nothing but the few ticks next to such an edge
    # Where a tick falls on the very edge of sticking, or of saturation, the linearisation may take the other side.
    assert max(errors.values()) < (0.02 if (position, servo_rate, more) == ("command", None, {}) else 0.15), errors


def test_columns_match_on_a_base_that_an_imu_moves(tmp_path, roped):
    np.savez(tmp_path / "run.npz", **roped[0])
    (tmp_path / "model.xml").write_text(rigs.HANGER)
    problem = match(load_robot(tmp_path / "model.xml"), [read_recording(tmp_path / "run.npz")], Overrides())
    errors = column_errors(problem, PLAIN, "command", [*PLAIN, "mass_scale", *OF_THE_IMU])
    assert max(errors.values()) < 0.15 and max(errors[name] for name in PLAIN) < 0.05, errors


def test_columns_of_a_servo_match_finite_differences(tmp_path):
    case = make_case(tmp_path, models.mjcf(models.leg(limit=8)), rate=400, seconds=3)
    problem = match(load_robot(case.model), [read_recording(case.file)], Overrides())
    servo = {"target_profile": 0.002, "target_lead": 0.005, "gear_friction": 0.2, "gear_binding": 0.01}
    errors = column_errors(problem, PLAIN | servo, "command", [*PLAIN, *servo])
    assert max(errors.values()) < 0.15, errors
