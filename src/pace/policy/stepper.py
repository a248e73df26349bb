"""`Stepper`: what a policy remembers from one step to the next."""

from types import EllipsisType

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints
from pace.policy.observations import State
from pace.policy.spec import Spec


class Stepper:
    """A step is `observe`, the network, and then `act`. `batch_shape` is the leading shape of every array."""

    def __init__(self, spec: Spec, batch_shape: tuple[int, ...] = ()) -> None:
        self.spec, self.last_action = spec, np.zeros((*batch_shape, len(spec.interface.acting)))
        self.steps = np.zeros(batch_shape, dtype=int)  # since the start
        self.frames = np.zeros((*batch_shape, spec.depth, spec.frame_size), np.float32)  # newest first
        self.memory = np.zeros((*batch_shape, spec.memory), np.float32)  # a recurrent network's, for `Policy.decide`
        self._keeps_targets = spec.interface.action.is_filtered or spec.interface.observes("last_target")
        self._from_posture, self._share = np.zeros((*batch_shape, len(spec.posture))), 1.0  # of the last targets

    def observe(self, state: State, command: Floats) -> NDArray[np.float32]:
        spec = self.spec
        last = (spec.posture + self._share * self._from_posture)[..., spec.acting] if self._keeps_targets else None
        self.frames[..., 0, :] = spec.frame(state, command, self.last_action, self.steps * spec.period, last)
        if spec.depth > 1 and spec.interface.history.start == "first":
            np.copyto(self.frames, self.frames[..., :1, :], where=(self.steps == 0)[..., None, None])
        return self.frames.reshape(*self.steps.shape, -1)[..., spec.order].copy()

    def act(self, action: Floats, share: float = 1.0) -> Floats:
        """The joint targets. While the policy has only a `share` in the robot's, it remembers that of its action."""
        if ends := self.spec.interface.action.clip:
            action = action.clip(*ends)
        self.last_action = share * action
        self.frames[..., 1:, :] = self.frames[..., :-1, :]
        self.steps += 1
        targets = self.spec.targets(action)
        if self._keeps_targets:
            targets = self.spec.filtered(targets, self.spec.posture + self._from_posture)
            self._from_posture, self._share = targets - self.spec.posture, share
        return targets

    def reset(self, envs: Ints | EllipsisType = ...) -> None:
        for array in (self.last_action, self.steps, self.frames, self.memory, self._from_posture):
            array[envs] = 0
