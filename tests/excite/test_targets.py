"""`pace excite --targets`, played by a plain MuJoCo loop as an owner's own program would."""

from pathlib import Path

import numpy as np
import pytest

from support import models, truth
from support.foreign import write_yaml

LEG = models.mjcf(
    models.link(
        "hip", (0, 0, 0), "0 1 0", 1, (0, 0, -0.1), models.link("knee", (0, 0, -0.2), "0 1 0", 0.5, (0, 0, -0.1))
    )
)
DRIVE = {"kp": 20, "kd": 0.5, "effort_limit": 20, "amplitude": 0.2}
WRITE = ("excite", "--robot", "robot.yaml", "--targets", "targets.csv")


def describe(drive="gains", model=LEG, **joints):
    Path("model.xml").write_text(model)
    joints = joints or {"hip": DRIVE | {"posture": 0.2, "centre": 0.8}, "knee": DRIVE | {"posture": -0.5, "kp": 15}}
    excitation = {"duration": 4, "end_frequency": 5, "rate": 200}
    content = {"model": "model.xml", "excitation": excitation, "ros": {"drive": drive}, "joints": joints}
    write_yaml(Path("robot.yaml"), content)


def read():
    """The headings, and then the time, the targets, kp, kd and the held-out mark."""
    headings, *rows = Path("targets.csv").read_text().splitlines()
    return headings, *np.split(np.loadtxt(rows, delimiter=","), [1, 3, 5, 7], axis=1)


def test_table_eases_in_and_out_and_its_log_fits_to_the_true_values(pace):
    describe()
    said = pace(*WRITE, "--servo-rate", 200).out
    assert "position.hip" in said
    headings, time, target, kp, kd, holdout = read()
    assert headings == "time,target.hip,target.knee,kp.hip,kp.knee,kd.hip,kd.knee,holdout"
    assert time[:, 0] == pytest.approx(np.arange(len(time)) / 200) and holdout.sum() == 2 * 200
    assert target[[0, -1]].tolist() == [[0.2, -0.5]] * 2
    # At 200 Hz, 1.5 times the gains could be unstable, so the preview has lowered them for the steps.
    assert (kp[[0, -1]] == [20, 15]).all() and np.allclose(
        np.hstack([kp, kd])[holdout[:, 0] == 1] * 1.5, [20, 15, 0.5, 0.5]
    )
    for way in (target[:480], target[:-481:-1]):  # 0.6 rad in a second, between two rests of 0.7 s
        assert way[-1] == pytest.approx([0.8, -0.5]) and np.abs(np.diff(way, axis=0)).max() * 200 < 1.13

    true = truth.random_dynamics(np.random.default_rng(0), 2)
    position = truth.simulate(LEG, ["hip", "knee"], target, kp, kd, true, step=0.005, limit=20)
    position += np.random.default_rng(1).normal(0, 2e-4, position.shape)
    log = np.hstack([time, target, kp, kd, holdout, position])
    np.savetxt("log.csv", log, delimiter=",", header=f"{headings},position.hip,position.knee", comments="")
    fit = pace("fit", "log.csv", *said.partition("pace fit LOG.csv")[2].split(), "--out", "fit", "--json").json
    assert fit["verdict"]["status"] == "good" and fit["rms"]["holdout"] < 5e-4
    truth.assert_recovered(fit["parameters"], true)


def test_joint_that_is_left_out_is_held_and_a_position_drive_keeps_its_gains(pace):
    describe("position")
    assert "--joints=hip" in pace(*WRITE, "--joints", "hip", "--scale", 0.5).out
    _, _, target, kp, _, _ = read()
    assert (target[:, 1] == -0.5).all() and (kp == [20, 15]).all() and target[:, 0].max() == pytest.approx(0.9, 0.01)


def test_motion_past_a_limit_is_never_written_and_its_simulation_warns(pace):
    describe()
    rehearse = ("excite", "--robot", "robot.yaml", "--sim", "--out")
    assert pace(*WRITE).status == 0 and "warning" not in (ran := pace(*rehearse, "safe.npz")).err
    assert "--targets" in ran.err
    before = Path("targets.csv").read_bytes()
    describe(hip=DRIVE | {"velocity_limit": 2}, knee=DRIVE)
    assert pace(*WRITE).status == 3 and Path("targets.csv").read_bytes() == before
    ran = pace(*rehearse, "unsafe.npz")
    assert ran.status == 0 and "not safe" in ran.err and "hip reaches" in ran.err


def test_links_that_would_collide_only_on_the_way_to_the_centre_are_refused(pace):
    ball = '<geom type="sphere" size="0.03" pos="0 0 -0.3" mass="0"/>'
    legs = (models.link(name, (x, 0, 0), "0 1 0", 1, (0, 0, -0.3), ball) for name, x in (("a", 0.01), ("b", -0.01)))
    gentle = DRIVE | {"amplitude": 0.05}
    describe(model=models.mjcf("".join(legs)), a=gentle | {"posture": -0.6, "centre": 0.6}, b=gentle | {"posture": 0})
    ran = pace(*WRITE)
    assert ran.status == 3 and "between the posture and the centre" in ran.err and not Path("targets.csv").exists()


def test_earlier_table_is_replaced_but_never_one_that_has_become_a_log(pace):
    describe()
    assert [pace(*WRITE, "--duration", seconds).status for seconds in (2, 1)] == [0, 0]
    lines = Path("targets.csv").read_text().splitlines()
    stamped = [lines[0], lines[1].replace("0.0,", "0.0003,", 1), *lines[2:]]
    for log in (stamped, [f"{lines[0]},position.hip", *(f"{line},0.1" for line in lines[1:])]):
        Path("targets.csv").write_text("\n".join(log))
        pace(*WRITE).refused("--force")
    assert pace(*WRITE, "--force").status == 0 and "position.hip" in Path("targets.previous.csv").read_text()


@pytest.mark.parametrize("flags", [["--sim"], ["--dry-run"], ["--out", "bag"], ["--json"], ["--dynamics", "model"]])
def test_flag_that_cannot_act_is_refused(pace, flags):
    describe()
    pace(*WRITE, *flags).refused(flags[0])


def test_guessed_gains_and_another_format_are_refused_and_a_guessed_drive_is_warned_of(pace):
    describe(hip=DRIVE, knee=DRIVE | {"kd": None})
    pace(*WRITE).refused("kd is not stated for knee")
    pace(*WRITE[:-1], "targets.npz").refused(".csv")
    assert not list(Path().glob("targets*"))
    describe(drive=None)
    ran = pace(*WRITE, "--noise", 1e-3, "--servo-rate", 1000, "--duration", 1)
    assert ran.status == 0 and "ros.drive" in ran.err and "--noise" in ran.err and "--servo-rate=1000" in ran.out
