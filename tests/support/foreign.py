"""Other trainers' files, written here."""

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from pace.policy import load_policy
from pace.policy.importers.source import Source
from pace.policy.policy import DEMO_POLICY

JOINTS = [f"{leg}_{part}" for leg in ("FL", "FR", "RL", "RR") for part in ("hip", "thigh", "knee")]
SLICE = "!!python/object/apply:builtins.slice [null, null, null]"


def write_yaml(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None).replace("ALL", SLICE))
    return path


def save_graph(path, nodes, inputs, outputs, weights, metadata=None, **options):
    ends = [
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in each.items()] for each in (inputs, outputs)
    ]
    graph = helper.make_graph(nodes, "net", *ends, [numpy_helper.from_array(v, k) for k, v in weights.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)
    return path


def linear(path, weight, metadata=None, **options):
    """For one robot at a time, as trainers export it."""
    nodes, (inputs, actions) = [helper.make_node("MatMul", ["obs", "w"], ["actions"])], weight.shape
    weights = {"w": weight.astype(np.float32)}
    return save_graph(path, nodes, {"obs": [1, inputs]}, {"actions": [1, actions]}, weights, metadata, **options)


def converted(network, config, robot, joints=None):
    """The policy that an import would write, with no walk."""
    source = Source(network, config)
    description = source.describe(robot, joints, None)
    return source.policy(description, description.applied_to(robot))


def disguised_demo(folder, order):
    """The bundled policy as unitree_rl_lab would have left it, had it trained with the joints in this order."""
    about, model, back = load_policy().metadata, onnx.load(DEMO_POLICY), np.argsort(order)
    columns = np.concatenate([np.arange(12), 12 + back, 24 + back, 36 + back])
    nodes = [
        helper.make_node("Gather", ["obs", "columns"], ["observation"], axis=1),
        *model.graph.node,
        helper.make_node("Gather", ["action", "order"], ["actions"], axis=1),
    ]
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    weights |= {"columns": columns, "order": np.array(order)}
    posture, scale = (np.array(values)[order].tolist() for values in (about.default_posture, about.action_scale))
    terms = "base_lin_vel base_ang_vel projected_gravity velocity_commands joint_pos_rel joint_vel_rel last_action"
    config = {
        "joint_ids_map": [int(each) for each in order],
        "step_dt": 0.02,
        "stiffness": about.kp,
        "damping": about.kd,
        "default_joint_pos": posture,
        "commands": {
            "base_velocity": {"ranges": {"lin_vel_x": [-0.5, 1], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-1, 1]}}
        },
        "actions": {"JointPositionAction": {"scale": scale, "offset": list(posture), "clip": None, "joint_ids": "ALL"}},
        "observations": {name: {"params": {}, "clip": None, "scale": None} for name in terms.split()},
    }
    write_yaml(folder / "params/deploy.yaml", config)
    return save_graph(folder / "exported/policy.onnx", nodes, {"obs": [1, 48]}, {"actions": [1, 12]}, weights), config
