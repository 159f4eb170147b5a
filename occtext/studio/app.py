"""The studio's addresses. None of them takes a path: pictures come and go as bytes."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from occtext.core.errors import InputError
from occtext.core.records import ASSETS
from occtext.core.settings import PLACES

from .form import EXAMPLE, FormError
from .session import Session, Take, preview_of

MAX_UPLOAD_BYTES = 500_000_000
HEADERS = [
    ("content-security-policy", "default-src 'self'; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),  # the next studio on this port has other takes under the same numbers
]
SHOWN_OF_TAKE = ("id", "name", "values", "command", "notes", "state", "share_done", "error")


class Endpoints:
    def __init__(self, session: Session) -> None:
        self.session = session

    def setup(self, _: Request) -> Response:
        renderer = self.session.renderer
        knows = renderer.checkpoint.notes.get("knows", {}).get("summary", "")
        model = renderer.options["model"]
        return JSONResponse({"model": model, "knows": knows, "example": EXAMPLE, "places": list(PLACES)})

    async def state(self, _: Request) -> Response:
        takes = [{name: getattr(take, name) for name in SHOWN_OF_TAKE} for take in list(self.session.takes.values())]
        return JSONResponse({"is_loading": not self.session.loading.done(), "takes": takes})

    async def ask(self, request: Request) -> Response:
        try:
            body = await request.json()
            values = dict(body["values"])
            wanted = int(body["count"])
        except (ValueError, TypeError, KeyError):
            raise HTTPException(400, "This is not the studio's form.") from None
        return JSONResponse({"ids": await run_in_threadpool(self.session.ask, values, wanted)})

    def stop(self, _: Request) -> Response:
        self.session.stop()
        return JSONResponse({})

    async def upload(self, request: Request) -> Response:
        if int(request.headers.get("content-length", MAX_UPLOAD_BYTES)) >= MAX_UPLOAD_BYTES:
            raise FormError({"image": f"The limit is {MAX_UPLOAD_BYTES // 10**6} MB."})
        name = request.query_params.get("name", "picture")
        try:
            key, artwork = await run_in_threadpool(self.session.add_artwork, await request.body(), name)
        except InputError as error:
            raise FormError({"image": str(error)}) from None
        return JSONResponse({"key": key, "size": artwork.size})

    def artwork(self, request: Request) -> Response:
        return Response(preview_of(self.session.artwork(request.path_params["key"])), media_type="image/png")

    def preview(self, request: Request) -> Response:
        return Response(self.finished(request).preview, media_type="image/png")

    def download(self, request: Request) -> Response:
        take = self.finished(request)
        kind = request.path_params["kind"]
        if not take.picture or kind not in ("png", "psd"):
            raise HTTPException(404)
        content = take.picture.png() if kind == "png" else take.picture.layer_file("psd")
        disposition = f"attachment; filename*=UTF-8''{quote(take.name)}.{kind}"
        return Response(content, media_type="application/octet-stream", headers={"content-disposition": disposition})

    def finished(self, request: Request) -> Take:
        take = self.session.takes.get(request.path_params["id"])
        if not take or take.state != "done":
            raise HTTPException(404)
        return take


def refuse(_: Request, error: Any) -> Response:
    return JSONResponse({"faults": error.faults}, 422)


def application(session: Session) -> Callable[[Any, Any, Any], Awaitable[None]]:
    endpoints = Endpoints(session)
    routes = [
        Route("/setup", endpoints.setup),
        Route("/takes", endpoints.state),
        Route("/takes", endpoints.ask, methods=["POST"]),
        Route("/stop", endpoints.stop, methods=["POST"]),
        Route("/takes/{id:int}/preview", endpoints.preview),
        Route("/takes/{id:int}/{kind}", endpoints.download),
        Route("/artworks", endpoints.upload, methods=["POST"]),
        Route("/artworks/{key}", endpoints.artwork),
        Mount("/", StaticFiles(directory=ASSETS / "studio", html=True)),
    ]
    routed = Starlette(routes=routes, exception_handlers={FormError: refuse})

    async def with_headers(scope: Any, receive: Any, send: Any) -> None:
        async def sending(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *((k.encode(), v.encode()) for k, v in HEADERS)]
            await send(message)

        await routed(scope, receive, sending)

    return with_headers
