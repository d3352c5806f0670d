"""The wire protocol, as docs/protocol.md describes it: bytes in, checked messages out. No I/O."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from numpy.typing import NDArray

from inion.errors import InionError

VERSION = 1
SERVICE_UUID = "8e1c0001-6b7a-4d3f-9a52-1e10f4c7a9d3"
DATA_UUID = "8e1c0002-6b7a-4d3f-9a52-1e10f4c7a9d3"
COMMAND_UUID = "8e1c0003-6b7a-4d3f-9a52-1e10f4c7a9d3"
KEY_BYTES = 16
GAINS = (24, 12, 8, 6, 4, 2, 1)
FRAME_SAMPLES = 8
OPEN, RESEND = 2, 3
RESEND_SPAN = 48
LAST_COUNTER = 2**24 - 1

HELLO = 1
_TAG_BYTES = 8
_CHANNELS = 7
_SAMPLE_BYTES = 26
# Longer than a frame can wait to be sent again, and far shorter than it takes for its id to be used again.
_FRAGMENT_LIFE_S = 60.0
_MOST_PARTIAL_MESSAGES = 4096


@dataclass(frozen=True, slots=True)
class Frame:
    boot_id: int
    first_sample: int
    # Bit i is set if sample i was taken.
    taken: int
    payload: bytes


@dataclass(frozen=True)
class Challenge:
    host_nonce: bytes
    headset_nonce: bytes


@dataclass(frozen=True)
class Info:
    host_nonce: bytes
    boot_id: int
    gain: int
    mains_hz: int
    buffer_frames: int
    channels: list
    chip_id: int
    self_test_failures: int
    test_span_nv: list
    noise_span_nv: list


@dataclass(frozen=True)
class Status:
    host_nonce: bytes
    # The first sample of the frame that is being filled.
    next_sample: int
    unsent_frames: int
    mtu: int
    battery_mv: int
    missed_samples: int
    refused_commands: int
    busy_count: int


Message = Frame | Challenge | Info | Status
_KINDS = (Frame, Challenge, Info, Status)
_FIELD_TYPES = [list(kind.__annotations__.values()) for kind in _KINDS]


def tag(key: bytes, data: bytes) -> bytes:
    cmac = CMAC(AES(key))
    cmac.update(data)
    return cmac.finalize()[:_TAG_BYTES]


def decode(key: bytes, data: bytes) -> Message | None:
    """None unless the tag and the shape are right. Nothing is parsed before the tag has been checked."""
    if not hmac.compare_digest(tag(key, data[:-_TAG_BYTES]), data[-_TAG_BYTES:]):
        return None
    try:
        version, kind, *fields, _ = msgpack.unpackb(data)
    except (ValueError, TypeError, msgpack.UnpackException):
        return None
    if type(version) is int and version > VERSION:
        message = f"The headset speaks version {version} of the protocol, and this Inion only {VERSION}. Update Inion."
        raise InionError(message, "newer_version")
    if version != VERSION or type(kind) is not int or not 0 <= kind < len(_KINDS):
        return None
    if [type(field) for field in fields] != _FIELD_TYPES[kind]:
        return None
    make: Any = _KINDS[kind]
    message = make(*fields)
    return message if _sound(message) else None


def _sound(message: Message) -> bool:
    match message:
        case Frame():
            whole = len(message.payload) == FRAME_SAMPLES * _SAMPLE_BYTES and 0 <= message.taken <= 0xFF
            return whole and message.first_sample >= 0 and message.first_sample % FRAME_SAMPLES == 0
        case Info():
            named = [type(name) for name in message.channels] == [str] * _CHANNELS
            spans = all(type(span) is int for span in message.test_span_nv + message.noise_span_nv)
            return named and spans and message.gain in GAINS and 0 < message.buffer_frames < 2**15
        case _:
            return True


def unpack(frames: Sequence[Frame]) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The counts and the flags of these frames, each channels × samples."""
    samples = np.frombuffer(b"".join(frame.payload for frame in frames), np.uint8).reshape(-1, _SAMPLE_BYTES)
    words = np.zeros((len(samples), _CHANNELS, 4), np.uint8)
    words[:, :, :3] = samples[:, :21].reshape(-1, _CHANNELS, 3)
    counts = words.view(">i4")[:, :, 0].astype(np.int32) >> 8
    # The wire has a byte a flag and a bit a channel; a Recording has a byte a channel and a bit a flag.
    bits = np.unpackbits(samples[:, 21:, None], axis=2, count=_CHANNELS, bitorder="little")
    return counts.T, np.packbits(bits, axis=1, bitorder="little")[:, 0].T


def hello(host_nonce: bytes) -> bytes:
    return bytes([HELLO]) + host_nonce


def command(key: bytes, headset_nonce: bytes, operation: int, counter: int, arguments: bytes = bytes(8)) -> bytes:
    """Twenty bytes, so that it fits the smallest MTU."""
    body = bytes([operation]) + counter.to_bytes(3) + arguments
    return body + tag(key, b"C" + headset_nonce + body)


def resend_arguments(frames: Sequence[int]) -> list[bytes]:
    """Cover these ascending frame numbers with as few commands as will do."""
    masks: dict[int, int] = {}
    first = -RESEND_SPAN
    for frame in frames:
        if frame - first >= RESEND_SPAN:
            first = frame
        masks[first] = masks.get(first, 0) | 1 << (frame - first)
    return [(first & 0xFFFF).to_bytes(2) + mask.to_bytes(6, "little") for first, mask in masks.items()]


class Fragments:
    """Joins notifications into messages. A frame sent again has the same id, so its copies fill each other's holes."""

    def __init__(self) -> None:
        self._partial: dict[tuple[bytes, int], tuple[float, dict[int, bytes]]] = {}

    def add(self, packet: bytes, now_s: float) -> bytes | None:
        """The message that this packet completes. A packet with no proper header comes back as it is, to be refused."""
        if len(packet) < 4 or packet[2] >> 4 > packet[2] & 15:
            return packet
        number, last = divmod(packet[2], 16)
        if last == 0:
            return packet[3:]
        while self._partial:
            oldest = next(iter(self._partial))
            if len(self._partial) < _MOST_PARTIAL_MESSAGES and now_s - self._partial[oldest][0] < _FRAGMENT_LIFE_S:
                break
            del self._partial[oldest]
        key = (packet[:2], last)
        _, parts = self._partial.setdefault(key, (now_s, {}))
        parts[number] = packet[3:]
        if len(parts) <= last:
            return None
        del self._partial[key]
        return b"".join(parts[number] for number in range(last + 1))
