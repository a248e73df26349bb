"""`Network`: DDS on one named interface. The topics have Cyclone's default QoS, as in Unitree's SDK."""

import socket
from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from pace.errors import InputError, listing

_CONFIG = """<CycloneDDS><Domain Id="any">
<General><Interfaces><NetworkInterface name={name}/></Interfaces></General>{discovery}
</Domain></CycloneDDS>"""
# Cyclone 0.10, which Unitree's simulator runs on, does not multicast on the loopback interface.
_BY_UNICAST = '<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers AddLocalhost="true"/></Discovery>'
_PLAIN_CDR = Policy.DataRepresentation(use_cdrv0_representation=True)


class Subscription:
    def __init__(self, participant: Any, topic: Any, depth: int) -> None:
        qos = Qos(_PLAIN_CDR, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        self._reader, self._waiting = DataReader(participant, topic, qos), WaitSet(participant)
        self._waiting.attach(ReadCondition(self._reader, SampleState.Any | ViewState.Any | InstanceState.Any))

    def take(self, timeout: float = 0.0) -> Any:
        """The oldest of the messages that are kept, or None."""
        if timeout:
            self._waiting.wait(round(timeout * 1e9))
        samples = self._reader.take()
        return samples[0] if samples and samples[0].sample_info.valid_data else None


class Network:
    def __init__(self, interface: str, domain: int, is_loopback: bool) -> None:
        if interface not in (names := [name for _, name in socket.if_nameindex()]):
            raise InputError(f"this computer has no network interface '{interface}'; it has {listing(names)}")
        config = _CONFIG.format(name=quoteattr(interface), discovery=_BY_UNICAST * is_loopback)
        try:
            self._domain = Domain(domain, config)
        except DDSException as error:
            raise InputError(
                f"DDS does not start on {interface}; plug in the cable, and give the interface an IPv4 address, "
                "such as 192.168.123.222/24"
            ) from error
        self._participant = DomainParticipant(domain)

    def subscribe(self, name: str, kind: Any, depth: int = 1) -> Subscription:
        """It keeps the newest `depth` messages of other programs."""
        return Subscription(self._participant, Topic(self._participant, name, kind), depth)

    def advertise(self, name: str, kind: Any) -> Any:
        return DataWriter(self._participant, Topic(self._participant, name, kind), Qos(_PLAIN_CDR))

    def close(self) -> None:
        self._domain.__del__()  # the only way to delete an entity, and with it all that are in it
