"""A mock of the robot's side, over real DDS. Its messages are PACE's, which test_messages.py holds to the SDK's."""

import itertools
import json
import os
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from pace.runtime.drivers.unitree import Unitree, commands, driver, idl, messages, switcher
from pace.runtime.drivers.unitree.codec import Codec, crc
from support.waiting import PATIENCE

LAYOUTS = {"go2": (messages.GO_STATE, messages.GO_COMMAND), "g1": (messages.HG_STATE, messages.HG_COMMAND)}
# A process can configure a domain only once, so the mock has another number for the same one.
CONFIG = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name="lo"/></Interfaces></General>
<Discovery><ExternalDomainId>{}</ExternalDomainId></Discovery>
</Domain></CycloneDDS>"""
_domains = itertools.count(1)


class Robot:
    """`controller` is its own, or None for a simulator, which has no service for that. Tests change its attributes."""

    def __init__(self, model, controller):
        self.model, self.controller, self.domain = model, controller, next(_domains)
        self.state = np.zeros((), LAYOUTS[model][0])
        self.state["motor_state"]["mode"] = 1
        self.seal = crc if controller is not None else lambda _: 0
        self.obeys, self.status, self.tick_step, self.has_rival = True, 0, 2, False
        self.calls, self.commands, self.cycles = [], [], 0
        self._domain = Domain(100 + self.domain, CONFIG.format(self.domain))
        self._closing, self._thread = threading.Event(), threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        participant, (state, command) = DomainParticipant(100 + self.domain), LAYOUTS[self.model]
        every = Qos(Policy.History.KeepAll, Policy.IgnoreLocal.Participant)
        states = DataWriter(participant, Topic(participant, "rt/lowstate", idl.raw_type(state)))
        topic = Topic(participant, "rt/lowcmd", idl.raw_type(command))
        commands, rival = DataReader(participant, topic, every), DataWriter(participant, topic)
        if self.controller is not None:
            requests = DataReader(participant, Topic(participant, "rt/api/motion_switcher/request", idl.Request))
            responses = DataWriter(participant, Topic(participant, "rt/api/motion_switcher/response", idl.Response))
        codec, foreign = Codec(state), Codec(command).encode(np.zeros((), command))
        while not self._closing.wait(0.002):
            self.state["tick"] += self.tick_step
            message = np.frombuffer(bytearray(self.state.tobytes()), state).reshape(())  # copy leaves the padding unset
            message["crc"] = self.seal(message)
            states.write(idl.raw_type(state).deserialize(codec.encode(message)))
            self.commands += [sample.data for sample in commands.take(64) if sample.sample_info.valid_data]
            if self.controller or self.has_rival:
                rival.write(idl.raw_type(command).deserialize(foreign))
            if self.controller is not None:
                for request in requests.take():
                    if request.sample_info.valid_data:
                        responses.write(self._answer(request.header.identity))
            self.cycles += 1

    def _answer(self, identity):
        self.calls.append(identity.api_id)
        if identity.api_id == 1003 and self.obeys:
            self.controller = ""
        data = json.dumps({"form": "0", "name": self.controller}) if identity.api_id == 1001 else ""
        return idl.Response(idl.ResponseHeader(identity, idl.Status(self.status)), data, [])

    def close(self):
        self._closing.set()
        self._thread.join()
        self._domain.__del__()


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No wait that should succeed can run out on a busy computer. A test of a timeout sets a short one."""
    assert os.environ.get("PACE_ISOLATED"), "run these with `make test`, which isolates the network"
    monkeypatch.setattr(driver, "TIMEOUT", PATIENCE)
    monkeypatch.setattr(switcher, "ANSWER_TIME", PATIENCE)
    monkeypatch.setattr(switcher, "RELEASE_TIME", PATIENCE)
    monkeypatch.setattr(switcher, "RETRY_PERIOD", 0.1)
    monkeypatch.setattr(commands, "QUIET_TIME", 0.05)


@pytest.fixture
def closed_later():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def make_robot(closed_later):
    return lambda model="go2", controller="normal": closed_later(Robot(model, controller))


@pytest.fixture
def connect(closed_later):
    def connected(robot, **options):
        return closed_later(Unitree(**{"interface": "lo", "model": robot.model, "domain": str(robot.domain)} | options))

    return connected


@pytest.fixture
def until():
    """Calls a function until it returns something, and returns that."""

    def wait(function):
        deadline = time.monotonic() + PATIENCE
        while not (result := function()):
            assert time.monotonic() < deadline
            time.sleep(0.001)
        return result

    return wait


@pytest.fixture(scope="session")
def sdk():
    """What Unitree's own code gave to record_sdk.py."""
    return json.loads(Path(__file__).with_name("sdk.json").read_text())
