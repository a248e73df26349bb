"""The robot and the payload that a recording was made with."""

from dataclasses import replace

from pace.errors import InputError, Notice, listing
from pace.record import Recording
from pace.robot import Robot, load_robot
from pace.robot.links import parse_payload, tip
from pace.robot.snapshot import restore


def robot_for(source: str | None, recording: Recording) -> Robot:
    """The robot that was named, or else the one that the recording carries."""
    if source:
        return load_robot(source)
    if recording.robot is None:
        raise InputError(f"{recording.source} does not carry its robot; give a robot file or a model with `robot`")
    return restore(recording.robot)


def with_payload(recording: Recording, robot: Robot, text: str) -> Recording:
    payload = parse_payload(robot, text)
    places = (f"{mass:g} kg at {tip(robot.model, body).round(3).tolist()} of {body}" for body, mass in payload.items())
    notice = Notice("payload", f"{recording.source} is replayed with {listing(places, 4)}")
    return replace(recording, payload=payload, notices=(*recording.notices, notice))
