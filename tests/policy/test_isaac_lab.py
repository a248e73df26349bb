"""Isaac Lab's env.yaml, against a few lines that follow its managers literally. The network is a random matrix."""

import copy

import numpy as np
import pytest

from pace.core.yaml_file import read_yaml
from pace.errors import InputError
from pace.policy.importers.motors import breadth_first
from pace.policy.observations import State
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from pace.robot.load import with_joint_settings
from support.foreign import JOINTS, converted, linear, write_yaml

ROBOT, MDP = load_robot("demo"), "isaaclab.envs.mdp."
ORDER = [f"{leg}_{part}" for part in ("hip", "thigh", "knee") for leg in ("FL", "RL", "FR", "RR")]
POSTURE = np.array([0] * 4 + [0.8, 1, 0.8, 1] + [-1.5] * 4)
WEIGHT = (np.random.default_rng(0).normal(size=(2 * 34, 12)) / 8).astype(np.float32)


def term(function, **keys):
    return {"func": f"{MDP}observations:{function}", "params": {}, "noise": None, "history_length": 0} | keys


def action(patterns, **keys):
    return {"class_type": f"{MDP}actions.joint_actions:JointPositionAction", "joint_names": patterns} | keys


RUN = {
    "sim": {"dt": 0.005},
    "decimation": 2,
    "scene": {
        "robot": {
            "init_state": {"rot": [1, 0, 0, 0], "joint_pos": {"F._thigh": 0.8, "R._thigh": 1.0, ".*_knee": -1.5}},
            "actuators": {
                "hips": {"joint_names_expr": [".*_hip"], "stiffness": 20, "damping": 0.4},
                "legs": {"joint_names_expr": [".*h", ".*e"], "stiffness": {".*h": 30, ".*e": 40}, "damping": 0.7},
            },
        },
        "imu": {"prim_path": "/World/envs/env_.*/Robot/base", "offset": {"rot": [1, 0, 0, 0]}},
    },
    "observations": {
        "critic": {"scan": term("height_scan")},
        "policy": {
            "history_length": 2,
            "gyro": term("base_ang_vel", clip=[-1, 1], scale=0.25),
            "height_scan": None,
            "accel": term("imu_lin_acc"),
            "base_lin_vel": term("generated_commands", params={"command_name": "twist"}),
            "q": term("joint_pos_rel", params={"asset_cfg": {"name": "robot", "joint_ids": "ALL"}}),
            "dq": term("joint_vel_rel", params={"asset_cfg": {"name": "robot", "joint_names": "RL_knee"}}),
            "a": term("last_action"),
        },
    },
    "actions": {
        "knees": action([".R_knee", ".L_knee"], preserve_order=True, scale=0.5, clip={"F.*": [-1.6, -1.4]}),
        "rest": action([".*_thigh", ".*_hip"], scale={".*_hip": 0.1}, use_default_offset=False, offset={".*h": 0.9}),
    },
    "commands": {"twist": {"ranges": {"lin_vel_x": [-0.5, 1], "lin_vel_y": [0, 0], "ang_vel_z": [-2, 2]}}},
}


def run_of(folder, change=lambda run: None):
    change(run := copy.deepcopy(RUN))
    write_yaml(folder / "params/env.yaml", run)
    return linear(folder / "exported/policy.onnx", WEIGHT)


def robot_of(run):
    return run["scene"]["robot"]


def policy_of(run):
    return run["observations"]["policy"]


@pytest.mark.parametrize("history_order", ["term", "time"])
def test_terms_go_by_their_functions_and_joints_by_patterns_in_the_simulators_order(tmp_path, history_order):
    network = run_of(tmp_path, lambda run: policy_of(run).update(history_order=history_order))
    write_yaml(tmp_path / "params/agent.yaml", {"clip_actions": 0.7})
    policy, random = converted(network, None, ROBOT, ORDER), np.random.default_rng(1)
    about, stepper, last, before = policy.metadata, Stepper(policy.spec), np.zeros(12), None
    assert (about.joints, about.policy_rate, about.commands.tolist()) == (ORDER, 100, [[-0.5, 0, -2], [1, 0, 2]])
    assert (about.kp, about.kd) == ([20] * 4 + [30] * 4 + [40] * 4, [0.4] * 4 + [0.7] * 8)
    for _ in range(4):
        (gyro, accel, command), (position, velocity) = 2 * random.normal(size=(3, 3)), random.normal(size=(2, 12))
        now = [0.25 * gyro.clip(-1, 1), accel, command, position - POSTURE, velocity[9:10], last]
        pairs = zip(before or now, now, strict=True)
        parts = [part for pair in pairs for part in pair] if history_order == "term" else (before or now) + now
        last, before = (np.concatenate(parts) @ WEIGHT).clip(-0.7, 0.7), now
        fr, rr, fl, rl = -1.5 + 0.5 * last[:4]
        knees = [np.clip(fl, -1.6, -1.4), rl, np.clip(fr, -1.6, -1.4), rr]
        observed = stepper.observe(State(None, gyro, None, position, velocity, accel), command)
        targets = stepper.act(policy.decide(observed[None])[0])
        assert targets == pytest.approx([*0.1 * last[4:8], *0.9 + last[8:], *knees], abs=1e-5)


def test_order_of_the_joints_is_asked_for_unless_the_run_states_it(pace, tmp_path):
    usual = [f"{leg}_{part}" for part in ("hip", "thigh", "knee") for leg in ("FL", "FR", "RL", "RR")]
    pace("import", network := run_of(tmp_path), "--robot", "demo").refused(f"--joints {','.join(usual)}")
    suffixed = {"articulations": {"robot": {"joint_names": [f"{name}_joint" for name in ORDER]}}}
    descriptors = write_yaml(tmp_path / "io_descriptors/IO_descriptors.yaml", suffixed)
    assert converted(network, None, ROBOT).metadata.joints == ORDER
    descriptors.unlink()
    network = run_of(tmp_path, lambda run: robot_of(run).update(joint_ordering=ORDER))
    assert converted(network, None, ROBOT).metadata.joints == ORDER

    def name_each(run):
        for name in ("q", "dq"):
            policy_of(run)[name]["params"]["asset_cfg"] |= {"preserve_order": True}
        policy_of(run)["q"]["params"]["asset_cfg"]["joint_names"] = ORDER
        run["actions"] = {"all": action(ORDER[::-1], preserve_order=True)}

    interface = converted(run_of(tmp_path, name_each), None, ROBOT).metadata.interface
    assert (interface.joints, interface.observation[3].joints, interface.acting) == (JOINTS, ORDER, ORDER[::-1])


def test_usual_order_is_the_one_that_isaac_lab_gave_the_g1(data):
    robot, run = load_robot(data / "robots/g1_29dof.urdf"), data / "policies/unitree_g1/params/deploy.yaml"
    motors = read_yaml(run)["joint_ids_map"]
    assert breadth_first(robot, robot.driven) == [robot.driven[motor] for motor in motors]


def test_gains_of_a_learned_actuator_come_from_the_robot_file_or_are_asked_for(tmp_path):
    network = run_of(tmp_path, lambda run: robot_of(run)["actuators"]["hips"].update(class_type="a:ActuatorNetLSTM"))
    stated = with_joint_settings(ROBOT, {name: {"kp": 33, "kd": 2} for name in JOINTS})
    assert converted(network, None, stated, ORDER).metadata.kp == [33] * 4 + [30] * 4 + [40] * 4
    with pytest.raises(InputError, match=r"no gains for FL_hip.* robot file"):
        converted(network, None, with_joint_settings(ROBOT, {"FL_hip": {"kp": None}}), ORDER)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda run: policy_of(run).update(height_scan=term("height_scan")), "observes 'height_scan'"),
        (lambda run: policy_of(run)["gyro"].update(func="mine.mdp:base_ang_vel"), "observes 'mine.mdp:base_ang_vel'"),
        (lambda run: policy_of(run)["gyro"].update(modifiers=[{"func": "bias"}]), "has modifiers"),
        (lambda run: policy_of(run).update(concatenate_terms=False), "concatenate_terms"),
        (lambda run: run["scene"]["imu"]["offset"].update(rot=[0, 0, 0, 1]), "aligned with the base"),
        (lambda run: run["scene"]["imu"].update(gravity_bias=[0, 0, 0]), "does not feel gravity"),
        (lambda run: run["actions"]["rest"].update(class_type=f"{MDP}actions:JointVelocityAction"), "VelocityAction"),
        (lambda run: run["commands"]["twist"].update(ranges={"pos_x": [0, 1]}), "is no velocity"),
        (lambda run: robot_of(run)["init_state"]["joint_pos"].update(torso=0), "'torso' matches none"),
        (lambda run: robot_of(run)["init_state"]["joint_pos"].update(FL_knee=-1), "two patterns"),
        (lambda run: run.pop("observations"), "direct environment"),
        (lambda run: run.update({key: run.pop(key) for key in sorted(run)}), "keys sorted"),
    ],
)
def test_run_that_cannot_be_followed_is_refused_with_its_cause(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        converted(run_of(tmp_path, change), None, ROBOT, ORDER)


def test_actor_takes_the_groups_that_the_agent_names(tmp_path):
    write_yaml(tmp_path / "params/agent.yaml", {"obs_groups": {"actor": ["policy", "critic"]}})
    with pytest.raises(InputError, match="observes 'height_scan'"):
        converted(run_of(tmp_path), None, ROBOT, ORDER)
