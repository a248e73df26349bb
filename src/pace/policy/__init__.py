"""Policies: what they observe, and the `policy.onnx` that holds one."""

from pace.policy.policy import Policy, load_policy

__all__ = ["Policy", "load_policy"]
