"""Runs a robot: an excitation or a policy, in one `ControlLoop`, through a `Driver` or through ROS."""

from typing import TYPE_CHECKING, Any

from pace.runtime.driver import Command, Driver, Reading

if TYPE_CHECKING:
    from pace.runtime.job import run_excitation, run_policy

__all__ = ["Command", "Driver", "Reading", "run_excitation", "run_policy"]


def __getattr__(name: str) -> Any:
    """The jobs load MuJoCo and onnxruntime, which a driver, the console and the recorder should not wait for."""
    if name not in __all__:
        raise AttributeError(name)
    from pace.runtime import job

    return getattr(job, name)
