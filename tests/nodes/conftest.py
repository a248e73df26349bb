import itertools
import os

import pytest
import rclpy

from support.ros import Stage

_numbers = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def ros():
    assert os.environ.get("PACE_ISOLATED"), "run these with `make test` or `make test-ros`, which isolate the network"
    rclpy.init()
    yield
    rclpy.try_shutdown()


@pytest.fixture
def namespace():
    return f"/test_{os.getpid()}_{next(_numbers)}"


@pytest.fixture
def stage(tmp_path, namespace):
    stage = Stage(tmp_path, namespace)
    yield stage
    stage.close()
