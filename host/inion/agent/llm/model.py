"""The optional language model: its settings, and one bounded call to an OpenAI-compatible chat endpoint."""

import json
import os
import re
import threading
import time
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from inion.errors import InionError
from inion.home import home

Request = dict[str, Any]
# A reasoning model may think for a minute.
_DEFAULT_TIMEOUT_S = 120
# Hundreds of times the reply that is asked for.
_MAX_REPLY_BYTES = 1 << 20
_MOST_TRIES = 3
# A token is about four characters. Ollama cuts a prompt to its context, and only its count of tokens shows that.
_MOST_CHARS_A_TOKEN = 7
_STATUS_MEANINGS = {
    400: "it refused the request, which may be longer than the model's context",
    401: "the key is missing or wrong; set INION_LLM_KEY",
    403: "this key may not use that model",
    404: "it has no such model or path; check INION_LLM_MODEL, and that INION_LLM_URL ends in /v1 or the like",
    429: "too many requests, or the quota is spent",
    503: "it is overloaded or still loading the model; try again shortly",
}


class ModelError(InionError):
    """The message is ours alone: a server's own words could echo the key."""


@dataclass(frozen=True)
class LanguageModel:
    """A model called `name` behind the API at `url`. A request, with its retries, may take `timeout_s`."""

    url: str
    name: str
    key: str = field(default="", repr=False)
    timeout_s: float = _DEFAULT_TIMEOUT_S

    def complete(self, request: Request) -> str:
        """The reply's text, without any thinking. One that the server cut short is an error."""
        try:
            reply = json.loads(self._post_in_time(request))
            choice, read_tokens = reply["choices"][0], int((reply.get("usage") or {}).get("prompt_tokens") or 0)
            content = choice["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ModelError("the reply was not a chat completion", "malformed") from error
        content = content.rpartition("</think>")[2].strip() if isinstance(content, str) else ""
        sent_chars = sum(len(message["content"]) for message in request["messages"])
        if 0 < read_tokens < sent_chars / _MOST_CHARS_A_TOKEN:
            raise ModelError("the server cut the prompt short; give the model a longer context", "prompt_cut")
        if choice.get("finish_reason") in ("length", "content_filter"):
            raise ModelError("the reply was cut short", "cut_short")
        if not content:
            raise ModelError("the reply was empty", "empty")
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
        deadline, content = time.monotonic() + self.timeout_s, json.dumps(request, separators=(",", ":")).encode()
        try:
            base = httpx.URL(self.url)
            url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
            # A proxy that is set for the internet must not see what is meant for this machine.
            remote = url.host not in ("localhost", "127.0.0.1", "::1")
            tries = 0
            while True:
                tries += 1
                with httpx.stream(
                    "POST", url, content=content, headers=headers, timeout=self.timeout_s, trust_env=remote
                ) as reply:
                    if reply.status_code == httpx.codes.OK:
                        return _bounded(reply.iter_raw(), deadline)
                wait_s = _seconds_until(reply.headers.get("Retry-After", ""))
                if wait_s is None or tries == _MOST_TRIES or time.monotonic() + wait_s > deadline:
                    raise _refusal(reply.status_code, wait_s)
                time.sleep(wait_s)
        except httpx.TimeoutException as error:
            raise ModelError(f"the request timed out after {self.timeout_s:g} s", "timeout") from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            raise ModelError(
                "INION_LLM_URL is not an http(s) address, or INION_LLM_KEY is not a key", "settings"
            ) from error
        except httpx.HTTPError as error:
            raise ModelError("the connection was refused or lost", "connection") from error


def _bounded(chunks: Iterable[bytes], deadline: float) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > _MAX_REPLY_BYTES or time.monotonic() > deadline:
            raise ModelError("the reply did not end", "endless")
    return bytes(body)


def _seconds_until(retry_after: str) -> float | None:
    """The header holds seconds or a date (RFC 9110)."""
    from email.utils import mktime_tz, parsedate_tz

    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if (date := parsedate_tz(retry_after)) else None


def _refusal(status: int, wait_s: float | None) -> ModelError:
    meaning = f": {_STATUS_MEANINGS[status]}" if status in _STATUS_MEANINGS else ""
    wait = f"; it asks for a wait of {wait_s:.0f} s" if wait_s else ""
    return ModelError(f"the server answered HTTP {status}{meaning}{wait}", f"http_{status}")


def configured_model() -> LanguageModel | None:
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
    return (
        LanguageModel(str(url), str(name), os.environ.get("INION_LLM_KEY", "").strip(), timeout_s)
        if url and name
        else None
    )
