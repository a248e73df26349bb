"""The page of `pace validate` on a recording, suspended or walking."""

from pathlib import Path

from pace.report.page import write_page
from pace.report.plots import recording_plots
from pace.report.robot_view import Figure, every, robot_view
from pace.robot import Robot
from pace.validate import Validation

LABELS = {
    "fitted": "with the dynamics",
    "unfitted": "unfitted",
    "model": "with the model's own values",
    "holdout": "on the held-out segments alone",
}
MAGNIFIED = 20


def write_validation(result: Validation, robot: Robot, path: str | Path) -> None:
    recording = result.traces.recording
    shown, joints = every(len(recording.time), recording.period), recording.joints
    measured, simulated = recording.position[shown], result.traces.simulated[result.scored][shown]
    figures = [
        Figure("recorded in simulation" if recording.simulated else "measured", joints, measured),
        Figure("simulated", joints, simulated),
        Figure(f"its error × {MAGNIFIED}", joints, measured + MAGNIFIED * (simulated - measured), shown=False),
    ]
    parked = robot.unsolved_posture | {name: at for name, at in recording.parked.items() if name in robot.driven}
    plots = {
        "view": robot_view(robot, figures, recording.time[shown] - recording.time[0], parked=parked),
        "recording": recording_plots(result.traces),
        "scored": result.scored,
        "worstJoint": max(result.rms_by_joint, key=result.rms_by_joint.__getitem__, default=joints[0]),
    }
    name = Path(recording.source).name
    write_page("validation.html", path, result=result, robot=robot, name=name, labels=LABELS, plots=plots)
