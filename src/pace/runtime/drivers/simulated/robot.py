"""A robot that is stepped one control period at a time, by whatever commands it."""

from dataclasses import dataclass

import numpy as np

from pace.actuator.servo import pd_torque
from pace.actuator.terms import stacked
from pace.core.arrays import Floats
from pace.dynamics import Dynamics, Simulation
from pace.robot import Robot
from pace.robot.firmware_units import in_si
from pace.robot.model import tree
from pace.runtime.drivers.simulated.gantry import Gantry
from pace.runtime.drivers.simulated.sensor_model import EXACT, Encoders, ImuReading, ImuUnit, SensorModel
from pace.sim.drives import with_motors_of
from pace.sim.loop import drive_size, law_runs_on_computer, plausible_armature
from pace.sim.model import build
from pace.sim.mounts.ropes import hanging_mount
from pace.sim.scene import make_scene
from pace.sim.simulator import Simulator

HANGING = 4.0  # s of limp settling before anyone sees it
LONGEST_HANGING, REST = 30.0, 0.02  # s more that a slow limb gets, to fall below this many rad/s
MIN_FRICTION = 0.005  # of the effort limit; with none, a limp limb would swing for ever
STEADYING = 6.0  # 1/s
SINKING = 2.0  # s of those, on the ground, in which its joints lose their stiffness


@dataclass(frozen=True)
class Body:
    """The true motion of the base's origin. Vectors are in its frame."""

    position: Floats  # in the world
    orientation: Floats  # w, x, y and z
    linear_velocity: Floats
    angular_velocity: Floats
    acceleration: (
        Floats  # with the ground's push against gravity, as the IMU has it: on the ground, at the hips' centre
    )


class LiveRobot:
    """Its drives take a position, gains and a torque. It hangs as its file says or, if `grounded`, lies down.

    A grounded biped hangs in a `gantry` instead. `noise`, in rad, is added to that of the `sensors`.

    Without `dynamics` it is the robot that chatters soonest: it has the model's own values, at least the lightest
    plausible armature and friction and, where the computer runs the PD law, a torque that acts one cycle late.
    """

    def __init__(
        self,
        robot: Robot,
        dynamics: Dynamics | None,
        noise: float = 0.0,
        seed: int = 0,
        grounded: bool = False,
        sensors: SensorModel = EXACT,
    ) -> None:
        self.joints, self.rate = robot.driven, robot.excitation.rate
        self.servo_rate = self.rate if dynamics and dynamics.simulation.servo_rate == self.rate else None
        self.integrator = dynamics.simulation.integrator if dynamics else "euler"
        simulation = Simulation.choose(1 / self.rate, self.servo_rate, self.integrator).with_friction_of(dynamics)
        self.grounded = grounded
        robot = with_motors_of(in_si(robot, dynamics), dynamics)
        scene = make_scene(robot, simulation) if grounded else None
        self._mounted = mounted = (
            scene.mounted if scene else build(robot, hanging_mount(robot), self.joints, simulation)
        )
        self._scene = scene
        self._hung_as = tree.quaternion(robot.base_rpy)
        self._kp, self._kd = robot.column("effective_kp", self.joints), robot.column("effective_kd", self.joints)
        values, delay_position = mounted.values_of(dynamics)
        self._takes_only_torque = not dynamics and law_runs_on_computer(robot)
        if not dynamics:
            values["armature"] = np.maximum(values["armature"], plausible_armature(robot, self.joints)[0])
            effort = drive_size(robot, self.joints) * robot.column("unit_scale", self.joints)
            values["friction"] = np.maximum(values["friction"], MIN_FRICTION * effort)
        if self._takes_only_torque:
            values["delay"] = np.full(len(self.joints), 1 / self.rate)
        self.simulator = Simulator(mounted, stacked([values], len(self.joints)), delay_position, 1)
        posture = robot.column("posture", self.joints)
        self.simulator.place(np.arange(1), posture[None], 0 * posture[None])
        self.qpos, self.qvel = self.simulator.qpos[0], self.simulator.qvel[0]
        if scene:
            self.qpos[2] = scene.stance
        self.gantry = Gantry(self.simulator, scene.stance) if scene and robot.needs_balancing else None
        self._sensed = self.simulator.data("sensordata")[0] if scene else np.zeros(0)
        if mounted.base_dofs:
            self._acceleration = self.simulator.data("qacc")[0]
        for_joints, for_imu, self._for_stamps = np.random.default_rng(seed).spawn(3)
        self._encoders = Encoders(sensors, robot.column("unit_scale", self.joints), noise, 1 / self.rate, for_joints)
        self._imu = ImuUnit(sensors, tree.quaternion(robot.ros.imu_rpy or (0, 0, 0)), for_imu)
        self._stamp_jitter = sensors.stamp_jitter
        self._reading: tuple[Floats, Floats] | None = None
        self.effort = np.zeros(len(self.joints))
        lying, no_target = grounded and not self.gantry, np.full(len(self.joints), np.nan)
        for time in np.arange(0, HANGING, 1 / self.rate):
            stiffness = lying * max(1 - time / SINKING, 0)
            self._advance(posture if stiffness else no_target, stiffness * self._kp, self._kd, 0 * self._kp)
            if not grounded and time < SINKING + 1:  # whoever hangs it up steadies it
                self.qvel[: mounted.base_dofs] *= 1 - STEADYING / self.rate
        while not lying and self.time < HANGING + LONGEST_HANGING and np.abs(self.qvel).max() > REST:
            self._advance(no_target, 0 * self._kp, self._kd, 0 * self._kp)

    @property
    def time(self) -> float:
        return float(self.simulator.data("time").item())

    def body(self) -> Body:
        qpos, qvel, gravity = self.qpos, self.qvel, self._mounted.model.opt.gravity
        if not self._mounted.base_dofs:
            return Body(np.zeros(3), self._hung_as, np.zeros(3), np.zeros(3), -gravity)
        to_world = tree.rotation(qpos[3:7])
        linear, acceleration = qvel[:3] @ to_world, (self._acceleration[:3] - gravity) @ to_world
        origin_b, (x, y, z) = self._mounted.base_origin, qvel[3:6].tolist()
        linear += np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ origin_b  # np.cross is far slower
        return Body(qpos[:3] + to_world @ origin_b, qpos[3:7].copy(), linear, qvel[3:6].copy(), acceleration)

    def read(self) -> tuple[Floats, Floats]:
        """What the encoders say of position and velocity. It stays the same until the next step."""
        if self._reading is None:
            position, velocity = self.simulator.read()
            self._reading = self._encoders.sample(position[0], self.simulator.servo.sense(velocity)[0])
        return self._reading

    def imu(self) -> ImuReading:
        body = self.body()
        return self._imu.sample(body.orientation, body.angular_velocity, body.acceleration)

    def contact(self) -> dict[str, bool] | None:
        """Whether each foot touches the ground, if there is one."""
        scene = self._scene
        return dict(zip(scene.robot.feet, scene.feet_down(self._sensed).tolist(), strict=True)) if scene else None

    def stamp_error(self) -> float:
        """In s, for one stamp. Stamps keep their order."""
        most = 0.45 / self.rate
        return min(max(self._stamp_jitter * self._for_stamps.standard_normal(), -most), most)

    def step(self, target: Floats, kp: Floats, kd: Floats, effort: Floats) -> None:
        """NaN is "not commanded": with a target, gains are then the drive's own; without, the joint is limp."""
        aimed = np.isfinite(target)
        kp, kd = np.where(np.isnan(kp), self._kp, kp) * aimed, np.where(np.isnan(kd), self._kd * aimed, kd)
        effort = np.where(np.isfinite(effort), effort, 0)
        if self._takes_only_torque:
            (position,), (velocity,) = self.simulator.read()
            effort = effort + pd_torque(kp, kd, np.where(aimed, target, position), position, velocity)
            kp = kd = np.zeros(len(self.joints))
        self._advance(target, kp, kd, effort)

    def _advance(self, target: Floats, kp: Floats, kd: Floats, effort: Floats) -> None:
        """One control period, in which the drives run a PD law with these gains."""
        simulator, servo, aimed = self.simulator, self.simulator.servo, np.isfinite(target)
        simulator.set_gains(kp, kd)
        self._reading = None
        for _ in range(round(1 / (self.rate * self._mounted.simulation.tick))):
            if self.gantry:
                self.gantry.act()
            position, velocity = simulator.read()
            # Where the PD law is the controller's, what the model says of kd is added to its torque.
            asked = effort - (effort != 0) * ~aimed * (servo.true_kd(self._kd) - self._kd) * servo.sense(velocity)
            self.effort = simulator.step(np.where(aimed, target, position), effort=asked)[0]
