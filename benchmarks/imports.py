"""Imports every policy in clones of other trainers' repositories: `make bench-import CLONES=FOLDER`.

FOLDER holds rl_sar, rl_sar_zoo, unitree_rl_lab, unitree_rl_mjlab and unitree_rl_gym. Their TorchScript files are run.
Each policy that imports is then given wrong joint orders, to see how many of them the walk refuses.
"""

import sys
import tempfile
from pathlib import Path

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


def policies(clones, scratch):
    """Each one's name, network, model and config."""
    for network in sorted((clones / "rl_sar/policy").rglob("*.pt")):
        name = network.relative_to(clones / "rl_sar/policy").parent
        robot = name.parts[0]
        model = next((clones / f"rl_sar_zoo/{robot}_description/urdf").glob(f"{ZOO.get(robot, '*')}.urdf"))
        yield f"rl_sar {name}", network, model, None
    for project in ("unitree_rl_lab", "unitree_rl_mjlab"):
        for network in sorted((clones / project / "deploy/robots/g1").rglob("policy.onnx")):
            yield f"{project} g1/{network.parts[-4]}", network, DATA / "robots/g1_29dof.urdf", None
    for name, model in GYM.items():
        gym = clones / "unitree_rl_gym"
        config = yaml.safe_load((gym / f"deploy/deploy_mujoco/configs/{name}.yaml").read_text())
        model, description = gym / "resources/robots" / model, scratch / f"{name}.yaml"
        description.write_text(yaml.safe_dump(described(config, load_robot(model))))
        yield f"unitree_rl_gym {name}, described", gym / f"deploy/pre_train/{name}/motion.pt", model, description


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
    leg = [at for at, name in enumerate(joints) if "left" in name and "hip" in name] or [0, 1, 2]
    swapped, (one, other) = list(joints), random.choice(leg, 2, replace=False)
    swapped[one], swapped[other] = swapped[other], swapped[one]
    orders = [[robot.joint(name).mirror or name for name in joints], sorted(joints, key=robot.driven.index)]
    return [order for order in dict.fromkeys(map(tuple, [*orders, sorted(joints), swapped])) if list(order) != joints]


def is_refused(source, description, order, robot):
    wrong = Description(**description.model_dump() | {"joints": list(order)})
    try:
        posed = wrong.applied_to(robot)
        return bool(check_sim_to_sim(source.policy(wrong, posed), None, posed).failure)
    except InputError:
        return True


def main(clones):
    walking, refused = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        for name, network, model, config in policies(clones, Path(scratch)):
            try:
                robot = load_robot(model)
                walked = import_policy(network, robot, Path(scratch) / f"{walking}.onnx", config=config).walked
            except (InputError, UnsafeError) as error:
                print(f"{name:45} {str(error).replace(str(clones), '')[:230]}", flush=True)
                continue
            source = Source(network, config)
            description = source.describe(robot, None, None)
            orders = wrong_orders(robot, description.joints, np.random.default_rng(0))
            caught = [is_refused(source, description, order, robot) for order in orders]
            figures = ", ".join(f"{spelled(walked.commands[at])} → {spelled(walked.reached[at])}" for at in (1, 3, 5))
            print(f"{name:45} {figures}; refuses {sum(caught)} of {len(caught)} wrong orders", flush=True)
            walking, refused = walking + 1, refused + caught
    report("policies that walk", walking)
    report(f"wrong orders that are refused, of {len(refused)}", sum(refused), len(refused), at_most=False)
    finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
