"""What a policy observes, and what its action means, as arrays. Training, play and deployment all go by this."""

from collections.abc import Sequence
from typing import Any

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
        def columns(names: Sequence[str], among: Sequence[str] = joints) -> Ints | slice:
            return sliced(np.array([among.index(name) for name in names]))

        def columns_of(term: TermLayout) -> Ints | slice:
            if term.term in OF_JOINTS:
                return columns(term.joints or interface.joints)
            return columns(term.feet, interface.feet) if term.feet else slice(None)

        self.interface, self.posture, self.action_scale = interface, posture, action_scale
        self.layout, self.period, self.memory = interface.layout, period, memory
        self._columns = list(map(columns_of, interface.observation))
        self.acting, offset = columns(interface.acting), interface.action.offset
        self._offset = posture[self.acting] if offset is None else np.array(offset)
        self.frame_size = sum(map(interface.size, interface.observation))
        self.depth = 1 + max(max(interface.steps(term)) for term in interface.observation)
        self.order = sliced(self._order())  # where each input is, in the last `depth` frames, newest first

    def frame(
        self, state: State, command: Floats, last_action: Floats, time: Floats, last_target: Floats | None = None
    ) -> NDArray[np.float32]:
        """One reading of every term, as `(..., frame_size)`. `time` is the seconds since the policy started."""
        known: dict[str, Any] = vars(state) | {
            "position": state.position - self.posture,
            "absolute_position": state.position,
            "command": command,
            "last_action": last_action,
            "last_target": last_target,
        }
        parts = []
        for term, columns in zip(self.interface.observation, self._columns, strict=True):
            if term.term in OBSERVATIONS:
                known[term.term] = OBSERVATIONS[term.term](state, command)
            part = known[term.term] if term.term in known else _unsensed(term, command, time)
            if term.at:
                part = part + np.cross(state.angular_velocity, term.at)
            parts.append(_scaled(term, part[..., columns]))
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def targets(self, action: Floats) -> Floats:
        """Of every joint, for an action that is clipped already, and ahead of any filter."""
        acted = self._offset + self.action_scale[self.acting] * action
        targets = np.tile(self.posture, (*action.shape[:-1], 1))
        targets[..., self.acting] = acted.clip(*ends) if (ends := self.interface.action.target_clip) else acted
        return targets

    def filtered(self, targets: Floats, before: Floats) -> Floats:
        """What is sent in place of `targets`, a step after `before` was."""
        action = self.interface.action
        most = (action.max_target_speed or np.inf) * self.period
        return np.asarray(before + ((1 - (action.smoothing or 0)) * (targets - before)).clip(-most, most))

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
    angle = np.asarray(2 * np.pi * time / term.period)[..., None] + 2 * np.pi * np.array(term.offsets or [0])
    moving = np.linalg.norm(command, axis=-1, keepdims=True) >= (term.zero_below or 0)
    if term.at_rest is not None:
        angle = np.where(moving, angle, 2 * np.pi * term.at_rest)
    waves = (np.cos(angle), np.sin(angle)) if term.cosine_first else (np.sin(angle), np.cos(angle))
    return np.asarray(np.concatenate(waves, axis=-1) * (moving | (term.at_rest is not None)))


def _scaled(term: TermLayout, part: Floats) -> Floats:
    if term.clip and not term.scale_first:
        part = part.clip(*term.clip)
    if term.scale != 1:
        part = part * term.scale
    return part.clip(*term.clip) if term.clip and term.scale_first else part
