"""Runs under mjlab: trains a Go2 with exported actuators for two iterations of mjlab's flat velocity task.

Usage: train.py MODULE MODEL POSTURE_JSON FOLDER. mjlab's runner leaves its ONNX in the folder, under the folder's name.
"""

import json
import runpy
import sys
from dataclasses import asdict
from pathlib import Path

import mujoco
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv
from mjlab.rl import RslRlVecEnvWrapper
from mjlab.tasks.registry import load_env_cfg, load_rl_cfg, load_runner_cls
from mjlab.utils.os import dump_yaml
from plain_model import without_meshes

TASK = "Mjlab-Velocity-Flat-Unitree-Go1"
module_path, model_path, posture, folder = sys.argv[1:]


def go2():
    """With the names and sensors that the task expects of a Go1."""
    spec, sensor, site = without_meshes(model_path), mujoco.mjtSensor, mujoco.mjtObj.mjOBJ_SITE
    spec.body("base").name = "trunk"
    for leg in ("FL", "FR", "RL", "RR"):
        foot = spec.geom(leg)
        foot.name = f"{leg}_foot_collision"
        foot.parent.add_site(name=leg, pos=foot.pos)
    spec.add_sensor(name="imu_lin_vel", type=sensor.mjSENS_VELOCIMETER, objtype=site, objname="imu")
    spec.add_sensor(name="imu_ang_vel", type=sensor.mjSENS_GYRO, objtype=site, objname="imu")
    spec.add_sensor(
        name="root_angmom", type=sensor.mjSENS_SUBTREEANGMOM, objtype=mujoco.mjtObj.mjOBJ_BODY, objname="trunk"
    )
    return spec


module, cfg, agent = runpy.run_path(module_path), load_env_cfg(TASK), load_rl_cfg(TASK)
cfg.scene.entities["robot"] = EntityCfg(
    spec_fn=go2,
    init_state=EntityCfg.InitialStateCfg(pos=(0, 0, 0.3), joint_pos=json.loads(posture)),
    articulation=EntityArticulationInfoCfg(module["ACTUATORS"]),
)
cfg.events |= module["EVENTS"]
cfg.sim.mujoco.timestep, cfg.decimation = module["SIM_DT"], round(0.02 / module["SIM_DT"])
cfg.actions["joint_pos"].scale, cfg.scene.num_envs, cfg.seed, agent.logger = 0.25, 8, 0, "tensorboard"
for name, settings in (("env", cfg), ("agent", agent)):  # as mjlab's own script leaves them
    dump_yaml(Path(folder, "params", f"{name}.yaml"), asdict(settings))
env = RslRlVecEnvWrapper(ManagerBasedRlEnv(cfg, "cpu"), clip_actions=agent.clip_actions)
runner = load_runner_cls(TASK)(env, asdict(agent), folder, "cpu")
runner.learn(2)
