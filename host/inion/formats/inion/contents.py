"""What was found in a .inion file of either version, and the Recording that it makes."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from inion.errors import InionError
from inion.formats.inion import records
from inion.formats.inion.header import Header
from inion.formats.inion.records import Ending, RecordKind
from inion.formats.inion.stored_header import parse_header
from inion.recording.auxiliary import Auxiliary
from inion.recording.checks import empty_flags
from inion.recording.limits import check_size
from inion.recording.model import Floats, Gap, Impedance, Marker, Recording
from inion.recording.signal import Signal
from inion.unused import Unused

# A recorder waits for its source for ever, so a true file can be mostly gap. This is a day of the headset.
_FREE_GAP_VALUES = 24 * 3600 * 250 * 7
_CHUNKS_AT_ONCE = 16
_COUNT, _DOUBLE = np.dtype("<i4"), np.dtype("<f8")
_COLUMNS = TypeAdapter(dict[str, str])
_UNUSED = TypeAdapter(Unused)
_ENDING_NOTES = {
    Ending.OPEN: "The recorder had not closed this file: it was still running or was stopped abruptly.",
    Ending.WRITE_FAILED: "The recorder had not closed this file: it stopped because the disk was full or failed.",
}


def value_type(signal: Signal) -> np.dtype[Any]:
    """Counts are stored as they came, and anything else as doubles in µV."""
    return _DOUBLE if signal.step_uv is None else _COUNT


class Chunk(NamedTuple):
    """Stored samples. `values` and `flags` go a sample at a time, and `flags` is empty if none is set."""

    start_sample: int
    sample_count: int
    values: bytes | memoryview
    flags: bytes | memoryview


@dataclass
class Contents:
    header: Header | None = None
    # In order. In a sound file they cover 0 to `length` exactly.
    spans: list[Chunk | Gap] = field(default_factory=list)
    markers: dict[int, Marker] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # By first sample, the auxiliary values as channels × samples.
    auxiliary: dict[int, Floats] = field(default_factory=dict)
    # By kind and names.
    unused: dict[tuple[str, ...], Unused] = field(default_factory=dict)
    impedances: list[Impedance] = field(default_factory=list)
    measured_rate_hz: float | None = None
    ending: Ending = Ending.OPEN
    # In samples, where the file states it.
    length: int | None = None
    # Each thing that is wrong, as a clause. A file with any is refused, and can be repaired.
    damage: list[str] = field(default_factory=list)

    @property
    def end_sample(self) -> int:
        return self.spans[-1].start_sample + self.spans[-1].sample_count if self.spans else 0

    @property
    def all_notes(self) -> tuple[str, ...]:
        ending = [_ENDING_NOTES[self.ending]] if self.ending in _ENDING_NOTES else []
        return (*(self.header.notes if self.header else ()), *self.notes, *ending)

    def add_span(self, span: Chunk | Gap) -> None:
        """One that does not follow the last is damage. It is kept if it leaves a hole, and dropped if it overlaps."""
        end = self.end_sample
        if span.start_sample != end or span.sample_count <= 0:
            self.damage.append(f"the samples from {end:,} on fail their check")
        if span.start_sample >= end and span.sample_count > 0:
            self.spans.append(span)

    def add_chunk(self, start: int, count: int, body: bytes | memoryview) -> None:
        """`body` is the values and then the flags."""
        assert self.header is not None
        value_count = count * len(self.header.signal.channels)
        value_bytes = value_count * value_type(self.header.signal).itemsize
        if len(body) not in (value_bytes, value_bytes + value_count):
            raise ValueError("a chunk's size is wrong")
        self.add_span(Chunk(start, count, body[:value_bytes], body[value_bytes:]))

    def add_marker(self, number: int, marker: Marker) -> None:
        if not (math.isfinite(marker.onset_s) and 0 <= marker.duration_s < math.inf):
            raise ValueError("a marker's time is impossible")
        self.markers[number] = marker

    def add_impedance(self, onset_s: float, *kohm: float) -> None:
        if self.header is None or len(kohm) != len(self.header.signal.channels) or not math.isfinite(onset_s):
            raise ValueError("an impedance does not fit the channels")
        self.impedances.append(Impedance(onset_s, tuple(each if math.isfinite(each) else None for each in kohm)))

    def set_rate(self, rate_hz: float) -> None:
        if not 0 < rate_hz < math.inf:
            raise ValueError("the measured rate is impossible")
        self.measured_rate_hz = rate_hz

    def check_length(self) -> None:
        if self.length not in (None, self.end_sample):
            self.damage.append("its samples and gaps do not add up to its length")


def parse(file: BinaryIO) -> Contents:
    """All that is intact in a version 2 file."""
    contents, closed_size, is_sealed = Contents(), None, False
    file.seek(0)
    if file.read(len(records.PREAMBLE)) != records.PREAMBLE:
        contents.damage.append("its first bytes are wrong")
    # The header is repeated along the file, so that the samples before a later copy can be read without the first.
    found, before_header = records.decode(file), []
    for kind, payload in found:
        before_header.append((kind, payload))
        if kind == RecordKind.HEADER:
            contents.header = parse_header(bytes(payload))
            break
    for kind, payload in chain(before_header, found):
        try:
            if kind == RecordKind.SAMPLES and contents.header:
                start, count = records.SAMPLES.unpack_from(payload)
                contents.add_chunk(start, count, payload[records.SAMPLES.size :])
            elif kind == RecordKind.GAP:
                contents.add_span(Gap(*records.GAP.unpack(payload)))
            elif kind == RecordKind.MARKER:
                number, onset_s, duration_s = records.MARKER.unpack_from(payload)
                contents.add_marker(number, Marker(onset_s, str(payload[records.MARKER.size :], "utf-8"), duration_s))
            elif kind == RecordKind.MARKER_COLUMNS:
                (number,) = records.MARKER_COLUMNS.unpack_from(payload)
                columns = _COLUMNS.validate_json(bytes(payload[records.MARKER_COLUMNS.size :]))
                if number in contents.markers:  # Otherwise damage took the marker, and has been noted.
                    contents.markers[number] = replace(contents.markers[number], columns=columns)
            elif kind == RecordKind.AUXILIARY and contents.header:
                start, count = records.SAMPLES.unpack_from(payload)
                values = np.frombuffer(payload[records.SAMPLES.size :], _DOUBLE)
                contents.auxiliary[start] = values.reshape(count, len(contents.header.auxiliary)).T
            elif kind == RecordKind.UNUSED:
                unused = _UNUSED.validate_json(bytes(payload))
                contents.unused[unused.kind, *unused.names] = unused
            elif kind == RecordKind.NOTE:
                contents.notes.append(str(payload, "utf-8"))
            elif kind == RecordKind.IMPEDANCE:
                contents.add_impedance(*np.frombuffer(payload, "<f8").tolist() or [math.nan])
            elif kind == RecordKind.RATE:
                contents.set_rate(*records.RATE.unpack(payload))
            elif kind == RecordKind.SEAL:
                ending, sealed_size, length = records.SEAL.unpack(payload)
                contents.ending, is_sealed = Ending(ending), True
                if contents.ending == Ending.CLOSED:
                    closed_size, contents.length = sealed_size, length
            elif kind == records.DAMAGED or (kind == records.UNFINISHED and contents.ending == Ending.CLOSED):
                contents.damage.append(f"what follows sample {contents.end_sample:,} fails its check")
        except (ValueError, struct.error):
            contents.damage.append("a record holds impossible values")
    if closed_size not in (None, file.tell()):
        contents.damage.insert(0, f"it has {file.tell():,} bytes, and had {closed_size:,} when it was closed")
    if not is_sealed:
        contents.damage.append("its seal is missing")
    contents.check_length()
    return contents


def arrays(chunks: list[Chunk], signal: Signal) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
    """The values and the flags of chunks that follow each other, as channels × samples. None stands for no flags."""
    width = len(signal.channels)
    values = np.frombuffer(b"".join(chunk.values for chunk in chunks), value_type(signal)).reshape(-1, width).T
    if not any(chunk.flags for chunk in chunks):
        return values, None
    flags = b"".join(chunk.flags or bytes(chunk.sample_count * width) for chunk in chunks)
    return values, np.frombuffer(flags, np.uint8).reshape(-1, width).T


def to_recording(contents: Contents) -> Recording:
    """`contents` has no damage. Its spans are used up, so that the file's bytes go as the samples come."""
    missing = sum(span.sample_count for span in contents.spans if isinstance(span, Gap))
    length = contents.end_sample
    if contents.header is None or length == missing:
        raise InionError(f"it holds no samples{'' if contents.ending == Ending.CLOSED else ' yet'}.", "no_samples")
    header, signal = contents.header, contents.header.signal
    channel_count = len(signal.channels)
    check_size(channel_count, length - missing, max(0, missing - _FREE_GAP_VALUES // channel_count))

    data_uv = np.empty((channel_count, length))
    flags = empty_flags(channel_count, length)
    steps_uv = np.array(signal.step_uv or [1.0])[:, np.newaxis]
    gaps: list[Gap] = []
    for part in _joined(_taken_from(contents.spans)):
        if isinstance(part, Gap):
            data_uv[:, part.start_sample : part.start_sample + part.sample_count] = np.nan
            gaps.append(part)
        else:
            values, some_flags = arrays(part, signal)
            place = slice(part[0].start_sample, part[0].start_sample + values.shape[1])
            np.multiply(values, steps_uv, out=data_uv[:, place])
            if some_flags is not None:
                flags[:, place] = some_flags
    in_order = sorted(contents.markers.items(), key=lambda item: (item[1].onset_s, item[0]))
    return Recording(
        data_uv,
        signal.channels,
        signal.rate_hz,
        gaps=tuple(gaps),
        flags=flags,
        markers=tuple(marker for _, marker in in_order),
        hardware=signal.hardware,
        step_uv=signal.step_uv,
        rails_uv=signal.rails_uv,
        measured_rate_hz=contents.measured_rate_hz,
        notes=contents.all_notes,
        impedances=tuple(contents.impedances),
        unused=(*header.unused, *contents.unused.values()),
        auxiliary=_auxiliary(header, contents.auxiliary, length),
        **{name: value for name, value in header if name not in ("signal", "notes", "auxiliary", "unused")},
    )


def _auxiliary(header: Header, pieces: dict[int, Floats], length: int) -> tuple[Auxiliary, ...]:
    values = np.full((len(header.auxiliary), length), np.nan)
    for start, piece in pieces.items():
        values[:, start : start + piece.shape[1]] = piece[:, : max(0, length - start)]
    return tuple(channel.holding(row) for channel, row in zip(header.auxiliary, values, strict=True))


def _taken_from(spans: list[Chunk | Gap]) -> Iterator[Chunk | Gap]:
    spans.reverse()
    while spans:
        yield spans.pop()


def _joined(spans: Iterator[Any]) -> Iterator[Gap | list[Chunk]]:
    """Gaps that touch become one. Chunks come in batches, as NumPy is slow on many small arrays."""
    for kind, group in groupby(spans, type):
        if kind is Gap:
            run = list(group)
            yield Gap(run[0].start_sample, sum(gap.sample_count for gap in run), any(gap.estimated for gap in run))
        else:
            while batch := list(islice(group, _CHUNKS_AT_ONCE)):
                yield batch
