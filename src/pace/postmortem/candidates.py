"""The mistakes that are tried. Those in one tuple often come together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from pace.core.arrays import Floats, Ints
from pace.evaluate.import_mistakes import FACTORS, USUAL_SCALES, usual_orders
from pace.policy.interface import spread
from pace.postmortem import mistakes as kinds
from pace.postmortem.emulator import ESTIMATED_AXES, Emulator
from pace.postmortem.mistakes import Mistake

Candidate = tuple[Mistake, ...]

STARTS = (-1, 0, 0.05, *FACTORS, 20, 180 / np.pi)  # factors from which a scale is fitted
WORST_JOINTS = 5  # of which each two are exchanged
AXES = dict.fromkeys(("linear_velocity", "angular_velocity", "gravity", "accelerometer"), ("x", "y", "z")) | {
    "command": ("vx", "vy", "wz")
}
QUATERNIONS = {
    "whose w it takes to be last, though it is first": np.roll(np.eye(4), 1, axis=1),
    "whose w it takes to be first, though it is last": np.roll(np.eye(4), -1, axis=1),
    "that turns the wrong way": np.diag([1.0, -1, -1, -1]),
}


def candidates(emulator: Emulator, targets: Floats) -> list[Candidate]:
    """`targets` are the best that the emulator gives so far. A signal that is only estimated has no mistakes."""
    joints, acting = emulator.policy.metadata.joints, emulator.spec.interface.acting
    names = {**AXES, "position": joints, "velocity": joints, "last_action": acting}
    estimated = set(emulator.unlogged) & set(ESTIMATED_AXES) - {"gravity"}
    terms = {term: own for term, own in names.items() if term in emulator.terms - estimated}
    action = {"offset": emulator.offset, "scale": emulator.scale, "names": acting}
    found = [
        *_scales(emulator, terms),
        *_frames(emulator, terms),
        *_joint_orders(emulator, terms, action),
        *_layouts(emulator),
        *((kinds.Stale(term, steps),) for term in terms for steps in (1, 2)),
        *_distortions(emulator, terms),
        *_of_actions(emulator, targets, action),
    ]
    return [candidate for candidate in found if candidate]


def _scales(emulator: Emulator, terms: dict[str, Sequence[str]]) -> Iterator[Candidate]:
    trained = {term.term: term.scale for term in emulator.spec.interface.observation}

    def scaled(term: str, factors: Any) -> Mistake:
        factors, own = np.atleast_1d(factors).astype(float), trained.get(term, 1.0)
        if len(terms[term]) != 3 and np.ptp(own) == 0:
            own = spread(own, 1)[0]
        return kinds.Scale(term, own, values=factors[:1] if np.ptp(factors) == 0 else factors, names=terms[term])

    def to_usual(term: str, usual: Any) -> Mistake:
        own = np.array(trained[term] if term in AXES else np.mean(trained[term]))
        return scaled(term, usual / np.where(own == 0, 1, own))

    for term, names in terms.items():
        yield from ((scaled(term, factor),) for factor in STARTS)
        yield from ((scaled(term, 1 - 2 * row),) for row in np.eye(len(names)) if term != "last_action")
    usual = {term: USUAL_SCALES[term] for term in terms if term in USUAL_SCALES and term in trained}
    yield from ((to_usual(term, scale),) for term, scales in usual.items() for scale in scales)
    for together in (
        [to_usual(term, scales[0]) for term, scales in usual.items()],
        [to_usual(term, 1) for term in usual],
    ):
        yield tuple(mistake for mistake in together if not np.allclose(mistake.values, 1))
    if "last_action" in terms:
        yield (scaled("last_action", emulator.scale),)
    if "position" in terms:
        yield (kinds.Offset("position", values=emulator.spec.posture, names=terms["position"]),)
        yield (kinds.Offset("position", values=0 * emulator.spec.posture, names=terms["position"]),)


def _distortions(emulator: Emulator, terms: dict[str, Sequence[str]]) -> Iterator[Candidate]:
    """Of the terms that change fast. Without these, a clip or a filter would pass for a lower scale."""
    for term in (term for term in ("angular_velocity", "velocity") if term in terms):
        sizes = np.quantile(np.abs(emulator.run.signals[term][emulator.rows]), [0.6, 0.9])
        yield from ((kinds.Clip(term, values=np.array([size])),) for size in sizes)
        yield (kinds.Filter(term, values=np.array([0.4])),)


def _frames(emulator: Emulator, terms: dict[str, Sequence[str]]) -> Iterator[Candidate]:
    for term in (term for term in terms if term in AXES):
        for source in list(permutations(range(3)))[1:]:
            yield (kinds.Order(term, np.array(source), "with its axes in another order", names=terms[term]),)
    of_imu = [term for term in ("angular_velocity", "gravity", "accelerometer") if term in terms]
    for rotation in Rotation.create_group("O").as_matrix().round():
        if np.trace(rotation) < 3:
            yield tuple(kinds.Turned(term, rotation) for term in of_imu)
    if emulator.run.orientation is not None:
        yield from ((kinds.InWorldFrame(term),) for term in of_imu if term != "gravity")
        yield from (
            (kinds.Quaternion("gravity", matrix, how),) for how, matrix in QUATERNIONS.items() if "gravity" in terms
        )


def _joint_orders(emulator: Emulator, terms: dict[str, Sequence[str]], action: dict[str, Any]) -> Iterator[Candidate]:
    """The runtime may take the network to have a usual order, or the robot."""
    joints, robot = emulator.spec.interface.joints, emulator.robot
    usual = {name: order for name, order in usual_orders(joints, robot).items() if sorted(order) == sorted(joints)}
    swaps = {tuple(robot.joint(name).mirror or name for name in joints): "with left and right exchanged"}
    for name, order in usual.items():
        swaps.setdefault(tuple(order), f"in {name}")
    for one, other in permutations([joints, *usual.values()], 2):
        swaps.setdefault(tuple(other[one.index(name)] for name in joints), "in another order")
    for taken, how in swaps.items():
        if list(taken) == joints or sorted(taken) != sorted(joints):
            continue
        source = partial(_source, dict(zip(joints, taken, strict=True)))
        read = {
            term: kinds.Order(term, places, how, names=terms[term])
            for term in ("position", "velocity", "last_action")
            if term in terms and (places := source(terms[term])) is not None
        }
        yield from ((mistake,) for mistake in read.values())
        read.pop("last_action", None)
        whole = {**read, **{key: replace(read[key], zero=emulator.spec.posture) for key in read.keys() & {"position"}}}
        yield from (tuple(read.values()), tuple(whole.values()), tuple(whole.values())[:1])
        if (places := source(action["names"])) is not None:
            for of_targets, readings in ((False, read), (True, whole)):
                sent = kinds.ActionOrder("action", np.argsort(places), how, of_targets=of_targets, **action)
                yield from ((sent,), (*readings.values(), sent))


def _source(taken_from: dict[str, str], names: Sequence[str]) -> Ints | None:
    wanted = [taken_from.get(name, name) for name in names]
    is_an_order = set(wanted) == set(names) and wanted != list(names)
    return np.array([names.index(name) for name in wanted]) if is_an_order else None


def _layouts(emulator: Emulator) -> Iterator[Candidate]:
    spec, interface = emulator.spec, emulator.spec.interface
    ages, columns = np.divmod(np.arange(spec.depth * spec.frame_size)[spec.order], spec.frame_size)
    sizes = [interface.size(term) for term in interface.observation]
    owner, names = np.repeat(np.arange(len(sizes)), sizes), [term.term for term in interface.observation]
    for one, other in combinations(range(len(sizes)), 2):
        if sizes[one] == sizes[other]:
            moved = np.arange(spec.frame_size)
            moved[owner == one], moved[owner == other] = moved[owner == other], moved[owner == one]
            how = f"{names[one]} and {names[other]}"
            yield (kinds.TermOrder(names[one], ages * spec.frame_size + moved[columns], how),)
    if spec.depth == 1:
        return
    oldest = np.array([max(interface.steps(term)) for term in interface.observation])[owner[columns]]
    direction = 1 if ages[0] == 0 else -1
    by_frame, by_term = np.lexsort((columns, direction * ages)), np.lexsort((columns, direction * ages, owner[columns]))
    by, places = ("frame", by_frame) if interface.history.by == "term" else ("term", by_term)
    for how, age, at in (
        ("in the opposite order in time", oldest - ages, slice(None)),
        ("filled with the newest reading alone", 0 * ages, slice(None)),
        (f"laid out by {by}, and training by {interface.history.by}", ages, places),
        (f"laid out by {by}, and in the opposite order in time", oldest - ages, places),
    ):
        yield (kinds.History("history", (age * spec.frame_size + columns)[at], how),)


def _of_actions(emulator: Emulator, targets: Floats, action: dict[str, Any]) -> Iterator[Candidate]:
    """Several start from a comparison of the `targets` with the logged ones."""
    logged, scale, names = emulator.logged, np.where(emulator.scale, emulator.scale, 1), action["names"]
    ours, theirs = (motion - motion.mean(axis=0) for motion in (targets, logged))
    slopes = (ours * theirs).sum(axis=0) / (ours**2).sum(axis=0).clip(1e-12)
    factors = [
        *([factor] for factor in (-1, *FACTORS)),
        scale.max() / scale,
        1 / scale,
        *(1 - 2 * np.eye(len(names))),
        slopes,
    ]
    trained = emulator.scale.tolist() if np.ptp(emulator.scale) else float(scale[0])
    for values in factors:
        values = np.array(values[:1] if np.ptp(values) == 0 else values, dtype=float)
        yield (kinds.ActionScale("action", trained, values=values, **action),)

    shift, joints = np.median(logged - targets, axis=0), emulator.policy.metadata.joints
    yield from ((kinds.ActionOffset("action", values=values, **action),) for values in (shift, -emulator.offset))
    if "position" in emulator.terms:  # another posture is both subtracted and added
        read = np.zeros(len(joints))
        read[emulator.acting] = -shift
        yield kinds.Offset("position", values=read, names=joints), kinds.ActionOffset("action", values=shift, **action)

    likeness = (theirs / np.linalg.norm(theirs, axis=0).clip(1e-9)).T @ (ours / np.linalg.norm(ours, axis=0).clip(1e-9))
    sources, places = [linear_sum_assignment(likeness, maximize=True)[1]], np.arange(len(names))
    for one, other in combinations(np.argsort(np.abs(logged - targets).mean(axis=0))[-WORST_JOINTS:], 2):
        sources.append(np.where(places == one, other, np.where(places == other, one, places)))
    for source, of_targets in product(sources, (False, True)):
        if (source != places).any():
            yield (kinds.ActionOrder("action", source, "in another order", of_targets=of_targets, **action),)

    if emulator.spec.interface.action.is_filtered:
        yield (kinds.NoFilter("action", **action),)
    limit = float(np.abs((logged - emulator.offset) / scale).max())
    for observes_it in (True, False):
        yield (kinds.ActionClip("action", limit, observes_it, **action),)
        yield from (
            (kinds.ActionFilter("action", observes_it, values=np.array([share]), **action),) for share in (0.3, 0.7)
        )
