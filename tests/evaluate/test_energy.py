import numpy as np
import pytest

from support import bags
from support.bags import Message, make
from support.cases import codes

TYTAN = ["--mass", 52.3, "--distance", 6100, "--minutes", 104, "--capacity", 907.2, "--charge", "98,5"]
NAN = float("nan")


def battery(stamp, volts, amperes, share):
    none = np.zeros(0, np.float32)
    return make(
        "sensor_msgs/BatteryState",
        bags.header(stamp),
        volts,
        NAN,
        amperes,
        NAN,
        NAN,
        10.0,
        share,
        2,
        1,
        2,
        True,
        none,
        none,
        "",
        "",
    )


def odometry(stamp, x, y):
    still, spread = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0), np.zeros(36)
    pose = make(
        "geometry_msgs/Pose",
        make("geometry_msgs/Point", x, y, 0.0),
        make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
    )
    twist = make("geometry_msgs/TwistWithCovariance", make("geometry_msgs/Twist", still, still), spread)
    return make(
        "nav_msgs/Odometry", bags.header(stamp), "base", make("geometry_msgs/PoseWithCovariance", pose, spread), twist
    )


def lap(folder, amperes=-5.0, percent=1, speed=1.0, stamped=True, topics=("/odom",)):
    """A minute round a circle at 24 V, swaying by 3 cm. The odometry is reset half way, and the battery is slower."""
    messages = []
    for step, time in enumerate(np.arange(0, 60.01, 0.05)):
        arrival, angle = bags.nanoseconds(time), speed * time / 10
        stamp, radius = arrival * stamped, 10 + 0.03 * speed * np.sin(13 * time)
        place = radius * np.cos(angle) + 50 * (time > 30), radius * np.sin(angle)
        messages += [Message(arrival, topic, odometry(stamp, *place)) for topic in topics]
        joints = bags.joint_state(stamp, ["knee", "thigh", "hip"], [0] * 3, [1, 0, 2 * (-1) ** step], [4, 0, 10])
        messages.append(Message(arrival, "/joint_states", joints))
        if step % 20 == 0:
            messages.append(Message(arrival, "/battery", battery(stamp, 24.0, amperes, percent * (0.9 - time / 7200))))
    return bags.write_ros2(folder / "bag", messages)


def test_the_papers_tytan_run(pace):
    found = pace("energy", *TYTAN, "--off-power", 145, "--rest-power", 251, "--json").json
    assert found["cost_of_transport"] == pytest.approx(0.97, abs=0.005)
    assert found["parts"] == pytest.approx({"electronics": 0.29, "idle_drives": 0.21, "locomotion": 0.47}, abs=0.005)
    assert (found["range"], found["endurance"]) == pytest.approx((6100 / 0.93, 104 * 60 / 0.93))
    assert "0.97" in pace("energy", *TYTAN).out and "6.56 km, in 112 minutes" in pace("energy", *TYTAN).out


@pytest.mark.parametrize(
    "run", [{}, {"amperes": 5.0, "stamped": False}, {"amperes": NAN}, {"amperes": 0.0, "percent": 100}], ids=str
)
def test_bag_gives_the_same_cost_however_the_battery_reports(pace, tmp_path, run):
    found = pace("energy", lap(tmp_path, **run), "--mass", 15, "--json").json
    assert found["cost_of_transport"] == pytest.approx(120 / (15 * 9.81 * 1), rel=0.005) and "jumps" in codes(found)
    assert found["endurance"] == pytest.approx(240 / 120 * 3600, rel=1e-3)


@pytest.mark.parametrize("name", ["odometry_gap", "odometry_reset"])
def test_odometry_that_drops_out_or_resets_leaves_the_cost_as_it_is(pace, data, name):
    found = pace("energy", data / "faults" / name, "--mass", 15, "--json").json
    assert found["cost_of_transport"] == pytest.approx(28 * 5 / (15 * 9.81 * 0.5), rel=0.005)


@pytest.mark.parametrize("rate", [1, 5, 50])
@pytest.mark.parametrize("fault", ["none", "silent", "stalled", "zeros", "resets", "battery"])
def test_cost_is_that_of_the_time_in_which_the_odometry_works(pace, tmp_path, rate, fault):
    """A minute at 200 J/m, with a sprint at five times the speed. The fault lasts from 20 to 35 s."""
    time = np.arange(60 * rate + 1) / rate
    speed = np.where((time > 45) & (time <= 52), 2.0, 0.4)
    place, faulty = np.cumsum(speed) / rate, (time > 20) & (time < 35)
    said = {"stalled": place[20 * rate], "zeros": 0, "resets": place % 2}.get(fault, place)
    messages = []
    for now, x, pace_now, lost in zip(time, np.where(faulty, said, place), speed, faulty, strict=True):
        stamp = bags.nanoseconds(now)
        if not (lost and fault == "silent"):
            messages.append(Message(stamp, "/odom", odometry(stamp, x, 0.0)))
        if not (lost and fault == "battery"):
            messages.append(Message(stamp, "/battery", battery(stamp, 20.0, -10 * pace_now, NAN)))
    found = pace("energy", bags.write_ros2(tmp_path / "bag", messages), "--mass", 10, "--json").json
    assert found["cost_of_transport"] == pytest.approx(200 / 98.1, rel=0.03)


def test_joint_data_gives_the_rewards_losses(pace, tmp_path, leg):
    """Copper is 0.1·10² + 0.5·4². The mechanical power takes turns at 24 W and −16 W, of which a quarter returns."""
    joints = "{hip: {copper_loss: 0.1}, thigh: {copper_loss: 1}, knee: {copper_loss: 0.5}}"
    (tmp_path / "r.yaml").write_text(f"model: {leg.model}\nregeneration: 0.25\njoints: {joints}")
    found = pace("energy", lap(tmp_path), "--robot", "r.yaml", "--start", 10, "--end", 20, "--json").json
    assert [found[key] for key in ("copper_power", "mechanical_power", "mass", "seconds")] == pytest.approx(
        [18, 10, 2, 10]
    )
    assert found["model"]["copper"] == pytest.approx(18 / (2 * 9.81), rel=0.005) and "mass" in codes(found)


def test_bag_that_cannot_give_a_cost_says_why(pace, tmp_path, data):
    bag = lap(tmp_path, speed=0.0, topics=("/odom", "/odom_filtered"))
    pace("energy", bag, "--mass", 15).refused("choose one with --odometry")
    pace("energy", bag, "--mass", 15, "--odometry", "odom").refused("distance is zero", "120 W")
    pace("energy", data / "bags/split_mcap", "--mass", 15).refused("no battery state")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--distance", 0], "distance is zero"),
        (["--mass", -1], "mass is negative"),
        (["--minutes", "nan"], "duration"),
        (["--charge", "5,98"], "such as 98,5"),
        (["--charge", "0.98,0.05"], "percentages"),
        (["--energy", 800], "give one"),
        (["--off-power", 251, "--rest-power", 145], "which is which"),
        (["--rest-power", 600], "above the run's mean"),
    ],
    ids=str,
)
def test_bad_figure_is_named(pace, more, words):
    pace("energy", *TYTAN, *more).refused(words)
