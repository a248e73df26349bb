"""`Runner`: what a policy remembers from one step to the next."""

import numpy as np
from numpy.typing import NDArray

from pace.arrays import Floats, Ints
from pace.policy.spec import MOST_ACTION, Spec, State


class Runner:
    """A step is `observe`, the network, and then `act`. `robots` is the leading shape of every array."""

    def __init__(self, spec: Spec, robots: tuple[int, ...] = ()) -> None:
        self.spec, self.last_action = spec, np.zeros((*robots, len(spec.posture)))

    def observe(self, state: State, command: Floats) -> NDArray[np.float32]:
        return self.spec.observe(state, command, self.last_action)

    def act(self, action: Floats, share: float = 1.0) -> Floats:
        """The joint targets. While the policy has only a `share` in the robot's, it remembers that of its action."""
        action = action.clip(-MOST_ACTION, MOST_ACTION)
        self.last_action = share * action
        return self.spec.posture + self.spec.action_scale * action

    def reset(self, robots: Ints) -> None:
        self.last_action[robots] = 0
