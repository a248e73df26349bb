"""Policies: what they observe, and the `policy.onnx` that holds one."""

from pace.policy.observations import State
from pace.policy.policy import Policy, load_policy
from pace.policy.runner import Runner

__all__ = ["Policy", "Runner", "State", "load_policy"]
