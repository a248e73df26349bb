import itertools
import os

import pytest
import rclpy

from support.ros import Stage

_domains = itertools.cycle(range(1 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]), 100, 2))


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
