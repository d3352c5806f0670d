"""HTTP around the API: parsing, errors, the page's files, and running until Ctrl-C."""

import asyncio
import errno
import socket
from collections.abc import Collection
from importlib.resources import files
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from inion.errors import InionError
from inion.live.api import ENDPOINTS, EVENTS_PATH, Api, Endpoint, openapi
from inion.live.guard import MAX_BODY_BYTES, Guard
from inion.live.push import MOST_CLIENTS, Hub

# Named here, because Windows takes media types from a registry that often has them wrong.
_PAGE = {
    "index.html": "text/html",
    "style.css": "text/css",
    "app.js": "text/javascript",
    "plots.js": "text/javascript",
    "vendor/uPlot.iife.min.js": "text/javascript",
    "vendor/uPlot.min.css": "text/css",
}


def _page_route(name: str) -> Route:
    content = (files("inion.live") / "page" / name).read_bytes()

    async def serve(_: Request) -> Response:
        return Response(content, media_type=_PAGE[name])

    return Route("/" if name == "index.html" else f"/{name}", serve)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may hold at most {MAX_BODY_BYTES >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _api_route(api: Api, endpoint: Endpoint) -> Route:
    async def serve(request: Request) -> Response:
        arguments = [endpoint.takes.model_validate_json(await _body(request))] if endpoint.takes else []
        reply = await run_in_threadpool(endpoint.action, api, *arguments)
        return Response(reply.model_dump_json(), media_type="application/json")

    return Route(endpoint.path, serve, methods=[endpoint.method])


async def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}"}, 400)
    conflict = isinstance(error, InionError) and error.reason != "bad_input"
    return JSONResponse({"error": str(error)}, 409 if conflict else 400)


def make_app(api: Api, origins: Collection[str] = (), token: str | None = None) -> ASGIApp:
    session = api.session

    async def events(_: Request) -> Response:
        if len(session.hub) >= MOST_CLIENTS:
            raise HTTPException(429, f"{MOST_CLIENTS} clients are listening already.")
        return StreamingResponse(session.hub.listen(), media_type="text/event-stream")

    def report(_: Request) -> Response:
        if session.report_folder is None or not (page := session.report_folder / "report.html").exists():
            raise HTTPException(404, "There is no report yet. Stop a recording first.")
        return HTMLResponse(page.read_bytes())

    routes = [
        *map(_page_route, _PAGE),
        *(_api_route(api, endpoint) for endpoint in ENDPOINTS),
        Route(EVENTS_PATH, events),
        Route("/api/openapi.json", lambda _: JSONResponse(openapi())),
        Route("/report", report),
    ]
    handlers = dict.fromkeys((HTTPException, ValidationError, InionError, ClientDisconnect), _problem)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), origins, token)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (while")[0]
        raise InionError(f"Cannot listen on {host} port {port}: {why}. Choose another with --port.", "port") from error
    # Events are small, and must not wait to fill a packet.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _report_unless_client_left(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if getattr(context.get("exception"), "errno", None) not in (errno.ECONNRESET, errno.ENOTCONN):
        loop.default_exception_handler(context)


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, hub: Hub) -> None:
        super().__init__(
            uvicorn.Config(
                app, lifespan="off", ws="none", proxy_headers=False, log_level="error", timeout_graceful_shutdown=2
            )
        )
        self._hub = hub

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # Windows's default loop stops listening for good if a client gives up just as it is being accepted.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.get_loop().set_exception_handler(_report_unless_client_left)
            runner.run(self.serve(sockets))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Event streams never end by themselves, and a stalled client never takes what was written to it.
        self._hub.close()
        for connection in self.server_state.connections:
            connection.transport.abort()
        await super().shutdown(sockets)
