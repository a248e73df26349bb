import mujoco
import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from pace.excite import Segment, simulate
from pace.record import read_recording
from pace.robot import load_robot
from pace.robot.load import BUNDLED


def test_bag_is_a_real_rosbag2_mcap_and_reads_back(pace, tmp_path):
    assert pace("excite", "--robot", "demo", "--sim", "--duration", 2, "--out", "bag").status == 0
    with AnyReader([tmp_path / "bag"]) as reader:
        states = [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages() if c.topic == "/joint_states"]
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        assert make_reader(file, validate_crcs=True).get_header().profile == "ros2"
    recording = read_recording(tmp_path / "bag")
    assert np.array_equal(recording.position, [state.position for state in states]) and len(states) == 800
    assert recording.simulated and recording.servo_rate == 400 and (recording.kp == 25).all()


def test_existing_bag_is_never_overwritten(pace, tmp_path):
    (tmp_path / "bag").mkdir()
    (tmp_path / "bag/precious").write_text("data")
    pace("excite", "--robot", "demo", "--sim", "--out", "bag").refused("never overwritten")
    assert [path.name for path in (tmp_path / "bag").iterdir()] == ["precious"]


@pytest.mark.parametrize("signal", ["chirp", "steps", "sine"])
def test_every_signal_moves_every_joint_within_its_limits(pace, tmp_path, signal):
    assert pace("excite", "--robot", "demo", "--sim", "--signal", signal, "--out", "run.npz").status == 0
    run, model = np.load(tmp_path / "run.npz"), mujoco.MjModel.from_xml_path(str(BUNDLED / "demo.xml"))
    lower, upper = model.jnt_range[1:].T
    assert (run["position"] > lower + 0.05).all() and (run["position"] < upper - 0.05).all()
    assert (np.ptp(run["position"], axis=0) > 0.15).all()
    assert (25 * np.abs(run["target"] - run["position"]) < model.jnt_actfrcrange[1:, 1]).all()


def test_seed_fixes_the_steps_and_the_noise_has_the_stated_size():
    robot, steps = load_robot("demo"), [Segment("steps", 3)]
    clean, noisy, other = (
        simulate(robot, steps, noise=noise, seed=seed) for noise, seed in ((0, 1), (1e-3, 1), (0, 2))
    )
    assert np.array_equal(clean.target, noisy.target) and not np.array_equal(clean.target, other.target)
    assert np.std(noisy.position - clean.position) == pytest.approx(1e-3, rel=0.03)


def test_mirrored_chirp_leaves_the_robots_centre_of_mass_still():
    model = mujoco.MjModel.from_xml_path(str(BUNDLED / "demo.xml"))
    data, target = mujoco.MjData(model), simulate(load_robot("demo"), [Segment("chirp", 4)]).target[::10]

    def travel(postures):
        centres = []
        for data.qpos[7:] in postures:
            mujoco.mj_forward(model, data)
            centres.append(data.subtree_com[0].copy())
        return np.linalg.norm(np.ptp(centres, axis=0))

    in_step = target[0] + (target - target[0])[:, :1]
    assert travel(target) < 0.15 * travel(in_step)


def test_bundled_robot_weighs_15_kg_and_stands_under_its_own_gains():
    spec = mujoco.MjSpec.from_file(str(BUNDLED / "demo.xml"))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1], contype=1, conaffinity=0)
    model = spec.compile()
    model.dof_armature[6:] = 0.015
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for _ in range(1500):
        data.qfrc_applied[6:] = 25 * (model.key_qpos[0, 7:] - data.qpos[7:]) - 0.5 * data.qvel[6:]
        mujoco.mj_step(model, data)
    assert model.body_mass.sum() == pytest.approx(15) and data.qpos[2] > 0.22
    assert sorted(model.geom(contact.geom2).name for contact in data.contact) == [
        f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")
    ]


def test_simulated_bag_carries_its_robot_and_any_other_file_asks_for_one(pace, leg, tmp_path):
    assert (
        pace(
            "excite",
            *leg.flags,
            "--sim",
            "--dynamics",
            "model",
            "--kp",
            25,
            "--kd",
            0.6,
            "--duration",
            3,
            "--out",
            "bag",
        ).status
        == 0
    )
    assert pace("validate", "bag", "--json").json["rms"] < 1e-4
    assert pace("fit", "bag").status == 0 and (tmp_path / "bag_fit/report.html").is_file()
    pace("fit", leg.file).refused("does not carry its robot", "--robot")
