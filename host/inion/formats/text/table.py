"""CSV with a header that names the channels, and optionally a time column and markers."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.origin import identify, infer_unit, no_rate
from inion.formats.text.columns import Columns, apply_stated, stated_rate_hz
from inion.formats.text.dialect import Dialect
from inion.formats.text.line_numbers import LineNumbers
from inion.formats.text.marker_lines import line_markers_note
from inion.formats.text.row_times import Counts, Timing, jump_rows, sample_counter, timing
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
from inion.formats.text.small_table import is_missing, plain_text
from inion.plural import counted
from inion.recording.exchange.annotations import from_annotations, from_marks
from inion.recording.exchange.triggers import two_levels
from inion.recording.layout import Layout
from inion.recording.model import Floats, Marker, Recording
from inion.recording.sites import uv_per_unit
from inion.recording.spans import SampleBuffer, gaps_between_rows, samples_of_rows
from inion.recording.spreadsheet import from_text

# A marker's row, its text, and the onset and duration that the row gives, or NaN.
MarkedRow = tuple[int, str, float, float]
_OTHER_STATE = {"1": "0", "true": "false", "True": "False", "TRUE": "FALSE"}
_LEAST_UNIX_TIME = 1e9


class _Rows(NamedTuple):
    """The rows that stand for samples, before their rate and their gaps are known."""

    # The EEG in µV, and under it the auxiliary channels.
    samples: SampleBuffer
    # The times at TIME and the index at INDEX, where the table has such a column.
    stamps: dict[int, SampleBuffer]
    lines: LineNumbers
    is_zero: NDArray[np.bool_]
    # The events of the marker column, and those of a hardware trigger or of lines between the rows.
    marked: list[MarkedRow]
    other_marks: list[MarkedRow]
    notes: list[str]


def read_table(path: Path, dialect: Dialect, columns: Columns, layout: Layout) -> Recording:
    """Read the rows under the header `columns`."""
    selection = apply_stated(columns, layout)
    rows = _read_rows(path, dialect, columns)
    notes, marked = rows.notes, rows.marked
    if marked and "marker" not in columns.roles:
        marked = _unheaded_markers(marked, rows.lines, columns, notes)

    stated_hz = stated_rate_hz(dialect, columns) if layout.rate_hz is None else None
    found = _timing(_taken(rows, TIME), _taken(rows, INDEX), rows.lines, columns, layout.rate_hz or stated_hz)
    if stated_hz:
        unused = "" if stated_hz == found.rate_hz else f", but the times give {found.rate_hz:g} Hz, which was used"
        notes.append(f"A title gives the sampling rate as {stated_hz:g} Hz{unused}.")
    gaps = gaps_between_rows(found.missing, 1, found.estimated)
    data_uv, auxiliary = np.split(rows.samples.lay_out(gaps), [len(selection.eeg)])
    assumed = []
    if not any(columns.units[at] for at in columns.channels):
        unit_scale, assumed = infer_unit(data_uv, found.rate_hz)
        data_uv *= unit_scale

    sample_of_row = samples_of_rows(found.missing, 1)
    markers = _states(marked, rows.is_zero, sample_of_row[:-1], found.rate_hz)
    markers = markers or _markers(marked, sample_of_row[:-1], found.rate_hz)
    if "marker" in columns.roles and columns.names[columns.roles["marker"]].lower() == "event id":
        # OpenViBE joins the events of one sample with colons.
        markers = tuple(replace(marker, text=text) for marker in markers for text in marker.text.split(":"))
    if others := _markers(rows.other_marks, sample_of_row, found.rate_hz):
        markers = tuple(sorted(markers + others, key=lambda marker: marker.onset_s))
    fields = selection.fields(
        data_uv,
        found.rate_hz,
        auxiliary,
        gaps=gaps,
        breaks=sample_of_row[list(found.break_rows)].tolist(),
        markers=[marker for marker in markers if not from_marks([marker.text])],
        notes=notes + found.notes,
        assumed=assumed + from_marks(marker.text for marker in markers),
    )
    recording = Recording(**fields)
    if not recording.sample_count:
        raise InionError("its channels hold no value.")
    return identify(from_annotations(recording))


def _read_rows(path: Path, dialect: Dialect, columns: Columns) -> _Rows:
    scale = np.array([[_scale(columns, at)] for at in columns.channels] + [[1.0]] * len(columns.auxiliary))
    samples = SampleBuffer(len(scale), dialect.expected_rows)
    present = [at for at, role in ((TIME, "time"), (INDEX, "index")) if role in columns.roles]
    stamps = {at: SampleBuffer(1, dialect.expected_rows) for at in present}
    lines, zeros, invented_count = LineNumbers(), [], 0
    marked: list[MarkedRow] = []
    others: list[MarkedRow] = []
    rows = TableRows(path, dialect, columns)
    for batch_lines, values, marker_cells, is_zero, has_clock in rows.batches():
        if has_clock:  # Its unit is known, however slowly it steps.
            columns.units[columns.roles["time"]] = "s"
        texts = _marker_texts(marker_cells, np.isfinite(values[:, ONSET]))
        is_sample = _sample_rows(values, texts, columns) & ~_is_placeholder(values, columns)
        places = samples.length + np.cumsum(is_sample) - is_sample
        marked += [(int(places[at]), text, *values[at, ONSET:INVENTED]) for at, text in texts.items()]
        others += [(row, "hardware", np.nan, np.nan) for row in places[values[:, HARDWARE_MARKER] > 0].tolist()]
        invented = (values[:, INVENTED] > 0) | (values[:, VALID] == 0)
        values[invented, SIGNAL:] = np.nan
        invented_count += int(invented.sum())
        samples.add(values[is_sample, SIGNAL:].T * scale)
        for at, column in stamps.items():
            column.add(values[None, is_sample, at])
        lines.add(batch_lines[is_sample])
        zeros.append(is_zero[is_sample])
    if not samples.length:
        raise InionError("it has no whole row of samples.")
    notes = rows.notes() + line_markers_note(len(rows.line_markers))
    if invented_count:
        notes.append(f"{counted(invented_count, 'sample')} that the file marks as interpolated or invalid became gaps.")
    above = lines.rows_above([line for line, _ in rows.line_markers]).tolist()
    others += [(row, text, np.nan, np.nan) for row, (_, text) in zip(above, rows.line_markers, strict=True)]
    return _Rows(samples, stamps, lines, np.concatenate(zeros), marked, others, notes)


def _taken(rows: _Rows, at: int) -> Floats:
    """A column of stamps, which `rows` then holds no longer. One that the table lacks is NaN, and takes no memory."""
    if at in rows.stamps:
        return rows.stamps.pop(at).lay_out()[0]
    return np.broadcast_to(np.nan, rows.lines.row_count)


def _is_placeholder(values: Floats, columns: Columns) -> NDArray[np.bool_]:
    """Rows of zeros, as the OpenBCI GUI writes before its first sample, whose time or count shows them to be none."""
    is_zeros = (values[:, SIGNAL : SIGNAL + len(columns.channels)] == 0).all(axis=1)
    is_undated = (values[:, TIME] == 0) & (values[:, TIME] > _LEAST_UNIX_TIME).any()
    is_uncounted = (values[:, INDEX] == 0) & (np.append(values[1:, INDEX], np.nan) == 0) & (values[:, INDEX] > 0).any()
    return is_zeros & (is_undated | is_uncounted)


def _states(
    marked: list[MarkedRow], is_zero: NDArray[np.bool_], sample_of_row: Counts, rate_hz: float
) -> tuple[Marker, ...]:
    """The markers of a column that holds two states, as 0 and 1 or as false and true. None for any other column."""
    texts = {text for _, text, _, _ in marked}
    if len(texts) != 1 or not is_zero.any() or (on := texts.pop()) not in _OTHER_STATE:
        return ()
    codes = np.full(sample_of_row[-1] + 1, np.nan)
    codes[sample_of_row[is_zero]] = 0
    codes[sample_of_row[[min(row, len(sample_of_row) - 1) for row, _, _, _ in marked]]] = 1
    return tuple(two_levels(codes, rate_hz, (_OTHER_STATE[on], on)))


def _unheaded_markers(
    marked: list[MarkedRow], lines: LineNumbers, columns: Columns, notes: list[str]
) -> list[MarkedRow]:
    """The cells of a last column with no heading, unless they change so often that they are a signal or a count."""
    changes = sum(one[:2] != (other[0] - 1, other[1]) for one, other in pairwise(marked))
    if changes <= lines.row_count / 4:
        notes.append("The last column has no heading, and was read as markers.")
        return marked
    if columns.unheaded == len(columns.names):
        raise InionError(f"{wrong_width(lines.line_of(marked[0][0]), len(columns.names) + 1, columns)}.")
    return []


def _marker_texts(cells: dict[int, str], timed: NDArray[np.bool_]) -> dict[int, str]:
    """By row. A row that gives an onset is a marker whatever its text."""
    # Nearly every cell is the same mark for no event.
    events = {cell: _event_text(plain_text(cell)) for cell in set(cells.values())}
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
    has_signal = np.asarray(np.isfinite(values[:, SIGNAL : SIGNAL + len(columns.channels)]).any(axis=1))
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


def _timing(times: Floats, index: Floats, lines: LineNumbers, columns: Columns, rate_hz: float | None) -> Timing:
    counted, notes = sample_counter(index, columns.has_device_counter), []
    if counted is None and columns.has_device_counter:
        notes.append("The sample counter does not count upwards, so it was not used to find losses.")
    if "time" in columns.roles:
        try:
            return timing(times, lines.line_of, columns.units[columns.roles["time"]], rate_hz, counted)
        except InionError as error:
            if rate_hz is None or error.reason == "too_large":
                raise
            why = str(error).partition(". ")[0]
            notes.append(f"The times were not used ({why}), so the rows were taken as even, at {rate_hz:g} Hz.")
    elif counted is None and (index != np.rint(index)).any():
        with suppress(InionError):  # pandas writes an index of times with no heading.
            return timing(index, lines.line_of, "", rate_hz, None)
    if rate_hz is None:
        raise no_rate()
    missing = np.zeros(len(times) - 1, np.int64) if counted is None else counted.missing
    if missing.any():
        notes.append("Jumps in the index column were taken as gaps.")
    breaks = tuple(row for row in jump_rows(times) if not missing[row - 1])
    return Timing(rate_hz, missing, np.zeros(len(missing), bool), notes, breaks)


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
            "or nV. State it with --unit."
        )
    return scale
