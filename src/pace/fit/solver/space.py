"""`Space`: the parameters of a fit as one vector, with their bounds and priors."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pace.actuator.terms import MAX_DELAY, TERMS, JointScale, Values, members
from pace.core.advice import argument
from pace.core.arrays import Floats, Ints, Mask, moving_average, sliced
from pace.errors import InputError, suggestion
from pace.fit.solver.windows import smoothing_reach
from pace.problem.match import Problem

SHARED = -1
# The prior's standard deviation, in prior ranges. It settles what the data cannot see, and
# is too weak to hide a value that the data insists on.
PRIOR_WIDTH = 2.0
TIE = 1e-4  # by which values that are fitted as one may differ


def joint_scale(problem: Problem) -> JointScale:
    mounted, resampled = problem.mounted, problem.resampled
    fitted = resampled.fitted.any(axis=1) if resampled.fitted.any() else slice(None)
    kp, unit_scale = resampled.commands.kp[fitted].max(axis=0), problem.robot.column("unit_scale", mounted.joints)
    kd, limits, links = resampled.commands.kd[fitted].max(axis=0), mounted.limits, mounted.links
    smooth = moving_average(resampled.measured, smoothing_reach(mounted.simulation.tick) // 2)
    velocity = np.gradient(smooth, mounted.simulation.tick, axis=0)
    aimed = np.gradient(resampled.commands.target, mounted.simulation.tick, axis=0)
    aimed = moving_average(aimed, smoothing_reach(mounted.simulation.tick) // 2)
    for piece in resampled.pieces:  # the jump between two is no motion
        reach = smoothing_reach(mounted.simulation.tick) + 1
        for speed in (velocity, aimed):
            speed[piece.begin : piece.begin + reach] = speed[max(piece.end - reach, 0) : piece.end] = 0
    asked = resampled.commands.asked_torque(smooth, velocity)  # no term is known yet
    spare = 1 - (asked.clip(-limits.effort, limits.effort) * np.sign(velocity) / limits.stall_torque).clip(0)
    pair = np.zeros(len(mounted.joints))
    for number, group in enumerate(mounted.shared_motors, start=1):
        pair[np.isin(mounted.joints, group.joints)] = number * group.guessed
    return JointScale(
        inertia=np.diag(mounted.inertia(np.median(resampled.measured[fitted], axis=0))),
        kp=kp,
        kd=kd,
        kd_varies=resampled.commands.kd[fitted].min(axis=0) < kd,
        torque=np.minimum(limits.effort, 2 * kp * unit_scale),
        unit_scale=unit_scale,
        reach=np.sqrt(np.trace(links.inertia, axis1=1, axis2=2) / 2 / links.mass + (links.centre**2).sum(axis=1)),
        idle_fade=(spare / np.maximum(np.abs(velocity), 1e-3))[fitted].min(axis=0).clip(0),
        angle=np.abs(smooth[fitted]).max(axis=0),
        speed=np.abs(velocity[fitted]).max(axis=0).clip(1e-3),
        target_speed=np.abs(aimed[fitted]).max(axis=0).clip(1e-3),
        demand=np.abs(asked[fitted]).max(axis=0) / limits.effort,
        open_limit=np.isin(mounted.joints, problem.servos.open_limits if problem.servos else ()),
        pair=pair,
    )


class Space:
    """Every array attribute is `(parameters,)`."""

    def __init__(
        self,
        terms: Iterable[str],
        joints: Sequence[str],
        limbs: Sequence[Ints],
        scale: JointScale,
        fix: Mapping[str, float],
    ) -> None:
        wanted = {*terms, *(key.partition(":")[0] for key in fix)}
        self.terms = tuple(name for name in TERMS if name in wanted)
        self.joints, self.scale = tuple(joints), scale
        entries = [
            (name, joint) for name in self.terms for joint in ([SHARED] if TERMS[name].shared else range(len(joints)))
        ]
        self.term = np.array([name for name, _ in entries])
        self.joint = np.array([joint for _, joint in entries])
        self._span = {name: sliced(np.flatnonzero(self.term == name)) for name in self.terms}
        self.refining = self.of(name for name in self.terms if TERMS[name].refines)
        self.scaling = self.of(name for name in self.terms if TERMS[name].scales_torque)
        self.lags = self.of(name for name in self.terms if TERMS[name].is_lag)
        limb_of = {int(joint): number for number, limb in enumerate(limbs) for joint in limb}
        self.limb = np.array([limb_of.get(joint, SHARED) for _, joint in entries])
        self.neutral = np.array([TERMS[name].neutral for name, _ in entries])
        self._min_usual = np.array([TERMS[name].min_usual for name, _ in entries])
        self.low, self.high = (
            self.vector({name: TERMS[name].bounds(scale)[side] for name in self.terms}) for side in (0, 1)
        )
        self.prior_range = self.vector({name: TERMS[name].prior_range(scale) for name in self.terms})
        self.precision = (PRIOR_WIDTH * self.prior_range) ** -2.0
        self.probe_value = self.vector(
            {name: x for name in self.terms if (x := TERMS[name].probe_value(scale)) is not None}
        )
        self.unnoticed_range = self.vector({name: TERMS[name].unnoticed_range(scale) for name in self.terms})
        self.absent = self.low == self.high  # the term cannot act on this joint
        self.fixed = self.absent.copy()
        self.always = self.of(name for name in self.terms if TERMS[name].of_the_imu and not TERMS[name].optional)
        self.unknown, self.is_tied = np.zeros_like(self.fixed), np.zeros_like(self.fixed)
        self.tied = np.zeros((len(entries), len(entries)))  # the precision of a prior that holds parameters equal
        self.base = self.neutral.copy()  # where a parameter rests while it is not being fitted
        for key, value in sorted(fix.items(), key=lambda item: ":" in item[0]):
            which = self._addressed(key, value)
            self.fixed |= which
            self.base[which & ~self.absent] = value

    def leave_unknown(self, joints: Mask, values: Values) -> None:
        """Fit nothing on these joints, and give them `values` where they are not fixed."""
        self.unknown = ~self.fixed & (self.joint != SHARED) & joints[self.joint]
        self.fixed |= self.unknown
        self.base[self.unknown] = self.vector(values)[self.unknown]

    def fit_as_one(self, name: str, joints: Ints) -> None:
        """Every model fits this term on these joints, with one value for all of them."""
        which = np.flatnonzero(self.of([name]) & np.isin(self.joint, joints) & ~self.fixed)
        self.always[which], self.is_tied[which] = True, len(which) > 1
        self.tied[np.ix_(which, which)] = (np.eye(len(which)) - 1 / max(len(which), 1)) / TIE**2

    def free(self, terms: Sequence[str]) -> Mask:
        """What a model of these terms fits. While it is fitted, a term that refines another holds the sum of both."""
        refined = {TERMS[name].refines for name in terms}
        return np.asarray((self.of(name for name in terms if name not in refined) | self.always) & ~self.fixed)

    def is_idle(self, vector: Floats, family: str) -> bool:
        own = self.of(members([family])) & ~self.fixed
        return bool(own.any() and (vector == self.neutral)[own].all())

    def idle(self, vector: Floats) -> Mask:
        """The shared parameters that only shape a family's other terms, while those are all neutral."""
        shaping = [
            name for name in self.terms if TERMS[name].shared and TERMS[name].family and not TERMS[name].of_the_stand
        ]
        acting = {TERMS[name].family for name in set(self.term[(vector != self.neutral) & (self.joint != SHARED)])}
        return self.of(name for name in shaping if TERMS[name].family not in acting)

    def zero_gradient(self, vector: Floats) -> Mask:
        """The parameters that must be tried at their `probe_value` value."""
        return np.asarray((vector == self.neutral) & (self.probe_value != self.neutral))

    def _addressed(self, key: str, value: float) -> Mask:
        name, _, joint = key.partition(":")
        if (
            not np.isfinite(value)
            or not TERMS[name].least <= value <= TERMS[name].most
            or (TERMS[name].unit == "s" and value > MAX_DELAY)
        ):
            raise InputError(
                f"`fix` holds {key} at {value:g}, which is not a possible value; give it in {TERMS[name].unit}"
            )
        if not joint:
            return self.of([name])
        if TERMS[name].shared:
            raise InputError(f"{name} is shared by all joints; write {argument('fix', {name: value})}")
        if joint not in self.joints:
            raise InputError(f"`fix` names the joint '{joint}', which is not fitted; {suggestion(joint, self.joints)}")
        which: Mask = self.of([name]) & (self.joint == self.joints.index(joint))
        return which

    def of(self, terms: Iterable[str]) -> Mask:
        """The parameters that belong to these terms."""
        mask = np.zeros(len(self.term), dtype=bool)
        for name in set(terms) & set(self._span):
            mask[self._span[name]] = True
        return mask

    def vector(self, values: Values) -> Floats:
        vector = self.neutral.copy()
        for name in set(values) & set(self.terms):
            vector[self._span[name]] = values[name][self.joint[self._span[name]]]
        return vector

    def values(self, vectors: Floats) -> Values:
        """`(..., parameters)` as each term's `(..., joints)`."""
        shape = (*vectors.shape[:-1], len(self.joints))
        return {name: np.broadcast_to(vectors[..., span], shape) for name, span in self._span.items()}

    def resolution(self, vector: Floats) -> Floats:
        values = self.values(vector)
        return self.vector({name: TERMS[name].resolution(self.scale, values[name]) for name in self.terms})

    def start(self, vector: Floats, free: Mask) -> Floats:
        """The free parameters of `vector` within their bounds, and the others at rest."""
        return np.where(free, np.clip(vector, self.low, self.high), self.base)

    def curved(self, origin: Floats, vector: Floats, free: Mask) -> Floats:
        """Bend a linear step to follow the valley along which a torque scale trades against every torque.

        The equation of motion is linear in 1 / scale and in torque / scale, so the step is taken in those.
        """
        scale = self.scaling
        if not (free & scale).any():
            return vector
        change = (vector - origin)[scale] / np.maximum(origin[scale], 1e-9)
        bent = np.clip(origin[scale] / np.maximum(1 - change, 1e-9), self.low[scale], self.high[scale])
        torques = self.of(name for name in self.terms if TERMS[name].is_torque)
        joint = self.joint[torques]
        result = vector.copy()
        result[scale] = bent
        ratio = np.where(change == 0, 1, bent / np.maximum(origin[scale], 1e-9))
        result[torques] = (vector[torques] - origin[torques] * change[joint]) * ratio[joint]
        return self.start(result, free)

    def from_shares(self, vector: Floats, probed: Mask) -> Floats:
        """The values that have the share of a `probe_value`'s effect which a linear step asks for."""
        shares = self.values((vector / np.where(probed, self.probe_value, 1)).clip(0))
        found = {name: TERMS[name].from_share(self.scale, shares[name]) for name in set(self.term[probed])}
        return np.where(probed, self.vector(found).clip(self.low, self.high), vector)

    def prior_distance(self, vector: Floats) -> Floats:
        """How unusual each value is: one at the end of its prior range."""
        is_small = (vector > 0) & (vector < self._min_usual)
        shortfall = is_small * (1 - vector / np.where(is_small, self._min_usual, 1))
        return np.asarray(np.maximum(np.abs(vector - self.neutral) / self.prior_range, shortfall))

    def penalty(self, vectors: Floats, free: Mask) -> Floats:
        """The prior's cost, in units of the noise variance."""
        apart = ((vectors * free) @ self.tied * (vectors * free)).sum(axis=-1) if self.is_tied.any() else 0.0
        return np.asarray((vectors - self.neutral) ** 2 @ (self.precision * free) + apart)
