"""Plans an excitation, and plays it on a simulated robot."""

from pace.excite.plan import Segment
from pace.excite.simulation import simulate

__all__ = ["Segment", "simulate"]
