"""The IMU is read from every kind of file, at its own times."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import ReadOptions, read_recording, write_recording
from support import bags

TIME, IMU_TIME = np.arange(400) / 200, np.arange(190) / 100 + 0.003
JOINTS = ["hip", "thigh", "knee"]
RUN = {
    "time": TIME,
    "joints": JOINTS,
    "target": np.sin(TIME[:, None] * [3, 4, 5]),
    "position": np.sin(TIME[:, None] * [3, 4, 5] - 0.1),
}


def sensed(time):
    return np.sin(time[:, None] * [5, 6, 7, 8, 9, 10] + 1) + 9.81 * np.eye(6)[5]


def assert_read(recording, count, atol=1e-5):
    imu = recording.imu
    assert len(imu.time) == count
    np.testing.assert_allclose(np.hstack([imu.gyro, imu.accel]), sensed(imu.time - recording.time[0]), atol=atol)


def imu_message(frame):
    def build(stamp, _names, values):
        header, unknown = bags.header(stamp), np.zeros(9)
        header.frame_id, (gyro, accel) = (
            frame,
            (bags.make("geometry_msgs/Vector3", *each) for each in np.split(values, 2)),
        )
        return bags.make(
            "sensor_msgs/Imu",
            header,
            bags.make("geometry_msgs/Quaternion", 0, 0, 0, 1),
            unknown,
            gyro,
            unknown,
            accel,
            unknown,
        )

    return build


def imu_stream(topic="/imu/data", frame="imu_link", **timing):
    return bags.stream(topic, imu_message(frame), IMU_TIME, (), sensed(IMU_TIME), **timing)


def read_bag(tmp_path, messages, **options):
    return read_recording(bags.write_mcap(tmp_path / "run.mcap", messages), ReadOptions(**options))


@pytest.mark.parametrize("out", ["copy.npz", "bag"])
def test_arrays_have_their_own_times_and_survive_a_conversion(tmp_path, out):
    gyro, accel = np.hsplit(sensed(IMU_TIME), 2)
    np.savez(
        tmp_path / "run.npz",
        **RUN | {"time": TIME + 1.7e9},
        imu_time=IMU_TIME + 1.7e9,
        imu_gyro=gyro.T,
        imu_accel=accel,
    )
    write_recording(recording := read_recording(tmp_path / "run.npz"), tmp_path / out)
    for each in (recording, read_recording(tmp_path / out)):
        assert_read(each, 190)


@pytest.mark.parametrize(
    ("gyro", "accel", "scales"),
    [
        ("imu_gyro_{}", "imu_accel_{}", (1, 1)),
        ("/imu/angular_velocity/{}", "/imu/linear_acceleration/{}", (1, 1)),
        ("Gyro {} (deg/s)", "Acc {} [g]", (180 / np.pi, 1 / 9.80665)),
        ("imu_state.gyroscope[{1}]", "imu_state.accelerometer[{1}]", (1, 1)),
    ],
)
@pytest.mark.parametrize("between", ["held", "empty"])
def test_table_has_a_slower_imu_beside_its_joints(tmp_path, gyro, accel, scales, between):
    values = np.repeat(sensed(TIME[::2]) * np.repeat(scales, 3), 2, axis=0)
    values[1::2] *= np.nan if between == "empty" else 1
    headings = [
        "time",
        "hip_target",
        "hip_position",
        *(each.format(axis, at) for each in (gyro, accel) for at, axis in enumerate("xyz")),
    ]
    rows = np.column_stack([TIME, RUN["target"][:, 0], RUN["position"][:, 0], values])
    (tmp_path / "run.csv").write_text(
        "\n".join(",".join(map(str, row)) for row in [headings, *rows]).replace("nan", "") + "\n"
    )
    assert_read(read_recording(tmp_path / "run.csv"), 200)
    assert read_recording(tmp_path / "run.csv", ReadOptions(imu="none")).imu is None


@pytest.mark.parametrize(
    "timing",
    [{"late": 0.004}, {"stamps": [bags.nanoseconds(each + 50) for each in IMU_TIME]}],
    ids=["late", "another clock"],
)
def test_bags_imu_is_put_on_the_clock_of_its_joints(tmp_path, timing):
    recording = read_bag(tmp_path, bags.commands(RUN) + bags.states(RUN) + imu_stream(**timing))
    assert_read(recording, 190)
    assert recording.imu.frame == "imu_link"


def test_one_of_several_imus_must_be_chosen(tmp_path):
    messages = bags.commands(RUN) + bags.states(RUN) + imu_stream() + imu_stream("/camera/imu", "camera")
    with pytest.raises(InputError, match="several IMUs"):
        read_bag(tmp_path, messages)
    assert read_bag(tmp_path, messages, imu="/camera/imu").imu.frame == "camera"
    with pytest.raises(InputError, match="holds no gyro"):
        read_bag(tmp_path, messages, imu="/joint_states")


def test_vendors_imu_is_found_beside_its_motors(tmp_path):
    def state(stamp, names, values):
        imu = bags.make("vendor/ImuState", *np.split(values[3:].astype(np.float32), 2))
        return bags.make("vendor/BodyState", imu, bags.low_state(stamp, names, values[:3]).motor_state)

    states = bags.stream("/lowstate", state, TIME, (), np.hstack([RUN["position"], sensed(TIME)]))
    paths = {"target": ["/lowcmd.motor_cmd[:3].q"], "position": ["/lowstate.motor_state[:3].q"]}
    assert_read(read_bag(tmp_path, bags.commands(RUN, "/lowcmd", bags.low_cmd) + states, **paths), 400)


def test_axis_with_no_values_is_refused_only_if_the_others_show_motion(tmp_path):
    def read(readings):
        np.savez(tmp_path / "run.npz", **RUN, imu_gyro=readings[:, :3], imu_accel=readings[:, 3:] * [1, 1, np.nan])
        return read_recording(tmp_path / "run.npz")

    assert len(read(0.01 * np.random.default_rng(0).standard_normal((400, 6))).time) == 400
    with pytest.raises(InputError, match="no values for accel z"):
        read(sensed(TIME))
