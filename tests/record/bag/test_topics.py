"""Finding commands and states among a bag's topics, and each joint among their columns."""

import numpy as np
import pytest

from pace.errors import InputError
from pace.record import ReadOptions, read_recording
from support import bags
from support.cases import codes
from support.recordings import assert_same, said, warnings

JOINTS = ["hip", "thigh", "knee"]
VENDOR = {"target": ["/lowcmd.motor_cmd[:3].q"], "position": ["/lowstate.motor_state[:3].q"], "joints": JOINTS}


@pytest.fixture
def read(tmp_path):
    return lambda messages, **options: read_recording(
        bags.write_mcap(tmp_path / "run.mcap", messages), ReadOptions(**options)
    )


def vendor(run, command=bags.low_cmd):
    return bags.commands(run, "/lowcmd", command) + bags.states(run, "/lowstate", bags.low_state)


@pytest.mark.parametrize(
    ("topic", "build"),
    [
        ("/joint_commands", bags.joint_state),
        ("/robot/desired_joint_states", bags.joint_state),
        ("/leg_controller/joint_trajectory", bags.trajectory),
        ("/pid_controller/reference", bags.dof_command),
    ],
)
def test_named_commands_are_found_and_matched_by_name(read, run, topic, build):
    recording = read(bags.commands(run, topic, build, columns=[2, 0, 1]) + bags.states(run))
    assert_same(recording, run)
    assert f"targets are from {topic}, positions from /joint_states" in said(recording, "topics")
    assert not warnings(recording)


@pytest.mark.parametrize("build", [bags.trajectory_state, bags.dof_state])
def test_controllers_state_gives_both_sides_even_beside_joint_states(read, run, build):
    other = run | {"position": run["position"] + 0.01}
    assert_same(read(bags.controller_states(run, build) + bags.states(other)), run)


@pytest.mark.parametrize("build", [bags.trajectory_state, bags.dof_state])
def test_controllers_state_reads_from_a_bag_without_definitions(tmp_path, run, build):
    folder = bags.write_ros2(tmp_path / "bag", bags.controller_states(run, build), "sqlite3")
    assert_same(read_recording(bags.without_definitions(folder)), run)


def test_choosing_a_controllers_state_among_rivals_takes_its_feedback_too(read, run):
    messages = bags.commands(run | {"target": run["target"] + 1}, "/controller/joint_trajectory", bags.trajectory)
    messages += bags.controller_states(run, bags.trajectory_state) + bags.states(run | {"position": run["target"]})
    with pytest.raises(InputError, match=r"/controller/joint_trajectory, /controller/controller_state\.reference"):
        read(messages)
    assert_same(read(messages, target=["/controller/controller_state"]), run)
    assert_same(read(messages, target=["/controller/controller_state.reference.positions"]), run)


def test_array_of_commands_needs_its_order_stated(read, run):
    messages = bags.commands(run, "/position_controller/commands", bags.array, columns=[2, 0, 1]) + bags.states(run)
    with pytest.raises(InputError, match=r"names none of its 3 joints.*`joints.*hip, thigh, knee"):
        read(messages)
    assert_same(read(messages, joints=["knee", "hip", "thigh"]), run)
    assert_same(read(messages, joints=["KNEE", "Hip", "thigh"]), run)


def test_arrays_for_two_controllers_take_their_names_in_the_order_of_the_flags(read, run):
    upper = bags.commands(run, "/upper/commands", bags.array, columns=[1, 0])
    messages = upper + bags.commands(run, "/lower/commands", bags.array, columns=[2]) + bags.states(run)
    assert_same(read(messages, target=["/lower/commands", "/upper/commands"], joints=["knee", "thigh", "hip"]), run)


def test_commands_of_torque_are_not_taken_for_targets(read, run):
    with pytest.raises(InputError, match="no joint commands"):
        read(bags.commands(run, "/effort_controller/commands", bags.array) + bags.states(run), joints=JOINTS)


def test_topic_whose_name_does_not_say_command_is_used_with_a_warning(read, run):
    messages = bags.commands(run, "/leg/joints") + bags.states(run)
    assert "/leg/joints" in said(read(messages), "guessed_topic")
    assert not warnings(read(messages, target=["leg/joints"]))


def test_rival_topics_are_listed_and_a_flag_chooses(read, run):
    other = run | {"target": run["target"] + 1, "position": run["position"] + 1}
    messages = bags.commands(run) + bags.states(run) + bags.commands(other, "/raw_cmd") + bags.states(other, "/state")
    with pytest.raises(InputError, match=r"/joint_commands, /raw_cmd.*`target`.*/joint_states, /state.*`position`"):
        read(messages)
    assert_same(read(messages, target=["/joint_commands"], position=["/joint_states"]), run)
    assert_same(read(messages, target=["/raw_cmd"], position=["/state.position"]), other)


def test_unrelated_joints_and_types_do_no_harm(tmp_path, run):
    gripper = bags.stream("/gripper/joint_states", bags.joint_state, run["time"], ["finger"], np.full((200, 1), 0.2))
    foreign = [
        ("/mystery", "acme/msg/Thing", "not a {definition", "cdr", b"\xff" * 9),
        ("/json", "foxglove.Log", "{}", "json", b"{}"),
        ("/undefined", "acme/msg/Other", "", "cdr", b""),
        ("/lookalike", "acme/msg/JointState", "uint8 x", "cdr", b"\0\1\0\0\7"),
    ]
    file = bags.write_mcap(tmp_path / "run.mcap", bags.commands(run) + bags.states(run) + gripper, foreign=foreign)
    recording = read_recording(file)
    assert_same(recording, run)
    assert recording.parked == {"finger": 0.2} and not warnings(recording)


def test_joint_order_may_change_in_every_message(read, run):
    random = np.random.default_rng(0)
    messages = [
        message
        for row in range(200)
        for side in (bags.commands, bags.states)
        for message in side(run, rows=slice(row, row + 1), columns=random.permutation(3))
    ]
    assert_same(read(messages), run)


@pytest.mark.parametrize("topic", ["/joint_states", "/knee/joint_states"])
def test_joints_may_be_split_over_two_publishers(read, run, topic):
    states = bags.states(run, columns=[0, 1]) + bags.states(run, topic, columns=[2], late=0.0004)
    commands = bags.commands(run, columns=[0]) + bags.commands(run, "/other_cmd", columns=[2, 1])
    assert_same(read(commands + states), run)


def test_messages_whose_names_and_values_differ_in_number_are_counted(read, run):
    odd = [bags.Message(bags.EPOCH + 5, "/joint_states", bags.joint_state(bags.EPOCH + 5, JOINTS, [9, 9]))]
    recording = read(bags.commands(run) + bags.states(run) + odd)
    assert_same(recording, run)
    assert "1 damaged messages on /joint_states" in said(recording, "lost_data")


def test_commands_for_joints_with_no_states_are_named(read, run):
    assert "knee have commands but no states" in said(
        read(bags.commands(run) + bags.states(run, columns=[0, 1])), "unpaired"
    )


@pytest.mark.parametrize("write", [bags.write_mcap, bags.write_ros1])
def test_vendor_messages_are_read_by_field_path_with_their_gains(pace, tmp_path, run, write):
    flags = [text for name, value in VENDOR.items() for text in (f"--{name}", ",".join(value))]
    assert pace("convert", write(tmp_path / "run", vendor(run)), "out.npz", *flags).status == 0
    recording = read_recording("out.npz")
    assert_same(recording, run, atol=1e-7)
    np.testing.assert_allclose([recording.kp[0], recording.kd[0]], [[25] * 3, [0.6] * 3], rtol=1e-6)


def test_vendor_messages_without_definitions_read_from_msg_files(tmp_path, run):
    folder = bags.without_definitions(bags.write_ros2(tmp_path / "bag", vendor(run), "sqlite3"))
    with pytest.raises(InputError, match="`msg_path`"):
        read_recording(folder, ReadOptions(**VENDOR))
    for name, definition in bags.DEFINITIONS.items():
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / f"{name}.msg").write_text(definition)
    (tmp_path / "src/vendor/msg/Unfinished.msg").write_text("not a {definition")
    recording = read_recording(folder, ReadOptions(**VENDOR, msg_path=[tmp_path / "src"]))
    np.testing.assert_allclose([recording.target, recording.position], [run["target"], run["position"]], atol=1e-7)


@pytest.mark.parametrize(
    ("position", "words"),
    [
        ("/lowstat.motor_state[:3].q", "did you mean '/lowstate'"),
        ("/lowstate.motor_states[:3].q", "did you mean 'motor_state'"),
        ("/lowstate.motor_state[7].q", r"index \[7\]"),
        ("/lowstate.motor_state[:3]", "not a list of numbers"),
        ("/lowstate.motor_state[:3.q", "not a field path"),
        ("/lowstate.motor_state[:4].q", "3 columns .* has 4"),
        ("/lowstate.motor_state[9:].q", "holds no"),
        ("/lowstate.__class__", "not a field path"),
        ("/lowstate", "add a field path"),
    ],
)
def test_wrong_field_path_names_its_fault(read, run, position, words):
    with pytest.raises(InputError, match=words):
        read(vendor(run), **VENDOR | {"position": [position]})


def test_same_field_for_both_sides_is_refused(read, run):
    with pytest.raises(InputError, match="both"):
        read(bags.commands(run) + bags.states(run), target=["/joint_states"], position=["/joint_states"])


def test_feed_forward_torque_is_read(read, run):
    assert (read(vendor(run, lambda *each: bags.low_cmd(*each, tau=0.5)), **VENDOR).feed_forward == 0.5).all()


def test_unset_efforts_and_velocities_are_no_commands(read, run):
    unset = np.full(3, np.nan)
    recording = read(bags.commands(run, build=lambda *each: bags.joint_state(*each, unset, unset)) + bags.states(run))
    assert recording.target_velocity is None and not warnings(recording)


@pytest.mark.parametrize(("topic", "flag"), [("/joint_commands", []), ("/planned_state", ["/planned_state"])])
def test_target_velocity_is_kept(read, run, topic, flag):
    commands = bags.commands(run, topic, lambda *each: bags.joint_state(*each, [1, 2, 3]))
    recording = read(commands + bags.states(run), target=flag)
    np.testing.assert_array_equal(recording.target_velocity, [[1, 2, 3]] * 200)


def test_bag_with_nothing_to_fit_lists_its_topics_and_what_is_missing(pace, leg, tmp_path, run):
    file = bags.write_mcap(tmp_path / "run.mcap", bags.states(run) + bags.states(run, "/lowstate", bags.low_state))
    summary = pace("inspect", file, "--json").json
    assert summary["topics"] == {"/joint_states": 200, "/lowstate": 200} and codes(summary) == {"nothing_to_fit"}
    assert (summary["joints"], summary["samples"]) == (JOINTS, 200)
    shown = pace("inspect", file)
    assert shown.status == 0 and "vendor/msg/LowState" in shown.out and "no joint commands" in shown.err
    pace("fit", file, *leg.flags, "--out", "out").refused("no joint commands", "/lowstate", "--target")


def test_bag_with_only_commands_says_that_states_are_missing(pace, tmp_path, run):
    pace("convert", bags.write_mcap(tmp_path / "run.mcap", bags.commands(run)), "out.npz").refused("no joint states")


def introspection(run, full):
    """Halfway through, the interfaces come in the reverse order, under a new version of the names."""
    names = [
        f"{kind}_interface.{joint}/{key}"
        for kind, key in (("state", "position"), ("command", "position"), ("command", "kp"))
        for joint in JOINTS
    ]
    rows, messages = np.hstack([run["position"], run["target"], 0 * run["target"] + 25]), []
    for number, (time, row) in enumerate(zip(run["time"], rows, strict=True)):
        head, version = bags.header(at := bags.nanoseconds(time)), number // 100
        order, row = (names[::-1], row[::-1].copy()) if version else (names, row)
        contents = {"names": ("StatisticsNames", order, version)} if number % 100 == 0 else {}
        contents["values"] = "StatisticsValues", row, version
        if full:
            contents = {
                "full": (
                    "Statistics",
                    [bags.make("pal_statistics_msgs/Statistic", *each) for each in zip(order, row, strict=True)],
                )
            } | contents
        for topic, (kind, *fields) in contents.items():
            messages.append(
                bags.Message(
                    at, f"/cm/introspection_data/{topic}", bags.make(f"pal_statistics_msgs/{kind}", head, *fields)
                )
            )
    return messages


@pytest.mark.parametrize("full", [False, True])
def test_introspection_gives_both_sides_and_the_gains_by_name(read, run, full):
    assert_same(recording := read(introspection(run, full) + bags.states(run)), run)
    assert (recording.kp == 25).all()


def test_introspection_gives_way_to_a_topic_of_commands(read, run):
    other = run | {"target": run["target"] + 0.1}
    assert_same(read(introspection(other, True) + bags.states(run) + bags.commands(run)), run)


@pytest.mark.parametrize("longer", range(9))
def test_names_of_any_length_may_repeat_or_change_their_order_from_message_to_message(read, run, longer):
    named = run | {"joints": np.array(["hip", "thigh", "knée" + "x" * longer])}
    turned = np.arange(len(run["time"])) % 7 > 4
    states = bags.states(named, rows=~turned) + bags.states(named, rows=turned, columns=slice(None, None, -1))
    assert_same(read(bags.in_order(states + bags.commands(named))), named)
