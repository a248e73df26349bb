"""`Network`: an ONNX graph from observations to actions.

Its first input is the observation, and its first output the action. A recurrent one has more: each further output is
the next step's value of the input in the same place.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats


class Network:
    """It raises whatever onnxruntime does, which has an exception for each of its status codes."""

    def __init__(self, content: bytes) -> None:
        import onnxruntime

        # For a program that imported onnxruntime before PACE, and for Windows builds that ignore the environment.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.entries: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.inputs, self.outputs = (
            {end.name: end.shape for end in ends} for ends in (self._session.get_inputs(), self._session.get_outputs())
        )
        (self._observation, shape), *states = self.inputs.items()
        self._takes_many = not states and shape[0] != 1
        self._states = {name: [size if isinstance(size, int) else 1 for size in shape] for name, shape in states}
        self._edges = np.cumsum([0, *map(math.prod, self._states.values())])
        self.memory = int(self._edges[-1])

    def __call__(self, observation: NDArray[np.float32], memory: NDArray[np.float32] | None = None) -> Floats:
        """The action for `(robots, inputs)`. `memory` is `(robots, self.memory)`, and is brought up to date."""
        if self._takes_many:
            return np.asarray(self._session.run(None, {self._observation: observation})[0], dtype=float)
        memory = np.zeros((len(observation), self.memory), np.float32) if memory is None else memory
        return np.array([self._step(*row) for row in zip(observation, memory, strict=True)], dtype=float)

    def _step(self, observation: NDArray[np.float32], memory: NDArray[np.float32]) -> NDArray[np.float32]:
        parts = np.split(memory, self._edges[1:])[:-1]
        states = {name: part.reshape(shape) for (name, shape), part in zip(self._states.items(), parts, strict=True)}
        action, *after = self._session.run(None, {self._observation: observation[None], **states})
        for part, value in zip(parts, after, strict=True):
            part[:] = value.ravel()
        return np.asarray(action[0])
