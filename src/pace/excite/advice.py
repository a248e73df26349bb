"""What would pass, where a preview does not. Whatever is said to pass has been played on every variant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from pace.errors import listing
from pace.excite.clearance import changes, kept_apart
from pace.excite.plan import SINE_FREQUENCY, Segment, scaled
from pace.excite.rehearsal import Rehearsal
from pace.excite.stability import Stability
from pace.excite.variants import Variant
from pace.robot import Robot
from pace.sim.loop import law_rate, law_runs_on_computer, with_law_rate

SHARES = (0.85, 0.7, 0.55, 0.4, 0.3, 0.2, 0.1)  # of the amplitude, or of the top frequency, tried in this order
RATES = (200.0, 250.0, 400.0, 500.0, 1000.0, 2000.0)  # Hz
KP_FACTORS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1)
KD_FACTORS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 1.5, 2.0, 3.0)
GAIN_MARGIN = 1.25  # a loop that is advised stays stable with its gains raised by this factor
MAX_PLAYED = 2  # of the stable rates, and of the stable gains; each takes as long as a preview


def for_signal(rehearsal: Rehearsal, unsafe: Variant, scale: float, segments: Sequence[Segment]) -> list[str]:
    """A smaller signal and a slower one. The variant that was `unsafe` sifts the candidates."""
    robot = rehearsal.robot
    waves = [segment for segment in segments if segment.signal in ("chirp", "sine")]
    usual = {"chirp": robot.excitation.end_frequency, "sine": SINE_FREQUENCY}
    top = max((wave.frequency or usual[wave.signal] for wave in waves), default=0.0)
    scales, frequencies = ([float(f"{value * share:.2g}") for share in SHARES] for value in (scale, top))
    plans = [(scaled(robot, scale), segments) for scale in scales]
    plans += [(scaled(robot, scale), [replace(segment, frequency=f) for segment in segments]) for f in frequencies if f]
    sifted = rehearsal.play(plans, only=unsafe)

    def passes(at: int) -> bool:
        return not (rehearsal.first_unsafe(sifted[at]) or rehearsal.first_unsafe(rehearsal.play([plans[at]])[0]))

    advice = []
    if smaller := next((scale for at, scale in enumerate(scales) if passes(at)), None):
        largest = smaller * np.abs(robot.column("amplitude", rehearsal.joints)).max()
        up_to = f", up to {top:g} Hz" if top else ""
        advice.append(f"A scale of {smaller:g} would pass: an amplitude of at most {largest:.2g} rad{up_to}.")
    if slower := next(
        (frequency for at, frequency in enumerate(frequencies, len(scales)) if frequency and passes(at)), None
    ):
        advice.append(f"The present amplitude would pass with a top frequency of {slower:g} Hz.")
    return advice or ["No smaller or slower signal passes; change the posture or the gains in the robot file."]


def for_collision(rehearsal: Rehearsal, scale: float, segments: Sequence[Segment]) -> list[str]:
    """Changes to only the joints at fault."""
    robot, parted = rehearsal.robot, kept_apart(rehearsal, segments, scale, rehearsal.joints)
    if parted is None or rehearsal.first_unsafe(rehearsal.play([(scaled(parted, scale), segments)])[0]):
        return []
    return [f"It would pass with this in the robot file: {found}."] if (found := changes(robot, parted)) else []


def for_loop(rehearsal: Rehearsal, stability: Stability, scale: float, segments: Sequence[Segment]) -> list[str]:
    """A faster loop and other gains. No smaller signal makes a loop stable."""
    robot = rehearsal.robot

    def is_stable(changed: Robot) -> bool:
        raised = _with_gains(changed, changed.driven, GAIN_MARGIN, GAIN_MARGIN)
        return not (stability.instabilities(raised) or stability.instabilities(changed))

    def passes(changed: Robot) -> bool:
        other = Rehearsal(changed, rehearsal.joints, rehearsal.dynamics, rehearsal.parked, rehearsal.seed)
        return not other.first_unsafe(other.play([(scaled(changed, scale), segments)])[0])

    advice = []
    for options in (_faster_loops(robot), _other_gains(robot, stability)):
        stable = list(islice(((words, changed) for words, changed in options if is_stable(changed)), MAX_PLAYED))
        if passing := next((words for words, changed in stable if passes(changed)), None):
            advice.append(f"It would pass with {passing}.")
        elif stable:
            advice.append(f"The loop would be stable with {stable[0][0]}, and may need a smaller scale too.")
    advice = advice or ["No rate or gains that were tried are stable; check the gains' units in the robot file."]
    if law_runs_on_computer(robot):
        advice.append("A drive that runs the PD law itself, with `drive: gains`, avoids this loop.")
    if not rehearsal.dynamics:
        advice.append("If the joints are heavier than that, fit a run that passes, and give the fit as the dynamics.")
    return advice


def _faster_loops(robot: Robot) -> Iterator[tuple[str, Robot]]:
    present = law_rate(robot) or np.inf
    loop = "the control loop (excitation.rate)" if law_runs_on_computer(robot) else "the drives' loop (servo_rate)"
    for rate in (rate for rate in RATES if rate > present):
        yield f"{loop} at {rate:g} Hz", with_law_rate(robot, rate)


def _other_gains(robot: Robot, stability: Stability) -> Iterator[tuple[str, Robot]]:
    """The least change first: on the joints that oscillate, then on all."""
    oscillating = {name for instability in stability.instabilities(robot) for name in instability.joints}
    some = tuple(name for name in robot.driven if name in oscillating)
    factors = sorted(product(KP_FACTORS, KD_FACTORS), key=lambda pair: np.abs(np.log(pair)).sum())[1:]
    for (kp, kd), joints in product(factors, dict.fromkeys([some, robot.driven])):
        where = "every joint" if joints == robot.driven else listing(joints, len(joints))
        change = " and ".join(f"{factor:g} times {gain}" for gain, factor in (("kp", kp), ("kd", kd)) if factor != 1)
        yield f"{change} on {where}", _with_gains(robot, joints, kp, kd)


def _with_gains(robot: Robot, joints: Sequence[str], kp_factor: float, kd_factor: float) -> Robot:
    changed = (
        replace(joint, effective_kp=kp_factor * joint.effective_kp, effective_kd=kd_factor * joint.effective_kd)
        if joint.name in joints
        else joint
        for joint in robot.joints
    )
    return replace(robot, joints=tuple(changed))
