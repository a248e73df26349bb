"""The links' masses: as the model has them, as a fit changes them, and with a known mass on each foot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from pace.actuator.terms import LinkInertia, Values, acting
from pace.actuator.terms.load import base_load
from pace.core.arrays import Floats, Ints
from pace.errors import InputError, suggestion
from pace.robot.model import tree
from pace.robot.model.repair import possible_moments
from pace.robot.robot import Robot

MAX_PAYLOAD = 1000.0  # kg
MIN_SPREAD = 0.1  # the share of its thinnest second moment that a lightened base keeps


def moments(link: LinkInertia) -> Floats:
    """The integral of `[x y z 1]ᵀ·[x y z 1]` over the mass. Unlike inertias, these add."""
    place = np.concatenate([link.centre, np.ones_like(link.centre[..., :1])], axis=-1)
    whole = link.mass[..., None, None] * place[..., :, None] * place[..., None, :]
    spread = _spread(link.inertia)
    return np.asarray(whole + np.pad(spread, [(0, 0)] * (spread.ndim - 2) + [(0, 1)] * 2))


def from_moments(summed: Floats) -> LinkInertia:
    mass = np.maximum(summed[..., 3, 3], 1e-12)
    centre = summed[..., :3, 3] / mass[..., None]
    spread = summed[..., :3, :3] - mass[..., None, None] * centre[..., :, None] * centre[..., None, :]
    return LinkInertia(mass, centre, np.trace(spread, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - spread)


def of_bodies(model: mujoco.MjModel, bodies: Sequence[int]) -> LinkInertia:
    """Each body alone."""
    axes = np.array([tree.rotation(model.body_iquat[body]) for body in bodies])
    inertia = axes * model.body_inertia[bodies][:, None] @ axes.transpose(0, 2, 1)
    return LinkInertia(model.body_mass[bodies], model.body_ipos[bodies], inertia)


def of_joints(model: mujoco.MjModel, joints: Sequence[str]) -> LinkInertia:
    """Where a body has several joints, the last one has its link."""
    data, summed = tree.posed(model, model.qpos0), np.zeros((len(joints), 4, 4))
    for column, joint in enumerate(map(model.joint, joints)):
        body = joint.bodyid[0]
        if joint.id == model.body_jntadr[body] + model.body_jntnum[body] - 1:
            summed[column] = _moments_in(model, data, body, np.flatnonzero(model.body_weldid == body))
    return from_moments(summed)


def of_base(model: mujoco.MjModel, base: int) -> LinkInertia:
    """With all that is fixed to it, in its frame."""
    return from_moments(_moments_in(model, tree.posed(model, model.qpos0), base, _fixed_to_base(model, base)))


def _fixed_to_base(model: mujoco.MjModel, base: int) -> Ints:
    return np.flatnonzero((model.body_weldid == model.body_weldid[base]) & (model.body_rootid == base))


def _moments_in(model: mujoco.MjModel, data: mujoco.MjData, body: int, parts: Ints) -> Floats:
    """Of the `parts` together, in the frame of `body`."""
    frame = data.xmat[body].reshape(3, 3)
    axes = frame.T @ data.ximat[parts].reshape(-1, 3, 3)
    inertia = axes * model.body_inertia[parts][:, None] @ axes.transpose(0, 2, 1)
    placed = LinkInertia(model.body_mass[parts], (data.xipos[parts] - data.xpos[body]) @ frame, inertia)
    return np.asarray(moments(placed).sum(axis=0))


def change(links: LinkInertia, values: Values) -> Floats | None:
    """The moments that the terms add to each link, if they touch the links."""
    shaped = links
    for term, value in acting(values, "shape_link"):
        shaped = term.shape_link(value, shaped)
    return None if shaped is links else moments(shaped) - moments(links)


def loaded_base(
    model: mujoco.MjModel, base: int, values: Values, origin_b: Floats | float = 0.0
) -> tuple[int, LinkInertia]:
    """The heaviest body that is fixed to `base`, and its inertia with the load that `values` put on the base.

    The load's place is measured from `origin_b`.
    """
    fixed = _fixed_to_base(model, base)
    body, data = int(fixed[model.body_mass[fixed].argmax()]), tree.posed(model, model.qpos0)
    mass, place_b = base_load(values)
    if (mass <= -model.body_mass[body]).any():
        raise InputError(
            f"a base_mass of {mass.min():g} kg takes away more than the base's {model.body_mass[body]:.3g} kg; "
            "give the mass beyond the model's, in kg, and the model that it was fitted with"
        )
    place_w = data.xpos[base] + (origin_b + place_b) @ data.xmat[base].reshape(3, 3).T
    place = (place_w - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
    bare = moments(of_bodies(model, [body]))[0]
    loaded = from_moments(bare + moments(LinkInertia(mass, place, np.zeros((*mass.shape, 3, 3)))))
    # A negative point mass far from the centre takes away more inertia than the body has.
    spreads, axes = np.linalg.eigh(_spread(loaded.inertia))
    spreads = spreads.clip(MIN_SPREAD * np.linalg.eigvalsh(_spread(from_moments(bare).inertia))[0])
    sizes = spreads.sum(axis=-1, keepdims=True) - spreads
    return body, replace(loaded, inertia=axes * sizes[..., None, :] @ axes.swapaxes(-1, -2))


def _spread(inertia: Floats) -> Floats:
    """The integral of `r·rᵀ` over the mass, about its centre. A real body's is positive definite."""
    return np.asarray(np.trace(inertia, axis1=-2, axis2=-1)[..., None, None] / 2 * np.eye(3) - inertia)


def principal(link: LinkInertia) -> tuple[Floats, Floats]:
    """The principal moments, and the quaternion of their axes."""
    sizes, axes = np.linalg.eigh(link.inertia)
    axes[..., 2] *= np.sign(np.linalg.det(axes))[..., None]
    turns = np.empty((*sizes.shape[:-1], 4))
    for turn, matrix in zip(turns.reshape(-1, 4), axes.reshape(-1, 9), strict=True):
        mujoco.mju_mat2Quat(turn, matrix)
    return np.maximum(sizes, 1e-12), turns


def weigh(body: mujoco.MjsBody, link: LinkInertia) -> None:
    """Give a body of a spec this mass, whatever it had."""
    body.explicitinertial, body.fullinertia, body.ialt.type = (
        True,
        [np.nan] * 6,
        mujoco.mjtOrientation.mjORIENTATION_QUAT,
    )
    sizes, body.iquat = principal(link)
    body.mass, body.ipos, body.inertia = link.mass, link.centre, possible_moments(sizes) * (link.mass > 0)


def tip(model: mujoco.MjModel, name: str) -> Floats:
    """Where a body ends, in its frame: a marker's origin, or else its furthest shape, or twice its centre of mass."""
    body = model.body(name)
    if not body.jntnum[0]:
        return np.zeros(3)
    places = model.geom_pos[model.geom_bodyid == body.id]
    furthest = max(places, key=np.linalg.norm, default=np.zeros(3))
    return np.array(furthest if np.linalg.norm(furthest) > 1.2 * np.linalg.norm(body.ipos) else 2 * body.ipos)


def parse_payload(robot: Robot, text: str) -> dict[str, float]:
    """ "KG" on every foot, or "BODY=KG,..."."""
    payload: dict[str, float] = {}
    for item in text.split(","):
        body, _, mass = (part.strip() for part in item.rpartition("="))
        if not body and not robot.feet:
            raise InputError("the robot has no feet; say where the payload is, as BODY=KG")
        try:
            payload |= dict.fromkeys([body] if body else robot.feet, float(mass))
        except ValueError as error:
            raise InputError(f"the payload is '{text}'; give KG for every foot, or BODY=KG,...") from error
    return dict(loaded(robot, payload).payload)


def loaded(robot: Robot, payload: Mapping[str, float]) -> Robot:
    """The robot with a point of this many kg at the `tip` of each named body, while it hangs."""
    bodies = [robot.model.body(body).name for body in range(1, robot.model.nbody)]
    for name, mass in payload.items():
        if name not in bodies:
            raise InputError(f"the payload is on '{name}', which is not in the model; {suggestion(name, bodies)}")
        if not (math.isfinite(mass) and 0 < mass <= MAX_PAYLOAD):
            raise InputError(f"the payload on {name} is {mass:g}; give more than 0, in kg")
    return replace(robot, payload=dict(payload))
