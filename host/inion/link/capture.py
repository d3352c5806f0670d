"""A capture: all that came over a headset's link, with its times, so that a receiver can be given it again.

It is JSON lines. The first is a `CaptureStart`, and each other is [seconds, kind, text]:

    packet      a notification, in hex                  take      the receiver let go of samples or gaps
    connect     the link came up                        trouble   what the source was then working around
    disconnect  it went down                            header    the stream's header, as JSON
    handshake   the host began one, with this nonce     end       the stream's length in samples

Each message that had a valid tag is signed again with a throwaway key, which the file holds. All other bytes stay as
they came, so what was refused is refused again. Anybody can therefore forge a capture, and nothing may trust one.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from inion.errors import InionError
from inion.link import wire
from inion.output import refuse_existing

VERSION = 1
_MOST_LINE_BYTES = 1 << 20
_LINE_END = b'"]\n'

CaptureKind = Literal["packet", "connect", "disconnect", "handshake", "take", "trouble", "header", "end"]
CaptureEntry = tuple[Annotated[float, Field(ge=0, le=366 * 86_400)], CaptureKind, str]
_ENTRY = TypeAdapter(CaptureEntry)


class CaptureStart(BaseModel):
    """`from_boot` is the receiver's, and `true_clock` the source's."""

    inion_capture_version: int = VERSION
    throwaway_key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    from_boot: bool
    true_clock: bool


class CaptureWriter:
    """The file is made with the first entry. If it cannot be written, `failure` says why, and the stream goes on."""

    def __init__(self, path: Path, *, from_boot: bool, true_clock: bool, overwrite: bool = False) -> None:
        refuse_existing(path, overwrite)
        self.failure: str | None = None
        self._path = path
        self._key = secrets.token_bytes(wire.KEY_BYTES)
        self._start = CaptureStart(throwaway_key=self._key.hex(), from_boot=from_boot, true_clock=true_clock)
        self._file: BinaryIO | None = None
        self._first_s: float | None = None
        self._last_s = 0.0
        self._texts: dict[CaptureKind, str] = {}
        # For the latest copy of each fragment of each unfinished message: where its hex ends, and its bytes of message.
        self._fragments: dict[tuple[bytes, int], dict[int, tuple[int, int]]] = {}

    def add(self, kind: CaptureKind, text: str = "", now_s: float | None = None) -> None:
        """With no time, it has that of the entry before."""
        if self.failure is not None:
            return
        try:
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("wb")
                self._file.write(self._start.model_dump_json().encode() + b"\n")
            if now_s is not None:
                self._first_s = now_s if self._first_s is None else self._first_s
                self._last_s = max(0.0, now_s - self._first_s)
            self._file.write(json.dumps([self._last_s, kind, text]).encode() + b"\n")
            if kind != "packet":
                self._file.flush()
        except OSError as error:
            self._fail(error)

    def add_if_changed(self, kind: CaptureKind, text: str) -> None:
        if self._file is not None and text != self._texts.get(kind, ""):
            self._texts[kind] = text
            self.add(kind, text)

    def add_packet(self, packet: bytes, now_s: float, signed_message: bytes | None) -> None:
        """`signed_message` is the message that this packet completes, if that has a valid tag."""
        self.add("packet", packet.hex(), now_s)
        if self._file is None or self.failure is not None or len(packet) < 4 or packet[2] >> 4 > packet[2] & 15:
            return
        number, last = divmod(packet[2], 16)
        try:
            end = self._file.tell()
            places = self._fragments.setdefault((packet[:2], last), {})
            places[number] = (end - len(_LINE_END), len(packet) - 3)
            if signed_message is None:
                return
            # The tag ends the message, and may begin in an earlier fragment than the last.
            tag = wire.tag(self._key, signed_message[: -wire.TAG_BYTES])
            for _, (hex_end, size) in sorted(self._fragments.pop((packet[:2], last)).items(), reverse=True):
                tag, part = tag[:-size], tag[-size:]
                self._file.seek(hex_end - 2 * len(part))
                self._file.write(part.hex().encode())
            self._file.seek(end)
        except OSError as error:
            self._fail(error)

    def close(self, sample_count: int) -> None:
        if self._file is not None:
            self.add("end", str(sample_count))
            with suppress(OSError):  # The entry above has been flushed, or has failed.
                self._file.close()

    def _fail(self, error: OSError) -> None:
        self.failure = f"The capture of the link stopped, as it could not be written: {error.strerror or error}."


def read_start(path: Path) -> CaptureStart:
    with path.open("rb") as file:
        line = file.readline(_MOST_LINE_BYTES)
    try:
        if (version := json.loads(line)["inion_capture_version"]) > VERSION:
            raise InionError(f"{path} is a capture of version {version}. Update Inion.", "newer_version")
        return CaptureStart.model_validate_json(line)
    except (ValueError, TypeError) as error:
        raise damaged(path, 1) from error


def read_entries(path: Path) -> Iterator[tuple[int, CaptureEntry]]:
    """Each entry, with the number of its line. A last line that a killed recorder left unfinished is left out."""
    with path.open("rb") as file:
        file.readline(_MOST_LINE_BYTES)
        for number, line in enumerate(iter(lambda: file.readline(_MOST_LINE_BYTES), b""), 2):
            try:
                if line.strip():
                    yield number, _ENTRY.validate_json(line)
            except ValidationError as error:
                if line.endswith(b"\n") or len(line) == _MOST_LINE_BYTES:
                    raise damaged(path, number) from error


def damaged(path: Path, line_number: int) -> InionError:
    return InionError(
        f"{path} line {line_number} is damaged. Copy the capture again from where it was made.", "damaged"
    )
