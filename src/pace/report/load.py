"""What a walk's fit says about the robot's weight, in words."""

import numpy as np

from pace.actuator.terms.load import LOAD_TERMS
from pace.dynamics import Dynamics


def load_sentence(dynamics: Dynamics) -> str:
    """Empty for a fit that weighed nothing. The place is given only for a load that is clearly there."""
    if not (weighed := dynamics.made_from.get("weighed")):
        return ""
    (mass, low, high), *place = (
        [float(np.sum(dynamics.parameters[name].at(end))) for end in ("value", "low", "high")]
        for name in LOAD_TERMS
        if name in dynamics.parameters
    )
    where = f", at ({', '.join(f'{ends[0]:.3f}' for ends in place)}) m" if place and low * high > 0 else ""
    return (
        f"The robot weighs {weighed['mass']:.1f} kg{', as stated' if weighed['stated'] else ' by its legs'}, and its "
        f"model {weighed['model_mass']:.1f}. The base carries {mass:.2f} kg more ({low:.2f} to {high:.2f}){where}."
    )
