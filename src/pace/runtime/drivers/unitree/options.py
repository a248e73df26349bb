"""The driver's options, which arrive as text."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from pace.errors import InputError, suggestion
from pace.runtime.drivers.unitree.models import MODELS

LOOPBACK = ("lo", "lo0")
MAX_DOMAIN = 232  # beyond it, DDS has no ports


@dataclass(frozen=True)
class Options:
    interface: str
    model: str
    domain: int
    simulated: bool


def parse_options(given: Mapping[str, str]) -> Options:
    known = [field.name for field in fields(Options)]
    for key in given:
        if key not in known:
            raise InputError(f"the driver unitree has no option '{key}'; {suggestion(key, known)}")
    interface, model = given.get("interface"), given.get("model")
    domain, simulated = given.get("domain", "0"), given.get("simulated", "false")
    if not interface:
        raise InputError(
            "the driver unitree never looks for a robot; name the network interface that its cable is in, "
            "with the driver's option interface=NAME"
        )
    if model not in MODELS:
        raise InputError("say which robot it is, with the driver's option model=go2 or model=g1")
    if not domain.isdecimal() or int(domain) > MAX_DOMAIN:
        raise InputError(f"the driver's option domain is '{domain}'; give a whole number from 0 to {MAX_DOMAIN}")
    if simulated not in ("true", "false"):
        raise InputError(f"the driver's option simulated is '{simulated}'; give true or false")
    if simulated == "true" and interface not in LOOPBACK:
        raise InputError(
            f"simulated=true needs no operator, and a real robot may be on {interface}; "
            "run the simulator on this computer, and give interface=lo"
        )
    return Options(interface, model, int(domain), simulated == "true")
