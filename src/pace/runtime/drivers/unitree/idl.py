"""The messages as Cyclone DDS types. DDS connects two programs only if the hashes of their types agree."""

from functools import cache
from typing import Any

from cyclonedds.idl import make_idl_struct, types

from pace.runtime.drivers.unitree.messages import Layout

# The firmware's bytes are octets. Cyclone 11 has made uint8 another type, which the robot's Cyclone 0.10 does not know.
_NUMBERS = {
    "uint8": types.byte,
    "int16": types.int16,
    "uint16": types.uint16,
    "int32": types.int32,
    "uint32": types.uint32,
    "float32": types.float32,
}


def _struct(typename: str, fields: dict[str, Any]) -> Any:
    return make_idl_struct(typename.rpartition(".")[2], typename, fields)


def _type_of(layout: Layout) -> Any:
    if layout.shape:
        return types.array[_type_of(layout.base), layout.shape[0]]
    if layout.names and layout.metadata:
        return _struct(layout.metadata["typename"], {name: _type_of(layout[name]) for name in layout.names})
    return _NUMBERS[layout.name]


@cache
def raw_type(layout: Layout) -> Any:
    """A type whose samples only hold their bytes, as `data`: Cyclone's own Python would visit every number."""
    kind = _type_of(layout)

    def wrap(data: bytes) -> Any:
        sample = object.__new__(kind)
        sample.data = data
        return sample

    kind.deserialize = staticmethod(wrap)
    kind.serialize = lambda sample, **_: sample.data
    return kind


def _api(name: str, /, **fields: Any) -> Any:
    return _struct(f"unitree_api.msg.dds_.{name}_", fields)


Identity = _api("RequestIdentity", id=types.int64, api_id=types.int64)
Lease = _api("RequestLease", id=types.int64)
Policy = _api("RequestPolicy", priority=types.int32, noreply=bool)
RequestHeader = _api("RequestHeader", identity=Identity, lease=Lease, policy=Policy)
Request = _api("Request", header=RequestHeader, parameter=str, binary=types.sequence[types.byte])
Status = _api("ResponseStatus", code=types.int32)
ResponseHeader = _api("ResponseHeader", identity=Identity, status=Status)
Response = _api("Response", header=ResponseHeader, data=str, binary=types.sequence[types.byte])
