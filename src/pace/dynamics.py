"""`Dynamics`: a robot's joint parameters, and the `dynamics.json` that stores them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from pace.actuator.servo import DelayPosition
from pace.actuator.terms import MAX_DELAY, TERMS, Values
from pace.core.arrays import Floats
from pace.core.files import read_text, refuse_newer_format, write_text
from pace.errors import InputError, Notice, explain, listing, suggestion

FORMAT_VERSION: Final = 1
MAX_STEP = 0.00525  # s; a little over 200 Hz's, since loggers' clocks run slow
MAX_SERVO_RATE = 50_000.0

GainUnits = Literal["si", "firmware"]
Integrator = Literal["euler", "midpoint"]

# Of the file and its sections, as the first release wrote them. Never add to these.
_FIRST_KEYS = frozenset(
    {"version", "joints", "terms", "delay_position", "parameters", "simulation", "effort_limit", "finished", "verdict"}
    | {"rms", "warnings", "made_from", "unit", "value", "low", "high", "status", "summary", "reasons", "next_steps"}
    | {"step", "servo_rate", "integrator", "friction_solref", "friction_solimp"}
)
_KEPT_IF_GIVEN = frozenset({"causes"})  # an empty list says that none was found, and no list that none was sought


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_serializer(mode="wrap")
    def _without_unused_additions(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """A key that was added later is written only where it is used, so that no earlier file's hash changes."""
        fields, kept = type(self).model_fields, _FIRST_KEYS | (_KEPT_IF_GIVEN & self.model_fields_set)
        return {
            key: value
            for key, value in serialize(self).items()
            if key in kept or getattr(self, key) != fields[key].default
        }


class Simulation(_Frozen):
    """How the joints are integrated. Fitted values hold for these settings."""

    step: float = Field(ge=1 / MAX_SERVO_RATE, le=MAX_STEP)  # of the physics, s
    # Hz of an explicit PD law. None stands for a drive much faster than the step: see `Servo`.
    servo_rate: float | None = Field(default=None, ge=1, le=MAX_SERVO_RATE)
    # With midpoint, such a drive's law and the joints' losses act as in continuous time, to second order in the step.
    integrator: Integrator = "euler"
    friction_solref: tuple[float, float] = (0.02, 1.0)
    friction_solimp: tuple[float, float, float, float, float] = (0.9, 0.95, 0.001, 0.5, 2.0)

    @classmethod
    def choose(cls, sample_period: float, servo_rate: float | None, fast: Integrator = "midpoint") -> Self:
        """The longest safe step that divides the servo period or, if there is none, the sample period.

        `fast` is the integrator for the second case.
        """
        if servo_rate is not None and not 1 <= servo_rate <= MAX_SERVO_RATE:
            raise InputError(f"a servo rate of {servo_rate:g} Hz is outside 1 to {MAX_SERVO_RATE:g}; give it in Hz")
        period = 1 / servo_rate if servo_rate else max(sample_period, 1e-4)
        step = period / np.ceil(period / MAX_STEP)
        return cls(step=step, servo_rate=servo_rate, integrator="euler" if servo_rate else fast)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.servo_rate and self.is_midpoint:
            raise ValueError("a PD law with a servo_rate needs the integrator euler")
        return self

    def with_friction_of(self, fit: "Dynamics | None") -> Self:
        keys = ("friction_solref", "friction_solimp") if fit else ()
        return self.model_copy(update={key: getattr(fit and fit.simulation, key) for key in keys})

    @property
    def is_midpoint(self) -> bool:
        return self.integrator == "midpoint"

    @property
    def substeps(self) -> int:
        """Physics steps in one tick of the PD law."""
        return max(1, round(1 / (self.servo_rate * self.step))) if self.servo_rate else 1

    @property
    def tick(self) -> float:
        """Seconds between two evaluations of the PD law."""
        return self.step * self.substeps


class Parameter(_Frozen):
    """A term's value on each joint, or its one shared value, with the 95 % interval."""

    unit: str | list[str] = ""
    value: float | list[float]
    low: float | list[float] | None = None
    high: float | list[float] | None = None
    repeatability: float | list[float] | None = None  # half of the interval's width by noise alone

    def at(self, end: str) -> float | list[float]:
        stated: float | list[float] | None = getattr(self, end)
        return self.value if stated is None else stated


class SharedMotors(_Frozen):
    """Joints that motors drive together. Motor i turns by `motors[i] · joint angles`, and has joint i's values."""

    joints: tuple[str, ...] = Field(min_length=2, max_length=6)
    motors: tuple[tuple[float, ...], ...] = ((1.0, 1.0), (1.0, -1.0))
    guessed: bool = False  # nothing states it, so it acts only by the term `motor_sharing`

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.joints)
        if len(set(self.joints)) < count:
            raise ValueError("joints names a joint twice")
        if [len(row) for row in self.motors] != [count] * count:
            raise ValueError(f"motors needs {count} rows of {count} ratios: a row for each motor")
        if not np.linalg.cond(self.motors) < 1e3:
            raise ValueError("these motors cannot move each joint by itself; check the ratios' signs")
        return self


class Corrections(_Frozen):
    """What the operator states about the recordings, where they and the model disagree. They apply in this order."""

    swap: tuple[tuple[str, str], ...] = ()  # pairs of joints whose columns bear each other's name
    reverse: tuple[str, ...] = ()  # joints that count the other way than the model
    zero: dict[str, float] = {}  # the model's angle where the joint reads zero
    kp_scale: dict[str, Annotated[float, Field(gt=0, le=1e4)]] = {}  # the multiple of the stated gain that was run
    kd_scale: dict[str, Annotated[float, Field(ge=0, le=1e4)]] = {}
    base_rpy: tuple[float, float, float] | None = None  # in place of the robot file's
    velocity_target: bool = False  # the drives got the target's derivative too
    gravity_compensation: bool = False  # the drives carried the links' weight, as the model has it
    command_lead: float = Field(default=0.0, ge=0, le=1)  # s by which commands were sent before their logged times
    only_in_recording: bool = False  # the program that recorded did all this, and the robot's drivers do none of it

    def renamed(self, columns: Sequence[str]) -> list[str]:
        """The joints that columns of these names hold."""
        for one, other in self.swap:
            columns = [{one: other, other: one}.get(name, name) for name in columns]
        return list(columns)

    @property
    def of_the_law(self) -> list[str]:
        """The parts of the robot's PD law that only a replay has."""
        parts = {"a velocity target": self.velocity_target, "gravity compensation": self.gravity_compensation}
        return [] if self.only_in_recording else [name for name, stated in parts.items() if stated]

    @property
    def of_the_drivers(self) -> list[str]:
        """The ways in which the robot's drivers differ from the model."""
        ways = {
            "swapped joints": [name for pair in self.swap for name in pair],
            "another direction": self.reverse,
            "another zero": self.zero,
            "other gains": self.kp_scale | self.kd_scale,
        }
        stated = [f"{way} ({listing(joints, 4)})" for way, joints in ways.items() if joints]
        return [] if self.only_in_recording else stated


class GainFactors(_Frozen):
    """From the numbers that a servo's firmware is given to N m/rad and N m s/rad."""

    kp: float = Field(gt=0)
    kd: float = Field(ge=0)
    only_kd: float | None = None  # the one kd that was recorded. Its effect is then a part of the damping

    def kd_in_si(self, kd: float, joint: str) -> float:
        if self.only_kd not in (None, kd):
            raise InputError(
                f"{joint} was fitted at the firmware's kd {self.only_kd:g} alone, which says nothing of kd {kd:g}; "
                "keep that kd, or fit recordings at both"
            )
        return self.kd * kd


class Cause(_Frozen):
    """A mistake that would explain a bad fit. `docs/causes.md` lists the codes."""

    code: str
    joints: list[str]
    message: str  # what is wrong, and the evidence
    fix: str


class Verdict(_Frozen):
    """Whether to train on a fit, why, and what to do next."""

    status: Literal["good", "bad", "unvalidated", "unfinished"]
    summary: str
    reasons: list[str]
    next_steps: list[str]
    causes: list[Cause] = []  # likeliest first
    unseen: list[str] = []  # what matters to walking, and a good fit's data leaves open


class Dynamics(_Frozen):
    """Joint parameters by name, and what they were made from."""

    version: Literal[1] = FORMAT_VERSION
    joints: list[str]
    terms: list[str]
    delay_position: DelayPosition = "command"
    parameters: dict[str, Parameter]
    simulation: Simulation
    effort_limit: list[Annotated[float, Field(gt=0)] | None] = []
    shared_motors: list[SharedMotors] = []
    corrections: Corrections = Corrections()
    gain_factors: dict[str, GainFactors] = {}  # by joint, if the gains were given in the firmware's units
    finished: bool = True
    verdict: Verdict | None = None
    rms: dict[str, float | None] = {}
    warnings: list[Notice] = []
    made_from: dict[str, Any] = {}
    # Whole sets of values that the data allows. Drawn one by one from their intervals, they would not fit together.
    draws: list[dict[str, float | list[float]]] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.joints)) != len(self.joints):
            raise ValueError("joints names a joint twice")
        if len(self.effort_limit) not in (0, len(self.joints)):
            raise ValueError("effort_limit needs one entry for each joint")
        if self.gain_factors and set(self.gain_factors) != set(self.joints):
            raise ValueError("gain_factors needs one entry for each joint")
        sharing = [name for group in self.shared_motors for name in group.joints]
        if len(set(sharing) & set(self.joints)) < len(sharing):
            raise ValueError("shared_motors must name joints of this file, each at most once")
        if set(self.terms) != set(self.parameters):
            raise ValueError("terms and parameters must name the same terms")
        for name, parameter in self.parameters.items():
            term = TERMS.find(name)
            shapes = {np.shape(parameter.at(end)) for end in ("value", "low", "high", "repeatability")}
            if shapes != {() if term.shared else (len(self.joints),)}:
                count = "one number" if term.shared else f"{len(self.joints)} numbers, one for each joint"
                raise ValueError(f"{name} needs {count}")
            stated = {" ".join(unit.split()) for unit in np.ravel(parameter.unit).tolist()}
            if not stated <= {"", term.unit, term.slide_unit}:
                raise ValueError(f"{name} must be in {term.unit}; convert it, and correct its unit")
            if np.any(np.asarray(parameter.value) < term.least):
                raise ValueError(f"{name} cannot be below {term.least:g}")
            if np.any(np.asarray(parameter.value) > term.most):
                raise ValueError(f"{name} cannot be above {term.most:g}")
            if term.unit == "s" and np.max(parameter.value) > MAX_DELAY:
                raise ValueError(f"{name} is in seconds and cannot pass {MAX_DELAY:g}")
        for draw in self.draws:
            for name, value in draw.items():
                if np.shape(value) != (() if TERMS.find(name).shared else (len(self.joints),)):
                    raise ValueError(f"draws has '{name}' with other joints; delete draws")
                if np.min(value) < TERMS[name].least or (TERMS[name].unit == "s" and np.max(value) > MAX_DELAY):
                    raise ValueError(f"draws has an impossible {name}; delete draws")
        return self

    def values(self, joints: Sequence[str], end: str = "value", of_the_log: bool = False) -> Values:
        """Each term's value on the named joints, in that order; or the "low" or "high" `end` of its interval.

        The terms that describe the logger are left out, unless `of_the_log` asks for them to replay its recordings.
        """
        for joint in joints:
            if joint not in self.joints:
                raise InputError(
                    f"joint '{joint}' is not in the dynamics; fit it too, or leave it out with `joints`; "
                    + suggestion(joint, self.joints)
                )
        columns = [self.joints.index(joint) for joint in joints]
        return {
            name: np.broadcast_to(np.asarray(parameter.at(end), dtype=float), len(self.joints))[columns]
            for name, parameter in self.parameters.items()
            if of_the_log or not TERMS[name].of_the_log
        }

    def drawn(self) -> list[Self]:
        """Each of `draws`, as dynamics. There are none once a value has been edited to lie outside its interval."""
        values, low, high = (self.values(self.joints, end) for end in ("value", "low", "high"))
        if any(((values[name] < low[name]) | (values[name] > high[name])).any() for name in values):
            return []
        return [
            self.with_values({name: np.full(len(self.joints), drawn) for name, drawn in draw.items()})
            for draw in self.draws
        ]

    def with_values(self, values: Values, **changes: Any) -> Self:
        """A copy with only these terms, in the order of `joints`, and no intervals."""
        parameters = {
            name: Parameter(value=float(values[name][0]) if term.shared else values[name].tolist())
            for name, term in TERMS.items()
            if name in values
        }
        return self.model_copy(update={"terms": list(parameters), "parameters": parameters, "draws": [], **changes})

    @property
    def recordings(self) -> list[dict[str, Any]]:
        """What is noted of each recording that it was made from."""
        return list(self.made_from.get("recordings", []))

    def gains_seen(self, joint: str) -> list[tuple[float, float]]:
        """kp and kd in each segment that the fit was made from or validated on."""
        return [
            (segment["kp"][recording["joints"].index(joint)], segment["kd"][recording["joints"].index(joint)])
            for recording in self.recordings
            if joint in recording["joints"]
            for segment in recording["segments"]
        ]

    def recorded_gains(self, joints: Sequence[str]) -> tuple[Floats, Floats] | None:
        """The first kp and kd of each joint, if the file says."""
        seen = [self.gains_seen(joint) for joint in joints]
        return tuple(np.array([gains[0] for gains in seen]).T) if all(seen) else None

    def effort_limits(self) -> dict[str, float]:
        """The effort limits that the fit assumed, for the joints that had one."""
        return {joint: limit for joint, limit in zip(self.joints, self.effort_limit, strict=False) if limit}

    def model_notices(self, model_sha256: str) -> list[Notice]:
        """A warning if these values were fitted with another model."""
        same = self.made_from.get("model_sha256", model_sha256) == model_sha256
        return [] if same else [Notice("other_model", "the dynamics were fitted with another model file than this one")]

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def sha256(self) -> str:
        """That of the file which `save` writes. Policies and checkpoints store it, so it must not change with PACE."""
        return hashlib.sha256(self.text().encode()).hexdigest()

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.text())


def load_dynamics(path: str | Path) -> Dynamics:
    """Read fitted dynamics.

    Args:
        path: A `dynamics.json`, or the output folder of a fit.

    Raises:
        InputError: The file is missing, damaged, or of a newer format.
    """
    path = Path(path)
    if path.is_dir():
        path = path / "dynamics.json"
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); give the dynamics.json of a `pace fit`") from error
    refuse_newer_format(path, content, FORMAT_VERSION)
    try:
        return Dynamics.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path} is not a usable dynamics file: {explain(error)}") from error
