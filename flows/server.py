"""A Prefect server on loopback, for as long as a command needs one. Importing this does not import Prefect."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from occtext.core.environment import STATE, importing
from occtext.core.errors import SetupError
from occtext.core.servers.guard import Access, basic
from occtext.core.servers.processes import LOOPBACK, listener, server, wait_for

PASSWORD_VARIABLES = ("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING")
ANSWER_SECONDS = 10


@contextmanager
def prefect_server(port: int | None = None) -> Iterator[Callable[[], None]]:
    """Starts it, and yields a function that waits until it is up, so that other start-up work can overlap.

    With a port it is the full server, UI included. If PREFECT_API_URL is set, that server is used instead.
    Either way, the environment then holds all that a client needs.
    """
    temporary = port is None
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL" if temporary else "INFO")  # errors reach the command
    logging.getLogger("EventsWorker").setLevel(logging.ERROR)
    if os.environ.get("PREFECT_API_URL"):
        require_named_server()
        yield lambda: None
        return

    home = STATE.resolve() / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    os.environ["PREFECT_HOME"] = str(home)
    bound = listener(port or 0)
    port = bound.getsockname()[1]
    password = secrets.token_urlsafe() if temporary else users_password() or secrets.token_urlsafe()
    os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{port}/api"
    os.environ |= dict.fromkeys(PASSWORD_VARIABLES, password)

    environment = {**os.environ, "PREFECT__SERVER_FINAL": "1"}
    environment["PREFECT_SERVER_UI_API_URL"] = "/api"  # the page's own origin, also through a tunnel
    if temporary:
        environment |= {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}
    access = Access(password=password, storage={"prefect-password": basic(password)})
    starting = FileLock(home / "start.lock")  # two servers must not create one database
    starting.acquire()
    with server("prefect.server.api.server:create_app", access, bound, environment, home / "server.log"):

        def wait() -> None:
            wait_for(port, home / "server.log")
            starting.release()

        yield wait


def users_password() -> str | None:
    """From wherever Prefect reads its settings, such as a `.env` file."""
    with importing():
        from prefect.settings import Settings

    settings = Settings()
    password = settings.server.api.auth_string or settings.api.auth_string
    return password.get_secret_value() if password else None


def require_named_server() -> None:
    with importing():
        from prefect import get_client

    try:
        with get_client(httpx_settings={"timeout": ANSWER_SECONDS}, sync_client=True) as client:
            client.read_flows(limit=1)
    except Exception as error:  # Prefect wraps the causes in several types
        reason = str(error).partition("\n")[0] or type(error).__name__
        refused = getattr(getattr(error, "response", None), "status_code", None) in (401, 403)
        remedy = "set PREFECT_API_AUTH_STRING to its present password" if refused else "start that server"
        raise SetupError(
            f"the Prefect server at PREFECT_API_URL cannot be used ({reason}): {remedy}, or unset PREFECT_API_URL"
        ) from None
