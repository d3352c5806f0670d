"""CSV with a header that names the channels, and optionally a time column and markers."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.origin import assumed_rate, identify, infer_unit
from inion.formats.text.columns import Columns, apply_stated, stated_rate_hz
from inion.formats.text.dialect import Dialect
from inion.formats.text.marker_lines import line_markers_note
from inion.formats.text.row_times import Counts, Timing, sample_counter, timing
from inion.formats.text.rows import (
    HARDWARE_MARKER,
    INDEX,
    INVENTED,
    NUMBER,
    ONSET,
    SIGNAL,
    TIME,
    VALID,
    TableRows,
    wrong_width,
)
from inion.formats.text.small_table import is_missing
from inion.plural import counted
from inion.recording.layout import Layout
from inion.recording.model import Floats, Marker, Recording
from inion.recording.sites import uv_per_unit
from inion.recording.spans import SampleBuffer, gaps_between_rows, gaps_in
from inion.recording.spreadsheet import from_text

# A marker's row, its text, and the onset and duration that the row gives, or NaN.
MarkedRow = tuple[int, str, float, float]


def read_table(path: Path, dialect: Dialect, columns: Columns, layout: Layout) -> Recording:
    """Read the rows under the header `columns`."""
    channels, notes = apply_stated(columns, layout)
    scale = np.array([[_scale(columns, at)] for at in columns.channels])
    if columns.left_out:
        notes.append(f"Columns that are not EEG were left out: {', '.join(columns.left_out)}.")
    buffer = SampleBuffer(len(channels), dialect.expected_rows)
    stamps = SampleBuffer(ONSET, dialect.expected_rows)
    lines, invented_count = [], 0
    marked: list[MarkedRow] = []
    triggered: list[MarkedRow] = []
    rows = TableRows(path, dialect, columns)
    for batch_lines, values, marker_cells, has_clock in rows.batches():
        if has_clock:  # Its unit is known, however slowly it steps.
            columns.units[columns.roles["time"]] = "s"
        texts = _marker_texts(marker_cells, np.isfinite(values[:, ONSET]))
        is_sample = _sample_rows(values, texts, columns)
        places = buffer.length + np.cumsum(is_sample) - is_sample
        marked += [(int(places[at]), text, *values[at, ONSET:INVENTED]) for at, text in texts.items()]
        triggered += [(row, "hardware", np.nan, np.nan) for row in places[values[:, HARDWARE_MARKER] > 0].tolist()]
        invented = (values[:, INVENTED] > 0) | (values[:, VALID] == 0)
        values[invented, SIGNAL:] = np.nan
        invented_count += int(invented.sum())
        buffer.add(values[is_sample, SIGNAL:].T * scale)
        stamps.add(values[is_sample, :ONSET].T)
        lines.append(batch_lines[is_sample])
    notes += rows.notes()
    if not buffer.length:
        raise InionError("it has no whole row of samples.")
    row_lines = np.concatenate(lines)
    if invented_count:
        notes.append(f"{counted(invented_count, 'sample')} that the file marks as interpolated or invalid became gaps.")
    if marked and "marker" not in columns.roles:
        marked = _unheaded_markers(marked, row_lines, columns, notes)
    notes += line_markers_note(len(rows.line_markers))
    between_rows = [(int(np.searchsorted(row_lines, line)), text, np.nan, np.nan) for line, text in rows.line_markers]

    stated_hz = stated_rate_hz(dialect, columns) if layout.rate_hz is None else None
    found = _timing(stamps.lay_out().T, row_lines, columns, channels, layout.rate_hz or stated_hz)
    if stated_hz:
        unused = "" if stated_hz == found.rate_hz else f", but the times give {found.rate_hz:g} Hz, which was used"
        notes.append(f"A title gives the sampling rate as {stated_hz:g} Hz{unused}.")
    notes += found.notes
    jumps = gaps_between_rows(found.missing, 1, found.estimated)
    data_uv = buffer.lay_out(jumps)
    if not any(columns.units[at] for at in columns.channels):
        unit_scale, inferred = infer_unit(data_uv, found.rate_hz)
        data_uv *= unit_scale
        notes += inferred
    estimated = {jump.start_sample for jump in jumps if jump.estimated}
    gaps = tuple(replace(gap, estimated=gap.start_sample in estimated) for gap in gaps_in(data_uv))
    sample_of_row = np.append(0, np.cumsum(found.missing + 1))
    markers = _markers(marked, sample_of_row, found.rate_hz)
    if others := _markers(triggered + between_rows, np.append(sample_of_row, data_uv.shape[1]), found.rate_hz):
        markers = tuple(sorted(markers + others, key=lambda marker: marker.onset_s))
    recording = Recording(data_uv, channels, found.rate_hz, gaps, markers=markers, notes=tuple(notes))
    if not recording.sample_count:
        raise InionError("its channels hold no value.")
    return identify(recording)


def _unheaded_markers(marked: list[MarkedRow], lines: Counts, columns: Columns, notes: list[str]) -> list[MarkedRow]:
    """The cells of a last column with no heading, unless they change so often that they are a signal or a count."""
    changes = sum(one[:2] != (other[0] - 1, other[1]) for one, other in pairwise(marked))
    if changes <= len(lines) / 4:
        notes.append("The last column has no heading, and was read as markers.")
        return marked
    if columns.unheaded == len(columns.names):
        raise InionError(f"{wrong_width(lines[marked[0][0]], len(columns.names) + 1, columns)}.")
    return []


def _marker_texts(cells: dict[int, str], timed: NDArray[np.bool_]) -> dict[int, str]:
    """By row. A row that gives an onset is a marker whatever its text."""
    # Nearly every cell is the same mark for no event.
    events = {cell: _event_text(cell.strip()) for cell in set(cells.values())}
    is_timed = timed.tolist()
    return {
        at: from_text(cell) if is_timed[at] else events[cell]
        for at, cell in cells.items()
        if is_timed[at] or events[cell]
    }


def _event_text(cell: str) -> str:
    """Empty for no event. A trigger's code that was written as a float, such as 3.0 or 3.000e+00, is 3."""
    if is_missing(cell) or cell.lower() == "false":
        return ""
    if not NUMBER.fullmatch(cell):
        return from_text(cell)
    number = float(cell.replace(",", "."))
    if number == 0:
        return ""
    is_float_code = number.is_integer() and abs(number) < 2**53 and ("." in cell or "," in cell)
    return str(int(number)) if is_float_code else cell


def _sample_rows(values: Floats, texts: dict[int, str], columns: Columns) -> NDArray[np.bool_]:
    """The rows that stand for a sample, present or missing, and not only for a marker."""
    has_signal = np.asarray(np.isfinite(values[:, SIGNAL:]).any(axis=1))
    if "time" not in columns.roles:
        return has_signal | np.isnan(values[:, ONSET])
    is_sample = has_signal | ~np.isnan(values[:, TIME])
    if "onset" not in columns.roles:
        # Loggers such as Mind Monitor give an event a row of its own. A label within a gap is not one.
        labels = {text for at, text in texts.items() if has_signal[at]}
        for at, text in texts.items():
            near = (row for row in (at - 1, at + 1) if 0 <= row < len(values))
            if text not in labels and all(has_signal[row] or row in texts for row in near):
                is_sample[at] = False
    return is_sample


def _timing(
    stamps: Floats, lines: Counts, columns: Columns, channels: tuple[str, ...], rate_hz: float | None
) -> Timing:
    counted, notes = sample_counter(stamps[:, INDEX], columns.has_device_counter), []
    if "time" in columns.roles:
        try:
            return timing(stamps[:, TIME], lines, columns.units[columns.roles["time"]], rate_hz, counted)
        except InionError as error:
            if rate_hz is None or error.reason == "too_large":
                raise
            why = str(error).partition(". ")[0]
            notes.append(f"The times were not used ({why}), so the rows were taken as even, at {rate_hz:g} Hz.")
    elif counted is None and (stamps[:, INDEX] != np.rint(stamps[:, INDEX])).any():
        with suppress(InionError):  # pandas writes an index of times with no heading.
            return timing(stamps[:, INDEX], lines, "", rate_hz, None)
    if rate_hz is None:
        rate_hz, note = assumed_rate(channels)
        notes.append(note)
    missing = np.zeros(len(stamps) - 1, np.int64) if counted is None else counted.missing
    if missing.any():
        notes.append("Jumps in the index column were taken as gaps.")
    return Timing(rate_hz, missing, np.zeros(len(missing), bool), notes)


def _markers(marked: list[MarkedRow], sample_of_row: Counts, rate_hz: float) -> tuple[Marker, ...]:
    """A label that is repeated row after row is one marker, which lasts."""
    markers: list[Marker] = []
    previous = None
    for row, text, onset_s, duration_s in marked:
        row_s = int(sample_of_row[min(row, len(sample_of_row) - 1)]) / rate_hz
        timed = np.isfinite(onset_s)
        if not timed and previous == (row - 1, text):
            markers[-1] = replace(markers[-1], duration_s=round(row_s + 1 / rate_hz - markers[-1].onset_s, 9))
        else:
            markers.append(
                Marker(float(onset_s) if timed else row_s, text, float(duration_s if 0 < duration_s < np.inf else 0))
            )
        previous = None if timed else (row, text)
    return tuple(markers)


def _scale(columns: Columns, at: int) -> float:
    scale = uv_per_unit(columns.units[at] or "uV")
    if scale is None:
        raise InionError(
            f"line {columns.line}: the unit {columns.units[at]!r} of column {columns.names[at]!r} is not V, mV, uV "
            "or nV. If it is µV, save the file as UTF-8 or write uV."
        )
    return scale
