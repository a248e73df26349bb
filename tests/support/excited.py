"""An excitation in the `ControlLoop`, on the simulated robot."""

from pace.runtime.excitation.program import Excitation, ExcitationPlan
from pace.runtime.loop import ControlLoop
from support.controlled import Desk, Network, Watched, with_ros


class Excited:
    """Its preview knows the dynamics only if they are `fitted`. With an `operator`, the test must arm it."""

    def __init__(self, robot, dynamics, drive, fitted=False, operator=False, joints=None, **options):
        robot = with_ros(robot, drive=drive)
        self.driver = Watched(robot, dynamics, **options)
        self.live, self.link, self.desk = self.driver.live, Network(robot, self.driver), Desk(self.driver)
        plan = ExcitationPlan(robot, joints=joints, dynamics=dynamics if fitted else None, has_operator=operator)
        self.loop = ControlLoop(Excitation(plan), self.link, self.desk)
        assert self.loop.start()
        self.routine, self.law = self.loop.program.routine, self.link.controller.law

    def run(self, seconds, until=lambda: False):
        end = self.link.now() + seconds
        while self.link.now() < end and not (until() or self.loop.program.ended):
            self.loop.cycle()
        return self.routine.phase

    def play(self, until="end"):
        while self.link.now() < 1:  # no operator is quicker
            self.link.receive()
        return self.run(600, lambda: self.routine.phase.name == until)
