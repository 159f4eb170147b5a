"""Lets only its owner use a web application on loopback, where every local user and web page can reach it.

The password goes by HTTP Basic, which a browser keeps for one port. A cookie would also go to other users' servers.
"""

import json
import os
import secrets
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, field
from http import HTTPStatus
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote

from occtext.core.environment import LOOPBACK_NAMES

type Application = Callable[[Any, Any, Any], Awaitable[None]]

USER = "owner"
ENTRY = "/enter"
PASSWORD_CHECK = "/entered"  # beside the entry, so that the browser keeps the password for every path
VARIABLE = "OCCTEXT_GUARD"

ENTRY_PAGE = f"""<!doctype html>
<title>occtext</title>
<body>
<script>
  const password = decodeURIComponent(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  const request = new XMLHttpRequest();  // unlike fetch, it leaves the password with the browser
  request.open("GET", "{PASSWORD_CHECK}", true, "{USER}", encodeURIComponent(password));
  request.onloadend = () => {{
    if (request.status != 200) {{
      document.body.textContent = "This link is out of date: open the one that occtext printed last.";
      return;
    }}
    const {{page, storage}} = JSON.parse(request.response);
    Object.assign(localStorage, storage);
    location.replace(page);
  }};
  request.send();
</script>
"""


@dataclass(frozen=True, kw_only=True)
class Access:
    password: str = field(default_factory=secrets.token_urlsafe, repr=False)
    page: str = "/"
    """Where the link leads."""
    storage: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Put into the owner's localStorage, for an application that has a login of its own."""

    def link(self, address: str) -> str:
        return f"{address}{ENTRY}#{quote(self.password, safe='')}"

    def admits(self, authorization: str) -> bool:
        """Browsers and MLflow's client send a user's name. Prefect's sends the password alone."""
        expected = [f"Basic {basic(credentials)}" for credentials in (f"{USER}:{self.password}", self.password)]
        return any(secrets.compare_digest(authorization.encode(), each.encode()) for each in expected)


def basic(credentials: str) -> str:
    return b64encode(credentials.encode()).decode()


def is_foreign(headers: Mapping[str, str]) -> bool:
    """Whether another site's page sent this. The browser may have added the owner's password to it."""
    host = headers.get("host", "")
    name = host.rpartition("]")[0].removeprefix("[") or host.partition(":")[0]
    if name not in LOOPBACK_NAMES:  # DNS rebinding; any port will do, as an SSH tunnel changes it
        return True
    if "origin" in headers:
        return headers["origin"] != f"http://{host}"
    follows_a_link = headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link


@dataclass(frozen=True)
class Guard:
    """ASGI middleware."""

    application: Application
    access: Access

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan" and (reply := self.own_reply(scope)):
            await reply.send(scope, send)
        else:
            await self.application(scope, receive, send)

    def own_reply(self, scope: Any) -> "Reply | None":
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if is_foreign(headers):
            return Reply(HTTPStatus.FORBIDDEN, "text/plain", "This server answers only its own pages, on loopback.")
        if scope["path"] == ENTRY:
            return Reply(HTTPStatus.OK, "text/html", ENTRY_PAGE)
        if not self.access.admits(headers.get("authorization", "")):
            return Reply(HTTPStatus.UNAUTHORIZED, "text/plain", "Use the link or the password that occtext printed.")
        if scope["path"] == PASSWORD_CHECK:
            welcome = {"page": self.access.page, "storage": self.access.storage}
            return Reply(HTTPStatus.OK, "application/json", json.dumps(welcome))
        return None


@dataclass(frozen=True)
class Reply:
    status: HTTPStatus
    kind: str
    text: str

    async def send(self, scope: Any, send: Any) -> None:
        headers = [(b"content-type", self.kind.encode()), (b"cache-control", b"no-store")]
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers.append((b"www-authenticate", b'Basic realm="occtext", charset="UTF-8"'))
        prefix = "websocket.http" if scope["type"] == "websocket" else "http"
        await send({"type": f"{prefix}.response.start", "status": self.status.value, "headers": headers})
        await send({"type": f"{prefix}.response.body", "body": self.text.encode()})


def to_environment(factory: str, access: Access) -> dict[str, str]:
    """Unlike its arguments, a process's environment is hidden from other users."""
    return {VARIABLE: json.dumps([factory, asdict(access)])}


def from_environment() -> Guard:
    factory, access = json.loads(os.environ.pop(VARIABLE))
    return Guard(resolve_name(factory)(), Access(**access))
