"""What a policy observes, and what its action means, as arrays. Training, play and deployment all go by this."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats, Ints, sliced
from pace.policy.layout import Layout, TermLayout
from pace.policy.observations import OBSERVATIONS, OF_JOINTS, State


class Spec:
    """`joints` are all that the robot drives. `posture` and `action_scale` follow them, as states and targets do.

    `period` is the seconds of one step, and `memory` the size of a recurrent network's state.
    """

    def __init__(
        self,
        interface: Layout,
        joints: Sequence[str],
        posture: Floats,
        action_scale: Floats,
        period: float,
        memory: int = 0,
    ) -> None:
        def columns(names: Sequence[str]) -> Ints | slice:
            return sliced(np.array([joints.index(name) for name in names]))

        self.interface, self.posture, self.action_scale = interface, posture, action_scale
        self.layout, self.period, self.memory = interface.layout, period, memory
        self._columns = [columns(term.joints or interface.joints) for term in interface.observation]
        self._acting, offset = columns(interface.acting), interface.action.offset
        self._offset = posture[self._acting] if offset is None else np.array(offset)
        self.frame_size = sum(map(interface.size, interface.observation))
        self.depth = 1 + max(max(interface.steps(term)) for term in interface.observation)
        self.order = sliced(self._order())  # where each input is, in the last `depth` frames, newest first

    def frame(self, state: State, command: Floats, last_action: Floats, time: Floats) -> NDArray[np.float32]:
        """One reading of every term, as `(..., frame_size)`. `time` is the seconds since the policy started."""
        known = vars(state) | {
            "position": state.position - self.posture,
            "absolute_position": state.position,
            "command": command,
            "last_action": last_action,
        }
        parts = []
        for term, columns in zip(self.interface.observation, self._columns, strict=True):
            if term.term in OBSERVATIONS:
                known[term.term] = OBSERVATIONS[term.term](state, command)
            part = known[term.term] if term.term in known else _unsensed(term, command, time)
            parts.append(_scaled(term, part[..., columns] if term.term in OF_JOINTS else part))
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def targets(self, action: Floats) -> Floats:
        """Of every joint, for an action that is clipped already."""
        acted = self._offset + self.action_scale[self._acting] * action
        targets = np.tile(self.posture, (*action.shape[:-1], 1))
        targets[..., self._acting] = acted.clip(*ends) if (ends := self.interface.action.target_clip) else acted
        return targets

    def _order(self) -> Ints:
        interface, first, blocks = self.interface, 0, []
        for term in interface.observation:
            own = first + np.arange(interface.size(term))
            blocks.append(np.array(interface.steps(term))[:, None] * self.frame_size + own)
            first += len(own)
        if interface.history.by == "frame":
            return np.hstack(blocks).ravel()
        return np.concatenate([block.ravel() for block in blocks])


def trained_commands(limits: Sequence[float], ends: Sequence[Sequence[float]] | None) -> Floats:
    """The least and the most vx, vy and wz, as `(2, 3)`, from a file's `command_limits` and `command_range`."""
    return np.array(ends or np.outer([-1, 1], limits))


def _unsensed(term: TermLayout, command: Floats, time: Floats) -> Floats:
    if term.period is None:
        return np.zeros((*command.shape[:-1], term.size or 0))
    angle = 2 * np.pi * time / term.period
    moving = np.linalg.norm(command, axis=-1, keepdims=True) >= (term.zero_below or 0)
    return np.asarray(np.stack([np.sin(angle), np.cos(angle)], axis=-1) * moving)


def _scaled(term: TermLayout, part: Floats) -> Floats:
    if term.clip and not term.scale_first:
        part = part.clip(*term.clip)
    if term.scale != 1:
        part = part * term.scale
    return part.clip(*term.clip) if term.clip and term.scale_first else part
