"""Decides which topics hold the commands and the states, and which joint each column is."""

from collections.abc import Sequence
from itertools import combinations

from pace.errors import InputError, listing
from pace.record.bag.collect import Contents, topic_of
from pace.record.bag.series import Role, Samples, Series
from pace.record.columns import SKIP

_MISSING: dict[Role, str] = {
    "target": "it holds no joint commands, so there is nothing to fit; record the targets that the controller is "
    "sent, or name a vendor message's field, as in --target '/lowcmd.motor_cmd[:12].q'",
    "position": "it holds no joint states, so there is nothing to fit; record /joint_states, "
    "or name a vendor message's field, as in --position '/lowstate.motor_state[:12].q'",
}


def choose(contents: Contents, chosen: dict[Role, Sequence[str]]) -> tuple[list[Series], list[Series]]:
    """The series of targets and of positions. Several serve as one where their joints differ."""
    found = {role: [_by_label(contents, label, role) for label in labels] for role, labels in chosen.items()}
    taken = [series for each in found.values() for series in each]
    others = [series for series in contents.series.values() if not any(series is each for each in taken)]
    positions = found["position"] or _candidates(others, "position")
    sure = len(positions) == 1
    targets = found["target"] or _candidates([each for each in others if not (sure and each is positions[0])], "target")
    if not found["target"] and any(each.named for each in positions):
        known = {joint for each in positions for joint in each.joints}
        targets = [each for each in targets if not each.named or known.intersection(each.joints)] or targets
    if not found["position"] and len(targets) == 1:
        # A controller's state message has the reference and the feedback of one cycle.
        positions = [each for each in positions if each is not targets[0]]
        positions = [each for each in positions if each.topic == targets[0].topic] or positions
    problems = [_problem(contents, "target", targets), _problem(contents, "position", positions)]
    if any(problems):
        raise InputError("; and ".join(filter(None, problems)))
    return targets, positions


def _by_label(contents: Contents, label: str, role: Role) -> Series:
    topic, _, path = label.partition(".")
    on_topic = [series for series in contents.series.values() if topic_of(series.topic) == topic_of(topic)]
    exact = [series for series in on_topic if series.label.partition(".")[2] == path]
    for series in exact or [series for series in on_topic if not path and role in series.roles]:
        return series
    kind = next(kind for name, kind in contents.types.items() if topic_of(name) == topic_of(topic))
    raise InputError(f"{label} ({kind}) holds no known joint field; add a field path, as in {topic}.motor[:12].q")


def _candidates(series: Sequence[Series], role: Role) -> list[Series]:
    """Those that are surely of this role or, if there are none, those that may be."""
    possible = [each for each in series if role in each.roles]
    return [each for each in possible if len(each.roles) == 1] or possible


def _problem(contents: Contents, role: Role, candidates: Sequence[Series]) -> str | None:
    if not candidates:
        topics = listing((f"{name} ({kind})" for name, kind in contents.types.items()), 20)
        return _MISSING[role] + (f". Its topics are: {topics or 'none'}" if role == "target" else "")
    rivals = any(
        not (one.named and other.named) or set(one.joints) & set(other.joints)
        for one, other in combinations(candidates, 2)
    )
    if rivals:
        return (
            f"several topics could hold the {role}s: {listing(each.label for each in candidates)}; choose with --{role}"
        )
    return None


def by_joint(
    targets: Sequence[Series], positions: Sequence[Series], origin: int, joints: Sequence[str] | None
) -> tuple[dict[str, Samples], dict[str, Samples], bool]:
    """Targets and positions under joint names, and whether those are real names rather than column numbers."""
    named = any(series.named for series in (*targets, *positions))
    sides = []
    for side in (targets, positions):
        samples: dict[str, Samples] = {}
        for series in side:
            found = series.samples(origin)
            if series.named:
                samples |= {name: each for name, each in found.items() if isinstance(name, str)}
            else:
                names = _column_names(series, joints, [*targets, *positions]) if named else list(map(str, found))
                samples |= {
                    name: each for name, each in zip(names, found.values(), strict=True) if name not in ("", SKIP)
                }
        sides.append(samples)
    if not named and len(sides[0]) != len(sides[1]):
        raise InputError(
            f"{targets[0].label} has {len(sides[0])} columns and {positions[0].label} has {len(sides[1])}; "
            "pick matching ones with a slice, as in .data[:12]"
        )
    return sides[0], sides[1], named


def _column_names(series: Series, joints: Sequence[str] | None, everything: Sequence[Series]) -> Sequence[str]:
    known = [str(joint) for each in everything if each.named for joint in each.joints]
    if joints is None and len(known) == len(series.joints) == 1:
        return known
    if joints is None or len(joints) != len(series.joints):
        raise InputError(
            f"{series.label} names none of its {len(series.joints)} joints, and a controller's order often differs "
            f"from that of the joint states; give its order with --joints. The bag's joints are: {listing(known, 60)}"
        )
    return joints
