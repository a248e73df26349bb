"""`TrainingScene`: what the MJCF of a Playground environment says of the joints, the posture and the sensors."""

from pathlib import Path

import numpy as np

from pace.core.arrays import Floats
from pace.core.outputs import EXPORT_MARK, marked
from pace.errors import InputError
from pace.robot import load_robot
from pace.robot.frames import base_mounts
from pace.robot.guess.drives import position_gains
from pace.robot.model.open import open_source


class TrainingScene:
    """`joints` are in the order of the actuators, which is that of the actions."""

    def __init__(self, path: Path) -> None:
        self.path, self._robot, self._spec = path, load_robot(path), open_source(path, {}).spec
        model = self._robot.model
        self.files, self.joints = self._robot.files, [model.joint(joint).name for joint in model.actuator_trnid[:, 0]]
        gains = [position_gains(model, model.joint(name).id) for name in self.joints]
        if not gains or not all(gains):
            raise InputError(
                f"{path} lacks a position actuator on each joint; describe the policy as in docs/import.md"
            )
        self.kp, self.kv = np.array(gains, dtype=float).T
        self.is_export = any(map(marked(EXPORT_MARK), self.files))  # of PACE, with a fit's values in it
        self.damping = np.array([model.joint(name).damping[0] for name in self.joints])
        if self.joints != [name for name in self._robot.joint_names if name in self.joints]:
            raise InputError(f"{path} has its actuators in another order than its joints; train with them in one order")

    def keyframe(self, name: str, of_controls: bool) -> list[float]:
        key = self._spec.key(name)
        values = [] if key is None else list(key.ctrl) if of_controls else list(key.qpos)[7:]
        if len(values) != len(self.joints):
            raise InputError(f"{self.path} has no keyframe '{name}' with a number for each actuator; add it")
        return values

    def place_of_sensor(self, name: str) -> Floats:
        if (sensor := self._spec.sensor(name)) is None:
            raise InputError(
                f"{self.path} has no sensor '{name}', which the policy observes; give the scene of training"
            )
        return self.place_of_site(sensor.objname)

    def place_of_site(self, name: str) -> Floats:
        """From the hips' centre. It must be on the base, and have the base's axes."""
        mount = base_mounts(self._robot).get(name)
        if mount is None or not np.allclose(mount.rotation, np.eye(3), atol=1e-3):
            where = "is turned on the base" if mount else "is not fixed to the base"
            raise InputError(
                f"the policy's IMU, the site '{name}' of {self.path}, {where}, and PACE gives a policy the IMU in the "
                "base's axes; train with an IMU that is aligned with the base"
            )
        return np.asarray(mount.position - self._robot.hip_centre)

    def joint_above(self, geom: str) -> str:
        """The last driven joint on the way to this shape."""
        shape = self._spec.geom(geom)
        body = shape.parent if shape else None
        while body is not None:
            if driven := [joint.name for joint in body.joints if joint.name in self.joints]:
                return str(driven[-1])
            body = body.parent
        raise InputError(f"{self.path} has no foot with the shape '{geom}'; give the scene of training")
