"""An environment in MuJoCo Playground's manner for the bundled robot, against lines that do what its code says."""

import json
import pickle

import numpy as np
import pytest

from pace.errors import InputError
from pace.policy.observations import State
from pace.policy.stepper import Stepper
from pace.robot import load_robot
from pace.robot.load import BUNDLED
from support.foreign import JOINTS, converted, linear, write_yaml

ROBOT, POSTURE = load_robot("demo"), np.array([0.05, 0.8, -1.4] * 4)
WEIGHT = (np.random.default_rng(0).normal(size=(84, 12)) / 12).astype(np.float32)
CODE = """
raise SystemExit("this must never run")
SLEWS = True

def default_config():
    return config_dict.create(ctrl_dt=0.02, action_scale=0.3, top=4, dq=0.05,
        command_config=config_dict.create(a=[1, 0.5, 2]))

class Walk:
    def _post_init(self):
        self._pose = jp.array(self._mj_model.keyframe("crouch").qpos[7:])
        self._imu = self._mj_model.site("imu").id
        self.PRM = Motion("walk/data/motion.pkl")

    def reset(self, rng):
        gait_freq = jax.random.uniform(rng, (1,), minval=1, maxval=2)
        phase = jp.array([0, jp.pi])

    def sample_command(self, rng):
        return jp.hstack([forward, sideways, turn, nod])

    def step(self, state, action):
        turned = state.info["imitation_i"] / self.PRM.nb_steps_in_period * 2 * jp.pi
        state.info["imitation_phase"] = jp.array([jp.cos(turned), jp.sin(turned)])
        goal = self._pose + action * self._config.action_scale
        if SLEWS:
            was = state.info["motor_targets"]
            goal = jp.clip(goal, was - self._config.top * self.dt, was + self._config.top * self.dt)
        data = mjx_env.step(self.mjx_model, state.data, goal, self.n_substeps)
        contact = jp.array([touches(data, shape) for shape in self._feet_geom_id])
        moves = jp.linalg.norm(state.info["command"]) > 0.01
        state.info["phase"] = jp.where(moves, state.info["phase"], jp.ones(2) * jp.pi)

    def _get_obs(self, data, info, contact):
        gyro = self.get_gyro(data)
        gyro += jax.random.normal(info["rng"], (3,))
        down = data.site_xmat[self._imu].T @ jp.array([0, 0, -1])
        clock = jp.concatenate([jp.cos(info["phase"]), jp.sin(info["phase"])])
        joints = jp.hstack([data.qpos[7:] - self._pose, data.qvel[6:] * self._config.dq])
        base = jp.hstack([self.get_local_linvel(data), gyro, down, self.get_accelerometer(data)])
        past = jp.hstack([info["last_act"], info["last_last_act"], info["motor_targets"]])
        state = jp.hstack([base, info["command"], joints, past, contact, clock, info["imitation_phase"]])
        return {"state": state, "privileged_state": data.qpos}
"""
CONSTANTS = """
FLAT = ROOT / "xmls" / "flat.xml"
ROUGH = ROOT / "xmls" / "rough.xml"
REAR = ["RR_foot"]
FEET_GEOMS = REAR + ["FL_foot"]

def task_to_xml(task):
    return {"flat_terrain": FLAT, "rough_terrain": ROUGH}[task]
"""


def scene(kp):
    motors = "".join(f'<position joint="{name}" kp="{kp}"/>' for name in JOINTS)
    kinds = {"gyro": "gyro", "velocimeter": "local_linvel", "accelerometer": "accelerometer"}
    sensors = "".join(f'<{kind} site="imu" name="{name}"/>' for kind, name in kinds.items())
    key = f'<key name="crouch" qpos="0 0 0.3 1 0 0 0 {" ".join(map(str, POSTURE))}"/>'
    text = (BUNDLED / "demo.xml").read_text().replace('<site name="imu"/>', '<site name="imu" pos="0.1 0 0.05"/>')
    text = text.replace("<joint axis", '<joint damping="0.7" axis')
    return text.replace("</keyframe>", f"{key}</keyframe><actuator>{motors}</actuator><sensor>{sensors}</sensor>")


@pytest.fixture
def task(tmp_path):
    files = {"joystick.py": CODE, "constants.py": CONSTANTS, "xmls/flat.xml": scene(30), "xmls/rough.xml": scene(30)}
    for name in ("xmls", "data"):
        (tmp_path / name).mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "data/motion.pkl").write_bytes(pickle.dumps({"0_0_0": {"period": 0.25, "fps": 40}}))
    return linear(tmp_path / "run/policy.onnx", WEIGHT), tmp_path / "joystick.py"


def test_observation_and_targets_follow_the_code_with_the_settings_of_the_run(task, tmp_path):
    (tmp_path / "run/config.json").write_text(json.dumps({"ctrl_dt": 0.02, "action_scale": 0.1}))
    policy, random = converted(*task, ROBOT), np.random.default_rng(1)
    about, stepper, actions, target = policy.metadata, Stepper(policy.spec), [np.zeros(12)] * 2, POSTURE
    assert (about.kp, about.kd, about.commands[1].tolist()) == ([30] * 12, [0.7] * 12, [1, 0.5, 2])
    assert about.interface.feet == ["RR_foot", "FL_foot"]
    for step in range(8):
        (speed, gyro, down, accel, command), (position, velocity) = (random.normal(size=n) for n in ((5, 3), (2, 12)))
        command, contact = command * (step != 3), np.array([step % 2, 1])
        gait = 2 * np.pi * 1.5 * step / 50 + np.array([0, np.pi]) if step != 3 else np.full(2, np.pi)
        clocks = np.cos(gait), np.sin(gait), [np.cos(2 * np.pi * step / 10), np.sin(2 * np.pi * step / 10)]
        base = speed + np.cross(gyro, [0.1, 0, 0.05]), gyro, down, accel, command, [0]
        joints = position - POSTURE, 0.05 * velocity, actions[-1], actions[-2], target
        actions.append(np.concatenate([*base, *joints, contact, *clocks]) @ WEIGHT)
        target = (POSTURE + 0.1 * actions[-1]).clip(target - 0.08, target + 0.08)
        observed = stepper.observe(State(speed, gyro, down, position, velocity, accel, contact), command)
        assert stepper.act(policy.decide(observed[None])[0]) == pytest.approx(target, abs=1e-5)


def test_scene_is_asked_for_where_tasks_differ_and_damping_that_the_model_has_is_not_added_to_kd(task, tmp_path):
    (rough := tmp_path / "xmls/rough.xml").write_text(scene(45))
    with pytest.raises(InputError, match=r"flat\.xml, rough\.xml"):
        converted(*task, ROBOT)
    about = converted(task[0], rough, load_robot(rough)).metadata
    assert (about.kp, about.kd) == ([45] * 12, [0] * 12)


def test_policy_that_was_trained_on_an_export_gets_the_robots_gains_and_not_the_scaled_ones(pace, task, tmp_path):
    fit = {"version": 1, "joints": JOINTS, "terms": ["damping", "torque_scale"], "simulation": {"step": 0.005}}
    fit["parameters"] = {"damping": {"value": [0.2] * 12}, "torque_scale": {"value": [0.8] * 12}}
    (tmp_path / "fit.json").write_text(json.dumps(fit))
    joints = {name: {"kp": 25, "kd": 0.5} for name in JOINTS}
    robot = write_yaml(tmp_path / "robot.yaml", {"model": "xmls/flat.xml", "joints": joints})
    assert pace("export", "fit.json", "--robot", robot, "--to", "mjcf", "--out", "xmls/fitted.xml").status == 0
    about = converted(task[0], tmp_path / "xmls/fitted.xml", load_robot(robot)).metadata
    assert (about.kp, about.kd) == ([25] * 12, [0.5] * 12)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("joystick.py", "gyro, down,", "gyro - 1, down,", r"observes self.get_gyro\(data\) - 1,"),
        ("joystick.py", "        down =", "        for _ in 'a': gyro = 2 * gyro\n        down =", "gyro_of_line_"),
        ("joystick.py", "self._pose + action", "data.qpos[7:] + action", "its targets are"),
        ("joystick.py", "jp.ones(2) * jp.pi", "jp.zeros(2)", "its phase is"),
        ("joystick.py", '"state": state', '"state": state / 2', "not a variable named state"),
        ("joystick.py", '"crouch"', '"kneel"', "no keyframe 'kneel'"),
        ("joystick.py", "def step(", "def step((", "not valid Python"),
        ("xmls/flat.xml", '<site name="imu"', '<site name="imu" euler="0 0 1"', "is turned on the base"),
    ],
)
def test_code_that_cannot_be_followed_is_refused_with_the_expression(task, tmp_path, file, old, new, words):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        converted(*task, ROBOT)
