"""Version 2 of the .inion file, as bytes. docs/inion-file.md describes the format.

A file is a fixed preamble, a seal, and then records that are only ever appended. So any first part of a file is a
file too, which is what makes it safe to copy at any moment. Every record has one check on its head and one on its
payload. The first tells a record that was cut off from one whose length was damaged, and lets a repair find the next.
"""

import os
import struct
import zlib
from collections.abc import Generator, Iterator
from enum import IntEnum
from typing import BinaryIO

VERSION = 2
APPLICATION_ID = b"INIO"
SQLITE_MAGIC = b"SQLite format 3\0"
VERSION_FIELD, APPLICATION_FIELD = slice(60, 64), slice(68, 72)


def _preamble() -> bytes:
    """An empty SQLite database of one page. The first release opens it, and asks for a newer Inion."""
    page = bytearray(512)
    # A write version above 2 makes the file read-only to SQLite, so that no database tool cuts it to this page.
    page[:24] = SQLITE_MAGIC + struct.pack(">H6B", len(page), 3, 1, 0, 64, 32, 32)
    page[24:32] = struct.pack(">II", 1, 1)  # The change counter, and the number of pages.
    page[44:48] = (4).to_bytes(4)  # The schema's format.
    page[56:60] = (1).to_bytes(4)  # UTF-8.
    page[VERSION_FIELD], page[APPLICATION_FIELD] = VERSION.to_bytes(4), APPLICATION_ID
    page[92:96] = (1).to_bytes(4)  # The change for which the number of pages holds.
    page[100:108] = struct.pack(">BHHHB", 13, 0, 0, len(page), 0)  # A table with no rows.
    return bytes(page)


PREAMBLE = _preamble()


class RecordKind(IntEnum):
    SEAL = 1
    HEADER = 2
    SAMPLES = 3
    GAP = 4
    MARKER = 5
    NOTE = 6
    RATE = 7
    IMPEDANCE = 8
    MARKER_COLUMNS = 9
    AUXILIARY = 10
    UNUSED = 11


class Ending(IntEnum):
    """How the recorder left the file, as its seal says."""

    OPEN = 0
    CLOSED = 1
    WRITE_FAILED = 2


# The fixed start of each payload.
SEAL = struct.Struct("<BQQ")  # ending, bytes in the file, samples with gaps counted
SAMPLES = struct.Struct("<QI")  # first sample, count; then the values, and the flags if any is set
# An AUXILIARY record starts as SAMPLES does, and then has the auxiliary values as doubles.
GAP = struct.Struct("<QQ?")  # first sample, count, estimated
MARKER = struct.Struct("<Idd")  # number, onset_s, duration_s; then the text
MARKER_COLUMNS = struct.Struct("<I")  # the number of a marker; then a JSON object of texts
RATE = struct.Struct("<d")  # the measured rate in Hz

# It is not UTF-8, so no text holds it.
_SYNC = b"\xf5IN\xf5"
_HEAD = struct.Struct("<4sBI")  # sync, kind, bytes in the payload
_CHECKED_HEAD = struct.Struct("<4sBII")
_CHECK = struct.Struct("<I")


def encode(kind: RecordKind, payload: bytes) -> bytes:
    head = _HEAD.pack(_SYNC, kind, len(payload))
    return b"".join([head, _CHECK.pack(zlib.crc32(head)), payload, _CHECK.pack(zlib.crc32(payload))])


def seal(ending: Ending, size: int = 0, length: int = 0) -> bytes:
    """The record after the preamble. It is the only one that is written again, once, when the recorder ends."""
    return encode(RecordKind.SEAL, SEAL.pack(ending, size, length))


# What `decode` gives in place of a kind for bytes that are no record.
DAMAGED, UNFINISHED = -1, -2
# Allocators hand a block this large back to the system when it is freed, and may keep a smaller one.
_PIECE_BYTES = 2**25


def decode(file: BinaryIO) -> Iterator[tuple[int, memoryview]]:
    """Each record's kind and payload, and each stretch between them that fails its checks.

    A last record that was never written whole is UNFINISHED. After a power cut, its place may hold zeros. The file is
    read in pieces, so that each can be freed when its payloads have been used.
    """
    offset, piece_bytes = len(PREAMBLE), _PIECE_BYTES
    while True:
        # Asking for one byte more than is left shows the end, even of a file that is still growing.
        wanted_bytes = min(piece_bytes, max(file.seek(0, os.SEEK_END) - offset, 0) + 1)
        file.seek(offset)
        piece = file.read(wanted_bytes)
        is_last = len(piece) < wanted_bytes
        used = yield from _decode_piece(piece, is_last)
        if is_last:
            return
        offset += used
        piece_bytes = _PIECE_BYTES if used else 2 * piece_bytes


def _decode_piece(data: bytes, is_last: bool) -> Generator[tuple[int, memoryview], None, int]:
    """Returns how many bytes it has used. What may run on into the next piece is left for that one."""
    view, at = memoryview(data), 0
    while at < len(data):
        end = at + _CHECKED_HEAD.size
        if end <= len(data):
            _, kind, size, head_check = _CHECKED_HEAD.unpack_from(data, at)
            if zlib.crc32(view[at : at + _HEAD.size]) == head_check:
                payload = view[end : end + size]
                end += size + _CHECK.size
                if end <= len(data) and _CHECK.unpack_from(data, end - _CHECK.size) == (zlib.crc32(payload),):
                    yield kind, payload
                    at = end
                    continue
        following = data.find(_SYNC, at + 1)
        if not is_last and (end > len(data) or following < 0):
            return at
        if end > len(data) or (following < 0 and data.endswith(bytes(8))):
            yield UNFINISHED, view[at:]
            break
        following = len(data) if following < 0 else following
        yield DAMAGED, view[at:following]
        at = following
    return len(data)
