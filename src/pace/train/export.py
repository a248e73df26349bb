"""Turns the actor into `policy.onnx`, with its normaliser inside."""

from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper

from pace.policy.file import INPUT, OUTPUT
from pace.policy.interface import plain_interface
from pace.policy.policy import Metadata, joint_entries
from pace.train.agent import Agent
from pace.train.learner import Learner

OPSET, IR_VERSION = 13, 7  # old enough for any runtime that a robot may have


def export(agent: Agent, metadata: Metadata) -> bytes:
    """The graph is spelled out: torch's exporter takes longer than a minute of training, for six operators."""
    normaliser = agent.actor.obs_normalizer
    weights = {"mean": normaliser.mean, "std": normaliser.std + normaliser.eps}
    steps = [("Sub", ["mean"]), ("Div", ["std"])]
    for number, layer in enumerate(layer for layer in agent.averaged if isinstance(layer, torch.nn.Linear)):
        weights |= {f"weight_{number}": layer.weight.T, f"bias_{number}": layer.bias}
        if number:
            steps.append(("Elu", []))
        steps.append(("Gemm", [f"weight_{number}", f"bias_{number}"]))
    names = [INPUT, *(f"value_{number}" for number in range(len(steps) - 1)), OUTPUT]
    graph = helper.make_graph(
        [helper.make_node(kind, [names[at], *more], [names[at + 1]]) for at, (kind, more) in enumerate(steps)],
        "policy",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["robots", len(weights["mean"])])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["robots", len(metadata.full_interface.acting)])],
        [numpy_helper.from_array(weight.detach().cpu().numpy(), name) for name, weight in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    helper.set_model_props(model, metadata.entries())
    return bytes(model.SerializeToString())


def describe(learner: Learner, embedded: dict[str, Any] | None, training: dict[str, Any]) -> Metadata:
    """`embedded` is the robot's snapshot."""
    robot, environment, fit = learner.setup.robot, learner.environment, next(iter(learner.setup.fits), None)
    interface = environment.interface
    is_plain = interface in (plain_interface(robot.driven, sees_speed) for sees_speed in (True, False))
    (vx, vy, wz), top_speed = learner.scales.commands, environment.curriculum.top_speed
    return Metadata(
        version=1 if is_plain and top_speed == vx else 2,
        interface=None if is_plain else interface,
        command_range=None if top_speed == vx else ((-vx, -vy, -wz), (top_speed, vy, wz)),
        **joint_entries(robot, robot.driven),
        observation=environment.spec.layout,
        action_scale=environment.spec.action_scale.tolist(),
        policy_rate=1 / environment.batch.period,
        servo_rate=fit.simulation.servo_rate if fit else robot.servo_rate,
        command_limits=learner.scales.commands,
        policy_latency=robot.policy_latency,
        firmware=(fit.made_from.get("firmware") if fit else "") or robot.firmware,
        dynamics_sha256=fit.sha256() if fit else None,
        dynamics=fit,
        robot=embedded,
        training=training,
    )
