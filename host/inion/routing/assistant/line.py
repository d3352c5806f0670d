"""The line between `inion gate mcp` and the gate that has the wearer, which is usually in `inion live --gate`.

Each call has a connection of its own on loopback, on which both ends prove that they hold a key from the settings
folder. Three messages of JSON may cross it, and none says anything of a challenge until that is over:

    proxy  --- LineCall --->  gate      the proposal
    proxy  <-- LineVerdict -- gate      once the decision is in the log
    proxy  --- ToolOutcome -> gate      if the call was routed

Hanging up cancels the call, so one whose client or proxy has died can never run later.
"""

import hashlib
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from inion.errors import InionError
from inion.home import home
from inion.output import claim_file
from inion.routing.keeper import NOT_RUN, Gatekeeper, PendingCall
from inion.routing.log import private
from inion.routing.record import LogEntry, ToolOutcome

MOST_MESSAGE_BYTES = 1 << 20
# What can go wrong on a line whose other end has gone, or is not ours.
LINE_ERRORS = (OSError, EOFError, AuthenticationError, ValidationError)
# How soon a hang-up is noticed, and how long a proxy may take to report as the gate closes.
_WATCH_S = 0.02
_FAREWELL_S = 1.0

ProxyRefusal = Literal["not_allowed", "bad_arguments", "protected", "withdrawn"]


class LineAddress(BaseModel):
    port: int
    key: str
    log: Path


class LineCall(BaseModel):
    """`arguments` is None if they are too long to read. With `refusal`, the gate only logs the call."""

    action: str
    arguments: dict[str, Any] | None
    refusal: ProxyRefusal | None
    run_tools: bool


class LineVerdict(BaseModel):
    record: int
    entry: LogEntry
    may_run: bool


def _address_file(tools: Path) -> Path:
    """A proxy finds the gate that was given the same allow-list."""
    return home() / "gate-lines" / f"{hashlib.sha256(bytes(tools.resolve())).hexdigest()[:16]}.json"


def find_line(tools: Path) -> LineAddress | None:
    """The address that a gate with this allow-list has left, if any."""
    try:
        return LineAddress.model_validate_json(_address_file(tools).read_bytes())
    except (OSError, ValidationError):
        return None


@contextmanager
def claim_line(tools: Path) -> Iterator[Path]:
    """Be the only gate with this allow-list, and get the file in which to leave its address."""
    path = _address_file(tools)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(claim_file(path, overwrite=True))
        except InionError as error:
            raise InionError(f"Another `inion live --gate` may be using {tools}. {error}", error.reason) from error
        stack.callback(path.unlink, missing_ok=True)
        yield path


def dial(address: LineAddress) -> Connection:
    """A connection to the gate, which has proved that it holds the key."""
    return Client(("127.0.0.1", address.port), authkey=address.key.encode())


class GateLine:
    """The gate's end. It serves until it is closed."""

    def __init__(self, keeper: Gatekeeper) -> None:
        self._keeper = keeper
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(0.2)
        port = self._listener.getsockname()[1]
        self.address = LineAddress(port=port, key=secrets.token_hex(32), log=keeper.log.path.absolute())
        self._closing = threading.Event()
        self._callers: list[threading.Thread] = []
        self._thread = threading.Thread(target=self._accept, name="inion-gate-line", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._listener.close()
        deadline_s = time.monotonic() + _FAREWELL_S
        for caller in self._callers:
            caller.join(max(0.0, deadline_s - time.monotonic()))

    def leave_address(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with open(path, "x", encoding="utf-8", opener=private) as file:
            file.write(self.address.model_dump_json())

    def _accept(self) -> None:
        while not self._closing.is_set():
            with suppress(OSError):
                accepted = self._listener.accept()[0]
                accepted.setblocking(True)
                accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                caller = threading.Thread(target=self._serve, args=(Connection(accepted.detach()),), daemon=True)
                caller.start()
                self._callers = [*filter(threading.Thread.is_alive, self._callers), caller]

    def _serve(self, connection: Connection) -> None:
        # The proxy takes a line that goes dead for a no.
        with connection, suppress(InionError, *LINE_ERRORS):
            deliver_challenge(connection, self.address.key.encode())
            answer_challenge(connection, self.address.key.encode())
            asked = LineCall.model_validate_json(connection.recv_bytes(MOST_MESSAGE_BYTES))
            call = self._keeper.submit(asked.action, asked.arguments, asked.refusal)
            while (decision := self._keeper.await_decision(call, _WATCH_S)) is None:
                if not call.is_cancelled and (self._closing.is_set() or connection.poll()):
                    self._keeper.cancel(call)
            self._answer(connection, call, decision.record, asked.run_tools)

    def _answer(self, connection: Connection, call: PendingCall, record: int, run_tools: bool) -> None:
        assert call.entry is not None
        is_routed = call.entry.decision == "routed"
        may_run = is_routed and not call.is_cancelled and (run_tools or self._keeper.runs_tools)
        if may_run:
            outcome = ToolOutcome(of=record, status="interrupted", output="It is not known whether it ran.")
        else:
            why = "The call was cancelled." if call.is_cancelled else NOT_RUN
            outcome = ToolOutcome(of=record, status="not_run", output=why)
        try:
            verdict = LineVerdict(record=record, entry=call.entry, may_run=may_run)
            connection.send_bytes(verdict.model_dump_json(exclude_unset=True).encode())
            if may_run:
                reported = ToolOutcome.model_validate_json(connection.recv_bytes(MOST_MESSAGE_BYTES))
                outcome = reported.model_copy(update={"of": record})
        finally:
            if is_routed:
                self._keeper.report(outcome)
