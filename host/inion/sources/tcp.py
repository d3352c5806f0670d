"""NeuraDock's desktop program as a Source. Its stream carries no tag, so its samples are never authenticated."""

import socket
import time
from dataclasses import replace
from urllib.parse import urlsplit

from inion.errors import InionError
from inion.formats.inion.header import Header
from inion.link import host_clock
from inion.link.source import Event, LinkState
from inion.recording.layout import Layout
from inion.recording.neuradock_order import UNDECIDED
from inion.sources.tcp_rows import SIGNAL, RowParser

DEFAULT_PORT = 9600
_WAIT_S = 0.2
_CONNECT_S = 2.0
# A connection can die without a word, as when the other computer sleeps.
_SILENCE_S = 10.0


class Tcp:
    """Reconnects for ever once a sample has come. Before that it gives up after `patience_s`."""

    fast = False
    true_clock = True

    def __init__(self, address: str, layout: Layout | None = None, *, patience_s: float = 10.0) -> None:
        try:
            parts = urlsplit(f"//{address}")
            self._address = (parts.hostname or "", parts.port or DEFAULT_PORT)
            if not parts.hostname or parts.path or not parts.hostname.encode("idna"):
                raise ValueError(address)
        except ValueError as error:
            raise InionError(f"{address!r} is not HOST:PORT, as in 127.0.0.1:{DEFAULT_PORT}.") from error
        self.header = _header(layout or Layout())
        self._name = address
        self._rows = RowParser()
        self._socket: socket.socket | None = None
        self._heard_s = self.now_s()
        self._give_up_s: float | None = self._heard_s + patience_s
        self._connections = 0
        self._error: str | None = None

    @property
    def link(self) -> LinkState:
        return LinkState(
            refused_frames=self._rows.malformed,
            duplicate_frames=self._rows.repeated,
            reconnects=max(0, self._connections - 1),
            last_error=self._error,
        )

    def now_s(self) -> float:
        return host_clock.now_s()

    def poll(self) -> list[Event] | None:
        try:
            events = self._receive(self._socket or self._connect())
        except OSError as error:
            self.close()
            self._error = f"{self._name}: {error.strerror or error}. Is NeuraDock's program running and streaming?"
            time.sleep(_WAIT_S)
            events = []
        if events:
            self._give_up_s = self._error = None
        elif self._give_up_s is not None and self.now_s() > self._give_up_s:
            raise InionError(self._error or f"{self._name} sends no rows of NeuraDock text.", "no_samples")
        return events

    def close(self) -> list[Event]:
        if self._socket is not None:
            self._socket.close()
            self._socket = None
        return []

    def _connect(self) -> socket.socket:
        self._socket = socket.create_connection(self._address, _CONNECT_S)
        self._socket.sendall(b"start")
        self._socket.settimeout(_WAIT_S)
        self._connections, self._heard_s = self._connections + 1, self.now_s()
        self._rows.reconnected()
        return self._socket

    def _receive(self, connection: socket.socket) -> list[Event]:
        try:
            data = connection.recv(1 << 16)
        except TimeoutError:
            if self.now_s() - self._heard_s > _SILENCE_S:
                raise
            return []
        if not data:
            raise ConnectionError("the connection was closed")
        self._heard_s = self.now_s()
        return self._rows.feed(data, self._heard_s)


def _header(layout: Layout) -> Header:
    """A running stream is never reordered. Reading its recording takes the order that the whole signal fits."""
    if layout.channels is None:
        return Header(signal=SIGNAL, origin="live", assumed=(UNDECIDED,))
    names, _ = layout.pick(SIGNAL.channels, range(len(SIGNAL.channels)))
    if not layout.names_in_order or len(names) < len(SIGNAL.channels):
        raise InionError("With --tcp, --channels names each of the seven columns, in order.")
    return Header(signal=replace(SIGNAL, channels=tuple(names.values())), origin="live")
