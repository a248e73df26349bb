"""Reads what `torch.save` wrote, without torch and without running anything that the file names.

Every name in the pickle resolves to an inert stand-in from this module. NumPy's own constructors are
not used either, since a crafted array state can make them misbehave.
"""

import io
import pickle
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pace.errors import InputError
from pace.record.check import MAX_VALUES
from pace.record.io.pickle_limits import check_pickle

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Double": "f8",
    "Float": "f4",
    "Half": "f2",
    "BFloat16": "u2",
    "Long": "i8",
    "Int": "i4",
    "Short": "i2",
    "Char": "i1",
    "Byte": "u1",
    "Bool": "?",
}


class _Storage:
    def __init__(self, kind: str) -> None:
        self.kind, self.dtype, self.data = kind, np.dtype(_STORAGES[kind]), b""

    def elements(self) -> Any:
        elements = np.frombuffer(self.data, self.dtype)
        return (elements.astype(np.uint32) << 16).view(np.float32) if self.kind == "BFloat16" else elements


class _Tensor:
    def __init__(self, storage: _Storage, offset: int, shape: Any, strides: Any, *_: object) -> None:
        self.storage, self.offset, self.shape, self.strides = storage, offset, tuple(shape), tuple(strides)

    def array(self) -> Any:
        elements = self.storage.elements()
        if min((self.offset, *self.shape, *self.strides)) < 0:
            raise ValueError(f"a tensor has the shape {self.shape}")
        # This constructor checks that the strides stay inside the buffer.
        size = elements.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, elements.dtype, elements, self.offset * size, strides)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: Any) -> None:
        self.order = state[1]

    def decode(self, data: Any) -> Any:
        if self.code[0] == "O":
            return np.array([str(item) if isinstance(item, str) else "" for item in data])
        if self.code[0] not in "biufUS" or not self.code[1:].isdigit():
            raise ValueError(f"an array has the type {self.code}")
        raw = data.encode("latin1") if isinstance(data, str) else data
        return np.frombuffer(raw, self.order + self.code)


class _Array:
    def __init__(self, *_: object) -> None:
        self.value: Any = None

    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, fortran, data = state
        self.value = dtype.decode(data).reshape(shape, order="F" if fortran else "C")

    def array(self) -> Any:
        return self.value


class _Dict(dict[Any, Any]):
    """Stands in for OrderedDict, which carries attributes."""


def _stand_in(module: str, name: str) -> Any:
    if module == "torch" and name.removesuffix("Storage") in _STORAGES:
        return name.removesuffix("Storage")
    if module == "torch" and re.fullmatch(r"(b?float|u?int)\d+|bool", name):
        return name
    # Fresh functions, so that a pickle which sets attributes on them reaches nothing that outlives it.
    stand_ins: dict[str, Callable[..., Any]] = {
        "torch._utils._rebuild_tensor": lambda *arguments: _Tensor(*arguments),
        "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments),
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        "torch.Size": lambda sizes: tuple(sizes),
        "torch.device": lambda *_: None,
        "numpy.dtype": lambda *arguments: _Dtype(*arguments),
        "numpy.ndarray": lambda *_: None,
        "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
        "numpy.core.multiarray.scalar": lambda dtype, data: dtype.decode(data)[0],
        "numpy.core.numeric._frombuffer": lambda data, dtype, shape, order: dtype.decode(data).reshape(
            shape, order=order
        ),
        "collections.OrderedDict": lambda *items: _Dict(*items),
        "collections.defaultdict": lambda *_: _Dict(),
        "builtins.list": lambda *_: None,  # as the factory of a defaultdict
        "builtins.set": lambda *_: None,
        "_codecs.encode": lambda text, _: text.encode("latin1"),
        "builtins.bytes": lambda: b"",
    }
    full = f"{module.replace('numpy._core', 'numpy.core').replace('__builtin__', 'builtins')}.{name}"
    if full not in stand_ins:
        raise InputError(
            f"it holds a Python object ({module}.{name}), and PACE never runs code from a file; "
            "save a plain dict of tensors or arrays"
        )
    return stand_ins[full]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, storages: dict[str, _Storage]) -> None:
        super().__init__(file, encoding="latin1")
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        return _stand_in(module, name)

    def persistent_load(self, pid: Any) -> _Storage:
        return self.storages.setdefault(str(pid[2]), _Storage(pid[1]))


def _unpickle(stream: BinaryIO, storages: dict[str, _Storage]) -> Any:
    """The next pickle in the stream. A dry run first refuses what would make the real one allocate wildly."""
    start = stream.tell()
    check_pickle(stream)
    stream.seek(start)
    return _Unpickler(stream, storages).load()


def _plain(value: Any) -> Any:
    """Arrays, and lists of rows, as they are; None for what is nested deeper, or holds anything else."""
    left = MAX_VALUES

    def convert(item: Any, depth: int) -> Any:
        nonlocal left
        item = item.array() if isinstance(item, _Tensor | _Array) else item
        # A pickle can name one row many times over, so a list may be far larger than its file.
        left -= (item.size if isinstance(item, np.ndarray) else len(item) if isinstance(item, list | tuple) else 0) * (
            depth > 0
        )
        if left < 0:
            raise InputError(f"it holds a list with more values than the limit of {MAX_VALUES:,}; split the recording")
        if isinstance(item, list | tuple):
            return [convert(element, depth + 1) for element in item] if depth < 2 else None
        return item if isinstance(item, np.ndarray | np.generic | str | bytes | int | float) else None

    return convert(value, 0)


def read_torch(path: Path, archive: zipfile.ZipFile | None) -> dict[str, Any]:
    """The file's top-level dict, with tensors as NumPy arrays. `archive` is None for the pre-1.6 format."""
    storages: dict[str, _Storage] = {}
    if archive:
        index = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        folder = index.removesuffix("data.pkl")
        if f"{folder}byteorder" in archive.namelist() and archive.read(f"{folder}byteorder") != b"little":
            raise InputError("it was saved on a big-endian machine; save it again as .npz")
        content = _unpickle(io.BytesIO(archive.read(index)), storages)
        for key, storage in storages.items():
            storage.data = archive.read(f"{folder}data/{key}")
    else:
        stream = io.BytesIO(path.read_bytes())
        content = _unpickle(stream, storages)
        if isinstance(content, int) and content == _LEGACY_MAGIC:
            _version, _platform, content, keys = (_unpickle(stream, storages) for _ in range(4))
            for key in keys:
                count = int.from_bytes(stream.read(8), "little")
                storages[key].data = stream.read(count * storages[key].dtype.itemsize)
    if not isinstance(content, dict):
        raise InputError("it holds no dict; save one with the keys time, des_dof_pos and dof_pos")
    return {key: _plain(value) for key, value in content.items() if isinstance(key, str)}


def read_pickled_array(data: bytes) -> Any:
    """The strings of a NumPy object array, as `np.savez` stores one; nothing usable if it holds anything else."""
    try:
        return _plain(_unpickle(io.BytesIO(data), {}))
    except InputError:
        return np.array([None])
