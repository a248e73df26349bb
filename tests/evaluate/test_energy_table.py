"""`pace energy` on a table: a minute at 24 V and 5 A, and at 0.5 m/s round a circle of 10 m."""

from pathlib import Path

import numpy as np
import pytest

from support.cases import codes

TIME = np.cumsum([0, *np.tile([0.1, 0.15], 240)])
ONE, COST = np.ones_like(TIME), 120 / (15 * 9.81 * 0.5)
CLOCK, BATTERY = {"time": TIME}, {"voltage": 24 * ONE, "current": -5 * ONE}
PATH = {"x": 10 * np.cos(TIME / 20), "y": 10 * np.sin(TIME / 20)}
EVERY_FIFTH = np.where(np.arange(len(TIME)) % 5, np.nan, 1)


def table(columns, delimiter=",", below=()):
    rows = (["" if np.isnan(cell) else f"{cell:.15g}" for cell in row] for row in zip(*columns.values(), strict=True))
    text = "".join(delimiter.join(row) + "\n" for row in (columns, *below, *rows))
    Path("run.csv").write_text(text.replace(".", ",") if delimiter == ";" else text, encoding="utf-8")
    return "run.csv"


@pytest.mark.parametrize(
    "columns",
    [
        CLOCK | BATTERY | PATH,
        {"Time (ms)": 1e3 * TIME, "Battery [mV]": 24e3 * ONE, "batteryCurrent_mA": 5e3 * ONE, "speed km/h": 1.8 * ONE},
        {"t in min": TIME / 60, "Power / kW": 0.12 * ONE, "base_vel_x": 0.3 * ONE, "base_vel_y_m_s": -0.4 * ONE},
        CLOCK | {"energy_Wh": 7 + TIME / 30, "distance [km]": TIME / 2e3},
        CLOCK | {"volts": 24 * ONE, "charge (mAh)": 8e3 - TIME * 5 / 3.6} | PATH,
        CLOCK | {"SoC%": 90 - TIME / 72} | PATH,
        CLOCK | {"/battery/power": 120 * EVERY_FIFTH} | {f"/odom/pose/position/{axis}": PATH[axis] for axis in PATH},
        CLOCK | {"motor_current": ONE, "cmd_vx": ONE, "FL_hip_velocity": ONE} | BATTERY | {"speed": ONE / 2},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_table_gives_the_same_cost_whatever_it_logs(pace, columns):
    found = pace("energy", table(columns), "--mass", 15, "--capacity", 240, "--json").json
    assert [found[key] for key in ("cost_of_transport", "seconds", "distance")] == pytest.approx([COST, 60, 30], 1e-3)


def test_spreadsheet_with_decimal_commas_and_a_row_of_units(pace):
    file = table({"Time": 1e3 * TIME, "Power": 0.12 * ONE, "Speed": 1.8 * ONE}, ";", [("ms", "[kW]", "km/h")])
    found = pace("energy", file, "--mass", 15, "--start", 10, "--end", 40, "--json").json
    assert (found["cost_of_transport"], found["energy"]) == pytest.approx((COST, 120 * 30))


def test_joints_torques_and_speeds_give_the_models_losses(pace, leg):
    """Copper is 0.1·10² + 0.5·4², and the mechanical power 10·2π + 4·1."""
    joints = "{hip: {copper_loss: 0.1}, thigh: {copper_loss: 1}, knee: {copper_loss: 0.5}}"
    Path("r.yaml").write_text(f"model: {leg.model}\njoints: {joints}")
    logged = {"hip_torque [N m]": 10, "tau_thigh": 0, "knee_tau_est": 4, "knee_torque_cmd": 9}
    logged |= {"hip_speed (rpm)": 60, "dq_thigh": 0, "knee velocity [rad/s]": 1}
    file = table(CLOCK | BATTERY | PATH | {heading: value * ONE for heading, value in logged.items()})
    found = pace("energy", file, "--robot", "r.yaml", "--json").json
    assert (found["copper_power"], found["mechanical_power"]) == pytest.approx((18, 20 * np.pi + 4))
    assert "no_model" in codes(pace("energy", file, "--mass", 15, "--json").json)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (BATTERY | PATH, "head it like"),
        (CLOCK | {"voltage": ONE} | PATH, "voltage and current"),
        (CLOCK | {"voltage": ONE}, "neither energy nor distance"),
        (CLOCK | BATTERY, "--distance"),
        (CLOCK | {"power [hp]": ONE} | PATH, "'hp'"),
        (CLOCK | BATTERY | {"battery_current": ONE} | PATH, "each hold the current"),
        (CLOCK | {"charge [%]": 90 - TIME} | PATH, "--capacity"),
        ({"time": TIME % 30} | BATTERY | PATH, "goes back"),
        ({"time": 1.7e12 + 1e3 * TIME} | BATTERY | PATH, "time [ms]"),
        ({"time": 45717 + TIME / 86400} | BATTERY | PATH, "no run's time in seconds"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_table_that_cannot_give_a_cost_says_why(pace, columns, words):
    pace("energy", table(columns), "--mass", 15).refused(words)
