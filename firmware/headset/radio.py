"""Advertising, the GATT service, and cutting messages to the MTU. The stack's handler only stores; `poll` acts.

Any call into the stack can raise, and MicroPython removes a handler that lets one exception out. There is one cure for
them all: `poll` starts the stack afresh. The ring is not touched, so the host reconnects and catches up.

The calls that pyright is told to ignore follow MicroPython's docs, where its stubs do not.
"""

from errno import ENOMEM, ENOTCONN
from time import ticks_add, ticks_diff, ticks_ms

import bluetooth
from micropython import const

from .bonds import Bonds
from .diagnosis import Diagnosis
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
_IRQ_CONNECTION_UPDATE = const(27)
_IRQ_ENCRYPTION_UPDATE = const(28)
_IRQ_GET_SECRET = const(29)
_IRQ_SET_SECRET = const(30)

_ADVERTISE_US = const(100_000)
_ADVERTISE_SLOWLY_US = const(1_000_000)
# The binding can raise before our handler's first line, and then removes it unnoticed, with that event. So the handler
# is set again this often and, with nobody connected, so is the advertising.
_RENEW_MS = const(2000)
_RESTART_MS = const(500)
_LEAST_MTU = const(23)
# A frame of seven channels fits, in one packet of the link layer. A larger MTU would only take buffers from the stack.
_BEST_MTU = const(247)
# ATT takes three bytes of the MTU, and our fragment header three more.
_OVERHEAD = const(6)
_BACK_OFF_MS = const(5)
_MOST_COMMANDS = const(16)


def _is_not_connected(error: Exception) -> bool:
    """ENOTCONN is 128 on an ESP32, and the binding keeps it in a signed byte, so it raises -128."""
    return isinstance(error, OSError) and abs(error.errno or 0) == ENOTCONN


class Radio:
    """Serves one central at a time. `connection` is its handle, or None; `commands` holds what it wrote.

    `interval_us` is zero unless the central has changed it: MicroPython does not tell the one that a link starts with.
    """

    def __init__(self, name: str, diagnosis: Diagnosis) -> None:
        self.connection: int | None = None
        self.commands: list[bytes] = []
        self.mtu = _LEAST_MTU
        self.interval_us = 0
        self.busy_count = 0
        self.slowly = False
        self.failure: Exception | None = None
        self._name = name
        self._diagnosis = diagnosis
        self._bonds = Bonds()
        self._encrypted = self._dropped = self._started = False
        self._agreed_mtu = _LEAST_MTU
        self._packet = bytearray(_BEST_MTU)
        self._views: dict[int, memoryview] = {}
        self._message: bytearray | None = None
        self._message_id = self._fragment = 0
        self._retry_ms = None
        self._due_ms = ticks_ms()
        self._handler = self._on_event  # bound once, as binding allocates
        self._ble = bluetooth.BLE()
        try:
            self._start()
        except Exception as error:
            self.failure = error

    def poll(self) -> bool:
        """True once for each central that has left, or was lost to a failure."""
        left = self._dropped or self.failure is not None
        try:
            if left:
                self._tidy()
            if self._agreed_mtu != self.mtu:
                self.mtu = self._agreed_mtu
                self._fragment = 0
            if ticks_diff(ticks_ms(), self._due_ms) >= 0:
                self._renew()
        except Exception as error:
            self.failure = error
        return left

    @property
    def working(self) -> bool:
        return self._started and self.failure is None

    def disconnect(self) -> None:
        connection = self.connection
        if connection is None:
            return
        try:
            was_connected = self._ble.gap_disconnect(connection)  # pyright: ignore[reportArgumentType]
        except Exception as error:
            was_connected = False
            if not _is_not_connected(error):
                self.failure = error
        if not was_connected:
            self._on_event(_IRQ_CENTRAL_DISCONNECT, ())  # it had gone already, and the news may be lost

    def trust(self) -> None:
        """The central has shown that it has the key."""
        self._bonds.save()

    def begin(self, message: bytearray, message_id: int) -> None:
        """Start on a message, once `flush` has said that the last is gone."""
        self._message = message
        self._message_id = message_id
        self._fragment = 0

    def prepare(self, length: int) -> None:
        """Make the views for messages of this length now, as slicing allocates."""
        room = self.mtu - _OVERHEAD
        for count in (min(room, length), (length - 1) % room + 1):
            if count not in self._views:
                self._views[count] = memoryview(self._packet)[: 3 + count]

    def flush(self) -> bool:
        """Hand the stack as much as it takes. True if there is room for another message."""
        connection = self.connection
        if connection is None or not self._encrypted:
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
        if last > 15:
            self._fragment = last + 1  # it cannot be numbered, and the host will see why from the MTU
        packet[0] = self._message_id >> 8
        packet[1] = self._message_id & 0xFF
        while self._fragment <= last:
            at = self._fragment * room
            count = min(room, len(message) - at)
            packet[2] = self._fragment << 4 | last
            copy(packet, 3, message, at, count)
            view = self._views[count]
            try:
                self._ble.gatts_notify(connection, self._data, view)  # pyright: ignore[reportCallIssue]
            except Exception as error:
                self._on_refusal(error)
                return False
            self._fragment += 1
        self._message = None
        return True

    def _on_refusal(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno == ENOMEM:
            self.busy_count = (self.busy_count + 1) & COUNTER_MASK
        elif not _is_not_connected(error):  # a link that is going down, which the handler is about to hear of
            self.failure = error
        self._retry_ms = ticks_add(ticks_ms(), _BACK_OFF_MS)

    def _tidy(self) -> None:
        failure = self.failure
        self.failure = self.connection = self._message = self._retry_ms = None
        self._dropped = self._encrypted = False
        self._agreed_mtu = _LEAST_MTU
        self.interval_us = 0
        self._due_ms = ticks_add(ticks_ms(), 0 if failure is None else _RESTART_MS)
        self.commands.clear()
        self._views.clear()
        if failure is not None:
            self._started = False
            self._diagnosis.note(failure)
        self._bonds.end_connection()

    def _start(self) -> None:
        ble = self._ble
        ble.active(False)
        ble.irq(self._handler)  # before `active`, which asks for the stored secrets
        ble.config(bond=True, le_secure=True, mitm=False, io=_NO_INPUT_OUTPUT)
        ble.active(True)
        ble.config(gap_name=self._name, mtu=_BEST_MTU)
        # NimBLE refuses a write that wants a response while notifications hold all its buffers, as in catching up.
        writable = _FLAG_WRITE | _FLAG_WRITE_NO_RESPONSE | _FLAG_WRITE_ENCRYPTED
        service = (_SERVICE, ((_DATA, _FLAG_NOTIFY), (_COMMAND, writable)))
        ((self._data, self._command),) = ble.gatts_register_services((service,))
        # One byte more than a command, so that a longer write is not cut to a valid length.
        ble.gatts_set_buffer(self._command, 21)
        self._started = True

    def _renew(self) -> None:
        self._due_ms = ticks_add(ticks_ms(), _RENEW_MS)
        if not self._started:
            self._start()
        self._ble.irq(self._handler)
        if self.connection is not None:
            return
        # Flags and the service fill most of the 31 bytes, so the name goes in the scan response.
        self._ble.gap_advertise(
            _ADVERTISE_SLOWLY_US if self.slowly else _ADVERTISE_US,
            b"\x02\x01\x06\x11\x07" + bytes(_SERVICE),  # pyright: ignore[reportArgumentType]
            resp_data=bytes((len(self._name) + 1, 0x09)) + self._name.encode(),
        )

    def _on_event(self, event: int, data: tuple) -> object:
        try:
            return self._store(event, data)
        except Exception as error:
            self.failure = error
            return None

    def _store(self, event: int, data: tuple) -> object:
        if event == _IRQ_CENTRAL_CONNECT:
            if self.connection is not None:
                raise OSError("a second central connected")
            self.connection = data[0]
        elif event == _IRQ_CENTRAL_DISCONNECT:
            self.connection = None
            self._dropped = True
        elif event == _IRQ_GATTS_WRITE:
            if data[1] == self._command and len(self.commands) < _MOST_COMMANDS:
                self.commands.append(self._ble.gatts_read(self._command))
        elif event == _IRQ_MTU_EXCHANGED:
            self._agreed_mtu = min(data[1], _BEST_MTU)
        elif event == _IRQ_CONNECTION_UPDATE:
            self.interval_us = data[1] * 1250
            self._diagnosis.changed = True
        elif event == _IRQ_ENCRYPTION_UPDATE:
            self._encrypted = bool(data[1]) and data[4] == 16  # a shortened key can be searched
        elif event == _IRQ_GET_SECRET:
            return self._bonds.get(*data)
        elif event == _IRQ_SET_SECRET:
            return self._bonds.set(*data)
        return None
