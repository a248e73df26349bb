"""Words the library's messages for an operator who has started a launch file."""

from typing import Any

from pace.core.advice import as_launch_arguments

LAUNCH_ARGUMENTS = (
    *("accept", "controller_manager", "dynamics", "hardware", "holdout", "inject", "joints", "ladder", "out"),
    *("policy", "robot", "seconds", "skip", "stage", "terms", "torque"),
)


def worded(text: object) -> str:
    return as_launch_arguments(str(text), LAUNCH_ARGUMENTS)


class NodeLog:
    def __init__(self, logger: Any) -> None:
        self._logger = logger

    def info(self, text: str) -> None:
        self._logger.info(worded(text))

    def warning(self, text: str) -> None:
        self._logger.warning(worded(text))

    def error(self, text: str) -> None:
        self._logger.error(worded(text))
