"""Runs a fit's jobs on a Ray cluster. A job depends only on its arguments, so a lost one is simply run again."""

import importlib.util
import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import mujoco
from threadpoolctl import threadpool_limits

from pace import __version__
from pace.actuator.terms import TERMS, Term
from pace.errors import InputError

# With gRPC's fork handlers, the process that the head starts for a ray:// client sometimes aborts (Ray's issue 63202).
# Without the flag, the cluster reports to Ray's maker.
START_HEAD = "`GRPC_ENABLE_FORK_SUPPORT=0 ray start --head --disable-usage-stats`"
RETRIES = 10  # of a job whose worker died
IN_FLIGHT = 1024
CONNECTING_TIME = 5.0  # s


def _call(
    function: Callable[[Any, Any], Any], versions: tuple[str, str], terms: dict[str, Term], shared: Any, item: Any
) -> Any:
    """`terms` are those that other packages have added to the caller."""
    if versions != (own := (__version__, mujoco.__version__)):
        sides = f"PACE {own[0]} and MuJoCo {own[1]} | this computer {versions[0]} and {versions[1]}"
        raise InputError(f"{socket.gethostname()} has {sides}; install the same on every machine")
    for term in terms.values():
        TERMS.name_of(term)
    with threadpool_limits(1):
        return function(shared, item)


class RayCluster:
    def __init__(self, ray: Any) -> None:
        self._ray, self._task = ray, ray.remote(max_retries=RETRIES)(_call)
        self._shared: tuple[Any, Any] | None = None

    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        if self._shared is None or self._shared[0] is not shared:
            self._shared = shared, self._ray.put(shared)
        pending: deque[Any] = deque()
        for item in items:
            pending.append(
                self._task.remote(function, (__version__, mujoco.__version__), TERMS.added, self._shared[1], item)
            )
            if len(pending) >= IN_FLIGHT:
                yield self._get(pending.popleft())
        yield from map(self._get, pending)

    def _get(self, result: Any) -> Any:
        try:
            return self._ray.get(result)
        except self._ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), InputError):
                raise InputError(str(cause)) from error
            last = str(error).strip().splitlines()[-1]
            raise InputError(f"the Ray cluster failed ({last}); check that every machine has PACE") from error


@contextmanager
def connected(address: str | None) -> Iterator[RayCluster | None]:
    """`address` is HOST:PORT, ray://HOST:PORT or auto. With none, there is no cluster."""
    if address is None:
        yield None
        return
    if not importlib.util.find_spec("ray"):
        raise InputError("`ray` needs Ray; install it with `pip install '.[ray]'` in PACE's folder")
    if address.startswith("ray://") and not importlib.util.find_spec("grpc"):
        raise InputError("a ray:// address needs Ray's client; install it with `pip install '.[ray]'` in PACE's folder")
    _require_listener(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionAbortedError as error:
        cause = str(error).strip().splitlines()[-1]
        fix = f"try again, or start the head with {START_HEAD}"
        raise InputError(f"the Ray cluster at {address} could not serve a client ({cause}); {fix}") from error
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    try:
        yield RayCluster(ray)
    finally:
        if ours:
            ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray itself would try for minutes."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError
        socket.create_connection((place.hostname, place.port), CONNECTING_TIME).close()
    except ValueError as error:
        raise InputError(f"`ray` is '{address}'; give HOST:PORT as Ray prints it for its head, or auto") from error
    except OSError as error:
        start = f"`ray get-auth-token --generate` and {START_HEAD}"
        raise InputError(f"no Ray cluster answers at {address} ({error}); start one with {start}") from error
