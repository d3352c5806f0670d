"""The rows of a table, as cells and as numbers."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.dsp import parse_rows
from inion.errors import InionError
from inion.formats.text.columns import Columns
from inion.formats.text.decoding import open_text
from inion.formats.text.dialect import Dialect
from inion.formats.text.marker_lines import line_marker
from inion.formats.text.row_times import Counts, seconds
from inion.formats.text.small_table import is_missing
from inion.plural import counted
from inion.recording.model import Floats
from inion.recording.sites import site

NumberedRow = tuple[int, list[str]]

# The numbers that are read from a row, before its channels.
_ROLES = ("time", "index", "onset", "duration", "invented", "valid", "hardware_marker")
TIME, INDEX, ONSET, DURATION, INVENTED, VALID, HARDWARE_MARKER, SIGNAL = range(8)
_BATCH_LINES = 5000
_LINES_TO_COMPARE = 100
NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_ZERO = re.compile(r"0(?:[.,]0+)?|false", re.IGNORECASE)
_CODE = re.compile(r"-?\d+(?:[.,]0)?|0[.,]0+")


class RowBatch(NamedTuple):
    lines: Counts
    # For each row, the numbers at TIME to HARDWARE_MARKER, and from SIGNAL on its EEG and auxiliary channels.
    values: Floats
    # By row, the cells of the marker column that may hold an event.
    marker_cells: dict[int, str]
    # Whether each row's marker cell says 0 or false, and is not merely empty.
    is_zero: NDArray[np.bool_]
    # Whether the times are written as a clock or a date.
    has_clock: bool


class TableRows:
    """Reads the rows under a header in batches, and collects what else it finds among them.

    Most batches are plain: every line is a whole row of numbers. The C parser takes those in one call. Any other batch
    goes through the csv module row by row, which is several times slower and gives the same for a plain row.
    """

    def __init__(self, path: Path, dialect: Dialect, columns: Columns) -> None:
        self._path, self._dialect, self._columns = path, dialect, columns
        self._needed, self._width = max(columns.channels) + 1, len(columns.names)
        self._marker_at = columns.roles.get("marker", columns.unheaded or -1)
        self._time_at = columns.roles.get("time", -1)
        self._starts_with_number = 0 in (*columns.channels, self._time_at, columns.roles.get("index"))
        # The file's last lines so far, and the number of its last line if that stops inside a number.
        self._latest_lines: list[str] = []
        self._cut_line: int | None = None
        self._lines_read = columns.line
        self._has_started = False
        # What is wrong with the last row. That is an error unless no other follows it.
        self._fault: str | None = None
        # Empty rows since the last sample, and those that have become missing samples.
        self._waiting_empty_rows = self._empty_rows = 0
        # Lines of text between the rows, with their line numbers.
        self.line_markers: list[tuple[int, str]] = []

    def batches(self) -> Iterator[RowBatch]:
        with open_text(self._path, encoding=self._dialect.encoding) as file:
            rest = islice(file, self._columns.line, None)
            # The first batch is short, as the rows of an opening gap make it a slow one.
            count = len(self._dialect.preamble) - self._columns.line + _LINES_TO_COMPARE
            while lines := list(islice(rest, count)):
                self._latest_lines = (self._latest_lines + lines[-_LINES_TO_COMPARE:])[-_LINES_TO_COMPARE:]
                if self._needed == self._width and _is_cut_inside_a_number(self._latest_lines, self._dialect):
                    self._cut_line = self._lines_read + len(lines)
                if batch := self._plain_batch(lines) or self._checked_batch(lines, rest):
                    yield batch
                count = _BATCH_LINES

    def notes(self) -> list[str]:
        """Once all batches have been read."""
        notes = []
        if self._empty_rows:
            empty_rows = counted(self._empty_rows, "row")
            notes.append(f"With no time column, {empty_rows} of empty cells became missing samples.")
        if self._fault:
            notes.append(f"The last row is incomplete and was left out: {self._fault}.")
        return notes

    def _plain_batch(self, lines: list[str]) -> RowBatch | None:
        separator, decimal, text = self._dialect.separator, self._dialect.decimal, "".join(lines)
        is_unsettled = self._fault or self._waiting_empty_rows or self._lines_read < len(self._dialect.preamble)
        if is_unsettled or separator in (" ", decimal) or text[-1] not in "\r\n" or '"' in text:
            return None
        # The two columns past the last are empty, and stand for those that the table lacks.
        cells, counts = parse_rows(text.encode(), separator=separator, decimal=decimal, columns=self._width + 2)
        values = cells[:, _wanted_columns(self._columns)]
        if counts.min() < self._needed or counts.max() > self._width or np.isinf(values).any():
            return None

        def cell(row: int, column: int) -> str:
            return [*lines[row].rstrip("\r\n").split(separator), *[""] * (self._width + 2)][column].lstrip(" ")

        marked = np.flatnonzero((np.abs(cells[:, self._marker_at]) > 0) | np.isfinite(values[:, ONSET])).tolist()
        numbers = self._lines_read + 1 + np.arange(len(lines))
        self._lines_read, self._has_started = self._lines_read + len(lines), True
        marker_cells = {row: cell(row, self._marker_at) for row in marked}
        is_zero = cells[:, self._marker_at] == 0
        is_zero[[row for row, text in marker_cells.items() if _ZERO.fullmatch(text)]] = True
        return RowBatch(numbers, values, marker_cells, is_zero, ":" in cell(0, self._time_at))

    def _checked_batch(self, lines: list[str], rest: Iterator[str]) -> RowBatch | None:
        """A quoted cell may run on past these lines, into the `rest`."""
        reader, rows = csv.reader(chain(lines, rest), **self._dialect.csv_options), []
        line = self._lines_read + 1
        try:
            while reader.line_num < len(lines):
                line = self._lines_read + reader.line_num + 1
                cells = next(reader)
                if self._lines_read + reader.line_num > line and any(map(self._holds_a_row, cells)):
                    raise InionError(f"line {line}: a quote is left open, and takes in the rows after it. Close it.")
                rows += self._rows_from(cells, self._lines_read + reader.line_num)
        except csv.Error as error:
            raise InionError(f"line {line}: {error}. Is a quote left open?") from error
        self._lines_read += reader.line_num
        if not rows:
            return None
        values = row_numbers(rows, self._columns, self._dialect)
        marker_cells = {at: cells[self._marker_at] for at, (_, cells) in enumerate(rows)}
        is_zero = np.array([bool(_ZERO.fullmatch(cell.strip())) for cell in marker_cells.values()])
        return RowBatch(
            np.array([line for line, _ in rows]), values, marker_cells, is_zero, ":" in rows[0][1][self._time_at]
        )

    def _holds_a_row(self, cell: str) -> bool:
        """Whether a later line of a quoted cell has the numbers of a row."""
        return any(
            len(parts := line.split(self._dialect.separator)) >= self._needed
            and all(NUMBER.fullmatch(parts[at].strip(' "')) for at in self._columns.channels)
            for line in cell.splitlines()[1:]
        )

    def _rows_from(self, cells: list[str], line: int) -> list[NumberedRow]:
        """The rows of samples that this line gives, padded so that every column exists and the last cell is empty."""
        columns, needed, width = self._columns, self._needed, self._width
        if not any(cells):
            # With no time or index, an empty row of full width is all that is left of a missing sample.
            is_untimed = not columns.roles.keys() & {"time", "index"}
            self._waiting_empty_rows += is_untimed and self._has_started and len(cells) >= width
            return []
        text = self._text_of(cells)
        # Between the header and the first whole row lie units, titles, and the rows of an opening gap.
        is_above = line <= len(self._dialect.preamble)
        if is_above and (text is not None or not _is_sparse_row(cells, columns, self._dialect)):
            if text and re.search(r"marker|event|trigger|trial|stim", text, re.IGNORECASE):
                self.line_markers.append((line, text))
            return []
        if text is not None:
            self.line_markers += [(line, text)] if text else []
            return []
        if self._fault:
            raise InionError(f"{self._fault}.")
        if len(cells) < needed or (any(cells[width:]) and not _ends_in_unheaded_marker(cells, columns)):
            self._fault = wrong_width(line, len(cells), columns)
            return []
        if line == self._cut_line:
            self._fault = f"line {line}: its last number stops short"
            return []
        missing = [(line, [""] * (width + 2))] * self._waiting_empty_rows
        self._empty_rows += self._waiting_empty_rows
        self._has_started, self._waiting_empty_rows = True, 0
        return [*missing, (line, cells + [""] * (width + 2 - len(cells)))]

    def _text_of(self, cells: list[str]) -> str | None:
        """The text of a line that is a comment or a marker, and not a row."""
        if len(cells) >= self._needed and (not self._starts_with_number or cells[0][:2].lstrip("-")[:1].isdigit()):
            return None
        return line_marker(cells, self._needed if self._starts_with_number else 0)


def wrong_width(line: int, found: int, columns: Columns) -> str:
    """What is wrong with a row that has too few or too many cells."""
    source = f"the header is line {columns.line}" if columns.line else "as --channels has them"
    return f"line {line}: expected {len(columns.names)} columns, found {found} ({source})"


def _ends_in_unheaded_marker(cells: list[str], columns: Columns) -> bool:
    """Whether the one cell too many is a code or a word, and so not a sample that a stray separator pushed along."""
    at = len(columns.names)
    if columns.unheaded != at or any(cells[at + 1 :]):
        return False
    return bool(_CODE.fullmatch(cell := cells[at].strip()) or not NUMBER.fullmatch(cell))


def _is_sparse_row(cells: list[str], columns: Columns, dialect: Dialect) -> bool:
    """Whether this is a row of samples, though it has few numbers."""
    if not max(columns.channels) < len(cells) <= len(columns.names):
        return False
    try:
        values = row_numbers([(0, cells + [""] * len(columns.names))], columns, dialect)[0]
    except InionError:
        # A damaged row of samples, which must be refused and not skipped. A row of units has no number.
        return any(NUMBER.fullmatch(cell.strip()) for cell in cells)
    return bool(
        np.isfinite(values[TIME])
        if "time" in columns.roles
        else any(cells[at] for at in columns.channels) or np.isfinite(values[INDEX])
    )


def _is_cut_inside_a_number(lines: list[str], dialect: Dialect) -> bool:
    """Whether the last line has no line end, and its last cell is shorter than that of any row before it."""
    if lines[-1].endswith(("\r", "\n")):
        return False
    *before, last = [line.rstrip("\r\n").rpartition(dialect.separator)[2] for line in lines if line.strip()] or [""]
    return len(before) > 20 and len(last) < min(map(len, before))


def _wanted_columns(columns: Columns) -> list[int]:
    """Where each of a row's numbers is. One that the table lacks is taken from past its end."""
    return [*(columns.roles.get(role, -1) for role in _ROLES), *columns.channels, *columns.auxiliary]


def row_numbers(batch: list[NumberedRow], columns: Columns, dialect: Dialect) -> Floats:
    """For each row, the numbers at TIME to HARDWARE_MARKER, and from SIGNAL on those of its channels."""
    wanted = _wanted_columns(columns)
    pick = itemgetter(*wanted)
    text = "\n".join(["|".join(pick(cells)) for _, cells in batch]) + "\n"
    text = text.replace("\N{MINUS SIGN}", "-")
    values, counts = parse_rows(text.encode(), separator="|", decimal=dialect.decimal, columns=len(wanted))
    if len(values) != len(batch) or counts.max() > len(wanted):
        line = next(line for line, cells in batch if any(set(cells[at]) & set("|\r\n") for at in wanted))
        raise InionError(f"line {line}: a cell that should be a number holds text. Is a quote left open?")
    for row, column in np.argwhere(np.isinf(values)).tolist():
        (line, cells), at = batch[row], wanted[column]
        if is_missing(cells[at]):
            values[row, column] = np.nan
        elif column in (TIME, INDEX):
            values[row, column] = seconds(cells[at])
        elif column in (INVENTED, VALID):
            values[row, column] = cells[at].strip().lower() not in ("false", "no")
        elif at in columns.auxiliary:
            values[row, column] = np.nan
        elif column >= SIGNAL:
            why = _why_text(cells[at])
            raise InionError(f"line {line}: {cells[at][:40]!r} in column {columns.names[at]!r} is not a number.{why}")
    return values


def _why_text(cell: str) -> str:
    if site(cell):
        return " This looks like a long table, with a row for each channel and time. Give each channel a column."
    if re.fullmatch(r"[-+]?\d{1,3}(?:[,.'’\s]\d{3})+(?:[.,]\d+)?", cell.strip()):
        return " Save it without thousands separators."
    return ""
