"""Each trainer's rules, against a few lines that follow them literally. The network is a random matrix."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import pytest

from pace.errors import InputError
from pace.policy.importers.motors import name_motors
from pace.policy.importers.source import Source
from pace.policy.observations import State
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from support.foreign import JOINTS, linear, write_yaml

ROBOT = load_robot("demo")
RANDOM = np.random.default_rng(0)
MOTORS = RANDOM.permutation(12).tolist()  # of each of the policy's joints
POSTURE = (ROBOT.column("posture", JOINTS) + RANDOM.uniform(-0.05, 0.05, 12))[MOTORS]
KP, KD, SCALE = 20 + np.arange(12.0), 0.5 + np.arange(12) / 10, RANDOM.uniform(0.1, 0.5, 12)


def imported(network, config=None, robot=ROBOT, rate=None):
    source = Source(network, config)
    description = source.describe(robot, None, rate)
    policy = source.policy(description, description.applied_to(robot))
    onnx.checker.check_model(policy.content, full_check=True)
    return policy


def weights(inputs, actions=12):
    return np.random.default_rng(inputs).normal(size=(inputs, actions)).astype(np.float32) / 8


def steps(policy, count=9):
    """Random readings and the targets that PACE makes of them, with joints in the motors' order."""
    stepper, random, order = Stepper(policy.spec, (1,)), np.random.default_rng(1), policy.metadata.joints
    for number in range(count):
        state = State(*2 * random.normal(size=(3, 3)), *2 * random.normal(size=(2, 12)))
        command, columns = random.normal(size=3) * (number != 4), [JOINTS.index(name) for name in order]
        sensed = (each for each in vars(state).values() if each is not None)
        seen = State(*(each[None, columns] if len(each) == 12 else each[None] for each in sensed))
        target = stepper.act(policy.decide(stepper.observe(seen, command[None]), stepper.memory))[0]
        yield state, command, target[[order.index(name) for name in JOINTS]]


def gains_by_motor(policy):
    about = policy.metadata
    return [[each[about.joints.index(name)] for name in JOINTS] for each in (about.kp, about.kd)]


def rl_sar(folder, inputs, **changes):
    base = {"dt": 0.004, "decimation": 10, "joint_names": JOINTS, "joint_mapping": list(range(12))}
    config = {
        "observations": ["lin_vel", "ang_vel", "gravity_vec", "commands", "dof_pos", "dof_vel", "actions"],
        "clip_obs": 1.5,
        "clip_actions_lower": [-0.9] * 12,
        "clip_actions_upper": [1.1] * 12,
        "rl_kp": KP.tolist(),
        "rl_kd": KD.tolist(),
        "action_scale": SCALE.tolist(),
        "lin_vel_scale": 2,
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.2,
        "dof_vel_scale": 0.5,
        "commands_scale": [2, 2, 0.25],
        "default_dof_pos": POSTURE.tolist(),
        "joint_mapping": MOTORS,
    }
    write_yaml(folder / "base.yaml", {"demo": base})
    write_yaml(folder / "own/config.yaml", {"demo/own": config | changes})
    return linear(folder / "own/policy.onnx", weights(inputs))


@pytest.mark.parametrize(("ages", "priority"), [([], "time"), ([0, 1, 3], "time"), ([4, 2, 0], "term")])
def test_rl_sar_scales_then_clips_starts_from_zeros_and_remembers_the_clipped_action(tmp_path, ages, priority):
    inputs = 48 * max(len(ages), 1)
    policy = imported(rl_sar(tmp_path, inputs, observations_history=ages, observations_history_priority=priority))
    frames, action = [[np.zeros(size) for size in (3, 3, 3, 3, 12, 12, 12)]] * 5, np.zeros(12)
    for state, command, target in steps(policy):
        position, velocity = 1.2 * (state.position[MOTORS] - POSTURE), 0.5 * state.velocity[MOTORS]
        terms = [0 * command, 0.25 * state.angular_velocity, state.gravity, command * [2, 2, 0.25], position, velocity]
        frames = [[each.clip(-1.5, 1.5) for each in (*terms, action)], *frames]
        chosen = [frames[age] for age in ages or [0]]
        rows = chosen if priority == "time" else zip(*chosen, strict=True)
        action = (np.concatenate([each for row in rows for each in row]) @ weights(inputs)).clip(-0.9, 1.1)
        assert target[MOTORS] == pytest.approx(POSTURE + SCALE * action, abs=1e-5)
    assert np.array(gains_by_motor(policy))[:, MOTORS] == pytest.approx(np.array([KP, KD]))
    assert policy.metadata.policy_rate == pytest.approx(25)


def unitree(folder, inputs, flags=None, acting="ALL", **options):
    count, term = (12 if acting == "ALL" else len(acting)), {"params": {}, "history_length": 3}
    config = {
        "joint_ids_map": MOTORS,
        "step_dt": 0.01,
        "stiffness": KP.tolist(),
        "damping": KD.tolist(),
        "default_joint_pos": POSTURE.tolist(),
        "actions": {
            "JointPositionAction": {
                "scale": SCALE[:count].tolist(),
                "offset": POSTURE[:count].tolist(),
                "clip": [[-1.6, 0.9]] * count,
                "joint_ids": acting,
            }
        },
        "observations": (flags or {})
        | {
            "base_ang_vel": term | {"scale": [0.2, 0.3, 0.4], "clip": [-0.5, 1]},
            "velocity_commands": term,
            "gait_phase": term | {"params": {"period": 0.06}},
            "joint_pos_rel": term,
            "last_action": term,
        },
    }
    write_yaml(folder / "params/deploy.yaml", config)
    return linear(folder / "exported/policy.onnx", weights(inputs, count), **options)


@pytest.mark.parametrize("flags", [{}, {"scale_first": True}, {"use_gym_history": True}], ids=str)
@pytest.mark.parametrize("count", [12, 9])
def test_unitree_clips_then_scales_starts_from_the_first_reading_and_has_gains_by_motor(tmp_path, flags, count):
    inputs = 3 * (20 + count)
    policy = imported(unitree(tmp_path, inputs, flags, "ALL" if count == 12 else list(range(count))))
    frames, action, scale = [], np.zeros(count), np.array([0.2, 0.3, 0.4])
    for number, (state, command, target) in enumerate(steps(policy)):
        spin, angle = state.angular_velocity, 2 * np.pi * number / 6
        spin = (spin * scale).clip(-0.5, 1) if "scale_first" in flags else spin.clip(-0.5, 1) * scale
        frame = [spin, command, [np.sin(angle), np.cos(angle)], state.position[MOTORS] - POSTURE, action]
        frames = [*frames[1:], frame] if frames else [frame] * 3
        rows = frames if "use_gym_history" in flags else zip(*frames, strict=True)
        action = np.concatenate([each for row in rows for each in row]) @ weights(inputs, count)
        expected = [*(POSTURE[:count] + SCALE[:count] * action).clip(-1.6, 0.9), *POSTURE[count:]]
        assert target[MOTORS] == pytest.approx(expected, abs=1e-5)
    assert gains_by_motor(policy) == [KP.tolist(), KD.tolist()] and policy.metadata.policy_rate == 100


def mjlab(folder, inputs, **changes):
    columns = {"joint_names": np.take(JOINTS, MOTORS), "default_joint_pos": POSTURE, "action_scale": SCALE}
    columns |= {"joint_stiffness": KP, "joint_damping": KD}
    metadata = {name: ",".join(map(str, each)) for name, each in columns.items()} | {
        "observation_names": "base_lin_vel,joint_vel,actions",
        "observation_terms_scale": "1;2;3,0.05,1",
        "observation_terms_clip": "-inf;inf,-1;1,-inf;inf",
        "observation_terms_history_length": "0,2,0",
    }
    return linear(folder / "run.onnx", weights(inputs), metadata | changes)


def test_mjlab_goes_by_name_and_takes_its_rate_and_clip_from_the_run(tmp_path):
    network = mjlab(tmp_path, 39)
    assert (imported(network).metadata.policy_rate, imported(network, rate=40).metadata.policy_rate) == (50, 40)
    write_yaml(tmp_path / "params/env.yaml", {"decimation": 5, "sim": {"mujoco": {"timestep": 0.002}}})
    write_yaml(tmp_path / "params/agent.yaml", {"clip_actions": 0.7})
    policy, action, speeds = imported(network), np.zeros(12), []
    for state, _, target in steps(policy):
        speeds.append(0.05 * state.velocity[MOTORS].clip(-1, 1))
        seen = [state.linear_velocity * [1, 2, 3], speeds[max(len(speeds) - 2, 0)], speeds[-1], action]
        action = (np.concatenate(seen) @ weights(39)).clip(-0.7, 0.7)
        assert target[MOTORS] == pytest.approx(POSTURE + SCALE * action, abs=1e-5)
    assert policy.metadata.policy_rate == pytest.approx(100) and policy.metadata.kp == KP.tolist()


def test_unitree_action_is_clipped_as_the_runs_agent_says(tmp_path):
    network = unitree(tmp_path, 96)
    write_yaml(tmp_path / "params/agent.yaml", {"clip_actions": 0.3})
    targets = np.array([each[2][MOTORS] for each in steps(imported(network))])
    assert np.abs((targets - POSTURE) / SCALE).max() == pytest.approx(0.3)


def by_name(values):
    return {JOINTS[motor]: float(value) for motor, value in zip(MOTORS, values, strict=True)}


def metadata_of_unitree(kp):
    columns = {"joint_names": np.take(JOINTS, MOTORS), "default_joint_pos": POSTURE.round(3), "action_scale": SCALE}
    columns |= {"joint_stiffness": kp[MOTORS], "joint_damping": KD[MOTORS]}
    columns["observation_names"] = ["base_ang_vel", "command", "phase", "joint_pos", "actions"]
    return {name: ",".join(map(str, each)) for name, each in columns.items()}


def test_metadata_that_disagrees_with_the_config_is_refused_with_both_sides_unless_the_config_is_named(tmp_path):
    assert imported(unitree(tmp_path, 96, metadata=metadata_of_unitree(KP))).metadata.kp == KP[MOTORS].tolist()
    network = unitree(tmp_path, 96, metadata=metadata_of_unitree(np.where(KP == 22, 100, KP)))
    with pytest.raises(InputError, match=r"kp of FL_knee: .*deploy.yaml has 22 \| the metadata .* has 100\n  Correct"):
        imported(network)
    source = Source(network, tmp_path / "params/deploy.yaml")
    assert source.describe(ROBOT, None, None).by_joint()["FL_knee"]["kp"] == 22
    assert [each.code for each in source.config.notices].count("sources_differ") == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, None),
        ({"decimation": 4}, "rate: .* has 100 .* has 50"),
        ({"actions": {"joints": {"scale": {".*_knee": 0.9}}}}, "action scale of .._knee and 3 more"),
        ({"observations": {"policy": {"base_ang_vel": {"scale": 0.25}}}}, r"\(0.2, 0.3, 0.4\) .* has 0.25"),
        ({"scene": {"robot": {"actuators": {"a": {"joint_names_expr": ["RR_h.*"], "damping": 5}}}}}, "kd of RR_hip:"),
    ],
    ids=["same", "rate", "action", "observation", "gains"],
)
def test_config_is_compared_with_the_environment_that_isaac_lab_dumped(tmp_path, changes, words):
    actuator = {"joint_names_expr": [".*"], "stiffness": by_name(KP[MOTORS]), "damping": by_name(KD[MOTORS])}
    robot = {"actuators": {"legs": actuator}, "init_state": {"joint_pos": by_name(POSTURE)}}
    write_yaml(
        tmp_path / "params/env.yaml", {"decimation": 2, "sim": {"dt": 0.005}, "scene": {"robot": robot}} | changes
    )
    with pytest.raises(InputError, match=words) if words else nullcontext():
        assert imported(unitree(tmp_path, 96)).metadata.policy_rate == 100


def test_gains_that_mjlab_lost_come_from_the_robot_file_or_are_refused(tmp_path):
    network = mjlab(tmp_path, 39, joint_stiffness=",".join("1" * 12), joint_damping=",".join("0" * 12))
    assert gains_by_motor(imported(network)) == [[25] * 12, [0.5] * 12]
    with pytest.raises(InputError, match=r"claims kp 1 and kd 0.*state the gains"):
        imported(network, robot=load_robot(ROBOT.files[-1].with_name("demo.xml")))


@pytest.mark.parametrize("write", [lambda f: rl_sar(f, 48), lambda f: unitree(f, 96), lambda f: mjlab(f, 39)])
def test_written_description_gives_the_same_policy_as_the_config(pace, tmp_path, write):
    network = write(tmp_path)
    assert pace("import", network, "--robot", "demo", "--describe", "own.yaml").status == 0
    one, other = ([each[2] for each in steps(imported(network, config))] for config in (None, tmp_path / "own.yaml"))
    assert np.array_equal(one, other)


def test_description_in_the_docs_is_taken_as_it_stands(tmp_path):
    page = (Path(__file__).parents[2] / "docs/import.md").read_text()
    (tmp_path / "own.yaml").write_text(page.split("```yaml")[1].split("```")[0])
    about = imported(linear(tmp_path / "policy.onnx", weights(5 * 45)), tmp_path / "own.yaml").metadata
    assert (about.kp, about.default_posture[7], about.commands[1].tolist()) == ([20] * 12, 1, [1, 0.5, 1])


def test_weights_in_a_file_of_their_own_are_taken_in_and_missed_by_name(tmp_path):
    network = unitree(tmp_path, 96, save_as_external_data=True, location="policy.onnx.data", size_threshold=0)
    assert weights(96).tobytes() in imported(network).content
    network.with_suffix(".onnx.data").unlink()
    with pytest.raises(InputError, match=r"copy that file too"):
        imported(network)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"observations": ["ang_vel", "height_scan"]}, "observes 'height_scan'"),
        ({"observations_history": [0, 1]}, r"takes 48 inputs, and its config adds up to 96 \(zeros 6 \+"),
        ({"joint_mapping": [0] * 12}, "two joints to one motor"),
        ({"joint_mapping": MOTORS[::-1]}, "outside its limits"),
        ({"rl_kp": [20] * 11}, "kp has 11 numbers, and needs 12"),
        ({"rl_kp": [0] * 12}, "cannot hold a position"),
        ({"wheel_indices": [3]}, "wheels"),
        ({"commands_scale": [1, 1]}, "scale of command has 2 numbers"),
        ({"observations_history": list(range(501))}, "500"),
    ],
    ids=str,
)
def test_config_that_cannot_be_followed_is_refused_with_its_cause(tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        imported(rl_sar(tmp_path, 48, **changes))


def test_yaml_tag_runs_no_code_and_is_no_number(tmp_path):
    network, config = unitree(tmp_path, 96), tmp_path / "params/deploy.yaml"
    call, text = f"!!python/object/apply:os.mkdir [{tmp_path / 'made'}]", config.read_text()
    config.write_text(f"{text}\nunused: {call}\n")
    assert imported(network).metadata.policy_rate == 100
    config.write_text(text.replace("step_dt: 0.01", f"step_dt: {call}"))
    with pytest.raises(InputError, match="step_dt"):
        imported(network)
    assert not (tmp_path / "made").exists()


def test_unitree_motors_go_by_the_sdk_and_not_by_the_model(data):
    go2, g1 = (load_robot(data / f"robots/{name}.urdf") for name in ("go2", "g1_29dof"))
    assert name_motors(go2, [0, 3, 11], None)[0] == ["FR_hip_joint", "FL_hip_joint", "RL_calf_joint"]
    assert name_motors(g1, [0, 12, 22], None)[0] == [
        "left_hip_pitch_joint",
        "waist_yaw_joint",
        "right_shoulder_pitch_joint",
    ]
    with pytest.raises(InputError, match="29 motors and the robot 12"):
        name_motors(go2, range(29), None)
