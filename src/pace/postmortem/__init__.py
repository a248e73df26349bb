"""Says why a policy's run went wrong, from the log of any runtime."""

from pace.postmortem.job import explain_run
from pace.postmortem.result import Postmortem

__all__ = ["Postmortem", "explain_run"]
