"""What each notice's code means for a result. A code that is not listed is a plain warning."""

from dataclasses import dataclass, replace
from typing import Literal

# info says how an input was read, and calls for no action. A caveat limits what a good fit can be trusted for,
# and a fault makes the verdict bad.
Severity = Literal["info", "warning", "caveat", "fault"]


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity = "warning"
    title: str | None = None  # over several such notices in a report
    reason: str = ""  # in the verdict, with {joints} and {parameters} filled in
    advice: str = ""
    doubts_value: bool = False  # the fitted value that it names may be standing in for another error
    cleaning: str = ""  # what a log has, if this is routine work on it that a fit sums up in one line


# The verdict lists its reasons in this order.
DIAGNOSTICS = {
    "no_imu": Diagnostic(
        "fault",
        reason="A leg in swing moves with the base, so with no IMU the walk says nothing sure about the joints.",
        advice="Log the base's gyro and accelerometer beside the joints, or record the robot suspended.",
    ),
    "no_steps": Diagnostic(
        "fault",
        reason="The joints show only while their leg is in the air, so a robot that stands or falls hides them.",
        advice="Record at least 10 s of walking with the IMU, or record the robot suspended.",
    ),
    "unbalanced": Diagnostic(
        "fault",
        reason="The legs' torques do not add up to what moves the base, so the model or the log is wrong.",
        advice="Check the gains, each joint's zero and direction, and that no tether or hand held the robot.",
    ),
    "unclear_swings": Diagnostic(
        "fault",
        reason="Two ways to measure the delay disagree, so the feet probably scuff the ground in swing.",
        advice="Walk faster, so that the feet lift clearly, or add a suspended run.",
    ),
    "dragging": Diagnostic(
        "fault",
        title="Legs that hardly swing",
        reason="The leg of {joints} hardly ever swings free: it drags, or a joint's direction or zero is wrong.",
        advice="Check that leg against the model. If it is right, walk faster, or add a suspended run.",
    ),
    "other_mass": Diagnostic(
        "fault",
        reason="The robot's weight contradicts its model.",
        advice="Check the gains and the model's masses. Weigh the robot as it walked, and state that with `mass`.",
    ),
    "past_limit": Diagnostic(
        "fault",
        title="Readings outside the limits",
        reason="The recording goes outside the model's limits on {joints}.",
        advice="Check the order of `joints`, and that each joint's zero and direction match the model's.",
    ),
    "never_moved": Diagnostic(
        "fault",
        title="Joints that never moved",
        reason="Nothing was learnt about {joints}, which never moved.",
        advice="Record again with every joint moving, or leave the still ones out with `joints`.",
    ),
    "nothing_left": Diagnostic(
        "fault",
        title="Joints that were left out",
        reason="Nothing was learnt about {joints}, whose motion had to be left out.",
        advice="Mend what the warnings name and record again, or fit the other joints alone with `joints`.",
    ),
    "poor_fit": Diagnostic(
        "fault",
        title="Joints that the model does not follow",
        reason="The model does not follow {joints}.",
        advice="None of the mistakes that PACE knows explains it. The report shows where the error lives.",
    ),
    "holdout_gap": Diagnostic(
        "fault",
        title="Held-out error far above fitted error",
        reason="On {joints} the error on held-out data is far above the fitted error.",
        advice="Check the held-out run's gains. If they are right, fit a recording that covers its speeds too.",
    ),
    "on_bound": Diagnostic(
        "fault",
        title="Values on a bound",
        reason="The {parameters} ran into a bound on {joints}, probably making up for something that the model lacks.",
        advice="Measure it on the robot. If that value is true, state it with `fix`.",
        doubts_value=True,
    ),
    "implausible": Diagnostic(
        "fault",
        title="Values that are hard to believe",
        reason="The {parameters} found on {joints} is hard to believe, and could mislead a policy on the ground.",
        advice="Measure it on the robot. If that value is true, state it with `fix`.",
        doubts_value=True,
    ),
    "unknown_strength": Diagnostic(
        "fault",
        reason="Nothing shows how strong the servos of {joints} are, so the fit would mislead a policy on the ground.",
        advice="Record with the links held out against gravity, or add `loaded='REC'` `payload='KG'`.",
    ),
    "doubtful_spring": Diagnostic(
        "fault",
        reason="Something rings, and the data cannot show that it is the gears and not the stand or the log.",
        advice="Stiffen the stand or record the base's IMU, and log the commands as they were sent. "
        "If the gears do have springs, name the term with `terms`.",
    ),
    "unexplained": Diagnostic(
        "caveat",
        reason="More error is left than a real robot's fit should have, so the values are rough.",
        advice="Check that the base could not move, or record its IMU. The report shows where the error lives.",
    ),
    "bent_by_bound": Diagnostic(
        "caveat",
        reason="A value is held on its bound, and the {parameters} would change if it were not.",
        advice="Check the gains, the links' masses, and that each reading is logged beside the command sent after it.",
    ),
    "slow_sweep": Diagnostic(
        "caveat",
        reason="The motion was slow, so {parameters} rest on little evidence.",
        advice="For a fast gait, add a chirp that reaches twice its highest frequency.",
    ),
    "readings_lead": Diagnostic(
        "caveat",
        reason="The log's readings lead its commands, so the delay is a guess. The joints' values do not rest on it.",
        advice="To measure the delay, log each reading beside the command that is sent right after it, and fit again.",
    ),
    "saturated": Diagnostic(
        "caveat",
        title="Joints that saturated",
        reason="The drives of {joints} saturated, so their values depend on the effort limits.",
        advice="Confirm the effort limits, or record again at a smaller amplitude.",
    ),
    "full_voltage_unseen": Diagnostic(
        "caveat",
        reason="The servos never ran at full voltage, so their effort limits are the model's.",
        advice="State each servo's stall torque as its effort_limit, or record large steps at a high gain.",
    ),
    "ambiguous": Diagnostic(
        "caveat",
        reason="A model with {parameters} fits as well in the air, and differs on the ground, most on {joints}.",
        advice="Record again with a known mass on each foot, and fit both: the warning says how.",
    ),
    "fell": Diagnostic(
        "caveat",
        reason="The robot fell, so only the time before that was used.",
        advice="To find out why it fell, give the run and its policy to `pace validate`.",
    ),
    "not_weighed": Diagnostic(
        "caveat",
        reason="The walk does not show what the base carries, so the base is as the model has it.",
        advice="Record every joint of every leg, or put the load into the model.",
    ),
    "stopped": Diagnostic(
        "caveat",
        reason="A run was stopped early, and its last second may hold the fault that stopped it.",
        advice="Record a whole run, or trim this one with `end`.",
    ),
    "gain_mismatch": Diagnostic(
        "caveat",
        reason="The recording, the robot file and the arguments disagree on {parameters}.",
        advice="Confirm which gains the robot ran with.",
    ),
    "unvalidated": Diagnostic(
        "caveat",
        reason="The fit is unvalidated on {joints}: nothing shows that it predicts motion it has not seen.",
        advice="Record a second run, best with steps and other gains, and pass it as `holdout`.",
    ),
    "left_out": Diagnostic("warning", title="Stretches that were left out"),
    "unusual": Diagnostic("warning", title="Unusual values", doubts_value=True),
    "at_zero": Diagnostic("warning", title="Values on their bound of zero"),
    "unobservable": Diagnostic("warning", title="Values that the data cannot see"),
    "jitter": Diagnostic(cleaning="uneven stamps"),
    "gap": Diagnostic(cleaning="gaps"),
    "stale": Diagnostic(cleaning="repeated readings"),
    "idle": Diagnostic(cleaning="an idle start or end"),
    "switched_off": Diagnostic(cleaning="time with the drives off"),
    "repair": Diagnostic("info", title="Repairs to the model"),
    "corrected": Diagnostic("info"),
    "servo_size": Diagnostic("info"),
    "cleaning": Diagnostic("info"),
    "feed_forward": Diagnostic("info"),
    "unwrapped": Diagnostic("info"),
    "on_ground": Diagnostic("info"),
    "moving_base": Diagnostic("info"),
    "kept_apart": Diagnostic("info"),
    "topics": Diagnostic("info"),
    "clock": Diagnostic("info"),
    "default_motor": Diagnostic("info"),
    "payload": Diagnostic("info"),
    "kept": Diagnostic("info"),
    "dropped": Diagnostic("info"),
    "remembered": Diagnostic("info"),
    "hidden": Diagnostic("info"),
    "motors": Diagnostic("info"),
    "held": Diagnostic("info"),
    "gait_frequency": Diagnostic("info"),
    "usual_commands": Diagnostic("info"),
}


# What a code means instead, for a fit of a walk.
ON_THE_GROUND = DIAGNOSTICS | {
    "ambiguous": replace(
        DIAGNOSTICS["ambiguous"],
        reason="Weaker or stronger drives under another mass explain the walk as well.",
        advice="Weigh the robot as it walked, and fit again with `mass`.",
    ),
    "poor_fit": replace(
        DIAGNOSTICS["poor_fit"],
        advice="Check the gains, the joints' order and direction, and the IMU. A suspended run can name the cause.",
    ),
    "nothing_left": replace(
        DIAGNOSTICS["nothing_left"],
        reason="Nothing was learnt about {joints}, whose leg never swung clear of the ground.",
        advice="Walk faster, so that every foot lifts, or add a suspended run.",
    ),
    "unvalidated": replace(DIAGNOSTICS["unvalidated"], advice="Walk for longer, or pass a second walk as `holdout`."),
    # A swing is too short to leave that much, unless something is stated wrongly.
    "unexplained": replace(
        DIAGNOSTICS["unexplained"],
        severity="fault",
        advice="Check the legs' order. Log the joints and the IMU at 200 Hz or more, or record the robot suspended.",
    ),
}


def diagnostic(code: str) -> Diagnostic:
    return DIAGNOSTICS.get(code, Diagnostic())
