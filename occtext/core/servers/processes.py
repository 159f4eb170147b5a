"""Servers and workers that live no longer than the command that started them."""

import ctypes
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from multiprocessing.process import BaseProcess
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from threading import Thread

from occtext.core.errors import SetupError

from . import guard

LOOPBACK = "127.0.0.1"
PR_SET_PDEATHSIG = 1
START_SECONDS = 300


def listener(port: int) -> socket.socket:
    """Bound before its server starts, so that nothing else can take the port meanwhile. Port 0 is any free one."""
    try:
        bound = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError):
        raise SetupError(f"port {port} cannot be used: choose another with --port") from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


@contextmanager
def server(
    factory: str, access: guard.Access, bound: socket.socket, environment: Mapping[str, str], log: Path
) -> Iterator[Popen[bytes]]:
    """The application that `factory` makes, behind the guard.

    It has its own session, so that Ctrl-C leaves it up until the client has said goodbye.
    """
    uvicorn = [sys.executable, "-m", "uvicorn", "--factory", f"{guard.__name__}:from_environment"]
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    log.parent.mkdir(parents=True, exist_ok=True)
    with bound, log.open("ab") as output:
        process = Popen(
            [*uvicorn, f"--fd={bound.fileno()}", "--log-level=warning"],
            env={**environment, **guard.to_environment(factory, access)},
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


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal all end the block in order, and are no error."""
    stops = [stop for stop in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(stop) == signal.SIG_DFL]  # nohup
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


@contextmanager
def process_group(work: Callable[[], None], grace_seconds: float) -> Iterator[BaseProcess]:
    """`work`, out of Ctrl-C's reach. At the end it alone gets SIGTERM, and then all that is left of its group dies."""
    leader = multiprocessing.get_context("spawn").Process(target=lead_group, args=[work])
    leader.start()
    try:
        yield leader
    finally:
        try:
            leader.terminate()
            leader.join(grace_seconds)
        finally:
            assert leader.pid
            with suppress(ProcessLookupError, PermissionError):  # macOS says the second of a group of zombies
                os.killpg(leader.pid, signal.SIGKILL)
            leader.kill()
            leader.join()


def lead_group(work: Callable[[], None]) -> None:
    def die_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    Thread(target=die_with_parent, daemon=True).start()
    work()
