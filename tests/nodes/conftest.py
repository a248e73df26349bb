import itertools
import os
from pathlib import Path

import pytest
import rclpy

from support.ros import Stage

FROZEN = 2.0  # s of processor time: two cores, for as long as the shorter timeouts here
STOLEN_BEFORE = pytest.StashKey[float]()
_domains = itertools.cycle(range(1 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]), 100, 2))


def stolen():
    """Seconds of processor time that a virtual machine's host has withheld."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def pytest_runtest_setup(item):
    item.stash[STOLEN_BEFORE] = stolen()


def pytest_collection_modifyitems(items):
    """The guards stop the robot when its computer freezes. Only then does a test that fails get another run."""
    for item in items:
        item.add_marker(
            pytest.mark.flaky(reruns=2, condition=lambda _, item=item: stolen() - item.stash[STOLEN_BEFORE] > FROZEN)
        )


@pytest.fixture(scope="session")
def own_cores():
    """None: a test here is several processes that wait on each other."""


@pytest.fixture(autouse=True)
def ros(monkeypatch):
    """A domain for each test: a killed process can leave Fast DDS's shared memory locked for the next one."""
    assert os.environ.get("PACE_ISOLATED"), "run these with `make test` or `make test-ros`, which isolate the network"
    monkeypatch.setenv("ROS_DOMAIN_ID", str(next(_domains)))
    rclpy.init()
    yield
    rclpy.try_shutdown()


@pytest.fixture
def namespace():
    return "/robot"


@pytest.fixture
def stage(ros, tmp_path, namespace):
    stage = Stage(tmp_path, namespace)
    yield stage
    stage.close()
