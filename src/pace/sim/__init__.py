"""The robot in MuJoCo, with every term of the model."""

from pace.sim.simulator import Simulator

__all__ = ["Simulator"]
