"""NeuraDock's text files: a clock, a packet counter, then one (USB) or five (Bluetooth) groups of eight columns."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.origin import from_headset
from inion.formats.text.decoding import open_text
from inion.formats.text.dialect import Dialect, parse
from inion.formats.text.line_numbers import LineNumbers
from inion.formats.text.marker_lines import line_marker, line_markers_note
from inion.plural import counted
from inion.recording.limits import check_size
from inion.recording.model import Floats, Marker, Recording
from inion.recording.neuradock_order import ORDERS, UNDECIDED
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ
from inion.recording.spans import SampleBuffer, gaps_between_rows, samples_of_rows

COUNTER_WRAP = 256
DAY_S = 86_400
# Samples in a row, and the numbers of fields that such a row may have.
LAYOUTS = {1: range(10, 11), 5: range(42, 48)}
_MOST_PLAIN_COLUMNS = 300
_CHUNK_BYTES = 1 << 20
_LONGEST_MARKER_BYTES = 1 << 16
# Ten times the clock's jitter.
_CLOCK_JUMP_S = 0.5
_MAX_MALFORMED_SHARE = 0.2
# A counter moves on by a few packets at a time, and a packet that comes twice or late is only a few behind.
_FEW_PACKETS = 16


def row_samples(width: int) -> int | None:
    return next((samples for samples, widths in LAYOUTS.items() if width in widths), None)


def is_neuradock(dialect: Dialect) -> bool:
    """Whether the rows have one of its widths, and a second column that counts packets or is constant."""
    steps = np.diff(dialect.second_column[np.isfinite(dialect.second_column)]) % COUNTER_WRAP
    counting = int(np.count_nonzero((steps == np.rint(steps)) & (steps <= _FEW_PACKETS)))
    return row_samples(dialect.width) is not None and 2 * counting >= len(steps) - 1


def split_rows(values: Floats, counts: NDArray[np.int32], width: int) -> tuple[NDArray[np.bool_], Floats]:
    """Which parsed lines are whole rows, and their signal as samples × channels. `width` is that of most rows."""
    samples = row_samples(width) or 5
    widths, counter = LAYOUTS[samples], values[:, 1]
    signal = np.ascontiguousarray(values[:, 2 : 2 + 8 * samples]).reshape(-1, samples, 8)
    # A row that has lost a field is still wide enough, but its channels have moved.
    whole = (counts == width) | (counts == widths[0]) | (counts == widths[-1])
    whole &= np.isfinite(counter) & (counter == np.rint(counter))
    if np.isinf(values).any():
        whole &= ~np.isinf(signal[..., :7]).any(axis=(1, 2))
    return whole, (signal if whole.all() else signal[whole]).reshape(-1, 8)[:, :7]


def read_neuradock(path: Path, dialect: Dialect) -> Recording:
    samples = row_samples(dialect.width)
    if dialect.width > _MOST_PLAIN_COLUMNS:
        raise InionError(
            "its rows are very long and have no header, so each seems to be a channel. Save it with a column for each "
            "channel: in EEGLAB, tick Transpose."
        )
    if samples is None or not is_neuradock(dialect):
        raise InionError(
            f"line {len(dialect.preamble) + 1}: found {dialect.width} columns and no header that names each. "
            "NeuraDock text has 10, 42 or 47 columns, and the second counts packets upwards. Any other table needs a "
            "column for each channel, under a header row such as time_s,O1,O2, or else --channels to name them all."
        )
    buffer = SampleBuffer(7, samples * dialect.expected_rows)
    clocks, lines = SampleBuffer(1, dialect.expected_rows), LineNumbers()
    counters, malformed = [], []
    line_count = row_count = 0
    line_markers: list[tuple[int, str]] = []
    # Lines above the header are titles, and those between it and the first row may be markers.
    header_lines = (line for line, cells in enumerate(dialect.preamble, 1) if "HEADER_DEF" in "".join(cells).upper())
    title_count = max(header_lines, default=len(dialect.preamble))
    for chunk in _chunks(path, dialect.encoding):
        values, counts = parse(chunk, dialect.separator, dialect.decimal, 2 + 8 * samples)
        counts[: max(0, title_count - line_count)] = 0
        for at, text in _marker_lines(chunk, values, counts, dialect):
            counts[at] = 0
            line_markers += [(line_count + 1 + at, text)] if text else []
        counts[: max(0, len(dialect.preamble) - line_count)] = 0
        whole, signal = split_rows(values, counts, dialect.width)
        buffer.add(signal.T)
        clocks.add(values[None, whole, 0])
        counters.append((values[whole, 1] % COUNTER_WRAP).astype(np.int16))
        lines.add(line_count + 1 + np.flatnonzero(whole))
        malformed += [(line_count + 1 + int(at), int(counts[at])) for at in np.flatnonzero(~whole & (counts > 0))]
        line_count, row_count = line_count + len(counts), row_count + int(whole.sum())
        if len(malformed) > 2 + _MAX_MALFORMED_SHARE * (row_count + len(malformed)):
            raise InionError(f"{_fault(malformed[0], dialect)}. Too many rows are like it for this to be trusted.")
    if not row_count:
        raise InionError("it has no whole row of samples.")

    clock_s, counter = clocks.lay_out()[0], np.concatenate(counters)
    del clocks, counters
    skipped = np.bincount(lines.rows_above([line for line, _ in malformed]), minlength=row_count + 1)[1:-1]
    notes = _clock_notes(clock_s, lines)
    if malformed:
        notes.append(
            f"Left out {counted(len(malformed), 'malformed row')}. The first is {_fault(malformed[0], dialect)}."
        )
    row_s = samples / HEADSET_RATE_HZ
    # Generated files hold a constant in place of the counter.
    by_counter = int(np.count_nonzero(np.diff(counter))) > (len(counter) - 1) / 2
    repeated = repeated_rows(clock_s, counter, row_s, by_counter)
    if repeated.any():
        notes.append(f"Left out {counted(int(repeated.sum()), 'row')} whose packet is repeated or out of order.")
        clock_s, counter, skipped = clock_s[~repeated], counter[~repeated], skipped[~repeated[1:]]
    try:
        missing, estimated = missing_rows(clock_s, counter, skipped, row_s, by_counter)
    except InionError as error:
        line = lines.line_of(np.flatnonzero(~repeated)[np.nanargmax(_elapsed_s(clock_s)) + 1])
        raise InionError(f"line {line}: {error}", error.reason) from error
    gaps = gaps_between_rows(missing, samples, estimated)
    if unsure := sum(gap.estimated for gap in gaps):
        notes.append(
            f"The length of {counted(unsure, 'gap')} is an estimate: the counter and the clock do not both give it."
        )
    notes += line_markers_note(len(line_markers))
    break_rows = np.flatnonzero(_is_pause(clock_s, missing, row_s)) + 1
    marker_rows = lines.rows_above([line for line, _ in line_markers])
    marker_rows -= np.searchsorted(np.flatnonzero(repeated), marker_rows)
    # These would add a third to the peak of a long recording's memory.
    del clock_s, counter, skipped
    row_starts = samples_of_rows(missing, samples)
    onsets_s, breaks = row_starts[marker_rows] / HEADSET_RATE_HZ, row_starts[break_rows].tolist()
    del missing, row_starts
    recording = Recording(
        buffer.lay_out(gaps, np.repeat(~repeated, samples) if repeated.any() else None),
        HEADSET_CHANNELS,
        HEADSET_RATE_HZ,
        gaps,
        markers=tuple(map(Marker, onsets_s.tolist(), (text for _, text in line_markers))),
        notes=tuple(notes),
        breaks=tuple(breaks),
        assumed=(UNDECIDED,),
        malformed_row_share=len(malformed) / (row_count + len(malformed)),
    )
    return from_headset(recording, "neuradock")


def _is_pause(clock_s: Floats, missing: NDArray[np.int64], row_s: float) -> NDArray[np.bool_]:
    """After each row, whether the clock goes back, or stays late though the counter has lost nothing."""
    late_s = _late_s(clock_s, missing, row_s)
    is_pause = (late_s > _CLOCK_JUMP_S) | (late_s < -_CLOCK_JUMP_S)
    if is_pause.sum() > 1 + len(missing) / 10:  # Not a clock in seconds.
        return np.zeros(len(missing), bool)
    for row in np.flatnonzero(is_pause & (late_s > 0)).tolist():
        is_pause[row] = _lasting_s(late_s, row, row_s) > _CLOCK_JUMP_S
    return is_pause & (missing == 0)


def _lasting_s(late_s: Floats, row: int, row_s: float) -> float:
    """How much of a row's lateness lasts. A laptop that only stalled delivers the backlog at once."""
    return float(np.cumsum(late_s[row : row + 2 + int(2 * late_s[row] / row_s)]).min())


def _marker_lines(chunk: bytes, values: Floats, counts: NDArray[np.int32], dialect: Dialect) -> list[tuple[int, str]]:
    """The lines that are too short for rows and hold words, or a lone code between packets that follow each other."""
    short = np.flatnonzero((counts > 0) & (counts < LAYOUTS[1][0])).tolist()
    lines, found = chunk.splitlines() if short else [], []
    for at in short:
        line = lines[at].decode()[:_LONGEST_MARKER_BYTES]
        cells = next(csv.reader([line], **dialect.csv_options), [""])
        text = line_marker(cells, LAYOUTS[1][0])
        between_packets = 0 < at < len(values) - 1 and _follows(values[at - 1, 1], values[at + 1, 1])
        if text is None and counts[at] == 1 and between_packets:
            text = cells[0].strip()
        if text is not None and "HEADER_DEF" not in text.upper():
            found.append((at, text))
    return found


def _follows(counter: float, next_counter: float) -> bool:
    return (float(next_counter) - float(counter)) % COUNTER_WRAP == 1


def _clock_notes(clock_s: Floats, lines: LineNumbers) -> list[str]:
    notes = []
    if len(back := np.flatnonzero(_elapsed_s(clock_s) < -_CLOCK_JUMP_S)):
        if len(back) > 2 + len(clock_s) / 100:
            raise InionError(
                f"line {lines.line_of(back[0] + 1)}: the clock goes back, and does so often. Were the rows sorted?"
            )
        notes.append(f"The clock goes back at line {lines.line_of(back[0] + 1)}. That is a break.")
    if len(unread := np.flatnonzero(~np.isfinite(clock_s))):
        notes.append(
            f"The clock is unreadable in {counted(len(unread), 'row')} from line {lines.line_of(unread[0])}, so a loss "
            "of 256 packets or more would be counted short there."
        )
    return notes


def _chunks(path: Path, encoding: str) -> Iterator[bytes]:
    """Whole lines, in UTF-8."""
    with open_text(path, encoding=encoding) as file:
        while text := file.read(_CHUNK_BYTES):
            rest_of_line = file.readline(_CHUNK_BYTES)
            if len(rest_of_line) == _CHUNK_BYTES:
                raise InionError("it has a line of over a megabyte, so it is not NeuraDock text.")
            yield (text + rest_of_line).encode()


def _fault(row: tuple[int, int], dialect: Dialect) -> str:
    line, count = row
    if count == dialect.width:
        return f"line {line}: a field is not a number, or the counter is not whole"
    return f"line {line}: expected {dialect.width} columns, found {count}"


def repeated_rows(clock_s: Floats, counter: np.ndarray, row_s: float, by_counter: bool) -> NDArray[np.bool_]:
    """Rows whose counter has passed already, or fits neither neighbour, with no time for it to have wrapped."""
    out = np.zeros(len(counter), bool)
    if not by_counter:
        return out
    steps, elapsed_s, soon_s = np.diff(counter) % COUNTER_WRAP, _elapsed_s(clock_s), row_s * COUNTER_WRAP / 2
    out[1:] = (steps == 0) & ~(elapsed_s >= soon_s)
    for row in np.flatnonzero((steps[:-1] > 2) & (steps[:-1] + steps[1:] == COUNTER_WRAP + 2)):
        out[row + 1] = elapsed_s[row] + elapsed_s[row + 1] < soon_s
    for newest in np.flatnonzero((steps >= COUNTER_WRAP - _FEW_PACKETS) & (elapsed_s < soon_s)):
        if not out[newest]:
            following = slice(newest + 1, newest + 2 + _FEW_PACKETS)
            behind = (counter[newest] - counter[following]) % COUNTER_WRAP <= _FEW_PACKETS
            out[following] |= np.logical_and.accumulate(behind & (elapsed_s[newest:][: len(behind)] < soon_s))
    return out


def _elapsed_s(clock_s: Floats) -> Floats:
    """NaN beside a clock that is unreadable."""
    with np.errstate(invalid="ignore"):
        elapsed_s = np.diff(clock_s)
    elapsed_s[np.isinf(elapsed_s)] = np.nan
    elapsed_s[elapsed_s < -DAY_S / 2] += DAY_S
    return elapsed_s


def _late_s(clock_s: Floats, missing: NDArray[np.int64], row_s: float) -> Floats:
    """How much later each row is than the one before it and the rows lost between them account for."""
    late_s, after = _elapsed_s(clock_s), np.flatnonzero(missing)
    late_s -= row_s
    late_s[after] -= missing[after] * row_s
    late_s[np.isnan(late_s)] = 0
    return late_s


def missing_rows(
    clock_s: Floats, counter: np.ndarray, skipped: NDArray[np.intp], row_s: float, by_counter: bool
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Rows lost after each row: by the counter, and by the clock for the number of times that it wrapped."""
    lost_rows = (np.diff(counter) - 1) % COUNTER_WRAP if by_counter else skipped
    # Zeros that are never written to take no memory.
    missing = np.zeros(len(lost_rows), np.int64)
    missing[lost_rows > 0] = lost_rows[lost_rows > 0]
    late_s = _late_s(clock_s, missing, row_s)
    # The counter has lost more than the clock had time for, as when it starts afresh.
    estimated = (missing > 0) & (late_s < -_CLOCK_JUMP_S)
    jumps = np.flatnonzero(late_s > _CLOCK_JUMP_S)
    if len(jumps) > 1 + len(missing) / 10:  # Not a clock in seconds.
        return missing, estimated
    unit = COUNTER_WRAP if by_counter else 1
    for row in jumps.tolist():
        check_size(7, len(counter), late_s[row] / row_s)
        lasting_s = _lasting_s(late_s, row, row_s)
        if lasting_s > _CLOCK_JUMP_S and (lost := unit * round(lasting_s / row_s / unit)):
            missing[row] += lost
            estimated[row] = not by_counter or abs(lasting_s - lost * row_s) > _CLOCK_JUMP_S
    return missing, estimated


def write_neuradock(recording: Recording, path: Path) -> list[str]:
    """The USB layout, in which a row is one sample, so that a gap of any length keeps its place."""
    order = recording.channels if recording.channels in ORDERS.values() else HEADSET_CHANNELS
    if not set(order) <= set(recording.channels) or recording.rate_hz != HEADSET_RATE_HZ:
        raise InionError(f"NeuraDock text holds only {', '.join(HEADSET_CHANNELS)} at 250 Hz. Export CSV or BDF.")
    rows = [recording.channels.index(name) for name in order]
    at = recording.started_at
    start_ms = 0 if at is None else ((at.hour * 60 + at.minute) * 60 + at.second) * 1000
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write("HEADER_DEF,T,P,C,C,C,C,C,C,C,0\n")
        for start in range(0, recording.data_uv.shape[1], 10_000):
            block = recording.data_uv[rows, start : start + 10_000].T
            present = np.flatnonzero(~np.isnan(block).all(axis=1))
            for index, values in zip((start + present).tolist(), block[present].tolist(), strict=True):
                second, ms = divmod((start_ms + 4 * index) % (DAY_S * 1000), 1000)
                clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}.{ms:03}"
                file.write(f"{clock},{index % COUNTER_WRAP}.0,{','.join(map(repr, values))},0.0\n")
    notes = [f"NeuraDock text names no channels. To read it back, pass --channels {','.join(order)}."]
    if np.isnan(recording.data_uv[np.ix_(rows, [0, -1])]).all(axis=0).any():
        notes.append(
            "NeuraDock text cannot start or end in a gap, so that was left out. Time starts at the first sample."
        )
    if len(recording.channels) > len(rows):
        notes.append("NeuraDock text holds the headset's seven channels, so the others were left out.")
    return notes
