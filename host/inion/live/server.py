"""HTTP around the API: the page's files, its socket, the reports, and running until Ctrl-C."""

import asyncio
import errno
import json
import re
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import aclosing, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import APIRouter, FastAPI, HTTPException, Request, WebSocket, WebSocketDisconnect
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from inion.errors import InionError
from inion.live import api, contract
from inion.live.bodies import REFUSALS, refuse
from inion.live.experiment import routes as experiment_routes
from inion.live.extension import Extension
from inion.live.guard import Guard
from inion.live.push import MOST_CLIENTS, encode
from inion.live.session import LiveSession
from inion.live.study import routes as study_routes

# These say nothing of any participant, and so need no token on loopback. Nor do the page's own files.
_OPEN_PATHS = (
    *(f"/api/{name}" for name in ("health", "status", "events", "markers", "clock", "analyze", "openapi.json")),
    "/page/events",
)
# In a study, these make or change a participant's recording.
_OPEN_WITHOUT_A_STUDY = ("/api/recording/start", "/api/recording/stop", "/api/impedance")
# Named here, because Windows takes media types from a registry that often has them wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# A report's own script is inline. It may load the files beside it, and may call nothing.
_REPORT_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; form-action 'none'; frame-ancestors 'none'"
)
_PAGE = Path(str(files("inion.live") / "page"))

_pages = APIRouter(include_in_schema=False)


def _page_files() -> Iterator[tuple[str, Path]]:
    """Each of the page's files, with the path that it is served at."""
    for file in _PAGE.rglob("*"):
        if file.suffix in _MEDIA_TYPES:
            yield f"/{file.relative_to(_PAGE).as_posix()}".removesuffix("index.html"), file


def _add_page_file(app: FastAPI, path: str, file: Path) -> None:
    content = file.read_bytes()

    @app.get(path)
    async def serve() -> Response:
        return Response(content, media_type=_MEDIA_TYPES[file.suffix])


@_pages.get("/api/openapi.json")
def openapi() -> dict[str, Any]:
    routes = [*api.router.routes, *study_routes.router.routes]
    document = get_openapi(
        title="Inion live", version=contract.API_VERSION, routes=routes, separate_input_output_schemas=False
    )
    schemas = document["components"]["schemas"]
    # No route returns samples, so FastAPI does not come across their model.
    schemas["ApiSamples"] = contract.ApiSamples.model_json_schema()
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    return json.loads(re.sub(r'(?<=["/])Api(?=[A-Z])', "", json.dumps(document)))


@_pages.get("/api/setup")
async def _setup(request: Request, session: api.TheSession) -> contract.ApiSetup:
    extensions: Sequence[Extension] = request.app.state.extensions
    return contract.ApiSetup(
        operator_scripts=[each.operator_script for each in extensions if each.operator_script],
        participant_scripts=[each.participant_script for each in extensions if each.participant_script],
        has_participant_window=bool(session.control.protocol) or any(each.participant_script for each in extensions),
        can_flash=session.control.protocol_flashes or any(each.flashes for each in extensions),
        has_virtual_wearer=session.wearer is not None,
    )


@_pages.get("/report")
def _last_report(session: api.TheSession) -> Response:
    name = session.control.state().finished or ""
    _report_folder(session, name)
    return RedirectResponse(f"/reports/{quote(name)}/report.html")


@_pages.get("/reports/{name}/{file:path}")
def _report_file(name: str, file: str, session: api.TheSession) -> Response:
    return _file_in(_report_folder(session, name), file)


@_pages.get("/group/{file:path}")
def _group_file(file: str, study: study_routes.TheStudy) -> Response:
    return _file_in(study.group.folder, file)


def _report_folder(session: LiveSession, name: str) -> Path:
    folder = session.control.folder
    with suppress(InionError, FileNotFoundError):
        if name != session.control.state().recording:
            return folder.report_folder(folder.find(name))
    raise HTTPException(404, "There is no report yet. Stop a recording first.")


def _file_in(folder: Path, name: str) -> Response:
    with suppress(OSError, ValueError):
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            headers = {"Content-Security-Policy": _REPORT_POLICY}
            return FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix), headers=headers)
    raise HTTPException(404, "The results have no such file.")


@_pages.websocket("/page/events")
async def _page_events(
    page: WebSocket, session: api.TheSession, has_token: api.HasToken, without: str | None = None
) -> None:
    """The page's copy of /api/events. There, each tab would hold one of the six connections that a browser allows."""
    hub = session.page_hub if has_token else session.hub
    if len(hub) >= MOST_CLIENTS:
        return await page.close()
    await page.accept()
    with suppress(WebSocketDisconnect):
        async with aclosing(hub.listen(lambda: encode("health", session.about()), without)) as messages:
            async for message in messages:
                await page.send_text(message.decode())


def make_app(
    session: LiveSession,
    token: str,
    *,
    guards_all: bool = False,
    origins: Collection[str] = (),
    extensions: Sequence[Extension] = (),
) -> ASGIApp:
    """With `guards_all`, nothing is served without the token, and any Host is served with it."""
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(REFUSALS, refuse))
    app.state.session, app.state.posted, app.state.extensions = session, api.PostedStream(), extensions
    routers = [api.router, experiment_routes.router, study_routes.router, _pages]
    for router in (*routers, *(extension.router for extension in extensions)):
        app.include_router(router)
    open_paths = {*_OPEN_PATHS, *(() if session.control.study else _OPEN_WITHOUT_A_STUDY)}
    for path, file in _page_files():
        _add_page_file(app, path, file)
        open_paths.add(path)
    return Guard(app, token, () if guards_all else open_paths, origins)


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


class LiveServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, session: LiveSession) -> None:
        async def quiet_app(scope: Scope, receive: Receive, send: Send) -> None:
            # At Ctrl-C, a request that is still waiting for a report is cancelled. That is no fault to print.
            with suppress(asyncio.CancelledError):
                await app(scope, receive, send)

        super().__init__(
            uvicorn.Config(
                quiet_app,
                lifespan="off",
                ws="websockets-sansio",
                ws_max_size=1024,
                ws_per_message_deflate=False,
                proxy_headers=False,
                log_level="error",
                timeout_graceful_shutdown=2,
            )
        )
        self._session = session

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # Windows's default loop stops listening for good if a client gives up just as it is being accepted.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.get_loop().set_exception_handler(_report_unless_client_left)
            runner.run(self.serve(sockets))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Event streams never end by themselves, and a stalled client never takes what was written to it.
        self._session.hub.close()
        self._session.page_hub.close()
        for connection in self.server_state.connections:
            connection.transport.abort()
        await super().shutdown(sockets)
