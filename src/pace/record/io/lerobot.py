"""A LeRobot dataset: frames in Parquet files, whose lists are named in `meta/info.json`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.arrays import Floats
from pace.core.files import read_text
from pace.errors import InputError
from pace.record.check import as_numbers
from pace.record.io.containers import read_container

INFO = Path("meta/info.json")
ACTION, STATE = "action", "observation.state"


def is_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


def read_dataset(folder: Path, angle_unit: str | None) -> tuple[dict[str, Any], list[Path]]:
    """A column for each named entry of the actions and the states, and the files that they are from."""
    files = sorted((folder / "data").rglob("*.parquet"))
    parts = [read_container(file) or {} for file in files]
    if not parts or not all({"timestamp", ACTION, STATE} <= set(part) for part in parts):
        raise InputError(f"its data/ has no Parquet files with timestamp, {ACTION} and {STATE}; download it again")
    frames = {key: [row for part in parts for row in part.get(key, ())] for key in parts[0]}
    columns = {"time": time_across_episodes(frames)}
    for key, side in ((ACTION, "target"), (STATE, "state")):
        values = as_numbers(key, frames[key]).reshape(len(columns["time"]), -1)
        if len(names := _names(folder / INFO, key)) != values.shape[1]:
            raise InputError(f"{INFO} has {len(names)} names for the {values.shape[1]} numbers of {key}; correct it")
        columns |= {f"{side}.{name}": column for name, column in zip(names, values.T, strict=True)}
    if angle_unit is None and (largest := np.nanmax(np.abs(as_numbers(ACTION, frames[ACTION])), initial=0)) > np.pi:
        raise InputError(
            f"its actions reach {largest:.3g}, and a LeRobot dataset states no unit; add `angle_unit='deg'` for "
            "degrees, or rad. Shares of each joint's range, from -100 to 100, must be converted to angles first"
        )
    return {name: column for name, column in columns.items() if not name.startswith("state.base.")}, files


def time_across_episodes(frames: dict[str, Any]) -> Floats:
    """Each episode starts at zero. Here it follows the last one, behind a gap of a second."""
    time = as_numbers("timestamp", frames["timestamp"])
    if np.shape(episode := frames.get("episode_index", [])) == time.shape:
        time[1:] += np.cumsum((np.diff(episode) != 0) * (1 + time[:-1] - time[1:]))
    return time


def _names(info: Path, key: str) -> list[str]:
    try:
        names = json.loads(read_text(info))["features"][key]["names"]
        # Early datasets list them under "motors".
        return [str(name) for name in (next(iter(names.values())) if isinstance(names, dict) else names)]
    except (ValueError, KeyError, TypeError, StopIteration) as error:
        raise InputError(f"{INFO} gives no names for {key}; give a Parquet file of its data/, with `joints`") from error
