"""Decides which topics hold the commands and the states, and which joint each column is."""

from collections.abc import Sequence
from itertools import combinations

from pace.errors import InputError, listing
from pace.record.columns import SKIP, spelled_as
from pace.record.io.bag.collect import Contents, topic_of
from pace.record.io.bag.series import Role, Samples, Series

_MISSING: dict[Role, str] = {
    "target": "it holds no joint commands, so there is nothing to fit; record the targets that the controller is "
    "sent, or name a vendor message's field, as in `target=['/lowcmd.motor_cmd[:12].q']`",
    "position": "it holds no joint states, so there is nothing to fit; record /joint_states, "
    "or name a vendor message's field, as in `position=['/lowstate.motor_state[:12].q']`",
}


def choose(contents: Contents, chosen: dict[Role, Sequence[str]]) -> tuple[list[Series], list[Series]]:
    """The series of targets and of positions. Several serve as one where their joints differ."""
    found = {role: [_by_label(contents, label, role) for label in labels] for role, labels in chosen.items()}
    taken = [series.label for group in found.values() for series in group]
    others = [series for series in contents.series.values() if series.label not in taken]
    spare = next((other.topic for other in others if other.is_fallback and "target" in other.roles), None)
    commanded = found["target"] or any(other.roles == {"target"} and not other.is_fallback for other in others)
    others = [other for other in others if not other.is_fallback or (other.topic == spare and not commanded)]
    positions = found["position"] or _candidates(others, "position")
    sure = len(positions) == 1
    targets = found["target"] or _candidates(
        [other for other in others if not (sure and other is positions[0])], "target"
    )
    if not found["target"] and any(position.named for position in positions):
        known = {joint for position in positions for joint in position.joints}
        targets = [target for target in targets if not target.named or known.intersection(target.joints)] or targets
    if not found["position"] and len(targets) == 1:
        # A controller's state message has the reference and the feedback of one cycle.
        positions = [position for position in positions if position is not targets[0]]
        positions = [position for position in positions if position.topic == targets[0].topic] or positions
    if shared := [target.label for target in targets if any(target is other for other in positions)]:
        raise InputError(
            f"{shared[0]} cannot hold both the targets and the positions; name each with `target` and `position`"
        )
    sides: dict[Role, list[Series]] = {"target": targets, "position": positions}
    problems = [_problem(contents, role, side, bool(found[role])) for role, side in sides.items()]
    if any(problems):
        raise InputError("; and ".join(filter(None, problems)))
    return targets, positions


def _by_label(contents: Contents, label: str, role: Role) -> Series:
    topic, _, path = label.partition(".")
    on_topic = [series for series in contents.series.values() if topic_of(series.topic) == topic_of(topic)]
    exact = [series for series in on_topic if series.label.partition(".")[2] == path]
    for series in exact or [series for series in on_topic if not path and role in series.roles]:
        return series
    if path:
        raise InputError(f"{label} holds no values; check the path's slice, and that the topic has messages")
    kind = next(kind for name, kind in contents.types.items() if topic_of(name) == topic_of(topic))
    raise InputError(f"{label} ({kind}) holds no known joint field; add a field path, as in {topic}.motor[:12].q")


def _candidates(series: Sequence[Series], role: Role) -> list[Series]:
    """Those that are surely of this role or, if there are none, those that may be."""
    possible = [candidate for candidate in series if role in candidate.roles]
    return [candidate for candidate in possible if len(candidate.roles) == 1] or possible


def _problem(contents: Contents, role: Role, candidates: Sequence[Series], chosen: bool) -> str | None:
    if not candidates:
        topics = listing((f"{name} ({kind})" for name, kind in contents.types.items()), 20)
        return _MISSING[role] + (f". Its topics are: {topics or 'none'}" if role == "target" else "")
    rivals = any(
        set(one.joints) & set(other.joints) if one.named and other.named else not chosen or one is other
        for one, other in combinations(candidates, 2)
    )
    if rivals:
        labels = listing(candidate.label for candidate in candidates)
        return f"several topics could hold the {role}s: {labels}; choose with `{role}`"
    return None


def by_joint(
    targets: Sequence[Series], positions: Sequence[Series], origin: int, joints: Sequence[str] | None
) -> tuple[dict[str, Samples], dict[str, Samples], bool]:
    """Targets and positions under joint names, and whether those are real names rather than column numbers."""
    known = [joint for series in (*positions, *targets) for joint in series.joints if isinstance(joint, str)]
    commands, states = (_side(side, origin, joints, list(dict.fromkeys(known))) for side in (targets, positions))
    if not known and len(commands) != len(states):
        raise InputError(
            f"{targets[0].label} has {len(commands)} columns and {positions[0].label} has {len(states)}; "
            "pick matching ones with a slice, as in .data[:12]"
        )
    return dict(zip(spelled_as(commands, list(states)), commands.values(), strict=True)), states, bool(known)


def _side(
    side: Sequence[Series], origin: int, joints: Sequence[str] | None, known: Sequence[str]
) -> dict[str, Samples]:
    """Series that name no joints are laid side by side, and their columns take the names in `joints`."""
    samples = {
        name: sample
        for series in side
        if series.named
        for name, sample in series.samples(origin).items()
        if isinstance(name, str)
    }
    unnamed = [series for series in side if not series.named]
    columns = [sample for series in unnamed for sample in series.samples(origin).values()]
    if not known or not columns:
        return samples | {str(number): column for number, column in enumerate(columns)}
    names = known if joints is None and len(known) == 1 else joints or ()
    if len(names) != len(columns):
        raise InputError(
            f"{listing(series.label for series in unnamed)} names none of its {len(columns)} joints, and a "
            "controller's order often differs from that of the joint states; give its order with `joints`. "
            f"The bag's joints are: {listing(known, 60)}"
        )
    return samples | {name: column for name, column in zip(names, columns, strict=True) if name not in ("", SKIP)}
