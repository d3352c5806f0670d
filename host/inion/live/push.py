"""Server-sent events to many clients, none of which can hold up the others or the recording."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

from pydantic import BaseModel

MOST_CLIENTS = 100
# About ten seconds of events. A client further behind is cut off; it can reconnect, and sees what it missed by number.
_MOST_QUEUED = 400


def encode(event: str, content: BaseModel, exclude: set[str] | None = None) -> bytes:
    return f"event: {event}\ndata: {content.model_dump_json(exclude=exclude)}\n\n".encode()


class Hub:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._queues: set[asyncio.Queue[bytes | None]] = set()

    def __len__(self) -> int:
        return len(self._queues)

    def publish(self, event: str, content: BaseModel, exclude: set[str] | None = None) -> None:
        """From any thread."""
        if self._queues:
            self._send(encode(event, content, exclude))

    def close(self) -> None:
        self._send(None)

    def _send(self, message: bytes | None) -> None:
        if self._loop is not None and self._queues:
            with suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._deliver, message)

    def _deliver(self, message: bytes | None) -> None:
        for queue in list(self._queues):
            if queue.qsize() < _MOST_QUEUED:
                queue.put_nowait(message)
            else:
                queue.put_nowait(None)
                self._queues.discard(queue)

    async def listen(self, greeting: Callable[[], bytes], without: str | None = None) -> AsyncGenerator[bytes]:
        """The greeting is made once the client is listening, so that no news falls between the two.

        `without` names an event that this client has no use for.
        """
        unwanted = f"event: {without}\n".encode()
        self._loop = asyncio.get_running_loop()
        queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._queues.add(queue)
        try:
            yield greeting()
            while True:
                # A backlog goes in one write, so that a client that has gone is not written to hundreds of times.
                messages = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                if None in messages:
                    return
                if wanted := [message for message in messages if message and not message.startswith(unwanted)]:
                    yield b"".join(wanted)
        finally:
            self._queues.discard(queue)
