import re

import numpy as np
import pytest

from pace.robot.load import BUNDLED
from support import models, truth

PENDULUM = models.mjcf(models.link("a", (0, 0, 0), "0 1 0", 1, (0, 0, -0.3), joint='armature="0.02" damping="0.1"'))


def dry_run(pace, tmp_path, model, joints, *flags):
    (tmp_path / "model.xml").write_text(model)
    settings = "model: model.xml\nexcitation: {duration: 6, end_frequency: 5}\n"
    (tmp_path / "robot.yaml").write_text(f"{settings}joints: {joints}")
    return pace("excite", "--robot", "robot.yaml", "--dry-run", *flags)


def test_safe_signal_passes_and_reaches_what_plain_mujoco_reaches(pace, tmp_path):
    ran = dry_run(
        pace, tmp_path, PENDULUM, "{a: {kp: 20, kd: 0.5, amplitude: 0.2}}", "--signal", "sine", "--frequency", 3
    )
    assert ran.status == 0 and "Within every limit" in (tmp_path / "preview.html").read_text()
    time = np.arange(2400) / 400
    target = 0.2 * np.minimum(time, 1)[:, None] * np.sin(6 * np.pi * time)[:, None]
    # The model's own armature resonates nearest to 3 Hz. The torque is a cycle late, at 400 Hz.
    values = {"armature": 0.02, "damping": 0.1, "delay": 0.0025}
    position = truth.simulate(PENDULUM, ["a"], target, 20, 0.5, values, delay_position="torque")
    _, _, highest, _, _, _, speed = ran.out.splitlines()[1].split()[1:8]
    assert (float(highest), float(speed)) == pytest.approx((position.max(), 400 * np.diff(position[:, 0]).max()), 0.03)


@pytest.mark.parametrize(
    ("limit", "words"),
    [("lower: -0.3, upper: 0.3", "goes to"), ("velocity_limit: 4", "reaches"), ("effort_limit: 4.5", "needs")],
)
def test_signal_past_a_limit_is_refused_with_an_amplitude_and_a_frequency_that_pass(pace, tmp_path, limit, words):
    joints = f"{{a: {{kp: 20, kd: 0.5, amplitude: 0.25, {limit}}}}}"
    ran = dry_run(pace, tmp_path, PENDULUM, joints)
    assert ran.status == 3 and f"a {words}" in ran.err and "Refused" in (tmp_path / "preview.html").read_text()
    for flag, pattern in (("--scale", r"scale of ([\d.]+)"), ("--frequency", r"top frequency of ([\d.]+)")):
        assert dry_run(pace, tmp_path, PENDULUM, joints, flag, re.search(pattern, ran.err)[1]).status == 0


@pytest.mark.parametrize("shapes", ["", '<geom type="sphere" size="0.03" pos="0 0 -0.3" mass="0"/>'])
def test_legs_that_would_collide_are_refused_with_or_without_shapes(pace, tmp_path, shapes):
    legs = (models.link(name, (0, y, 0), "1 0 0", 1, (0, 0, -0.3), shapes) for name, y in (("a", 0.1), ("b", -0.1)))
    model, joints = models.mjcf("".join(legs)), "{a: {amplitude: 0.35}, b: {amplitude: -0.35}}"
    ran = dry_run(pace, tmp_path, model, joints)
    assert ran.status == 3 and "a_link and b_link collide" in ran.err and ("capsules" in ran.err) == (not shapes)
    assert dry_run(pace, tmp_path, model, joints.replace("-", "")).status == 0  # side by side


def test_bundled_robot_passes_and_its_files_are_never_the_output(pace):
    assert pace("excite", "--robot", "demo", "--dry-run", "--duration", 4).status == 0
    pace("excite", "--robot", "demo", "--dry-run", "--out", BUNDLED / "demo.xml").refused("input")
    pace("excite", "--robot", "demo", "--dry-run", "--scale", 0).refused("scale")
