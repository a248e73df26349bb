"""Turns each container of named arrays into one flat mapping. A nested name is a path, such as `entries/position`."""

import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pace.core.files import read_text, require_file
from pace.errors import InputError
from pace.record.io.torch_file import read_pickled_array, read_torch

MAX_BYTES = 2 * 2**30  # packed or unpacked
MAX_JSON_BYTES = 256 * 2**20


def read_container(path: Path) -> dict[str, Any] | None:
    """None for a file that is none of them."""
    with path.open("rb") as file:
        load = _zip_or_pickle if file.read(2).startswith((b"PK", b"\x80")) else LOADERS.get(path.suffix.lower())
    if load is None:
        return None
    require_file(path, MAX_BYTES)
    try:
        return dict(_flat("", load(path)))
    except (InputError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # each library fails in many ways of its own, and Rust's panics are no Exception
        cause = f"{type(error).__name__}: {str(error)[:120]}"
        raise InputError(f"it is damaged or is not a recording ({cause}); save or copy it again") from error


def _flat(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A list of records becomes a list for each of their keys, with NaN where a record lacks it."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        records = [dict(_flat("", item)) for item in value]
        value = {
            key: [record.get(key) for record in records]
            for key in dict.fromkeys(k for record in records for k in record)
        }
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(f"{path}/{key}" if path else str(key), item)
    elif isinstance(value, list) and any(item is None for item in value):
        blank = next(([np.nan] * len(item) for item in value if isinstance(item, list)), np.nan)
        yield path, [blank if item is None else item for item in value]
    else:
        yield path, value


def _require_size(unpacked: int) -> None:
    if unpacked > MAX_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GB; keep only the joint data")


def _zip_or_pickle(path: Path) -> dict[str, Any]:
    if not zipfile.is_zipfile(path) and path.suffix.lower() != ".npz":
        return read_torch(path, None)
    with zipfile.ZipFile(path) as archive:
        _require_size(sum(member.file_size for member in archive.infolist()))
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            return read_torch(path, archive)
        return {name.removesuffix(".npy"): _npy(archive, name) for name in archive.namelist() if name.endswith(".npy")}


def _npy(archive: zipfile.ZipFile, name: str) -> Any:
    """One array, with its size checked before it is allocated, and names saved as objects read inertly."""
    with archive.open(name) as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        (shape, fortran, dtype), data = header(member), member.read()
    if dtype.hasobject:
        return read_pickled_array(data)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")


def _hdf5(path: Path) -> dict[str, Any]:
    import h5py

    with h5py.File(path) as file:
        found: dict[str, Any] = {}
        file.visititems(found.__setitem__)
        own = {k: v for k, v in found.items() if isinstance(v, h5py.Dataset) and not (v.external or v.is_virtual)}
        _require_size(sum(dataset.nbytes for dataset in own.values()))
        return dict(file.attrs) | {name: dataset[()] for name, dataset in own.items()}


def _mat(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import loadmat, matfile_version

    return _hdf5(path) if matfile_version(path)[0] > 1 else dict(loadmat(path, simplify_cells=True))


def _parquet(path: Path) -> dict[str, Any]:
    from arro3.io import read_parquet

    columns: dict[str, list[Any]] = {}
    for batch in read_parquet(path):
        for name in batch.schema.names:
            columns.setdefault(name, []).extend(batch[name].to_pylist())
        _require_size(8 * sum(map(len, columns.values())))
    return columns


LOADERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".npz", ".pt", ".pth", ".pkl"), _zip_or_pickle),
    **dict.fromkeys((".h5", ".hdf5"), _hdf5),
    ".mat": _mat,
    ".parquet": _parquet,
    ".json": lambda path: json.loads(read_text(path, MAX_JSON_BYTES)),
    ".jsonl": lambda path: [json.loads(line) for line in read_text(path, MAX_JSON_BYTES).splitlines() if line.strip()],
}
