"""MicroPython's `bluetooth` module on NimBLE, as a peripheral. The central is at the other end of the pipe."""

from binascii import hexlify, unhexlify
from errno import EINVAL, ENODEV, ENOMEM, ENOTCONN

from .board import Module
from .clock import NEVER, Clock

_CONNECT, _DISCONNECT, _WRITE, _MTU, _ENCRYPTION, _GET_SECRET, _SET_SECRET = 1, 2, 3, 21, 28, 29, 30
_FLAG_WRITE, _FLAG_NOTIFY, _FLAG_WRITE_ENCRYPTED = 0x0008, 0x0010, 0x1000
_PEER_SECRET, _OWN_IDENTITY = 2, 10
# The notifications that the stack has buffers for.
_QUEUE_DEPTH = 20


def _hex(data: bytes) -> str:
    return hexlify(data).decode()


def uuid_bytes(text: str) -> bytes:
    """Stands in for `bluetooth.UUID`, whose bytes are little-endian."""
    return bytes(reversed(unhexlify(text.replace("-", ""))))


class Radio:
    """Is the `BLE` object. It sends up to `burst` notifications every `interval_us`."""

    def __init__(self, clock: Clock, interval_us: int, burst: int, report, unguarded) -> None:
        self._clock = clock
        self._interval_ns = interval_us * 1000
        self._burst = burst
        self._report = report
        self._timer = clock.timer(self._connection_event)
        self._connection = None
        self.gatts_notify = unguarded(self._notify)  # the real stack's buffers are not on Python's heap
        self.power_on()

    def power_on(self) -> None:
        self._report("off")
        self._settings = {
            "mtu": 256,
            "gap_name": "MPY ESP32",
            "bond": False,
            "le_secure": False,
            "mitm": False,
            "io": 3,
        }
        self._handler = lambda event, data: None
        self._active = self._advertising = self._encrypted = False
        self._connection = None
        self._values = {}
        self._queue = []
        self._timer.due_ns = NEVER

    def modules(self) -> dict:
        return {"bluetooth": Module(BLE=lambda: self, UUID=uuid_bytes)}

    # What the firmware calls.

    def irq(self, handler) -> None:
        self._handler = handler

    def active(self, on: bool) -> None:
        self._active = on
        if (identity := self._handler(_GET_SECRET, (_OWN_IDENTITY, 0, memoryview(b"irk")))) is None:
            identity = self._clock.now_ns.to_bytes(16, "big")
            if not self._handler(_SET_SECRET, (_OWN_IDENTITY, memoryview(b"irk"), memoryview(identity))):
                raise OSError(EINVAL, "EINVAL")
        self._report("identity", _hex(identity))
        index = 0
        while (secret := self._handler(_GET_SECRET, (_PEER_SECRET, index, None))) is not None:
            self._report("bond", _hex(secret))
            index += 1

    def config(self, **settings: object) -> None:
        if any(name not in self._settings for name in settings):
            raise ValueError("unknown config param")
        if "mtu" in settings or "gap_name" in settings:
            self._need_active()
        self._settings.update(settings)

    def gatts_register_services(self, services: tuple) -> tuple:
        self._need_active()
        ((uuid, characteristics),) = services
        handles = [16 + 3 * i for i in range(len(characteristics))]
        described = []
        for handle, (characteristic, flags) in zip(handles, characteristics):
            self._values[handle] = {"flags": flags, "size": 20, "value": b""}
            described.append([handle, _hex(characteristic), flags])
        self._report("service", _hex(uuid), described, self._settings)
        return (tuple(handles),)

    def gatts_set_buffer(self, handle: int, size: int) -> None:
        self._values[handle]["size"] = size

    def gatts_read(self, handle: int) -> bytes:
        return self._values[handle]["value"]

    def gap_advertise(self, interval_us: int, adv_data: bytes, *, resp_data: bytes = b"") -> None:
        self._need_active()
        if len(adv_data) > 31 or len(resp_data) > 31 or interval_us < 20_000:
            raise OSError(EINVAL, "EINVAL")
        self._advertising = True
        self._report("advertising", _hex(adv_data), _hex(resp_data))

    def gap_disconnect(self, connection: int) -> bool:
        if connection != self._connection:
            return False
        self._report("hang_up")
        self.on_disconnect()
        return True

    def _notify(self, connection: int, handle: int, data: bytes) -> None:
        if connection != self._connection:
            raise OSError(ENOTCONN, "ENOTCONN")
        if not self._values[handle]["flags"] & _FLAG_NOTIFY:
            raise OSError(EINVAL, "EINVAL")
        if len(self._queue) >= _QUEUE_DEPTH:
            self._report("full")
            raise OSError(ENOMEM, "ENOMEM")
        # As on the board, it goes out whether or not the link is encrypted or anyone subscribed, and is cut silently.
        self._queue.append(bytes(data)[: self._mtu - 3])
        if self._timer.due_ns == NEVER:
            self._timer.due_ns = (self._clock.now_ns // self._interval_ns + 1) * self._interval_ns

    def _need_active(self) -> None:
        if not self._active:
            raise OSError(ENODEV, "ENODEV")

    def _connection_event(self) -> None:
        for packet in self._queue[: self._burst]:
            self._report("notify", _hex(packet))
        self._queue = self._queue[self._burst :]
        if self._queue:
            self._timer.due_ns = self._clock.now_ns + self._interval_ns

    # What the central does.

    def on_connect(self) -> None:
        if self._advertising:
            self._advertising = False
            self._connection = 1
            self._mtu = 23
            self._handler(_CONNECT, (1, 0, memoryview(bytes(6))))

    def on_disconnect(self) -> None:
        if self._connection is not None:
            self._connection = None
            self._encrypted = False
            self._queue = []
            self._handler(_DISCONNECT, (1, 0, memoryview(bytes(6))))

    def on_mtu(self, mtu: int) -> None:
        if self._connection is not None:
            self._mtu = min(mtu, self._settings["mtu"])
            self._handler(_MTU, (1, self._mtu))

    def on_bond(self, peer: str, secret: str) -> None:
        key, value = bytearray(peer.encode()), bytearray(unhexlify(secret))
        self._handler(_SET_SECRET, (_PEER_SECRET, memoryview(key), memoryview(value)))
        # The stack's memory does not outlive the handler.
        key[:], value[:] = bytes(len(key)), bytes(len(value))

    def on_encrypt(self, key_size: int = 16) -> None:
        if self._connection is not None:
            self._encrypted = True
            self._handler(_ENCRYPTION, (1, True, False, self._settings["bond"], key_size))

    def on_write(self, data: str) -> None:
        for handle, value in self._values.items():
            allowed = self._encrypted or not value["flags"] & _FLAG_WRITE_ENCRYPTED
            if self._connection is not None and value["flags"] & _FLAG_WRITE and allowed:
                value["value"] = unhexlify(data)[: value["size"]]
                self._handler(_WRITE, (1, handle))
