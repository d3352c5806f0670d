"""MicroPython's `bluetooth` module on NimBLE, as a peripheral. The central is at the other end of the pipe."""

from binascii import hexlify, unhexlify

from .clock import NEVER, Clock
from .runtime import Heap, Interpreter, Module

EIO, ENOMEM, ENODEV, EINVAL = 5, 12, 19, 22
# The ESP32's `errno`. The binding's table of errors is of signed bytes, so for ENOTCONN it raises -128.
ERRNO = Module(EIO=EIO, ENOMEM=ENOMEM, ENODEV=ENODEV, EINVAL=EINVAL, ENOTCONN=128)
_RAISED_ENOTCONN = -128
_EVENTS = {"connect": 1, "disconnect": 2, "write": 3, "mtu": 21, "update": 27, "encryption": 28}
_EVENTS.update({"get_secret": 29, "set_secret": 30})
_FLAG_WRITE, _FLAG_NOTIFY, _FLAG_WRITE_ENCRYPTED = 0x0008, 0x0010, 0x1000
_OUR_SECRET, _PEER_SECRET, _OWN_IDENTITY = 1, 2, 10
# The notifications that the stack has buffers for.
_QUEUE_DEPTH = 20
# The controller allocates this much of ESP-IDF's heap for each.
_PACKET_BYTES = 300
# L2CAP's and ATT's headers on a notification.
_HEADER_BYTES = 7
# NimBLE works out a pairing's keys on MicroPython's core, at a higher priority. The length is a guess.
_PAIRING_NS = 150_000_000


def _hex(data: bytes) -> str:
    return hexlify(data).decode()


def uuid_bytes(text: str) -> bytes:
    """Stands in for `bluetooth.UUID`, whose bytes are little-endian."""
    return bytes(reversed(unhexlify(text.replace("-", ""))))


class Radio:
    """Is the `BLE` object. Every `interval_us` of `link`, the link layer carries up to `burst` packets of
    `packet_bytes`. It holds on to them through a fade, and gives the link up after `supervision_us`.
    """

    def __init__(self, clock: Clock, heap: Heap, interpreter: Interpreter, link: dict, report) -> None:
        self._clock = clock
        self._heap = heap
        self._interpreter = interpreter
        self._link = link
        self._interval_ns = link["interval_us"] * 1000
        self._report = report
        self._timer = clock.timer(self._connection_event)
        self._supervision = clock.timer(self._time_out)
        self._outages = []
        self._to_fail = []
        self.power_on()

    def power_on(self) -> None:
        self._settings = {"mtu": 256, "gap_name": "MPY ESP32", "bond": False, "le_secure": False, "mitm": False}
        self._settings["io"] = 3
        self._handler = None
        self._turn_off()

    def modules(self) -> dict:
        return {"bluetooth": Module(BLE=lambda: self, UUID=uuid_bytes)}

    # What the firmware calls.

    def irq(self, handler) -> None:
        self._may_fail("irq")
        self._handler = handler

    def active(self, on: bool) -> None:
        self._may_fail("active")
        if not on:
            if self._active:
                self._turn_off()
            return
        self._active = self._heap.bluetooth_on = True
        if self._heap.free_block_bytes() < _PACKET_BYTES:
            raise MemoryError("the Bluetooth stack has no memory to start in")
        if (identity := self._tell("get_secret", (_OWN_IDENTITY, 0, memoryview(b"irk")))) is None:
            identity = self._clock.now_ns.to_bytes(16, "big")
            if not self._tell("set_secret", (_OWN_IDENTITY, memoryview(b"irk"), memoryview(identity))):
                raise OSError(EINVAL, "EINVAL")
        self._report("identity", _hex(identity))
        index = 0
        while (secret := self._tell("get_secret", (_PEER_SECRET, index, None))) is not None:
            self._report("bond", _hex(secret))
            index += 1

    def config(self, **settings: object) -> None:
        self._may_fail("config")
        if any(name not in self._settings for name in settings):
            raise ValueError("unknown config param")
        if "mtu" in settings or "gap_name" in settings:
            self._need_active()
        self._settings.update(settings)

    def gatts_register_services(self, services: tuple) -> tuple:
        self._may_fail("gatts_register_services")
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
        self._may_fail("gatts_set_buffer")
        self._values[handle]["size"] = size

    def gatts_read(self, handle: int) -> bytes:
        self._may_fail("gatts_read")
        return self._values[handle]["value"]

    def gap_advertise(self, interval_us: int, adv_data: bytes, *, resp_data: bytes = b"") -> None:
        self._may_fail("gap_advertise")
        self._need_active()
        if len(adv_data) > 31 or len(resp_data) > 31 or interval_us < 20_000:
            raise OSError(EINVAL, "EINVAL")
        self._advertising = True
        self._report("advertising", _hex(adv_data), _hex(resp_data), interval_us)

    def gap_disconnect(self, connection: int) -> bool:
        self._may_fail("gap_disconnect")
        self._need_connection(connection, "gap_disconnect")
        self._report("hang_up")
        self.on_disconnect()
        return True

    def gatts_notify(self, connection: int, handle: int, data: bytes) -> None:
        was_locked = self._interpreter.leave_firmware()
        try:
            self._notify(connection, handle, data)
        finally:
            self._interpreter.enter_firmware(was_locked)

    def _notify(self, connection: int, handle: int, data: bytes) -> None:
        self._may_fail("gatts_notify")
        self._need_connection(connection, "gatts_notify")
        if not self._values[handle]["flags"] & _FLAG_NOTIFY:
            raise OSError(EINVAL, "EINVAL")
        if (len(self._queue) + 1) * _PACKET_BYTES > self._heap.free_block_bytes():
            self._report("starved")
            raise OSError(ENOMEM, "ENOMEM")
        if len(self._queue) >= _QUEUE_DEPTH:
            self._report("full")
            raise OSError(ENOMEM, "ENOMEM")
        # As on the board, it goes out whether or not the link is encrypted or anyone subscribed, and is cut silently.
        data = bytes(data)[: self._mtu - 3]
        self._queue.append([data, -(-(len(data) + _HEADER_BYTES) // self._link["packet_bytes"])])
        if self._timer.due_ns == NEVER:
            self._timer.due_ns = (self._clock.now_ns // self._interval_ns + 1) * self._interval_ns

    # The stack's own workings.

    def _turn_off(self) -> None:
        self._report("off")
        self._active = self._advertising = self._encrypted = self._heap.bluetooth_on = False
        self._connection = None
        self._values = {}
        self._queue = []

    def _need_active(self) -> None:
        if not self._active:
            raise OSError(ENODEV, "ENODEV")

    def _need_connection(self, connection: int, call: str) -> None:
        """The stack knows of a lost link before the firmware's handler is told."""
        if self._fails("lost_before_" + call):
            self._supervision.due_ns = self._clock.now_ns + 1_000_000
        elif connection == self._connection:
            return
        raise OSError(_RAISED_ENOTCONN)

    def _fails(self, name: str) -> bool:
        if name not in self._to_fail:
            return False
        self._to_fail.remove(name)
        self._report("failed", name)
        return True

    def _may_fail(self, name: str) -> None:
        if self._fails(name):
            raise OSError(EIO, "EIO")

    def _tell(self, event: str, data: tuple):
        """Call the handler. As in extmod/modbluetooth.c, one that raises is never called again."""
        if self._handler is None:
            return None
        try:
            if self._fails("before_" + event):
                raise MemoryError
            return self._handler(_EVENTS[event], None if self._fails("during_" + event) else data)
        except Exception:
            self._handler = None
            self._report("handler_removed")
            return None

    def _connection_event(self) -> None:
        now_ns = self._clock.now_ns
        room = 0 if any(start <= now_ns < end for start, end in self._outages) else self._link["burst"]
        while self._queue and room:
            sent = min(room, self._queue[0][1])
            room -= sent
            self._queue[0][1] -= sent
            if not self._queue[0][1]:
                self._report("notify", _hex(self._queue.pop(0)[0]))
        if self._queue:
            self._timer.due_ns = (now_ns // self._interval_ns + 1) * self._interval_ns

    def _time_out(self) -> None:
        if self._connection is not None:
            self._report("link_lost")
            self.on_disconnect()
        self._arm_supervision()

    def _arm_supervision(self) -> None:
        now_ns, patience_ns = self._clock.now_ns, self._link["supervision_us"] * 1000
        self._outages = [(start, end) for start, end in self._outages if end > now_ns]
        due = [start + patience_ns for start, end in self._outages if now_ns < start + patience_ns <= end]
        self._supervision.due_ns = min(due) if due else NEVER

    # What the air and the central do.

    def on_outage(self, start_ns: int, end_ns: int) -> None:
        self._outages.append((max(start_ns, self._clock.now_ns), end_ns))
        self._arm_supervision()

    def on_fail(self, name: str) -> None:
        """The next call of this name raises. For an event, `before_` it the binding raises, and `during_` it the
        handler does. With `lost_before_`, the link goes down just before the call."""
        self._to_fail.append(name)

    def on_connect(self) -> None:
        if self._advertising:
            self._advertising = False
            self._connection = 1
            self._mtu = 23
            self._tell("connect", (1, 0, memoryview(bytes(6))))

    def on_disconnect(self) -> None:
        if self._connection is not None:
            self._connection = None
            self._encrypted = False
            self._queue = []
            self._tell("disconnect", (1, 0, memoryview(bytes(6))))

    def on_mtu(self, mtu: int) -> None:
        if self._connection is not None:
            self._mtu = min(mtu, self._settings["mtu"])
            self._tell("mtu", (1, self._mtu))

    def on_update(self) -> None:
        if self._connection is not None:
            self._tell("update", (1, self._link["interval_us"] // 1250, 0, self._link["supervision_us"] // 10_000, 0))

    def on_bond(self, peer: str, secret: str) -> None:
        for kind in (_OUR_SECRET, _PEER_SECRET):
            key, value = bytearray(peer.encode()), bytearray(unhexlify(secret))
            self._tell("set_secret", (kind, memoryview(key), memoryview(value)))
            # The stack's memory does not outlive the handler.
            key[:], value[:] = bytes(len(key)), bytes(len(value))
        self._clock.stall(_PAIRING_NS)

    def on_ask_secret(self, peer: str) -> None:
        """The stack keeps no bond itself, and asks Python at every encryption."""
        secret = self._tell("get_secret", (_OUR_SECRET, 0, memoryview(peer.encode())))
        self._report("secret", secret and _hex(secret))

    def on_encrypt(self, key_size: int = 16) -> None:
        if self._connection is not None:
            self._encrypted = True
            self._tell("encryption", (1, True, False, self._settings["bond"], key_size))

    def on_write(self, data: str) -> None:
        for handle, value in self._values.items():
            allowed = self._encrypted or not value["flags"] & _FLAG_WRITE_ENCRYPTED
            if self._connection is not None and value["flags"] & _FLAG_WRITE and allowed:
                value["value"] = unhexlify(data)[: value["size"]]
                self._tell("write", (1, handle))
