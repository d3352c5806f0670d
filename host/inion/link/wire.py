"""The wire protocol, as docs/protocol.md describes it: bytes in, checked messages out. No I/O."""

import hmac
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

import msgpack
import numpy as np
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from numpy.typing import NDArray

from inion.errors import InionError

VERSION = 3
# Later versions have only added kinds of message, and fields with a default.
OLDEST_VERSION = 2
SERVICE_UUID = "8e1c0001-6b7a-4d3f-9a52-1e10f4c7a9d3"
DATA_UUID = "8e1c0002-6b7a-4d3f-9a52-1e10f4c7a9d3"
COMMAND_UUID = "8e1c0003-6b7a-4d3f-9a52-1e10f4c7a9d3"
KEY_BYTES = 16
GAINS = (24, 12, 8, 6, 4, 2, 1)
FRAME_SAMPLES = 8
OPEN, RESEND, IMPEDANCE, CLOSE = 2, 3, 4, 5
# What the lead-off current was doing during a frame. Any other mode is neither: the inputs are settling.
EEG_MODE, IMPEDANCE_MODE = 0, 1
RESEND_SPAN = 48
LAST_COUNTER = 2**24 - 1
# OPEN has a bit for each.
MOST_DESCRIPTION_PARTS = 24

HELLO = 1
TAG_BYTES = 8
_SERIAL_SYNC = b"\xa5\x5a"
_MOST_MESSAGE_BYTES = 512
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
    # Bit i is set if the trigger input rose between sample i and the one before.
    triggers: int = 0
    mode: int = EEG_MODE


@dataclass(frozen=True)
class HandshakeChallenge:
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
    description_parts: int = 0
    version: int = VERSION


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


@dataclass(frozen=True)
class Details:
    host_nonce: bytes
    rate_hz: int
    lead_resistor_ohms: int
    has_trigger: int
    firmware: str
    micropython: list
    reset_cause: int
    last_exception: bytes
    free_bytes: int
    # Zero if the firmware was never told.
    interval_us: int
    battery_flat: int


@dataclass(frozen=True)
class DescriptionPart:
    host_nonce: bytes
    boot_id: int
    number: int
    text: bytes


Message = Frame | HandshakeChallenge | Info | Status | Details | DescriptionPart
_KINDS = (Frame, HandshakeChallenge, Info, Status, Details, DescriptionPart)
# Those that every such message has. Any more are from a later firmware, and are left out unless `decode` knows them.
_FIELD_TYPES = [[field.type for field in fields(kind) if field.default is MISSING] for kind in _KINDS]


def tag(key: bytes, data: bytes) -> bytes:
    cmac = CMAC(AES(key))
    cmac.update(data)
    return cmac.finalize()[:TAG_BYTES]


def is_signed(key: bytes, data: bytes) -> bool:
    return hmac.compare_digest(tag(key, data[:-TAG_BYTES]), data[-TAG_BYTES:])


def decode(key: bytes, data: bytes) -> Message | None:
    """None unless the tag and the shape are right. Nothing is parsed before the tag has been checked."""
    if not is_signed(key, data):
        return None
    try:
        version, kind, *values, _ = msgpack.unpackb(data)
    except (ValueError, TypeError, msgpack.UnpackException):
        return None
    if type(version) is int and version > VERSION:
        message = f"The headset speaks version {version} of the protocol, and this Inion only {VERSION}. Update Inion."
        raise InionError(message, "newer_version")
    if type(kind) is not int or not 0 <= kind < len(_KINDS):
        return None
    # A Challenge always says version 1, and an Info that does is how firmware that must be updated is known.
    if version not in range(1 if _KINDS[kind] in (HandshakeChallenge, Info) else OLDEST_VERSION, VERSION + 1):
        return None
    values, further = values[: len(_FIELD_TYPES[kind])], values[len(_FIELD_TYPES[kind]) :]
    if [type(value) for value in values] != _FIELD_TYPES[kind]:
        return None
    make: Any = _KINDS[kind]
    if make is Info:
        values += [further[0] if further else 0, version]
    elif make is Frame:
        values[-1:] = [values[-1][:-2], *values[-1][-2:]]
    message = make(*values)
    return message if _sound(message) else None


def _sound(message: Message) -> bool:
    match message:
        case Frame():
            whole = len(message.payload) > 0 and 0 <= message.taken <= 0xFF
            return whole and message.first_sample >= 0 and message.first_sample % FRAME_SAMPLES == 0
        case Info():
            named = 0 < len(message.channels) <= 8 and all(type(name) is str for name in message.channels)
            spans = all(type(span) is int for span in message.test_span_nv + message.noise_span_nv)
            described = message.description_parts in range(MOST_DESCRIPTION_PARTS + 1)
            return named and spans and described and message.gain in GAINS and 0 < message.buffer_frames < 2**15
        case Details():
            return message.rate_hz in (250, 500) and all(type(part) is int for part in message.micropython)
        case DescriptionPart():
            return 0 <= message.number < MOST_DESCRIPTION_PARTS
        case _:
            return True


def unpack(
    frames: Sequence[Frame], flag_bits: Sequence[int] = (1, 2, 4, 8, 16), trailing_bytes: int = 0
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The counts and the flags of these frames' samples, each channels × samples.

    `flag_bits` has the bit in a Recording for each flag of a sample. `trailing_bytes` follow a frame's samples.
    """
    payloads = np.frombuffer(b"".join(frame.payload for frame in frames), np.uint8).reshape(len(frames), -1)
    samples = payloads[:, : payloads.shape[1] - trailing_bytes].reshape(len(frames) * FRAME_SAMPLES, -1)
    channels = (samples.shape[1] - len(flag_bits)) // 3
    words = np.zeros((len(samples), channels, 4), np.uint8)
    words[:, :, :3] = samples[:, : 3 * channels].reshape(-1, channels, 3)
    counts = words.view(">i4")[:, :, 0].astype(np.int32) >> 8
    # The wire has a byte a flag and a bit a channel; a Recording has a byte a channel and a bit a flag.
    raised = np.unpackbits(samples[:, 3 * channels :, None], axis=2, count=channels, bitorder="little")
    return counts.T, np.bitwise_or.reduce(raised * np.array(flag_bits, np.uint8)[:, None], axis=1).T


def least_mtu(payload_bytes: int) -> int:
    """The smallest at which a frame with this `payload` fits the 16 fragments that can be numbered."""
    return 6 + -(-(payload_bytes + 33 + (payload_bytes > 253)) // 16)


def hello(host_nonce: bytes) -> bytes:
    return bytes([HELLO]) + host_nonce


def command(key: bytes, headset_nonce: bytes, operation: int, counter: int, arguments: bytes = bytes(8)) -> bytes:
    """Twenty bytes, so that it fits the smallest MTU."""
    body = bytes([operation]) + counter.to_bytes(3) + arguments
    return body + tag(key, b"C" + headset_nonce + body)


def resend_spans(frames: Sequence[int]) -> list[list[int]]:
    """These ascending frame numbers, in as few groups as will each fit one command."""
    spans: list[list[int]] = []
    for frame in frames:
        if not spans or frame - spans[-1][0] >= RESEND_SPAN:
            spans.append([])
        spans[-1].append(frame)
    return spans


def resend_arguments(frames: Sequence[int]) -> list[bytes]:
    """The arguments of the commands that ask for these ascending frame numbers."""
    return [
        (span[0] & 0xFFFF).to_bytes(2) + sum(1 << (frame - span[0]) for frame in span).to_bytes(6, "little")
        for span in resend_spans(frames)
    ]


def serial_command(command: bytes) -> bytes:
    """A command as it is written to the serial port."""
    return b":" + command.hex().encode() + b"\n"


class SerialPackets:
    """Finds the messages in what a serial port gives, among the firmware's printed lines and any damage."""

    def __init__(self) -> None:
        self._rest = b""

    def add(self, data: bytes) -> list[bytes]:
        """The messages that this completes, each as the one notification that would have carried it."""
        data, at, packets = self._rest + data, 0, []
        while (start := data.find(_SERIAL_SYNC, at)) >= 0 and start + 6 <= len(data):
            end = start + 6 + int.from_bytes(data[start + 2 : start + 4])
            if end - start - 6 > _MOST_MESSAGE_BYTES:
                at = start + 1
            elif end > len(data):
                break
            else:
                packets.append(data[start + 4 : start + 6] + b"\0" + data[start + 6 : end])
                at = end
        # The last byte may be the first half of a sync.
        self._rest = data[start if start >= 0 else max(at, len(data) - 1) :]
        return packets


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
