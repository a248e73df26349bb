"""Whether a policy will work on the robot that a fit describes."""

from pace.evaluate.transfer.job import transfer
from pace.evaluate.transfer.result import Transfer

__all__ = ["Transfer", "transfer"]
