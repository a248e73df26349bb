"""Robots that already stand or walk. Getting there takes longer than most tests, so each test gets a forked copy."""

import inspect
import multiprocessing

import pytest

from support.bench import Bench

SHARED = {"standing", "walking", "standing_on_effort_drives"}


@pytest.fixture(scope="session")
def standing():
    return Bench().stand()


@pytest.fixture(scope="session")
def walking():
    return Bench().walk()


@pytest.fixture(scope="session")
def standing_on_effort_drives():
    return Bench("effort").stand()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if SHARED.isdisjoint(pyfuncitem.fixturenames):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    copy = multiprocessing.get_context("fork").Process(target=pyfuncitem.obj, kwargs=arguments)
    copy.start()
    copy.join()
    assert copy.exitcode == 0, "it failed in its own process: see the captured stderr"
    return True
