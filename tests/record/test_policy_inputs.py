"""What a policy observes and no fit needs: the joints' speeds, the velocity command and the IMU's orientation."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import ReadOptions, read_recording, write_recording
from support import bags

TIME = np.arange(200) * 0.01
ANGLE, SPEED = np.sin(3 * TIME), 3 * np.cos(3 * TIME)
TWIST = np.outer(TIME >= 1, [0.5, -0.2, 0.3])
QUAT = np.column_stack([np.cos(ANGLE / 2), np.sin(ANGLE / 2), 0 * TIME, 0 * TIME])


def table(path, columns):
    joint = {"time": TIME, "hip_target": ANGLE + 0.01, "hip_position": ANGLE, "hip_velocity": SPEED}
    columns = joint | {"gyro_x": SPEED, "gyro_y": 0 * TIME, "gyro_z": 0 * TIME} | columns
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *rows]) + "\n")
    return read_recording(path)


@pytest.mark.parametrize(
    ("twist", "quat"),
    [
        ("twist_vx twist_vy twist_wz", "imu_quat_w imu_quat_x imu_quat_y imu_quat_z"),
        ("vx_cmd vy_cmd wz_cmd", "quat[0] quat[1] quat[2] quat[3]"),
        ("/cmd_vel/linear/x /cmd_vel/linear/y /cmd_vel/angular/z", " ".join(f"/imu/orientation/{a}" for a in "wxyz")),
    ],
)
def test_table_gives_them_under_usual_headings_and_they_survive_saving(tmp_path, twist, quat):
    read = table(tmp_path / "run.csv", dict(zip(f"{twist} {quat}".split(), [*TWIST.T, *QUAT.T], strict=True)))
    write_recording(read, tmp_path / "run.npz")
    for recording in (read, read_recording(tmp_path / "run.npz")):
        np.testing.assert_allclose(recording.twist, TWIST)
        np.testing.assert_allclose(recording.velocity[:, 0], SPEED)
        np.testing.assert_allclose(recording.imu.orientation, QUAT)


def test_command_that_is_incomplete_or_text_costs_no_recording(tmp_path):
    assert table(tmp_path / "run.csv", {"cmd_vx": TWIST[:, 0]}).twist is None
    assert table(tmp_path / "run.csv", {f"cmd_{axis}": ["fast"] * 200 for axis in ("vx", "vy", "wz")}).twist is None


def test_bag_holds_its_velocity_command_from_its_arrival(tmp_path):
    run = {"time": TIME, "joints": ["hip"], "target": ANGLE[:, None] + 0.01, "position": ANGLE[:, None]}
    parts = (bags.make("geometry_msgs/Vector3", *part) for part in ((0.5, -0.2, 0.0), (0.0, 0.0, 0.3)))
    command = bags.Message(bags.nanoseconds(0.995), "/cmd_vel", bags.make("geometry_msgs/Twist", *parts))
    bags.write_ros2(tmp_path / "bag", [*bags.states(run), *bags.commands(run), command])
    np.testing.assert_allclose(read_recording(tmp_path / "bag").twist, TWIST)


def test_diverged_policys_targets_are_not_taken_for_degrees(tmp_path):
    np.savez(tmp_path / "run.npz", time=TIME, target=50 * ANGLE, position=ANGLE)
    with pytest.raises(InputError, match="degrees"):
        read_recording(tmp_path / "run.npz")
    assert read_recording(tmp_path / "run.npz", ReadOptions(wild_targets=True)).position.max() < 1
