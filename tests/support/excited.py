"""An excitation with no ROS, through the controller's compiled law."""

from pace.excite.plan import standard_run
from pace.excite.preview import preview
from pace.runtime.excitation.routine import Routine
from pace.runtime.monitor import SafetyMonitor
from support.controlled import Controlled


class Excited(Controlled):
    """Its preview knows the dynamics only if they are `fitted`."""

    def __init__(self, robot, dynamics, drive, fitted=False, **options):
        super().__init__(robot, dynamics, drive, **options)
        robot, joints = self.robot, robot.driven
        self._kp, self._kd = (robot.column(gain, joints) for gain in ("effective_kp", "effective_kd"))
        self.monitor = SafetyMonitor(robot, joints)
        self.monitor.sense(self.now, 0, *self.live.read())
        seen = preview(robot, joints, standard_run(robot, drive != "position"), dynamics=dynamics if fitted else None)
        self.routine = Routine(
            seen.robot, joints, seen.segments, self.monitor, lambda _: None, self.law.reset, seen.prediction, False
        )

    def play(self, until="end"):
        monitor, routine = self.monitor, self.routine
        while routine.phase.name not in (until, "end"):
            sample = self.sense()
            monitor.sense(self.now, self.sequence, sample.position, sample.velocity)
            monitor.on_controller(sample)
            monitor.on_recorder(self.now, self.sequence, "")
            if self.sequence % 8 == 0:
                imu = self.live.imu()
                monitor.on_imu(self.now, imu.angular_velocity, imu.acceleration)
            if self.now > 2:  # no operator is quicker
                routine.answer(routine.phase.question)
            if demand := routine.tick(self.now):
                self.command(monitor.joints, demand.target, demand.gain_scale * self._kp, demand.gain_scale * self._kd)
            self.drive()
        return routine.phase
