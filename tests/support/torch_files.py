"""Files laid out as `torch.save` lays them out, written with pickle and zipfile alone."""

import io
import pickle
import sys
import types
import zipfile
from collections import OrderedDict
from unittest import mock

STORAGES = {"float64": "DoubleStorage", "float32": "FloatStorage", "int64": "LongStorage"}


def _named(module, name):
    """A class that pickles as `module.name`."""
    if not hasattr(module, name):
        setattr(module, name, type(name, (), {"__module__": module.__name__}))
    return getattr(module, name)


class Tensor:
    """An array that pickles as a tensor. One in Fortran order becomes a transposed view."""

    def __init__(self, array, shape=None):
        """With `shape`, it is one number expanded to that."""
        self.array, self.shape = array.copy(order="K"), shape

    def __reduce__(self):
        strides = tuple(stride // self.array.itemsize for stride in self.array.strides)
        layout = (self.shape, (0,) * len(self.shape)) if self.shape else (self.array.shape, strides)
        arguments = _Storage(self.array), 0, *layout, False, OrderedDict()
        return _named(sys.modules["torch._utils"], "_rebuild_tensor_v2"), arguments


class _Storage:
    def __init__(self, array):
        self.array = array


def save(file, content, legacy=False):
    """`legacy` is the layout from before torch 1.6."""
    storages, index = [], io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if not isinstance(value, _Storage):
                return None
            storages.append(value.array)
            kind = _named(sys.modules["torch"], STORAGES[value.array.dtype.name])
            return "storage", kind, str(len(storages) - 1), "cuda:0", value.array.size

    with mock.patch.dict(sys.modules, {name: types.ModuleType(name) for name in ("torch", "torch._utils")}):
        Pickler(index, protocol=2).dump(content)
    if legacy:
        parts = [pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
        parts += [index.getvalue(), pickle.dumps([str(key) for key in range(len(storages))], 2)]
        parts += [array.size.to_bytes(8, "little") + array.tobytes("A") for array in storages]
        file.write_bytes(b"".join(parts))
        return file
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("run/data.pkl"), index.getvalue())
        for key, array in enumerate(storages):
            archive.writestr(zipfile.ZipInfo(f"run/data/{key}"), array.tobytes("A"))
    return file
