"""The check for drift where it cannot tell. tests/cli/test_tutorials.py has it on a robot that did drift."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pace.dynamics import Verdict
from pace.errors import Notice
from pace.policy.policy import DEMO_POLICY
from pace.robot.load import DEMO_DYNAMICS
from pace.runtime.deployment import drift
from support.loads import demo_with


def walked(monkeypatch, seconds):
    time, info = np.arange(0, 20, 0.02), SimpleNamespace(dynamics=None, simulated=True)
    deployed = SimpleNamespace(
        source="bag", info=info, policy=DEMO_POLICY.read_bytes(), time=time, walking=time < seconds
    )
    monkeypatch.setattr(drift, "read_deployed", lambda _: deployed)


def test_short_walk_or_missing_bag_cannot_tell(tmp_path, monkeypatch):
    assert drift.check_drift(tmp_path / "none").status == "unknown"
    walked(monkeypatch, 2.01)
    found = drift.check_drift(Path("bag"))
    assert (found.status, found.next_steps) == ("unknown", ()) and "2.0 s" in found.summary


@pytest.mark.parametrize(("count", "status"), [(1, "unchanged"), (4, "unknown")])
def test_joint_that_the_fit_does_not_follow_is_not_judged(monkeypatch, count, status):
    new = demo_with()
    after = demo_with(friction=new.values(new.joints)["friction"] * (1 + 4 * (np.arange(12) < count)))
    faults = [Notice("poor_fit", "", joint=joint) for joint in new.joints[:count]]
    bad = {"warnings": faults, "verdict": Verdict(status="bad", summary="", reasons=[], next_steps=[])}
    walked(monkeypatch, 10)
    monkeypatch.setattr(drift, "_refit", lambda *_: after.model_copy(update=bad))
    found = drift.check_drift(Path("bag"))
    assert found.status == status and ("FL_hip" in found.summary) == (count == 1)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, np.linalg.LinAlgError])
def test_check_that_fails_or_is_stopped_raises_nothing(monkeypatch, error):
    def fail(*_):
        raise error

    walked(monkeypatch, 10)
    monkeypatch.setattr(drift, "read_recording", fail)
    assert drift.check_drift(Path("bag")).status == "unknown"


@pytest.mark.parametrize("flags", [("--stage", "sil"), ("--stage", "free", "--driver", "unitree")])
def test_changed_simulated_robot_is_refused_where_its_record_would_count(pace, flags):
    pace("deploy", "demo", *flags, "--true-dynamics", DEMO_DYNAMICS).refused("--true-dynamics", "--stage free")
    assert not list(Path().iterdir())
