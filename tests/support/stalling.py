"""`stalling.py NODE SECONDS` runs one of PACE's nodes, which stalls on SIGUSR1.

SIGSTOP can land inside a lock of Fast DDS's shared memory, and then halts every other node for a second too.
"""

import runpy
import signal
import sys
import time

signal.signal(signal.SIGUSR1, lambda *_: time.sleep(float(sys.argv[2])))
runpy.run_module(f"pace_ros.{sys.argv[1]}", run_name="__main__")
