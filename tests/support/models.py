"""Small MJCF robots."""

import numpy as np


def link(name, pos, axis, mass, reach, inner="", limit=30.0, joint="", span="-2.5 2.5"):
    """A body on one joint, with its mass along `reach`."""
    length2 = sum(x * x for x in reach)
    inertia = " ".join(f"{mass * (length2 - x * x + 0.05 * length2) / 12:.6g}" for x in reach)
    centre = " ".join(f"{x / 2 + 0.03 * length2**0.5:.6g}" for x in reach)
    return (
        f'<body name="{name}_link" pos="{" ".join(map(str, pos))}">'
        f'<inertial pos="{centre}" mass="{mass}" diaginertia="{inertia}"/>'
        f'<joint name="{name}" axis="{axis}" range="{span}" actuatorfrcrange="{-limit} {limit}" {joint}/>{inner}</body>'
    )


def mjcf(bodies, after=""):
    return f'<mujoco><compiler angle="radian"/><worldbody>{bodies}</worldbody>{after}</mujoco>'


def leg(name="", side=0.0, size=1.0, limit=30.0, hip_axis="1 0 0"):
    """Three joints, as on a 15 kg quadruped at `size` 1."""
    length, mass = 0.21 * size, size**3
    knee = link(f"{name}knee", (0, 0, -length), "0 1 0", 0.3 * mass, (0, 0, -length), limit=limit)
    thigh = link(f"{name}thigh", (0, 0.4 * side, 0), "0 1 0", 1.1 * mass, (0, 0, -length), knee, limit)
    return link(f"{name}hip", (0, side, 0), hip_axis, 0.6 * mass, (0.05 * size, 0, 0), thigh, limit)


def biped(size=1.0, limit=30.0):
    return mjcf(leg("left_", 0.1 * size, size, limit) + leg("right_", -0.1 * size, size, limit))


def chain(names, axes, start, step, masses, limit=60.0, tip=""):
    bodies = tip
    for index in reversed(range(len(names))):
        bodies = link(names[index], step if index else start, axes[index], masses[index], step, bodies, limit)
    return bodies


X, Y, Z = "1 0 0", "0 1 0", "0 0 1"


def arm():
    """Seven joints on a table, the first of them vertical."""
    names = [f"a{number}" for number in range(1, 8)]
    return mjcf(chain(names, [Z, Y, Z, Y, Z, Y, X], (0, 0, 0.1), (0.04, 0, 0.13), [3, 3, 2.5, 2, 1.5, 1, 0.6]))


def humanoid():
    """29 joints: two legs of six, and a waist of three that carries two arms of seven."""
    legs = arms = ""
    for side, y in (("left", 1), ("right", -1)):
        names = [f"{side}_leg{number}" for number in range(6)]
        legs += chain(names, [Y, X, Z, Y, Y, X], (0, 0.09 * y, -0.1), (0.01, 0, -0.11), [1.4, 1.5, 1.7, 1.9, 0.3, 0.6])
        names = [f"{side}_arm{number}" for number in range(7)]
        arms += chain(names, [Y, X, Z, Y, X, Y, Z], (0, 0.15 * y, 0.2), (0.02, 0, -0.06), [0.7] * 4 + [0.3] * 3)
    waist = chain(["waist0", "waist1", "waist2"], [Z, X, Y], (0, 0, 0.05), (0, 0, 0.06), [0.3, 0.3, 6], 200, arms)
    return mjcf(legs + waist)


def linkage():
    """A knee, and an ankle that a motor on the shank drives through a parallelogram."""
    rod = link("rod", (0.06, 0, 0), Y, 0.08, (0, 0, -0.2))
    crank = link("crank", (0, 0, -0.05), Y, 0.1, (0.06, 0, 0), rod)
    foot = link("ankle", (0, 0, -0.25), Y, 0.5, (0.15, 0, 0))
    return mjcf(
        link("knee", (0, 0, 0), Y, 1.2, (0, 0, -0.25), crank + foot),
        '<equality><connect body1="rod_link" body2="ankle_link" anchor="0 0 -0.2" solref="0.005 1"/></equality>'
        '<actuator><motor joint="knee"/><motor joint="crank"/></actuator>',
    )


def with_trunk(legs, mass, half):
    size = " ".join(map(str, half))
    return mjcf(f'<body name="trunk"><geom type="box" size="{size}" mass="{mass}"/>{legs}</body>')


def shank(name, at, axis, mass, reach, **options):
    ball = f'<geom size="{np.linalg.norm(reach) / 10}" mass="0"/>'
    foot = f'<body name="{name}_foot" pos="{" ".join(map(str, reach))}">{ball}</body>'
    return link(name, at, axis, mass, reach, foot, **options)


def hexapod():
    """At its zero its legs point straight out to the sides."""
    legs = ""
    for number, (x, y) in enumerate((x, y) for x in (-1, 0, 1) for y in (1, -1)):
        knee = shank(f"j{number}c", (0, 0.09 * y, 0), X, 0.05, (0, 0.14 * y, 0), limit=3)
        upper = link(f"j{number}b", (0, 0.04 * y, 0), X, 0.08, (0, 0.09 * y, 0), knee, 3)
        legs += link(f"j{number}a", (0.1 * x, 0.06 * y, 0), Z, 0.05, (0, 0.04 * y, 0), upper, 3)
    return with_trunk(legs, 1.5, (0.12, 0.06, 0.02))
