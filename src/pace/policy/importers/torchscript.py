"""TorchScript to ONNX. Loading such a file runs the program in it."""

import logging
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from pace.core.files import require_file
from pace.errors import InputError
from pace.policy.file import MAX_BYTES
from pace.policy.importers.onnx_file import wrong_size
from pace.policy.interface import Interface
from pace.policy.network import Network

TRUST = "TorchScript is a program, and the import runs it; import only a file that you would run"
CHECKED_STEPS = 24


def is_torchscript(path: Path) -> bool:
    require_file(path, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            scripted = any(name.endswith("/constants.pkl") for name in archive.namelist())
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged; copy it again") from error
    if not scripted:
        raise InputError(f"{path} holds no network that runs: it may be a checkpoint. Give the trainer's export")
    return True


def convert(path: Path, interface: Interface) -> onnx.ModelProto:
    """A recurrent network keeps its state in buffers, which become inputs and outputs that start at zero."""
    if not (find_spec("torch") and find_spec("onnxscript")):
        raise InputError("TorchScript needs torch; install it with `pip install '.[torchscript]'` in PACE's folder")
    import torch

    random = np.random.default_rng(0)
    sizes = np.geomspace(0.05, 3, CHECKED_STEPS)[:, None, None]
    observations = (sizes * random.normal(size=(CHECKED_STEPS, 1, interface.inputs))).astype(np.float32)
    with _quiet(), torch.no_grad(), torch.backends.mkldnn.flags(enabled=False), torch.jit.optimized_execution(False):
        module = _load(path)
        states = _states(module, torch.from_numpy(observations[0]), path, interface)
        expected = np.array(
            [_action(module(torch.from_numpy(observation))).numpy().copy() for observation in observations]
        )
        try:
            model = _export(module, states, interface.inputs)
            network = Network(model.SerializeToString())
            memory = np.zeros((1, network.memory), np.float32)
            actions = np.array([network(observation, memory) for observation in observations])
        except ImportError:
            raise
        except Exception as error:  # of torch, its exporter or onnxruntime
            raise InputError(f"{path} cannot be converted ({_last_line(error)}); export it as ONNX") from error
    if actions.shape != expected.shape or not np.allclose(actions, expected, rtol=1e-3, atol=1e-3):
        raise InputError(
            f"{path} gives other actions once converted: it may be random, branch on its input or keep a hidden "
            "state. Export the deterministic actor as ONNX"
        )
    return model


def _load(path: Path) -> Any:
    import torch

    try:
        module = torch.jit.load(path, map_location="cpu").eval()
    except Exception as error:
        raise InputError(f"{path} is damaged ({_last_line(error)}); copy or export it again") from error
    for weight in module.parameters():
        weight.requires_grad_(False)
    return module


def _states(module: Any, observation: Any, path: Path, interface: Interface) -> list[str]:
    """The names of the buffers that a step changes. They are left at zero."""
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    try:
        _action(module(observation)).numpy()
    except Exception as error:
        raise wrong_size(path, f"fails on its inputs ({_last_line(error)})", interface) from error
    changed = {name: buffer for name, buffer in module.named_buffers() if not buffer.equal(before[name])}
    for buffer in changed.values():
        buffer.zero_()
    return list(changed)


def _action(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) else output


def _export(module: Any, states: list[str], inputs: int) -> onnx.ModelProto:
    """The exporter takes no TorchScript, so the operators that one step runs are recorded first."""
    from operator import attrgetter

    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    def step(observation: Any, *values: Any) -> tuple[Any, ...]:
        for name, value in zip(states, values, strict=True):
            owner, _, attribute = name.rpartition(".")
            setattr(attrgetter(owner)(module) if owner else module, attribute, value.clone())
        return _action(module(observation.clone())), *(attrgetter(name)(module) for name in states)

    example = torch.zeros(1, inputs), *(torch.zeros_like(attrgetter(name)(module)) for name in states)
    recorded = make_fx(torch.func.functionalize(make_fx(step)(*example)))(*example)
    model: onnx.ModelProto = torch.onnx.export(recorded, example, dynamo=True, verbose=False).model_proto
    for node in model.graph.node:  # they hold stack traces, with this computer's paths
        del node.metadata_props[:]
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    with warnings.catch_warnings(action="ignore"):
        logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)


def _last_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1][:200]
