"""`Runner`: a policy for a control loop of the user's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pace.actuator.servo import protect
from pace.core.arrays import Floats
from pace.errors import InputError, UnsafeError, listing, suggestion
from pace.policy.essentials import read_essentials
from pace.policy.file import policy_file
from pace.policy.readings import Sensed, StateReader, checked
from pace.policy.stepper import Stepper


class Runner:
    """Turns readings into joint targets, with only NumPy and onnxruntime imported. None of a deployment's guards run.

    Args:
        policy: A `policy.onnx`, the folder of a training, or "demo" or "agile".
        joints: The policy's joints, in the order of your own arrays. By default in the policy's order.
        imu_rpy: The IMU's roll, pitch and yaw on the base, in rad. By default `ros.imu_rpy` of the robot file that the
            policy was made with, or else zero.

    Attributes:
        joints: The names that every array follows.
        posture: Where the joints must be before the first step, in rad.
        kp: The gain that each drive must run, in N m/rad.
        kd: Likewise, in N m s/rad.
        effort_limit: N m.
        rate: Steps in a second.
        latency: The seconds from a reading to its targets that the policy was made for.
        commands: The least and the most vx, vy and wz that it was trained on, as `(2, 3)`.
        sensors: The fields that a reading must have.
        feet: The names that its `contact` must have.

    Raises:
        InputError: The file cannot be used, or `joints` are not the policy's.
    """

    def __init__(
        self, policy: str | Path, joints: Sequence[str] | None = None, *, imu_rpy: ArrayLike | None = None
    ) -> None:
        self._policy = own = read_essentials(policy_file(policy))
        self.joints = list(own.joints if joints is None else joints)
        _require_same_joints(self.joints, own.joints)
        self._to_user = np.array([own.joints.index(name) for name in self.joints])
        self._to_policy = np.argsort(self._to_user)
        self.posture, self.kp, self.kd, self.effort_limit = (
            values[self._to_user] for values in (own.spec.posture, own.kp, own.kd, own.limits.effort)
        )
        self.rate, self.latency, self.commands = own.rate, own.latency, own.commands.copy()
        mounting = (own.imu_rpy or (0, 0, 0)) if imu_rpy is None else imu_rpy
        self._read = StateReader(own.spec.interface, self._to_policy, mounting)
        self.sensors, self.feet = tuple(self._read.sensors), own.spec.interface.feet
        self._stepper = Stepper(own.spec)
        self.reset()

    def step(self, reading: Sensed, command: ArrayLike) -> Floats:
        """The targets for the next `1 / rate` seconds, protected at the joints' limits.

        Args:
            reading: A `pace.runtime.Reading`, or any object with the fields in `sensors`.
            command: vx and vy in m/s, and wz in rad/s. It is clamped to `commands`.

        Raises:
            InputError: The reading or the command cannot be used. The runner stays as it was.
            UnsafeError: The network's action is not a number. Damp the robot, and call `reset` before another step.
        """
        policy, stepper = self._policy, self._stepper
        state, command = self._read(reading), checked("the command", command, 3).clip(*policy.commands)
        action = policy.network(stepper.observe(state, command)[None], stepper.memory[None])[0]
        if not np.isfinite(action).all():
            raise UnsafeError("the policy's action is not a number; damp the robot, and check the readings' units")
        self._targets = stepper.act(action)
        return self._protected(state.position)

    def protect(self, position: ArrayLike) -> Floats:
        """The last step's targets, protected for a newer position. Training does this in each cycle of the drives."""
        return self._protected(checked("the position", position, len(self.joints))[self._to_policy])

    def reset(self) -> None:
        """Forget the history, the clock and a recurrent network's state. Call it before each new walk."""
        self._stepper.reset()
        self._targets = self._policy.spec.posture

    def _protected(self, position: Floats) -> Floats:
        return protect(self._targets, position, self._policy.limits).take(self._to_user)


def _require_same_joints(given: list[str], own: list[str]) -> None:
    for name in given:
        if name not in own:
            raise InputError(f"joint '{name}' is not one of the policy's; {suggestion(str(name), own)}")
        if given.count(name) > 1:
            raise InputError(f"joint '{name}' stands twice in `joints`; name each once")
    if missing := [name for name in own if name not in given]:
        raise InputError(f"`joints` lacks {listing(missing)}; name every joint of the policy")
