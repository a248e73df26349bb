"""Policies: what they observe, the `policy.onnx` that holds one, and the `Runner` for a control loop of your own."""

from typing import TYPE_CHECKING, Any

from pace.policy.runner import Runner

if TYPE_CHECKING:
    from pace.policy.policy import Policy, load_policy

__all__ = ["Policy", "Runner", "load_policy"]


def __getattr__(name: str) -> Any:
    """A whole `Policy` loads pydantic and MuJoCo, which a `Runner` does without."""
    if name not in __all__:
        raise AttributeError(name)
    from pace.policy import policy

    return getattr(policy, name)
