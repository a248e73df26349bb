"""The launch files' arguments, as the library takes them. An empty one has its default."""

from collections.abc import Mapping

from pace.dynamics import load_dynamics
from pace.errors import InputError
from pace.runtime.deployment.plan import Plan, make_plan


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def deployment_plan(arguments: Mapping[str, str]) -> Plan:
    given = {name: text for name, text in arguments.items() if text}
    try:
        seconds, torque = (float(given[name]) if name in given else None for name in ("seconds", "torque"))
    except ValueError as error:
        raise InputError(f"`seconds` and `torque` must be numbers ({error})") from error
    plan = make_plan(
        given.get("policy"),
        given.get("robot", "demo"),
        given.get("stage", ""),
        real=given.get("hardware") == "real",
        skip=names(given.get("skip", "")),
        accept=names(given.get("accept", "")),
        inject=names(given.get("inject", "")),
        dynamics=load_dynamics(given["dynamics"]) if "dynamics" in given else None,
        ladder=given.get("ladder"),
        seconds=seconds,
        torque=torque,
    )
    if plan.policy.metadata.full_interface.feet:
        raise InputError(
            "this policy observes which feet are down, and PACE reads no foot sensors from ROS; "
            "run it with `pace deploy`, on a driver whose readings have a contact for each foot"
        )
    return plan
