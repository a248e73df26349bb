"""`Commands`: the topic that the motors obey, and that only one program may write."""

import time

from pace.runtime.driver import Command
from pace.runtime.drivers.unitree.codec import Codec, crc
from pace.runtime.drivers.unitree.idl import raw_type
from pace.runtime.drivers.unitree.messages import Message
from pace.runtime.drivers.unitree.network import Network

TOPIC = "rt/lowcmd"
QUIET_TIME = 0.3  # s without another program's command


class Commands:
    def __init__(self, network: Network, blank: Message, joints: int) -> None:
        self._message, self._motors = blank, blank["motor_cmd"][:joints]
        self._codec, self._kind = Codec(blank.dtype), raw_type(blank.dtype)
        self._writer, self._others = network.advertise(TOPIC, self._kind), network.subscribe(TOPIC, self._kind)
        self.sent = 0

    def send(self, command: Command) -> None:
        motors = self._motors
        motors["q"], motors["dq"], motors["tau"] = command.position, command.velocity, command.effort
        motors["kp"], motors["kd"] = command.kp, command.kd
        self._message["crc"] = crc(self._message)
        self._writer.write(self._kind.deserialize(self._codec.encode(self._message)))
        self.sent += 1

    def heard_another(self) -> bool:
        """Whether another program has sent a command since the last call."""
        return self._others.take() is not None

    def await_quiet(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        self.heard_another()
        while time.monotonic() < deadline:
            time.sleep(QUIET_TIME)
            if not self.heard_another():
                return True
        return False
