"""Advertising, the GATT service, and cutting messages to the MTU. The stack's handler only stores; `poll` acts.

The three calls that pyright is told to ignore follow MicroPython's docs, where its stubs do not.
"""

from errno import ENOMEM
from time import ticks_add, ticks_diff, ticks_ms

import bluetooth
from micropython import const

from .bonds import Bonds
from .kernels import copy
from .sampler import COUNTER_MASK

_SERVICE = bluetooth.UUID("8e1c0001-6b7a-4d3f-9a52-1e10f4c7a9d3")
_DATA = bluetooth.UUID("8e1c0002-6b7a-4d3f-9a52-1e10f4c7a9d3")
_COMMAND = bluetooth.UUID("8e1c0003-6b7a-4d3f-9a52-1e10f4c7a9d3")
_FLAG_WRITE_NO_RESPONSE = const(0x0004)
_FLAG_WRITE = const(0x0008)
_FLAG_NOTIFY = const(0x0010)
_FLAG_WRITE_ENCRYPTED = const(0x1000)
_NO_INPUT_OUTPUT = const(3)

_IRQ_CENTRAL_CONNECT = const(1)
_IRQ_CENTRAL_DISCONNECT = const(2)
_IRQ_GATTS_WRITE = const(3)
_IRQ_MTU_EXCHANGED = const(21)
_IRQ_ENCRYPTION_UPDATE = const(28)
_IRQ_GET_SECRET = const(29)
_IRQ_SET_SECRET = const(30)

_ADVERTISE_US = const(100_000)
_LEAST_MTU = const(23)
# A whole frame fits, in one packet of the link layer. A larger MTU would only take buffers from the stack.
_BEST_MTU = const(247)
# ATT takes three bytes of the MTU, and our fragment header three more.
_OVERHEAD = const(6)
_BACK_OFF_MS = const(5)
_MOST_COMMANDS = const(16)


class Radio:
    """Serves one central at a time. `connection` is its handle, or None; `commands` holds what it wrote."""

    def __init__(self, name: str, lengths: list[int]) -> None:
        self.connection: int | None = None
        self.encrypted = False
        self.commands: list[bytes] = []
        self.mtu = _LEAST_MTU
        self.busy_count = 0
        self.bonds = Bonds()
        self._dropped = False
        self._agreed_mtu = _LEAST_MTU
        self._lengths = lengths
        self._packet = bytearray(_BEST_MTU)
        self._views: dict[int, memoryview] = {}
        self._message: bytearray | None = None
        self._message_id = 0
        self._fragment = 0
        self._retry_ms = None
        self._fit_to(_LEAST_MTU)

        self._ble = ble = bluetooth.BLE()
        ble.irq(self._on_event)  # before `active`, which asks for the stored secrets
        ble.config(bond=True, le_secure=True, mitm=False, io=_NO_INPUT_OUTPUT)
        ble.active(True)
        ble.config(gap_name=name, mtu=_BEST_MTU)
        # NimBLE refuses a write that wants a response while notifications hold all its buffers, as in catching up.
        writable = _FLAG_WRITE | _FLAG_WRITE_NO_RESPONSE | _FLAG_WRITE_ENCRYPTED
        service = (_SERVICE, ((_DATA, _FLAG_NOTIFY), (_COMMAND, writable)))
        ((self._data, self._command),) = ble.gatts_register_services((service,))
        # One byte more than a command, so that a longer write is not cut to a valid length.
        ble.gatts_set_buffer(self._command, 21)
        # Flags and the service fill most of the 31 bytes, so the name goes in the scan response.
        self._advertisement = b"\x02\x01\x06\x11\x07" + bytes(_SERVICE)  # pyright: ignore[reportArgumentType]
        self._scan_response = bytes((len(name) + 1, 0x09)) + name.encode()

    def advertise(self) -> None:
        self._ble.gap_advertise(_ADVERTISE_US, self._advertisement, resp_data=self._scan_response)

    def poll(self) -> bool:
        """True once for each central that has left. No other can connect until this call has advertised again."""
        if self._agreed_mtu != self.mtu:
            self._fit_to(self._agreed_mtu)
        if not self._dropped:
            return False
        self._dropped = False
        self._message = None
        self._retry_ms = None
        self.commands.clear()
        self.bonds.forget_unsaved()
        self.advertise()
        return True

    def disconnect(self) -> None:
        connection = self.connection
        if connection is not None:
            self._ble.gap_disconnect(connection)  # pyright: ignore[reportArgumentType]

    def begin(self, message: bytearray, message_id: int) -> None:
        """Start on a message, once `flush` has said that the last is gone."""
        self._message = message
        self._message_id = message_id
        self._fragment = 0

    def flush(self) -> bool:
        """Hand the stack as much as it takes. True if there is room for another message."""
        connection = self.connection
        if connection is None or not self.encrypted:
            return False
        message = self._message
        if message is None:
            return True
        if self._retry_ms is not None and ticks_diff(self._retry_ms, ticks_ms()) > 0:
            return False
        self._retry_ms = None
        packet = self._packet
        room = self.mtu - _OVERHEAD
        last = (len(message) - 1) // room
        packet[0] = self._message_id >> 8
        packet[1] = self._message_id & 0xFF
        while self._fragment <= last:
            at = self._fragment * room
            count = min(room, len(message) - at)
            packet[2] = self._fragment << 4 | last
            copy(packet, 3, message, at, count)
            try:
                self._ble.gatts_notify(connection, self._data, self._views[count])  # pyright: ignore[reportCallIssue]
            except OSError as error:
                # Anything but a full stack is a link going down, which the handler is about to hear of.
                if error.errno == ENOMEM:
                    self.busy_count = (self.busy_count + 1) & COUNTER_MASK
                self._retry_ms = ticks_add(ticks_ms(), _BACK_OFF_MS)
                return False
            self._fragment += 1
        self._message = None
        return True

    def _fit_to(self, mtu: int) -> None:
        """Make a view for each length of fragment now, as slicing allocates."""
        room = mtu - _OVERHEAD
        counts = [room] + [(length - 1) % room + 1 for length in self._lengths]
        self._views = {count: memoryview(self._packet)[: 3 + count] for count in counts}
        self._fragment = 0
        self.mtu = mtu

    def _on_event(self, event: int, data: tuple) -> object:
        if event == _IRQ_CENTRAL_CONNECT:
            self.connection = data[0]
        elif event == _IRQ_CENTRAL_DISCONNECT:
            self.connection = None
            self.encrypted = False
            self._agreed_mtu = _LEAST_MTU
            self._dropped = True
        elif event == _IRQ_GATTS_WRITE:
            if data[1] == self._command and len(self.commands) < _MOST_COMMANDS:
                self.commands.append(self._ble.gatts_read(self._command))
        elif event == _IRQ_MTU_EXCHANGED:
            self._agreed_mtu = min(data[1], _BEST_MTU)
        elif event == _IRQ_ENCRYPTION_UPDATE:
            self.encrypted = bool(data[1]) and data[4] == 16  # a shortened key can be searched
        elif event == _IRQ_GET_SECRET:
            return self.bonds.get(*data)
        elif event == _IRQ_SET_SECRET:
            return self.bonds.set(*data)
        return None
