"""`MotionSwitcher`: the robot's service that says which of Unitree's controllers runs, and turns it off."""

import json
import time

from pace.runtime.driver import DriverError
from pace.runtime.drivers.unitree import idl
from pace.runtime.drivers.unitree.network import Network

CHECK_MODE, RELEASE_MODE = 1001, 1003
ANSWER_TIME = 5.0  # s, as in Unitree's examples
RELEASE_TIME = 20.0  # s
RETRY_PERIOD = 1.0  # s; an answer is lost if the two sides have not yet discovered each other


class MotionSwitcher:
    def __init__(self, network: Network) -> None:
        self._requests = network.advertise("rt/api/motion_switcher/request", idl.Request)
        self._responses = network.subscribe("rt/api/motion_switcher/response", idl.Response, depth=16)

    def is_present(self) -> bool:
        return bool(self._requests.get_matched_subscriptions())

    def release(self) -> None:
        """It returns only once the robot itself has said that no controller runs."""
        deadline = time.monotonic() + RELEASE_TIME
        while name := self._controller():
            if time.monotonic() > deadline:
                raise DriverError(
                    f"the robot's own controller '{name}' does not turn off, so nothing was commanded; "
                    "put the robot into damping with its remote control, and try again"
                )
            self._call(RELEASE_MODE)
            time.sleep(RETRY_PERIOD)

    def _controller(self) -> str:
        deadline = time.monotonic() + ANSWER_TIME
        while time.monotonic() < deadline:
            if answer := self._call(CHECK_MODE):
                return str(json.loads(answer)["name"])
        raise DriverError(
            "the robot does not say whether its own controller is off, so nothing was commanded; restart the robot. "
            "For unitree_mujoco, give the driver's option simulated=true"
        )

    def _call(self, api: int) -> str:
        """The answer's JSON, which is empty if the call failed."""
        identity = idl.Identity(time.monotonic_ns(), api)
        self._requests.write(idl.Request(idl.RequestHeader(identity, idl.Lease(0), idl.Policy(0, False)), "{}", []))
        deadline = time.monotonic() + RETRY_PERIOD
        while (left := deadline - time.monotonic()) > 0:
            response = self._responses.take(left)
            if response and response.header.identity == identity and response.header.status.code == 0:
                return str(response.data)
        return ""
