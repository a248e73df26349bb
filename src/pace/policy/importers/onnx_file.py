"""Another trainer's ONNX, given the input and the output that a policy.onnx has."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from pace.core.files import require_file
from pace.errors import InputError, listing
from pace.policy.file import INPUT, MAX_BYTES, OUTPUT
from pace.policy.interface import Interface
from pace.policy.network import Network

ROBOTS = "robots"


def read_onnx(path: Path) -> onnx.ModelProto:
    """With the weights that may lie beside it, as NAME.onnx.data."""
    require_file(path, MAX_BYTES)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own
        raise InputError(f"{path} is damaged, or is neither ONNX nor TorchScript; export the policy again") from error
    if not model.graph.input or not model.graph.output:
        raise InputError(f"{path} holds no network; export the policy again")
    return model


def entries_of(model: onnx.ModelProto) -> dict[str, str]:
    return {metadata_prop.key: metadata_prop.value for metadata_prop in model.metadata_props}


def weight_files(model: onnx.ModelProto, path: Path) -> list[Path]:
    places = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    return sorted({path.parent / place.value for place in places if place.key == "location"})


def load_weights(model: onnx.ModelProto, path: Path) -> None:
    for file in weight_files(model, path):
        if not file.is_file():
            raise InputError(f"{path} keeps its weights in {file.name}; copy that file too, beside it")
        require_file(file, MAX_BYTES)
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"the weights of {path} cannot be read ({error}); export the policy again") from error


def as_policy(model: onnx.ModelProto, interface: Interface, entries: Mapping[str, str], path: Path) -> bytes:
    """It takes many robots at once if its graph allows that, and otherwise one."""
    _require_sizes(model, interface, path)
    one, many = (_wrapped(model, interface, robots, entries) for robots in (1, ROBOTS))
    observations = np.random.default_rng(0).normal(size=(3, interface.inputs)).astype(np.float32)
    try:
        actions = Network(one)(observations)
    except ImportError:
        raise
    except Exception as error:  # onnxruntime has an exception for each of its status codes
        raise InputError(f"{path} does not run on {interface.inputs} inputs: {str(error)[:300]}") from error
    if actions.shape != (3, len(interface.acting)) or not np.isfinite(actions).all():
        raise InputError(f"{path} does not give {len(interface.acting)} finite actions; export the policy again")
    try:
        onnx.checker.check_model(one, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise InputError(f"{path} is not valid ONNX ({str(error)[:200]}); export the policy again") from error
    try:
        onnx.checker.check_model(many, full_check=True)
        together = Network(many)(observations)
    except Exception:  # the graph reshapes to one robot
        return one
    agree = together.shape == actions.shape and np.allclose(together, actions, rtol=1e-3, atol=1e-4)
    return many if agree and len(_inputs(model)) == 1 else one


def has_normaliser(content: bytes) -> bool:
    """Whether anything shifts or scales the observation ahead of the first layer."""
    kinds = (node.op_type for node in onnx.load_from_string(content).graph.node)
    ahead = takewhile(lambda kind: kind not in ("Gemm", "MatMul", "LSTM", "GRU", "Conv"), kinds)
    return not {"Sub", "Div", "Mul", "BatchNormalization", "LayerNormalization"}.isdisjoint(ahead)


def wrong_size(path: Path, takes: str, interface: Interface) -> InputError:
    sizes = " + ".join(f"{name} {size}" for name, size in interface.layout)
    return InputError(
        f"{path} {takes}, and its config adds up to {interface.inputs} ({sizes}); "
        "check that the two belong together, and the length of the history"
    )


def _inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [graph_input for graph_input in model.graph.input if graph_input.name not in weights]


def _shape(end: onnx.ValueInfoProto) -> list[int]:
    """With 0 for a size that is left open."""
    return [dimension.dim_value for dimension in end.type.tensor_type.shape.dim]


def _require_sizes(model: onnx.ModelProto, interface: Interface, path: Path) -> None:
    inputs, outputs = _inputs(model), model.graph.output
    if not inputs or [_shape(graph_input) for graph_input in inputs[1:]] != [
        _shape(output) for output in outputs[1 : len(inputs)]
    ]:
        names = listing(graph_input.name for graph_input in inputs)
        raise InputError(f"{path} has the inputs {names}; PACE gives one observation, and a recurrent network's state")
    takes, gives = _shape(inputs[0]), _shape(outputs[0])
    if len(takes) != 2:
        raise InputError(f"{path} takes an array of shape {takes}; export it with one row of inputs for each robot")
    if takes[1] not in (0, interface.inputs):
        raise wrong_size(path, f"takes {takes[1]} inputs", interface)
    if gives and gives[-1] not in (0, count := len(interface.acting)):
        raise InputError(
            f"{path} gives {gives[-1]} actions, and its config has {count}; check that they belong together"
        )


def _wrapped(model: onnx.ModelProto, interface: Interface, robots: int | str, entries: Mapping[str, str]) -> bytes:
    model = compose.add_prefix(model, "network/")
    graph, (observation, *states) = model.graph, _inputs(model)
    action, *next_states = graph.output[: 1 + len(states)]
    graph.node.insert(
        0, helper.make_node("Cast", [INPUT], [observation.name], to=observation.type.tensor_type.elem_type)
    )
    graph.node.append(helper.make_node("Cast", [action.name], [OUTPUT], to=TensorProto.FLOAT))
    inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [robots, interface.inputs]), *states]
    outputs = [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [robots, len(interface.acting)]), *next_states]
    model.graph.CopyFrom(
        helper.make_graph(
            graph.node, "policy", inputs, outputs, graph.initializer, sparse_initializer=graph.sparse_initializer
        )
    )
    model.ir_version = max(model.ir_version, 4)  # before that, weights had to be inputs too
    helper.set_model_props(model, dict(entries))
    return bytes(model.SerializeToString())
