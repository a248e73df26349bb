"""Whether a policy will work on the robot that a fit describes."""

from pace.evaluate.transfer_study.job import transfer
from pace.evaluate.transfer_study.result import Transfer

__all__ = ["Transfer", "transfer"]
