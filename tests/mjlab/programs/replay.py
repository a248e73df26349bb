"""Runs under mjlab: replays targets on fixed-base robots that have exported actuators, all in one scene.

Usage: replay.py JOB.json OUT.npz. Environment 0 plays the targets through. Environment 1 is reset on the way, and
plays them again from their start. Without `events` it writes the bias and steps the simulation by itself.
"""

import json
import runpy
import sys
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import torch
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from mjlab.envs.mdp.actions import JointPositionActionCfg
from mjlab.managers import EventTermCfg
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg
from plain_model import without_meshes


def fixed_base(path):
    spec = without_meshes(path)
    for joint in [each for each in spec.joints if each.type == mujoco.mjtJoint.mjJNT_FREE]:
        spec.delete(joint)
    return spec


def place(env, env_ids):
    for robot in env.scene.entities.values():
        angle = torch.tensor(job["start"]) - robot.data.encoder_bias[env_ids]
        robot.write_joint_state_to_sim(angle, torch.zeros_like(angle), env_ids=env_ids)


job = json.loads(Path(sys.argv[1]).read_text())
modules = {name: runpy.run_path(path) for name, path in job["modules"].items()}
(step,) = {job.get("step", module["SIM_DT"]) for module in modules.values()}
events = {"place": EventTermCfg(mode="reset", func=place)}
if job["events"]:
    events |= {f"{key}_{name}": event for name, module in modules.items() for key, event in module["EVENTS"].items()}
robots = {
    name: EntityCfg(
        spec_fn=partial(fixed_base, job["model"]), articulation=EntityArticulationInfoCfg(module["ACTUATORS"])
    )
    for name, module in modules.items()
}
cfg = ManagerBasedRlEnvCfg(
    scene=SceneCfg(num_envs=2, entities=robots),
    sim=SimulationCfg(
        njmax=300, mujoco=MujocoCfg(timestep=step, integrator=job["integrator"], disableflags=("contact",))
    ),
    actions={
        name: JointPositionActionCfg(entity_name=name, actuator_names=(".*",), use_default_offset=False)
        for name in robots
    },
    events=events,
    decimation=1,
)
env = ManagerBasedRlEnv(cfg, "cpu")
for name, robot in env.scene.entities.items():
    assert list(robot.joint_names) == job["joints"]
    if not job["events"]:
        robot.data.encoder_bias[:] = torch.tensor([modules[name]["ENCODER_BIAS"][each] for each in robot.joint_names])

target, readings = torch.tensor(job["target"]), {name: [] for name in robots}
env.reset()
for k in range(len(target)):
    if k == job["reset_at"]:
        env.reset(env_ids=torch.tensor([1]))
    for name, robot in env.scene.entities.items():
        readings[name].append(robot.data.joint_pos_biased.numpy().copy())
    now = target[[k, k if k < job["reset_at"] else k - job["reset_at"]]]
    if job["events"]:
        env.step(now.repeat(1, len(robots)))
    else:
        for robot in env.scene.entities.values():
            robot.set_joint_position_target(now - robot.data.encoder_bias)
            robot.write_data_to_sim()
        env.sim.step()
np.savez(sys.argv[2], **{name: np.swapaxes(each, 0, 1) for name, each in readings.items()})
