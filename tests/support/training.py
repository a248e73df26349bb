"""The parts of a training, as `train` would put them together."""

from dataclasses import replace

from pace.dynamics import load_dynamics
from pace.policy import load_policy
from pace.robot import load_robot
from pace.robot.load import DEMO_DYNAMICS
from pace.sim.scene import make_scene
from pace.task.config import resolve_config
from pace.task.presets import PRESETS
from pace.task.scales import choose_interface, scales_for
from pace.train.learner import Learner
from pace.train.warm_start import start_from

ROBOT, HIDDEN = load_robot("demo"), load_dynamics(DEMO_DYNAMICS)
TINY = replace(PRESETS["laptop"], environments=8, steps=8, hidden=(16, 16), flat_iterations=2, penalty_gate=9.0)
TILES = replace(TINY, curriculum="tiles")
FEW = replace(PRESETS["laptop"], environments=16, steps=2)


def setup(fits=(HIDDEN,), randomise="none", robot=ROBOT, exact=True):
    return resolve_config(robot, fits, (None, None, None), randomise, exact, False)


def parts(settled, preset, linear_velocity=True, history=1, joints=None):
    """The first arguments of an `Environment` or a `Learner`."""
    scales = scales_for(make_scene(settled.robot, settled.simulation), preset)
    return settled, preset, scales, choose_interface(settled.robot, joints, linear_velocity, history)


def adapting(robot=ROBOT, environments=FEW.environments):
    """A learner that starts from the bundled policy."""
    start = start_from(load_policy())
    few = start.settings(replace(FEW, environments=environments))
    settled, preset, scales, interface = parts(setup(robot=robot, exact=False), few)
    learner = Learner(settled, preset, start.scales(scales), interface, False, 0, 1)
    start.load_into(learner)
    return learner
