"""Small URDFs, and a model's equation of motion."""

import mujoco
import numpy as np


def urdf(body):
    return f'<?xml version="1.0"?>\n<robot name="test">{body}</robot>'


def link(name, mass=1.0, centre="0 0 0", moments=(0.01, 0.01, 0.01), rpy="0 0 0", product=0.0):
    inertia = f'ixx="{moments[0]}" iyy="{moments[1]}" izz="{moments[2]}" ixy="{product}" ixz="0" iyz="{-product}"'
    return (
        f'<link name="{name}"><inertial><origin xyz="{centre}" rpy="{rpy}"/><mass value="{mass}"/>'
        f"<inertia {inertia}/></inertial></link>"
    )


def joint(name, parent, child, kind="revolute", axis="0 1 0", xyz="0 0 0", rpy="0 0 0", more=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/><axis xyz="{axis}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><limit lower="-2" upper="2" effort="30" velocity="12"/>{more}</joint>'
    )


def random_urdf(random, links=9):
    def three(size):
        return " ".join(f"{x:.4f}" for x in random.uniform(-size, size, 3))

    body = link("l0")
    for at in range(1, links):
        kind = random.choice(["revolute", "continuous", "prismatic", "fixed"]) if at > 1 else "revolute"
        body += link(f"l{at}", random.uniform(0.2, 2), three(0.1), random.uniform(0.012, 0.02, 3), three(3), 0.001)
        body += joint(
            f"j{at}", f"l{random.integers(max(at - 3, 0), at)}", f"l{at}", kind, three(1), three(0.3), three(3)
        )
    return urdf(body)


def mechanics(model, state, others=None):
    """The mass matrix over the bias torque, for joints given as name: (position, velocity)."""
    data = mujoco.MjData(model)
    for name, position in (others or {}).items():
        data.joint(name).qpos = position
    for name, (position, velocity) in state.items():
        data.joint(name).qpos, data.joint(name).qvel = position, velocity
    mujoco.mj_forward(model, data)
    matrix, dofs = np.zeros((model.nv, model.nv)), [model.joint(name).dofadr[0] for name in state]
    mujoco.mj_fullM(model, data, matrix)
    return np.vstack([matrix[np.ix_(dofs, dofs)], data.qfrc_bias[dofs]])
