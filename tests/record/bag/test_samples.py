"""The controller's own samples."""

from types import SimpleNamespace

import pytest

from pace.record.io.bag.samples import ControllerSamples


@pytest.mark.parametrize(("dropped", "counts"), [((), []), ((2, 12, 25, 26), ["3"])])
def test_cycles_in_which_the_controller_did_not_follow_are_not_counted_as_lost(dropped, counts):
    samples = ControllerSamples("/pace/sample")
    signals = {name: [0.0] for name in ("target", "position", "kp", "kd")}
    for cycle in (cycle for cycle in range(30) if cycle not in dropped):
        state = "damping" if cycle < 5 or 10 <= cycle < 20 else "following"
        sample = SimpleNamespace(name=["knee"], rate=100.0, drive="gains", sequence=cycle, state=state, **signals)
        samples.add(sample, *[cycle * 10**7] * 3)
    notices = samples.log(lockstep=True, imu=None)[0].notices
    assert [notice.message.split()[0] for notice in notices if notice.code == "lost_data"] == counts
