"""The mistakes that would explain a bad fit. A new cause is one class, added to `CAUSES`."""

from pace.fit.diagnose.body import BaseOrientation, LinkMass
from pace.fit.diagnose.drive import Gains, Saturation
from pace.fit.diagnose.gain_units import FirmwareUnits
from pace.fit.diagnose.hypothesis import Hypothesis
from pace.fit.diagnose.law import GravityCompensation, IntegralGain, VelocityTarget
from pace.fit.diagnose.oscillation import Oscillation
from pace.fit.diagnose.readings import Direction, JointOrder, SwappedColumns, UnseenZero, Zero
from pace.fit.diagnose.stretches import Contact, DriveOff
from pace.fit.diagnose.swinging import BaseMoved

# Of two that explain the data alike, the earlier is the commoner mistake.
CAUSES: tuple[type[Hypothesis], ...] = (
    *(JointOrder, Direction, Zero, UnseenZero, SwappedColumns),
    *(VelocityTarget, GravityCompensation, FirmwareUnits, Gains, LinkMass, BaseOrientation, Saturation, IntegralGain),
    *(Oscillation, DriveOff, Contact, BaseMoved),
)
