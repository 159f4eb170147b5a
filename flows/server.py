"""A Prefect server on loopback, for as long as a command needs one. Importing this does not import Prefect."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from occtext.environment import STATE
from occtext.processes import LOOPBACK, listener, server, wait_for


@contextmanager
def prefect_server(port: int | None = None) -> Iterator[Callable[[], None]]:
    """Starts it, and yields a function that waits until it is up, so that other start-up work can overlap.

    With a port it is the full server, UI included. If PREFECT_API_URL is set, that server is used instead.
    """
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "INFO" if port else "CRITICAL")  # errors reach the command itself
    logging.getLogger("EventsWorker").setLevel(logging.ERROR)
    if os.environ.get("PREFECT_API_URL"):
        yield lambda: None
        return
    home = STATE.resolve() / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    # Nobody but this command has business with a temporary server.
    password = {} if port else dict.fromkeys(("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"), secret())
    lean = {} if port else {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}
    bound = listener(port or 0)
    port = bound.getsockname()[1]
    os.environ |= {"PREFECT_HOME": str(home), "PREFECT_API_URL": f"http://{LOOPBACK}:{port}/api", **password}
    starting = FileLock(home / "start.lock")  # two servers must not create one database
    starting.acquire()
    environment = {**os.environ, **lean, "PREFECT__SERVER_FINAL": "1"}
    with server("--factory prefect.server.api.server:create_app", bound, environment, home / "server.log"):

        def wait() -> None:
            wait_for(port, home / "server.log")
            starting.release()

        yield wait


def secret() -> str:
    return f"occtext:{secrets.token_urlsafe()}"
