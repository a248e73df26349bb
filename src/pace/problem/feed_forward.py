"""Tells a feed-forward torque from the PD law's own, which many programs log as their "commanded torque"."""

from dataclasses import replace

import numpy as np

from pace.actuator.servo import pd_torque
from pace.core.arrays import moving_average
from pace.errors import Notice
from pace.record.recording import Recording

SPAN = 0.02  # s to either side, over which the torques are averaged
ALIKE = 0.5  # of the logged torque, by which the PD law's may differ from it; a delay and a limit lie between them


def without_whole_torque(recording: Recording, notices: list[Notice]) -> Recording:
    """`recording` has its gains. Added to the PD law, that law's own torque would count twice."""
    if (logged := recording.feed_forward) is None:
        return recording
    assert recording.kp is not None and recording.kd is not None
    velocity = np.gradient(recording.position, recording.time, axis=0)
    law = pd_torque(
        recording.kp, recording.kd, recording.target, recording.position, velocity, recording.target_velocity
    )
    reach = max(1, round(SPAN / recording.period))
    difference, size = (np.abs(moving_average(torque, reach)).mean() for torque in (logged - law, logged))
    if difference > ALIKE * size:
        notices += recording.headed(
            [Notice("feed_forward", "the torque that was sent with the targets is replayed too")]
        )
        return recording
    message = "its commanded torque is that of the PD law itself, so it is not added to it"
    notices += recording.headed([Notice("feed_forward", message)])
    return replace(recording, feed_forward=None)
