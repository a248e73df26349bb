"""Writes sdk.json from Unitree's own code: `python record_sdk.py CLONES`, with cyclonedds 0.10.2 and no PACE.

CLONES holds unitree_sdk2_python, which gives the bytes and the CRCs, and unitree_sdk2, whose headers give the type ids.
"""

import hashlib
import json
import re
import sys
from itertools import count
from pathlib import Path

CLONES = Path(sys.argv[1])
sys.path.insert(0, str(CLONES / "unitree_sdk2_python"))

from unitree_sdk2py.idl import default  # noqa: E402
from unitree_sdk2py.utils.crc import CRC  # noqa: E402

HEADERS = {
    "unitree_go.msg.dds_.LowState_": "idl/go2/LowState_.hpp",
    "unitree_go.msg.dds_.LowCmd_": "idl/go2/LowCmd_.hpp",
    "unitree_hg.msg.dds_.LowState_": "idl/hg/LowState_.hpp",
    "unitree_hg.msg.dds_.LowCmd_": "idl/hg/LowCmd_.hpp",
    "unitree_api.msg.dds_.Request_": "robot/internal/internal_idl_decl/Request_.hpp",
    "unitree_api.msg.dds_.Response_": "robot/internal/internal_idl_decl/Response_.hpp",
}


def type_id(header):
    """The hash of the complete type: of its name, and of each field's name, place and type."""
    text = re.search(
        r"type_info_blob\(\) \{(.*?)\}", (CLONES / "unitree_sdk2/include/unitree" / header).read_text(), re.S
    )
    blob = bytes.fromhex("".join(re.findall("0x(..)", text[1])))
    return blob.partition(b"\x14\0\0\0\xf2")[2][:14].hex()


def counted(value, numbers):
    """Its numbers become 1, 2, ... 100, 1, ... in the order of the fields."""
    if isinstance(value, list):
        return [counted(item, numbers) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return type(value)(*(counted(getattr(value, name), numbers) for name in value.__dataclass_fields__))
    return next(numbers) % 100 + 1


def sealed(message):
    message.crc = CRC().Crc(message)
    return {"crc": message.crc, "sha256": hashlib.sha256(message.serialize()).hexdigest()}


def command(message, joints):
    for number, motor in enumerate(message.motor_cmd[:joints]):
        motor.mode, motor.q, motor.dq, motor.tau, motor.kp, motor.kd = 1, *(number + 0.125 * k for k in range(5))
    return sealed(message)


def go2_command():
    message = default.unitree_go_msg_dds__LowCmd_()
    message.head, message.level_flag = [0xFE, 0xEF], 0xFF
    for motor in message.motor_cmd:
        motor.mode, motor.q, motor.dq = 1, 2.146e9, 16000.0
    return command(message, 12)


def g1_command():
    message = default.unitree_hg_msg_dds__LowCmd_()
    message.mode_machine = 5
    return command(message, 29)


blanks = [getattr(default, name.replace(".", "_")) for name in list(HEADERS)[:4]]
record = {
    "type_ids": {name: type_id(header) for name, header in HEADERS.items()},
    "counted": {name: sealed(counted(blank(), count())) for name, blank in zip(HEADERS, blanks, strict=False)},
    "commands": {"go2": go2_command(), "g1": g1_command()},
}
Path(__file__).with_name("sdk.json").write_text(json.dumps(record, indent=2) + "\n")
