import pytest


@pytest.fixture
def namespace():
    return "/pace_sim"
