"""The modes of a deployed robot, and the smooth ways between them.

passive ─► stand_up ─► hold ◄─► walk          any of them ─► damping, until a reset
   ▲                    │
   └───── lie_down ◄────┘

A biped leaves walk only once the operator has confirmed that its weight is taken.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pace.core.arrays import Floats
from pace.core.signals import ease
from pace.policy import Policy
from pace.policy.observations import State
from pace.policy.stepper import Stepper
from pace.robot import Robot
from pace.runtime.deployment.sensor_proof import SensorProof
from pace.runtime.ros_control import damping_gain
from pace.task.command_limits import SETTLING

EASING_SPEED = 0.6  # rad/s on average
MIN_MOVE_TIME = 1.0  # s
STIFFENING, RELAXING = 1.0, 1.5  # s
ARMING_STIFFNESS = 1e-3  # of kp: enough to make the controller prove its link and its drives
BLEND_TIME = 0.3  # s in which the policy takes over, or hands back
DUCK, DUCK_TIME = 0.7, 0.1  # of the way to the crouch that a robot drops when its policy fails, and s that it takes
STOPPING_TIME = 1.0  # s of walking on the spot before it does

# What each request may follow.
REQUESTS = {
    "stand_up": ("passive",),
    "walk": ("hold",),
    "hold": ("walk",),
    "lie_down": ("stand_up", "hold", "walk"),
    "confirm_support": ("hold, lie_down or finish, on a biped that walks",),
}

_Steps = Generator[None, None, None]


@dataclass(frozen=True)
class Demand:
    target: Floats
    kp: Floats
    kd: Floats
    observation: NDArray[np.float32]
    action: Floats


class StateMachine:
    """Call `step` once in each of the policy's periods. It starts passive, with no stiffness.

    While there is a `proof`, standing up ends with its sway, over and over until its owner takes the proof away.
    """

    def __init__(self, policy: Policy, robot: Robot, crouch: Floats) -> None:
        about = policy.metadata
        self._policy, self._period = policy, 1 / about.policy_rate
        self._posture, self._crouch = np.array(about.default_posture), crouch
        self._kp, self._kd = np.array(about.kp), np.array(about.kd)
        self._limp_kd = np.array([damping_gain(robot.joint(name)) for name in about.joints])
        self._unit_scale = robot.column("unit_scale", about.joints)
        self.mode = self._goal = "passive"
        self.share = 0.0  # of the targets that is the policy's
        self._base = self._position = crouch  # the targets, apart from the policy's
        self._stiffness, self.stepper = 0.0, Stepper(policy.spec)
        self.proof: SensorProof | None = None
        self.swaying, self.policy_failed = False, False
        self.hurried = False  # a sensor has failed, so the policy is to hand back as soon as it has stopped
        self.supported = True  # it would stay up without the policy
        self._needs_balancing, self._controller_is_stiff, self._commanded = robot.needs_balancing, False, False
        self._script = self._run()

    @property
    def steerable(self) -> bool:
        """As in the trials that found the command's limits, the policy first finds its feet."""
        settled = int(self.stepper.steps) * self._period >= BLEND_TIME + SETTLING
        return self._goal == "walk" and self.share == 1 and settled

    @property
    def awaits_support(self) -> bool:
        """It has been asked to stop, and balances on the spot until its weight is taken."""
        return not self.supported and self._goal != "walk"

    def request(self, name: str) -> bool:
        """Whether it leads anywhere from here. On its way down it cannot be called back."""
        if name == "confirm_support":
            awaited = self.awaits_support
            self.supported |= awaited
            return awaited
        allowed = self.mode in REQUESTS[name] or (name == "walk" and self.awaits_support)
        if not allowed or (self._goal == "passive" and self.mode != "passive"):
            return False
        self._goal = {"stand_up": "hold", "lie_down": "passive"}.get(name, name)
        return True

    def step(self, state: State, command: Floats, controller_is_stiff: bool) -> Demand:
        """The policy runs in every mode, so that the latency is known before it matters."""
        self._position, self._controller_is_stiff = state.position, controller_is_stiff
        self._commanded = bool(command.any())
        next(self._script)
        observation = self.stepper.observe(state, command)
        action = self._policy.decide(observation[None], self.stepper.memory[None])[0]
        self.policy_failed = not np.isfinite(action).all()
        target = self.stepper.act(np.zeros_like(action) if self.policy_failed else action, self.share)
        if self.policy_failed and self.share:
            target = self._base = self._ducked()
        elif self.share < 1:
            target = self._base + self.share * (target - self._base) if self.share else self._base
        kd = self._limp_kd + self._stiffness * (self._kd - self._limp_kd)
        return Demand(target, self._stiffness * self._kp, kd, observation, action)

    def _ducked(self) -> Floats:
        """One step lower. Caught in mid-stride, a robot at its full height tips over its feet."""
        lowered = self._posture + DUCK * (self._crouch - self._posture)
        return np.asarray(self._base + min(self._period / DUCK_TIME, 1) * (lowered - self._base))

    def _run(self) -> _Steps:
        while True:
            self.mode = "passive"
            while self._goal == "passive":
                self._base, self._stiffness = self._position, 0.0
                yield
            self.mode, self._stiffness = "stand_up", ARMING_STIFFNESS
            while not self._controller_is_stiff and self._goal != "passive":
                self._base = self._position
                yield
            if self._goal == "passive":
                continue
            yield from self._ramp("_stiffness", 1, STIFFENING)
            yield from self._move(self._crouch)
            if self._goal != "passive":
                yield from self._move(self._posture)
            while self.proof and self._goal != "passive":
                yield from self._sway(self.proof)
            yield from self._stand()
            self.mode = "lie_down"
            yield from self._move(self._crouch)
            yield from self._ramp("_stiffness", 0, RELAXING)

    def _sway(self, proof: SensorProof) -> _Steps:
        self.swaying = True
        for offset in proof.offsets(self._position):
            if self._goal == "passive":
                break
            self._base = self._posture + offset
            yield
        self.swaying = False
        yield

    def _stand(self) -> _Steps:
        while self._goal != "passive":
            self.mode = "hold"
            yield
            if self._goal == "walk":
                self.mode, self.supported = "walk", not self._needs_balancing
                self.stepper.reset()  # its history and its phase start here, as they did in training
                yield from self._ramp("share", 1, BLEND_TIME)
                while self._goal == "walk" or self._commanded or not self.supported:
                    yield
                for _ in range(round(STOPPING_TIME / self._period)):
                    if not self.hurried:
                        yield
                yield from self._ramp("share", 0, BLEND_TIME)

    def _move(self, goal: Floats) -> _Steps:
        distance = float(np.abs((goal - self._base) / self._unit_scale).max())
        yield from self._ramp("_base", goal, max(distance / EASING_SPEED, MIN_MOVE_TIME))

    def _ramp(self, name: str, goal: Floats | float, duration: float) -> _Steps:
        origin, count = getattr(self, name), max(round(duration / self._period), 1)
        for step in range(1, count):
            setattr(self, name, origin + ease(step / count) * (goal - origin))
            yield
        setattr(self, name, goal)
        yield
