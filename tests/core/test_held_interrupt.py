import contextlib
import signal

import pytest

from pace.core.interrupts import held_interrupt


def test_ctrl_c_outlives_a_library_that_swallows_every_exception():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), held_interrupt(), contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, before)
