"""The four messages that the headset sends, as msgpack written into buffers of fixed shape. See docs/protocol.md."""

from os import urandom
from struct import pack, pack_into

import board
from micropython import const

from .cmac import Cmac
from .kernels import copy
from .sampler import SAMPLES_AT, SLOT_BYTES, TAKEN_AT, Sampler
from .selftest import SelfTest

VERSION = const(1)
TAG_BYTES = const(8)
_FRAME = const(0)
_CHALLENGE = const(1)
_INFO = const(2)
_STATUS = const(3)


def _packed(value: object) -> bytes:
    """Numbers always take 32 bits, so that a message keeps its shape when they are overwritten."""
    if isinstance(value, int):
        return pack(">BI", 0xCE, value)
    if isinstance(value, str):
        return bytes((0xA0 | len(value.encode()),)) + value.encode()
    if isinstance(value, bytes):
        return bytes((0xC4, len(value))) + value
    assert isinstance(value, list)
    return bytes((0x90 | len(value),)) + b"".join(_packed(item) for item in value)


class Message:
    """The array [version, kind, fields..., tag], with `fields` already packed."""

    def __init__(self, key: bytes, kind: int, *fields: bytes) -> None:
        head = bytes((0x90 | (len(fields) + 3), VERSION, kind))
        self.data = bytearray(head + b"".join(fields) + _packed(bytes(TAG_BYTES)))
        self._tag_at = len(self.data) - TAG_BYTES
        self._cmac = Cmac(key, self._tag_at)

    def signed(self) -> bytearray:
        copy(self.data, self._tag_at, self._cmac.tag(self.data), 0, TAG_BYTES)
        return self.data


class Messages:
    """Each method fills in one message and signs it. What it returns is overwritten by its next call."""

    def __init__(self, key: bytes, sampler: Sampler, test: SelfTest) -> None:
        self._sampler = sampler
        boot_id = b"\xce" + urandom(4)
        nonce = _packed(bytes(8))
        index = b"\xcf" + bytes(8)
        short = b"\xcd\0\0"
        self._frame = Message(key, _FRAME, boot_id, index, b"\xcc\0", _packed(bytes(SLOT_BYTES - SAMPLES_AT)))
        self._challenge = Message(key, _CHALLENGE, nonce, nonce)
        self._status = Message(key, _STATUS, nonce, index, short, short, short, _packed(0), _packed(0), _packed(0))
        names = [name for name, _ in board.CHANNELS]
        facts = (board.GAIN, board.MAINS_HZ, sampler.capacity, names)
        results = (test.chip_id, test.failures, test.test_span_nv, test.noise_span_nv)
        self._info = Message(key, _INFO, nonce, boot_id, *[_packed(value) for value in facts + results])
        self.lengths = [len(message.data) for message in (self._frame, self._challenge, self._info, self._status)]

    def begin(self, host_nonce: bytes, own_nonce: bytes) -> None:
        """Bind all but the frames to one handshake."""
        copy(self._info.data, 5, host_nonce, 0, 8)
        copy(self._status.data, 5, host_nonce, 0, 8)
        copy(self._challenge.data, 5, host_nonce, 0, 8)
        copy(self._challenge.data, 15, own_nonce, 0, 8)

    def challenge(self) -> bytearray:
        return self._challenge.signed()

    def info(self) -> bytearray:
        return self._info.signed()

    def frame(self, frame: int) -> bytearray:
        ring = self._sampler.ring
        at = (frame & self._sampler.slot_mask) * SLOT_BYTES
        data = self._frame.data
        copy(data, 9, ring, at, 8)
        data[18] = ring[at + TAKEN_AT]
        copy(data, 21, ring, at + SAMPLES_AT, SLOT_BYTES - SAMPLES_AT)
        return self._frame.signed()

    def status(self, frame: int, unsent: int, mtu: int, battery_mv: int, refused: int, busy: int) -> bytearray:
        sampler = self._sampler
        data = self._status.data
        copy(data, 14, sampler.ring, (frame & sampler.slot_mask) * SLOT_BYTES, 8)
        pack_into(">BHBHBH", data, 22, 0xCD, unsent, 0xCD, mtu, 0xCD, battery_mv)
        pack_into(">BIBIBI", data, 31, 0xCE, sampler.missed, 0xCE, refused, 0xCE, busy)
        return self._status.signed()
