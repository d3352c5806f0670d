"""Who may talk to the server: the page itself, programs on this computer, and origins that the user named.

A route needs the token unless it is listed as open, so a new one is guarded from the start.
"""

import secrets
import time
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inion.errors import InionError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAX_BODY_BYTES = 4 << 20
# For each client address. An experiment's markers come far slower than this.
REQUESTS_PER_S, BURST = 200, 1000
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


def parse_origin(text: str) -> str:
    """An origin as a browser sends it."""
    try:
        parts = urlsplit(text.strip().lower())
        if parts.scheme in ("http", "https") and parts.hostname and parts.path in ("", "/") and "*" not in text:
            usual = parts.port == {"http": 80, "https": 443}[parts.scheme]
            return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual else parts.netloc}"
    except ValueError:
        pass
    raise InionError(f"{text!r} is not an origin. Name one site, as in http://localhost:3000.")


class Guard:
    """`open_paths` need no token from a client that names this computer as its Host. All else does."""

    def __init__(self, app: ASGIApp, token: str, open_paths: Collection[str], origins: Collection[str] = ()) -> None:
        self._app = app
        self._token = token
        self._open_paths = open_paths
        self._origins = origins
        self._buckets: dict[str, tuple[float, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        origin = request.headers.get("origin")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers["X-Content-Type-Options"] = "nosniff"
                headers.update({"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "Vary": "Origin"})
                if origin is not None and origin in self._origins:
                    headers["Access-Control-Allow-Origin"] = origin
                if self._is_token(request.query_params.get("token")):
                    cookie = f"{_cookie_name(request)}={quote(self._token)}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        request.state.has_token = self._has_token(request)
        answer = self._answer_instead(request, origin)
        if answer is not None and scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope.get("method") == "HEAD":  # FastAPI takes HEAD only where it is named. Uvicorn leaves out the body.
            scope = {**scope, "method": "GET"}
        # Scripts and `curl -d` rarely say that their body is JSON, and FastAPI reads it only if they do.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        await (answer or self._app)(scope, _bounded(receive), send_with_headers)

    def _answer_instead(self, request: HTTPConnection, origin: str | None) -> Response | None:
        host = request.headers.get("host", "").lower()
        # A hostile page can point its own name at 127.0.0.1, but cannot change the Host that it then sends.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._open_paths and name not in LOOPBACK:
            return _refusal(403, "This server answers only as localhost or 127.0.0.1.")
        if origin not in (None, f"http://{host}", *self._origins):
            return _refusal(403, "This origin is not allowed. Name it with --allow-origin.")
        # Images, scripts and frames send no Origin. A link to the page itself is harmless.
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and origin is None and request.scope["path"] != "/":
            return _refusal(403, "Other pages may not load this.")
        if not self._within_rate(request.client.host if request.client else ""):
            return _refusal(429, f"More than {REQUESTS_PER_S} requests a second. Try again.", {"Retry-After": "1"})
        if request.scope.get("method") == "OPTIONS" and origin in self._origins:
            allowed = {"Methods": "GET, POST", "Headers": "authorization, content-type", "Private-Network": "true"}
            return Response(status_code=204, headers={f"Access-Control-Allow-{k}": v for k, v in allowed.items()})
        if not request.state.has_token and request.scope["path"] not in self._open_paths:
            advice = (
                "This needs the token. Open the link that `inion live` printed, or send its token as a bearer token."
            )
            return _refusal(401, advice, {"WWW-Authenticate": "Bearer"})
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            return RedirectResponse("/", 303)  # The cookie has it from now on, and the address bar does not.
        return None

    def _has_token(self, request: HTTPConnection) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookie = unquote(request.cookies.get(_cookie_name(request), ""))
        return any(map(self._is_token, (request.query_params.get("token"), bearer, cookie)))

    def _is_token(self, text: str | None) -> bool:
        return bool(text) and secrets.compare_digest((text or "").encode(), self._token.encode())

    def _within_rate(self, client: str) -> bool:
        now_s = time.monotonic()
        if len(self._buckets) > 1000:
            self._buckets.clear()
        left, then_s = self._buckets.get(client, (BURST, now_s))
        left = min(BURST, left + (now_s - then_s) * REQUESTS_PER_S)
        self._buckets[client] = (left - 1 if left >= 1 else left, now_s)
        return left >= 1


def _cookie_name(request: HTTPConnection) -> str:
    """A browser keeps one set of cookies for all ports, and two servers may run at once."""
    return f"inion_token_{request.scope['server'][1]}"


def _bounded(receive: Receive) -> Receive:
    byte_count = 0

    async def receive_within_limit() -> Message:
        nonlocal byte_count
        message = await receive()
        byte_count += len(message.get("body", b""))
        if byte_count > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request may hold at most {MAX_BODY_BYTES >> 20} MiB.")
        return message

    return receive_within_limit


def _refusal(status: int, error: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": error}, status, headers)
