"""Imports every policy in clones of other trainers' repositories: `make bench-import CLONES=FOLDER`.

FOLDER holds any of the repositories in SOURCES, each with those that docs/benchmarks.md names beside it. Their
TorchScript files are run.
Each policy that imports is then given wrong joint orders, to see how many of them the walk refuses.
"""

import ast
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from figures import DATA, finish, report

from pace.errors import InputError, UnsafeError
from pace.evaluate.importing import import_policy
from pace.evaluate.sim_to_sim import check_sim_to_sim, spelled
from pace.policy.importers.description import Description
from pace.policy.importers.source import Source
from pace.robot import load_robot

ZOO = {"g1": "g1_29dof_rev_1_0", "gr1t1": "GR1T1_lower_limb", "gr1t2": "GR1T2_simple"}
GYM = {"g1": "g1_description/g1_12dof.urdf", "h1": "h1/urdf/h1.urdf", "h1_2": "h1_2/h1_2_12dof.urdf"}


DOUBTS = ("sources_differ", "off_speed", "stands")
PLAYGROUND = {"go1": "go1", "g1": "g1", "t1": "t1", "bh": "berkeley_humanoid", "apollo": "apollo"}


class Case(NamedTuple):
    name: str
    network: Path
    model: Path
    config: Path | None = None
    joints: list[str] | None = None


def rl_sar(clones, scratch):
    for network in sorted((clones / "rl_sar/policy").rglob("*.pt")):
        name = network.relative_to(clones / "rl_sar/policy").parent
        robot = name.parts[0]
        model = next((clones / f"rl_sar_zoo/{robot}_description/urdf").glob(f"{ZOO.get(robot, '*')}.urdf"))
        yield Case(f"rl_sar {name}", network, model)


def unitree_rl(clones, scratch):
    for project in ("unitree_rl_lab", "unitree_rl_mjlab"):
        for network in sorted((clones / project / "deploy/robots/g1").rglob("policy.onnx")):
            yield Case(f"{project} g1/{network.parts[-4]}", network, DATA / "robots/g1_29dof.urdf")


def unitree_rl_gym(clones, scratch):
    for name, model in GYM.items():
        gym = clones / "unitree_rl_gym"
        config = yaml.safe_load((gym / f"deploy/deploy_mujoco/configs/{name}.yaml").read_text())
        model, description = gym / "resources/robots" / model, scratch / f"{name}.yaml"
        description.write_text(yaml.safe_dump(described(config, load_robot(model))))
        yield Case(f"unitree_rl_gym {name}, described", gym / f"deploy/pre_train/{name}/motion.pt", model, description)


def booster_gym(clones, scratch):
    network, models = clones / "booster_gym/deploy/models/T1.pt", clones / "booster_gym/resources/T1"
    yield Case("booster_gym T1, as deployed", network, models / "T1_serial.urdf")
    yield Case("booster_gym T1, as trained", network, models / "T1_locomotion.urdf", models.parents[1] / "envs/T1.yaml")


def playground(clones, scratch):
    package = clones / "mujoco_playground/mujoco_playground"
    for short, name in PLAYGROUND.items():
        network, task = package / f"experimental/sim2sim/onnx/{short}_policy.onnx", package / "_src/locomotion" / name
        scene = task / "xmls/scene_mjx_feetonly_flat_terrain.xml"
        yield Case(f"Playground {name}", network, scene, scene)


def open_duck(clones, scratch):
    scenes = clones / "Open_Duck_Playground/playground/open_duck_mini_v2/xmls"
    for network in sorted((clones / "Open_Duck_Mini").glob("BEST_WALK_ONNX*.onnx")):
        model, config = scenes / "scene_flat_terrain.xml", scenes / "scene_flat_terrain_backlash.xml"
        yield Case(f"Open Duck {network.stem}", network, model, config)


def isaac_sim(clones, scratch):
    """The order of the joints is that in NVIDIA's own controller."""
    example = clones / "IsaacSim-ros_workspaces/jazzy_ws/src/humanoid_locomotion_policy_example/h1_fullbody_controller"
    controller = next(example.rglob("h1_fullbody_controller.py")).read_text()
    joints = ast.literal_eval(re.search(r"self\.joint_names = (\[.*?\])", controller, re.DOTALL)[1])
    network, config = example / "policy/h1_policy.pt", example / "policy/h1_env.yaml"
    yield Case("Isaac Lab H1", network, clones / "mujoco_menagerie/unitree_h1/h1.xml", config, joints)


def isaac_lab_run(clones, scratch):
    """It is read from env.yaml, and compared with the run's deploy.yaml, which also has the order of the joints."""
    network, config = clones / "rl_g1_2026/exported/policy.onnx", clones / "rl_g1_2026/params/env.yaml"
    model = clones / "unitree_rl_gym/resources/robots/g1_description/g1_23dof_rev_1_0.urdf"
    joints = Source(network, None).config.stance(load_robot(model), None).joints
    yield Case("Isaac Lab G1", network, model, config, joints)


SOURCES = {
    "rl_sar": rl_sar,
    "unitree_rl_lab": unitree_rl,
    "unitree_rl_gym/deploy/pre_train": unitree_rl_gym,
    "booster_gym": booster_gym,
    "mujoco_playground": playground,
    "Open_Duck_Playground": open_duck,
    "IsaacSim-ros_workspaces": isaac_sim,
    "rl_g1_2026": isaac_lab_run,
}


def policies(clones, scratch):
    for folder, cases in SOURCES.items():
        if (clones / folder).is_dir():
            yield from cases(clones, scratch)
        else:
            print(f"{folder} is not among the clones")


def described(config, robot):
    return {
        "rate": 1 / (config["simulation_dt"] * config["control_decimation"]),
        "joints": list(robot.driven[: config["num_actions"]]),
        "posture": config["default_angles"],
        "kp": config["kps"],
        "kd": config["kds"],
        "action_scale": config["action_scale"],
        "observation": [
            {"term": "angular_velocity", "scale": config["ang_vel_scale"]},
            {"term": "gravity"},
            {"term": "command", "scale": config["cmd_scale"]},
            {"term": "position", "scale": config["dof_pos_scale"]},
            {"term": "velocity", "scale": config["dof_vel_scale"]},
            {"term": "last_action"},
            {"term": "phase", "period": 0.8},
        ],
    }


def wrong_orders(robot, joints, random):
    """Left and right exchanged, the model's order, the order of their names, and two joints of a leg exchanged."""
    leg = [at for at, name in enumerate(joints) if "left" in name.lower() and "hip" in name.lower()] or [0, 1, 2]
    swapped, (one, other) = list(joints), random.choice(leg, 2, replace=False)
    swapped[one], swapped[other] = swapped[other], swapped[one]
    orders = [[robot.joint(name).mirror or name for name in joints], sorted(joints, key=robot.driven.index)]
    return [order for order in dict.fromkeys(map(tuple, [*orders, sorted(joints), swapped])) if list(order) != joints]


def is_refused(source, description, order, robot):
    names = dict(zip(description.acting, order, strict=True))
    renamed = re.sub(r'"(\w+)"', lambda word: f'"{names.get(word[1], word[1])}"', description.model_dump_json())
    wrong = Description(**json.loads(renamed))
    try:
        posed = wrong.applied_to(robot)
        return bool(check_sim_to_sim(source.policy(wrong, posed), None, posed).failure)
    except InputError:
        return True


def main(clones):
    walking, refused = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        for name, network, model, config, joints in policies(clones, Path(scratch)):
            try:
                robot = load_robot(model)
                out = Path(scratch) / f"{walking}.onnx"
                imported = import_policy(network, robot, out, config=config, joints=joints)
            except (InputError, UnsafeError) as error:
                print(f"{name:45} {str(error).replace(str(clones), '')[:230]}", flush=True)
                continue
            source = Source(network, config)
            description = source.describe(robot, joints, None)
            orders = wrong_orders(robot, description.acting, np.random.default_rng(0))
            caught = [is_refused(source, description, order, robot) for order in orders]
            walked, doubts = imported.walked, [notice for notice in imported.warnings if notice.code in DOUBTS]
            figures = ", ".join(f"{spelled(walked.commands[at])} → {spelled(walked.reached[at])}" for at in (1, 3, 5))
            print(f"{name:45} {figures}; refuses {sum(caught)} of {len(caught)} wrong orders", flush=True)
            print(*(f"{'':45} {notice.message.replace(str(clones), '')}\n" for notice in doubts), sep="", end="")
            walking, refused = walking + 1, refused + caught
    report("policies that walk", walking)
    report(f"wrong orders that are refused, of {len(refused)}", sum(refused), len(refused), at_most=False)
    finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
