"""No command reaches for another computer. Each runs with `support/connections.c` preloaded, and an empty home."""

import os
import shutil
import socket
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest
import typer

from pace.cli import app
from pace.robot.load import DEMO_DYNAMICS
from support import models
from support.foreign import disguised_demo
from support.waiting import PATIENCE

UPLOAD_TIME = 12.0  # s; onnxruntime 1.32 first looks up its collector 9 s after it is imported
# Runs each argument as a command line, then stays alive, as a robot's process would, until an upload would be due.
RUNNER = f"""
import sys, time
from pace.cli import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as end:
        assert not end.code, command
if "onnxruntime" in sys.modules:
    time.sleep({UPLOAD_TIME})
"""
# One process for each list, since the imports take longer than most commands.
COMMANDS = [
    [
        "deploy demo --stage sil --seconds 5",
        "check-driver --driver pendulum_driver.py:Pendulum --seconds 1",
        "play --seconds 1 --out play.html",
        "staircase run a=demo b=demo --sim --task speed --levels 0.3 --timeout 1 --budget 2 --out stairs",
    ],
    ["train --robot demo --iterations 1 --flat --out walk"],
    [
        "import exported/policy.onnx --robot demo --dynamics hidden.json",
        "transfer policy.onnx --dynamics hidden.json --trained-on hidden.json --trials 16",
    ],
    [
        "demo",
        "init leg.xml --out leg.yaml",
        "excite --robot leg.yaml --dry-run --duration 2",
        "excite --robot leg.yaml --sim --duration 2 --out bag",
        "inspect bag",
        "convert bag run.npz",
        "fit bag --terms armature,damping --out fit",
        "validate bag --dynamics fit",
        "compare fit fit",
        "export fit --robot leg.yaml --to mjcf --out fitted.xml",
        "energy --mass 15 --distance 1000 --minutes 20 --power 150",
    ],
]


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("preload") / "connections.so"
    source = Path(__file__).parents[1] / "support/connections.c"
    subprocess.run(["c++", "-x", "c", "-shared", "-fPIC", "-o", built, source, "-ldl"], check=True)
    return built


@pytest.fixture
def start(library, tmp_path):
    """Starts Python with none of the variables by which a user or a CI service turns telemetry off."""
    assert [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"], "the network is not isolated"
    (tmp_path / "home").mkdir()
    (tmp_path / "attempts").touch()
    kept = {
        name: os.environ[name]
        for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH")
        if name in os.environ
    }
    own = {"HOME": tmp_path / "home", "LD_PRELOAD": library, "CONNECTIONS_LOG": tmp_path / "attempts"}
    processes = []

    def run(*arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, env=kept | own, **pipes))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


def _is_up(interface):
    return bool(subprocess.run(["ip", "link", "show", interface, "up"], capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    ("kind", "call", "logged"),
    [
        ("SOCK_STREAM", "own.connect(address)", "connect"),
        ("SOCK_DGRAM", "own.sendto(b'x', address)", "sendto"),
        ("SOCK_DGRAM", "own.sendmsg([b'x'], [], 0, address)", "sendmsg"),
        ("SOCK_STREAM", "socket.create_connection(address)", "getaddrinfo"),
    ],
)
def test_attempt_on_another_address_is_logged_and_refused(start, tmp_path, kind, call, logged):
    for host, status in (("127.0.0.1", 0), ("127.0.0.2", 1)):
        with socket.socket(type=getattr(socket, kind)) as listener:
            listener.bind((host, 0))
            if kind == "SOCK_STREAM":
                listener.listen()
            setup = f"import socket; own, address = socket.socket(type=socket.{kind}), {listener.getsockname()}"
            assert start("-c", f"{setup}; {call}").wait(PATIENCE) == status
    assert (tmp_path / "attempts").read_text() == f"{logged} 127.0.0.2\n"


def test_no_command_tries_a_connection_or_leaves_a_device_identifier(start, tmp_path):
    assert {each.split()[0] for each in chain(*COMMANDS)} == set(typer.main.get_command(app).commands)
    (tmp_path / "leg.xml").write_text(models.mjcf(models.leg()))
    disguised_demo(tmp_path, range(12))
    shutil.copy(DEMO_DYNAMICS, tmp_path / "hidden.json")
    for file in (Path(__file__).parents[2] / "examples").glob("pendulum*"):
        shutil.copy(file, tmp_path)
    for process in [start("-c", RUNNER, *commands) for commands in COMMANDS]:
        output, _ = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, output
    assert (tmp_path / "attempts").read_text() == ""
    assert not list((tmp_path / "home").rglob("*onnxruntime*"))
