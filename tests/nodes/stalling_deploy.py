"""The deployment node, which stalls on SIGUSR1.

SIGSTOP can land inside a lock of Fast DDS's shared memory, and then halts every other node for a second too.
"""

import runpy
import signal
import time

signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.5))
runpy.run_module("pace_ros.deploy", run_name="__main__")
