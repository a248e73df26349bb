"""How the library's messages name arguments, and how each front end spells them.

A message writes an argument between backticks, as Python does: `seed`, or `terms='auto'`. A program that calls the
library can show that as it is. The command line and the launch files reword it.
"""

import ast
import json
import re
import shlex
from collections.abc import Callable, Collection
from typing import Any

# Other text between backticks, such as a user's name for a joint, is left alone.
ARGUMENTS = frozenset(
    """
    accept angle_unit base_com base_mass base_rpy battery capacity charge command commands config controller_manager
    delay_mode describe distance driver dry_run duration dynamics effort_limit end energy episodes firmware fix force
    frequency gain_units gravity_compensation ground hardware history holdout imu inject iterations joints kd kd_scale
    kp kp_scale ladder launch level levels linear_velocity loaded mass minutes msg_path noise observations odometry
    off_power only_in_recording order out payload policy population position power preset randomise rate ray
    rest_power reverse rewards robot seconds seed servo_rate sim skip stage start start_from step step_height substeps
    success swap target task terms time time_unit timeout to torque trials true_dynamics velocity_target workers
    xacro_arg zero
    """.split()  # noqa: SIM905
)
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARGUMENT = re.compile(rf"""`([a-z_]+)(?:=((?:{_TEXT}|[^`'"])+))?`""")


def argument(name: str, value: object) -> str:
    """For a message. `value` is made of text, numbers, lists and dicts."""
    return f"`{name}={json.loads(json.dumps(value))!r}`"  # through JSON, NumPy's scalars become plain ones


def as_flags(text: str) -> str:
    """With each argument spelled as the command line takes it."""
    return _reworded(text, _flag)


def with_flags(content: Any) -> Any:
    """The same, for each text in plain data."""
    if isinstance(content, dict):
        return {key: with_flags(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(with_flags, content))
    return as_flags(content) if isinstance(content, str) else content


def as_launch_arguments(text: str, declared: Collection[str]) -> str:
    """With each argument that a launch file has `declared` spelled as that takes it, and the others as flags."""

    def spell(name: str, value: Any) -> str:
        if name not in declared:
            return _flag(name, value)
        return f"{name}:={'' if value is None else shlex.quote(_joined(value))}"

    return _reworded(text, spell)


def _reworded(text: str, spell: Callable[[str, Any], str]) -> str:
    def reword(found: re.Match[str]) -> str:
        name, value = found.groups()
        if name not in ARGUMENTS:
            return found[0]
        try:
            return spell(name, value and ast.literal_eval(value))
        except (ValueError, SyntaxError, TypeError):
            return spell(name, value) if value in ("nan", "inf", "-inf") else found[0]

    return _ARGUMENT.sub(reword, text)


def _flag(name: str, value: Any) -> str:
    flag = "--" + "no-" * (value is False) + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return flag
    text = _joined(value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _joined(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={_joined(item)}" if key else _joined(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(_joined, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
