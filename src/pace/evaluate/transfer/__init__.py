"""Whether a policy will work on the robot that a fit describes."""

from pace.evaluate.transfer.job import Transfer, transfer

__all__ = ["Transfer", "transfer"]
