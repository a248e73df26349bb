"""Real processes in a scratch folder."""

import os
import signal
import subprocess
import time
from contextlib import suppress

from support.waiting import PATIENCE


class Process:
    def __init__(self, command, folder, log, **options):
        self.log = log
        environment = os.environ | {"ROS_HOME": str(folder / "ros"), "PYTHONUNBUFFERED": "1"} | options.pop("env", {})
        with log.open("w") as file:
            settings = {
                "stdin": subprocess.DEVNULL,
                "stdout": file,
                "stderr": file,
                "start_new_session": True,
            } | options
            self.popen = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, **settings)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def close(self):
        self.signal(signal.SIGINT)

    def signal(self, number):
        """To its whole group, as a terminal sends Ctrl-C."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)


class Processes:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *command, **options):
        self.processes.append(Process(command, self.folder, self.folder / f"{len(self.processes)}.log", **options))
        return self.processes[-1]

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "\n".join(process.output[-3000:] for process in self.processes)
            self.serve()
            time.sleep(0.025)

    def serve(self):
        """What there is to do while waiting."""

    def exit_status(self, process):
        self.wait(lambda: process.popen.poll() is not None)
        assert "Traceback" not in process.output, process.output
        return process.popen.returncode

    def end_group(self, group):
        """Of a job that a shell of this stage has started."""
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)

    def close_processes(self):
        for process in self.processes:
            process.close()
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(30)
            process.signal(signal.SIGKILL)
            process.popen.wait()
