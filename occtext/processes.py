"""Servers that live no longer than the command that started them."""

import ctypes
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from subprocess import Popen, TimeoutExpired

from .errors import SetupError

LOOPBACK = "127.0.0.1"
PR_SET_PDEATHSIG = 1
START_SECONDS = 300


def listener(port: int) -> socket.socket:
    """Bound before its server starts, so that nothing else can take the port meanwhile. Port 0 is any free one."""
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError:
        raise SetupError(f"port {port} cannot be used: choose another with --port") from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


@contextmanager
def server(application: str, bound: socket.socket, environment: Mapping[str, str], log: Path) -> Iterator[Popen[bytes]]:
    """uvicorn, in its own session so that Ctrl-C leaves it up until the client has said goodbye."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    log.parent.mkdir(parents=True, exist_ok=True)
    with bound, log.open("ab") as output:
        process = Popen(
            [sys.executable, "-m", "uvicorn", *application.split(), f"--fd={bound.fileno()}", "--log-level=warning"],
            env=environment,
            stdout=output,
            stderr=output,
            pass_fds=[bound.fileno()],
            start_new_session=True,
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM)) if prctl else None,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(3)
        except TimeoutExpired:
            process.kill()
            process.wait()


def wait_for(port: int, log: Path) -> None:
    """The request waits in the listener's queue until the server answers, or ends."""
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=START_SECONDS)) as connection:
            connection.request("GET", "/")
            connection.getresponse().read()
    except OSError:
        raise SetupError(f"the server on port {port} did not start: see {log}") from None
