"""A load on the base, as plain MuJoCo has one: a body of its own."""

import mujoco
import numpy as np

from pace.dynamics import load_dynamics
from pace.robot.load import DEMO_DYNAMICS

MASS, PLACE = 3.0, (0.08, 0.02, 0.1)
LOAD = {"base_mass": MASS, **{f"base_com_{axis}": length for axis, length in zip("xyz", PLACE, strict=True)}}


def with_load_body(spec, base, mass=MASS, place=PLACE):
    spec.body(base).add_body(pos=place, ipos=[0, 0, 0], mass=mass, inertia=[1e-12] * 3, explicitinertial=True)
    return spec


def free_inertia(spec):
    """The mass matrix with the base set free, which holds its mass, centre of mass and inertia."""
    root = spec.worldbody.first_body()
    spec.compiler.fusestatic = False
    if not root.joints:
        root.add_freejoint(align=False)
    model = spec.compile()
    data, matrix = mujoco.MjData(model), np.zeros((model.nv, model.nv))
    mujoco.mj_forward(model, data)
    for row, unit in zip(matrix, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return matrix[:6, :6]


def demo_with(**values):
    """The demo's true dynamics, with these values on every joint."""
    fit = load_dynamics(DEMO_DYNAMICS)
    return fit.with_values(fit.values(fit.joints) | {name: np.full(12, value) for name, value in values.items()})
