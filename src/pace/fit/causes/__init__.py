"""The mistakes that would explain a bad fit. A new cause is one class, added to `CAUSES`."""

from pace.fit.causes.body import BaseOrientation, LinkMass
from pace.fit.causes.drive import Gains, Saturation
from pace.fit.causes.law import GravityCompensation, IntegralGain, VelocityTarget
from pace.fit.causes.oscillation import Oscillation
from pace.fit.causes.readings import Direction, JointOrder, SwappedColumns, UnseenZero, Zero
from pace.fit.causes.stretches import Contact, DriveOff
from pace.fit.causes.suspect import Suspect
from pace.fit.causes.swinging import BaseMoved

# Of two that explain the data alike, the earlier is the commoner mistake.
CAUSES: tuple[type[Suspect], ...] = (
    *(JointOrder, Direction, Zero, UnseenZero, SwappedColumns),
    *(VelocityTarget, GravityCompensation, Gains, LinkMass, BaseOrientation, Saturation, IntegralGain),
    *(Oscillation, DriveOff, Contact, BaseMoved),
)
