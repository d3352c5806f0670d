"""The messages that the headset sends, as msgpack written into buffers of fixed shape. See docs/protocol.md."""

import sys
from struct import pack, pack_into

import board
from micropython import const

from .ads1299 import channel_gains
from .cmac import Cmac
from .description import description
from .diagnosis import EXCEPTION_BYTES, FIRMWARE_VERSION, Diagnosis
from .kernels import copy
from .sampler import SLOT_BYTES, Sampler
from .selftest import SelfTest

_VERSION = const(3)
_PAYLOAD_BYTES = SLOT_BYTES - 1
TAG_BYTES = const(8)
_FRAME = const(0)
_CHALLENGE = const(1)
_INFO = const(2)
_STATUS = const(3)
_DETAILS = const(4)
_DESCRIPTION = const(5)
# With its envelope, a part of the description fits one notification.
_PART_BYTES = const(200)
_INDEX = b"\xcf\0\0\0\0\0\0\0\0"
_SHORT = b"\xcd\0\0"


def _packed(value: object) -> bytes:
    """Numbers always take 32 bits, so that a message keeps its shape when they are overwritten."""
    if isinstance(value, int):
        return pack(">BI", 0xCE, value)
    if isinstance(value, str):
        return bytes((0xA0 | len(value.encode()),)) + value.encode()
    if isinstance(value, bytes):
        return (bytes((0xC4, len(value))) if len(value) < 256 else pack(">BH", 0xC5, len(value))) + value
    assert isinstance(value, (list, tuple))
    return bytes((0x90 | len(value),)) + b"".join(_packed(item) for item in value)


def _put_index(data: bytearray, at: int, frame: int) -> None:
    """Write a frame's number times 8 as 64 bits. As one int it would allocate."""
    pack_into(">IH", data, at + 2, frame >> 13, (frame & 0x1FFF) << 3)


class Message:
    """The array [version, kind, fields..., tag], with `fields` already packed."""

    def __init__(self, key: bytes, version: int, kind: int, fields: list[bytes]) -> None:
        head = bytes((0x90 | (len(fields) + 3), version, kind))
        self.data = bytearray(head + b"".join(fields) + _packed(bytes(TAG_BYTES)))
        self._tag_at = len(self.data) - TAG_BYTES
        self._cmac = Cmac(key, self._tag_at)

    def signed(self) -> bytearray:
        copy(self.data, self._tag_at, self._cmac.tag(self.data), 0, TAG_BYTES)
        return self.data


class Messages:
    """`frame` and `status` reuse their buffers, and the other methods allocate."""

    def __init__(self, key: bytes, sampler: Sampler, test: SelfTest, diagnosis: Diagnosis) -> None:
        self._key = key
        self._sampler = sampler
        self._test = test
        self._diagnosis = diagnosis
        self._nonce = _packed(bytes(8))
        self._description = description()
        self._part_count = (len(self._description) - 1) // _PART_BYTES + 1
        self.open()

    def challenge(self, host_nonce: bytes, own_nonce: bytes) -> bytearray:
        """Also binds every later message but the frames to this handshake. It is version 1 for every host."""
        self._nonce = _packed(host_nonce)
        return Message(self._key, 1, _CHALLENGE, [self._nonce, _packed(own_nonce)]).signed()

    def open(self) -> bytearray:
        """Shape the frames and the status for this handshake. Returns the Info."""
        key, test = self._key, self._test
        boot_id = b"\xce" + self._sampler.boot_id
        self._frame = Message(key, _VERSION, _FRAME, [boot_id, _INDEX, b"\xcc\0", _packed(bytes(_PAYLOAD_BYTES))])
        self._status = Message(key, _VERSION, _STATUS, [self._nonce, _INDEX] + [_SHORT] * 3 + [_packed(0)] * 3)
        names = [name for name, _ in board.CHANNELS]
        facts = (channel_gains()[0], board.MAINS_HZ, self._sampler.capacity, names)
        results = (test.chip_id, test.failures, test.test_span_nv, test.noise_span_nv, self._part_count)
        fields = [self._nonce, boot_id] + [_packed(value) for value in facts + results]
        return Message(key, _VERSION, _INFO, fields).signed()

    def description_parts(self) -> list[bytearray]:
        parts = []
        for number in range(self._part_count):
            text = self._description[number * _PART_BYTES : (number + 1) * _PART_BYTES]
            fields = [self._nonce, b"\xce" + self._sampler.boot_id, _packed(number), _packed(text)]
            parts.append(Message(self._key, _VERSION, _DESCRIPTION, fields).signed())
        return parts

    def details(self, interval_us: int) -> bytearray:
        diagnosis = self._diagnosis
        exception = diagnosis.last_exception
        values = (
            board.RATE_HZ,
            board.LEAD_RESISTOR_OHMS,
            board.TRIGGER_PIN is not None,
            FIRMWARE_VERSION,
            sys.implementation.version[:3],
            diagnosis.reset_cause,
            exception + bytes(EXCEPTION_BYTES - len(exception)),
            diagnosis.free_bytes,
            interval_us,
            diagnosis.battery_flat,
        )
        fields = [_packed(int(value) if isinstance(value, bool) else value) for value in values]
        return Message(self._key, _VERSION, _DETAILS, [self._nonce] + fields).signed()

    def buffers(self) -> tuple:
        return self._frame.data, self._status.data

    def frame(self, frame: int) -> bytearray:
        ring = self._sampler.ring
        at = frame % self._sampler.slots * SLOT_BYTES
        data = self._frame.data
        _put_index(data, 9, frame)
        data[18] = ring[at]
        copy(data, len(data) - 2 - TAG_BYTES - _PAYLOAD_BYTES, ring, at + 1, _PAYLOAD_BYTES)
        return self._frame.signed()

    def status(self, frame: int, unsent: int, mtu: int, battery_mv: int, refused: int, busy: int) -> bytearray:
        data = self._status.data
        _put_index(data, 14, frame)
        pack_into(">BHBHBH", data, 22, 0xCD, unsent, 0xCD, mtu, 0xCD, battery_mv)
        pack_into(">BIBIBI", data, 31, 0xCE, self._sampler.missed, 0xCE, refused, 0xCE, busy)
        return self._status.signed()
