"""A term of your own: drives that lose a little of every torque. It is planted in a simulated run, and fitted."""

import numpy as np

from pace.dynamics import Dynamics
from pace.excite import Segment, simulate
from pace.extensions import Term, register
from pace.fit import fit
from pace.robot import load_robot


class DeadBand(Term):
    """The drive's torque is this much smaller than it should be, and never changes sign for it."""

    name, unit, slide_unit = "dead_band", "N m", "N"
    least = 0.0
    optional = is_torque = True

    def bounds(self, scale):
        return scale.full(0), 0.1 * scale.torque

    def prior_range(self, scale):
        return 0.02 * scale.torque

    def shape_torque(self, value, torque):
        return torque - np.clip(torque, -value, value)


def main():
    register(DeadBand())
    robot, joints = load_robot("demo"), ["FL_hip", "FL_thigh", "FL_knee"]
    true = {"armature": [0.02] * 3, "damping": [0.2] * 3, "dead_band": [0.3, 0.4, 0.5]}
    parameters = {name: {"value": value} for name, value in true.items()}
    planted = Dynamics(joints=joints, terms=list(true), parameters=parameters, simulation={"step": 0.0025})
    recording = simulate(robot, [Segment("chirp", duration=6)], planted, joints=joints, noise=2e-4)

    result = fit(robot, [recording], terms=["armature", "damping", DeadBand()])
    print("dead band, N m:", *result.dynamics.values(joints)["dead_band"].round(2))


if __name__ == "__main__":
    main()
