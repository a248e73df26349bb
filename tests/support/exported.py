"""Reads a module that was exported for mjlab or Isaac Lab, with neither installed."""

import ast
import re
from pathlib import Path


def read_module(path):
    """A module's names, less all that needs the simulator. An actuator's settings become a dictionary."""
    names = {"PaceActuatorCfg": dict, "DRIVE_LIMIT": "drive_limit", "SOLVER_LIMIT": "solver_limit"}
    body = [
        each
        for each in ast.parse(Path(path).read_bytes()).body
        if not isinstance(each, ast.ClassDef | ast.If)
        and not re.search("^from (mjlab|isaaclab)|write_encoder_bias", ast.unparse(each))
    ]
    exec(compile(ast.Module(body, []), path, "exec"), names)
    return names
