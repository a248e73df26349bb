"""The types, the bytes and the CRCs, against those of Unitree's SDK."""

import hashlib
from itertools import count

import numpy as np
import pytest

from pace.runtime.drivers.unitree import idl, messages
from pace.runtime.drivers.unitree.codec import Codec, crc

LAYOUTS = (messages.GO_STATE, messages.GO_COMMAND, messages.HG_STATE, messages.HG_COMMAND)


def count_into(field, numbers):
    for index in np.ndindex(field.shape):
        for name in field.dtype.names or ():
            count_into(field[(*index, ...)][name], numbers)
        if not field.dtype.names:
            field[index] = next(numbers) % 100 + 1


def test_every_type_has_the_id_that_the_firmware_announces(sdk):
    kinds = [*map(idl.raw_type, LAYOUTS), idl.Request, idl.Response]
    assert {kind.__idl_typename__: kind.__idl__.get_type_id().value.hex() for kind in kinds} == sdk["type_ids"]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.metadata["typename"])
def test_a_message_has_the_sdks_crc_and_bytes(sdk, layout):
    message, codec, expected = np.zeros((), layout), Codec(layout), sdk["counted"][layout.metadata["typename"]]
    count_into(message, count())
    message["crc"] = crc(message)
    assert message["crc"] == expected["crc"]
    assert hashlib.sha256(data := codec.encode(message)).hexdigest() == expected["sha256"]
    assert codec.decode(data) == message
    assert crc(codec.decode(data)) == expected["crc"]
