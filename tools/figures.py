"""Draws the manual's figures of the method, from the simulated example bag."""

from pathlib import Path

import matplotlib.pyplot as plt

from pace.dynamics import Dynamics
from pace.fit import fit
from pace.record import read_recording
from pace.robot import load_robot
from pace.validate import validate

ROOT = Path(__file__).resolve().parents[1]
JOINT, CHIRP_SECONDS = "FL_knee", 4
ORANGE, BLUE = "#e69f00", "#0072b2"

plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "figure.constrained_layout.use": True})
robot, recording = load_robot("demo"), read_recording(ROOT / "bags/example")
fitted = fit(robot, [recording]).dynamics
chirp = recording.time < recording.time[0] + CHIRP_SECONDS, recording.joints.index(JOINT)
time, measured = recording.time[chirp[0]] - recording.time[0], recording.position[chirp]


def replay(dynamics):
    check = validate(robot, recording, dynamics)
    return check.traces.simulated[check.scored][chirp]


def without(term):
    content = fitted.model_dump()
    content["terms"] = [name for name in content["terms"] if name != term]
    del content["parameters"][term]
    return Dynamics(**content | {"draws": []})


figure, panels = plt.subplots(1, 2, figsize=(10, 2.4), sharey=True)
for panel, dynamics, title, colour in zip(
    panels, (None, fitted), ("The model as it comes", "After pace fit"), (ORANGE, BLUE), strict=True
):
    simulated = replay(dynamics)
    panel.plot(time, measured, color="0.75", linewidth=4, label="recorded")
    panel.plot(time, simulated, color=colour, linewidth=1.2, label="replayed")
    panel.set(title=f"{title}: {1e3 * ((simulated - measured) ** 2).mean() ** 0.5:.1f} mrad RMS", xlabel="time, s")
    panel.legend(frameon=False, loc="upper left")
panels[0].set_ylabel("knee angle, rad")
figure.savefig(ROOT / "docs/replay.png", dpi=100)

terms = ("armature", "damping", "friction", "delay")
figure, panels = plt.subplots(len(terms), figsize=(10, 5), sharex=True)
for panel, term in zip(panels, terms, strict=True):
    panel.plot(time, 1e3 * (replay(without(term)) - measured), color=BLUE, linewidth=1)
    panel.set_title(f"Error without the {term}", loc="left", fontsize=10)
    panel.set_ylabel("mrad")
panels[-1].set_xlabel("time, s; the chirp's frequency rises to the right")
figure.savefig(ROOT / "docs/terms.png", dpi=100)
