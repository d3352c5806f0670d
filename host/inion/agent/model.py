"""The optional language model: its settings, and one bounded call to an OpenAI-compatible chat endpoint."""

import json
import os
import threading
import time
import tomllib
from dataclasses import dataclass, field
from typing import Any

from inion.errors import InionError
from inion.home import home

Request = dict[str, Any]
_DEFAULT_TIMEOUT_S = 60
# Hundreds of times the reply that is asked for.
_MAX_REPLY_BYTES = 1 << 20


class ModelError(InionError):
    """The message is ours alone: a server's own words could echo the key."""


@dataclass(frozen=True)
class Model:
    url: str
    name: str
    key: str = field(default="", repr=False)
    timeout_s: float = _DEFAULT_TIMEOUT_S

    def complete(self, request: Request, *, whole: bool = False) -> str:
        """With `whole`, a reply that the server cut short is an error."""
        try:
            choice = json.loads(self._post_in_time(request))["choices"][0]
            content = choice["message"]["content"]
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise ModelError("the reply was not a chat completion", "malformed") from error
        content = content.rpartition("</think>")[2].strip() if isinstance(content, str) else ""
        if not content:
            raise ModelError("the reply was empty", "empty")
        if whole and choice.get("finish_reason") in ("length", "content_filter"):
            raise ModelError("the reply was cut short", "cut_short")
        content = content.replace("\r\n", "\n").replace("\t", " ")
        return content.replace(self.key, "[key]") if self.key else content

    def _post_in_time(self, request: Request) -> bytes:
        """httpx times each read, not the request, so headers that drip in would hold the caller for hours."""
        from concurrent.futures import Future

        import httpx  # noqa: F401 (loading it is no part of the server's time)

        reply: Future[bytes] = Future()

        def post() -> None:
            try:
                reply.set_result(self._post(request))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        try:
            return reply.result(self.timeout_s)
        except TimeoutError as error:
            raise ModelError(f"the request timed out after {self.timeout_s:g} s", "timeout") from error

    def _post(self, request: Request) -> bytes:
        import httpx

        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers |= {"Authorization": f"Bearer {self.key}"} if self.key else {}
        deadline, body = time.monotonic() + self.timeout_s, bytearray()
        try:
            url = httpx.URL(f"{self.url.rstrip('/')}/chat/completions")
            # A proxy that is set for the internet must not see what is meant for this machine.
            remote = url.host not in ("localhost", "127.0.0.1", "::1")
            with httpx.stream(
                "POST", url, content=encode(request), headers=headers, timeout=self.timeout_s, trust_env=remote
            ) as reply:
                if reply.status_code != httpx.codes.OK:
                    raise ModelError(f"the server answered HTTP {reply.status_code}", f"http_{reply.status_code}")
                for chunk in reply.iter_raw():
                    body += chunk
                    if len(body) > _MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise ModelError("the reply did not end", "endless")
        except httpx.TimeoutException as error:
            raise ModelError(f"the request timed out after {self.timeout_s:g} s", "timeout") from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            raise ModelError(
                "INION_LLM_URL is not an http(s) address, or INION_LLM_KEY is not a key", "settings"
            ) from error
        except httpx.HTTPError as error:
            raise ModelError("the connection was refused or lost", "connection") from error
        return bytes(body)


def encode(request: Request) -> bytes:
    return json.dumps(request, separators=(",", ":")).encode()


def configured_model() -> Model | None:
    """From the environment, or else from settings.toml. The key comes from the environment alone."""
    path = home() / "settings.toml"
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        url, name, timeout_s = (
            os.environ.get(key, settings.get(key))
            for key in ("INION_LLM_URL", "INION_LLM_MODEL", "INION_LLM_TIMEOUT_S")
        )
        timeout_s = float(timeout_s or _DEFAULT_TIMEOUT_S)
        if not 0 < timeout_s <= 3600:
            raise ValueError("INION_LLM_TIMEOUT_S must be above 0 and at most 3600")
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(
            f"the model's settings, in the environment or settings.toml, cannot be read: {error}", "settings"
        ) from error
    return Model(str(url), str(name), os.environ.get("INION_LLM_KEY", "").strip(), timeout_s) if url and name else None
