"""Small tables that people type or save from a spreadsheet: of events, of channels, of participants."""

import csv
import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

from inion.errors import InionError
from inion.formats.text.decoding import read_text
from inion.recording.spreadsheet import from_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
# How R, pandas, BIDS and spreadsheets write a missing value.
_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
_SEPARATORS = "\t,;|"
_MOST_ROWS_ABOVE = 30
_MOST_ROWS = 1_000_000
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
# Thousands separators leave no doubt where the other mark follows them, as in 1,234.5, 1.234,5 or 1 234,5.
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. '’])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")


@dataclass(frozen=True)
class Row:
    """A row's line in the file, counted from 1, and its trimmed cells. In a table it has one for each heading."""

    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class SmallTable:
    """The headings as they were typed, and the rows under them that are not empty."""

    path: Path
    headings: tuple[str, ...]
    rows: tuple[Row, ...]

    def column(self, *keys: str) -> int | None:
        """The place of the column that has the first of these keys. See `heading_key`."""
        own = [heading_key(heading) for heading in self.headings]
        return next((own.index(key) for key in keys if key in own), None)

    def numbers(self, column: int) -> list[float | None]:
        """A column's number in each row, or None for a missing one. Anything else is refused with its line."""
        cells = [row.cells[column] for row in self.rows]
        has_points = any("." in cell for cell in cells)
        for row, cell in zip(self.rows, cells, strict=True):
            where = f"{self.path} line {row.line}: {cell[:40]!r} in the column {self.headings[column]!r}"
            if number(cell) is None and not is_missing(cell):
                raise InionError(f"{where} is not a number. Write it with no unit and no thousands separator.")
            if has_points and re.search(r"^[^.]*,\d{3}$", cell):
                raise InionError(f"{where} has a comma, and others have a point. Use no thousands separator.")
        return [number(cell) for cell in cells]


def heading_key(heading: str) -> str:
    """A heading's letters and digits in lower case, so that "Trial type" and "trial_type" are both "trialtype"."""
    return "".join(filter(str.isalnum, normalize("NFKC", heading).casefold()))


def plain_text(cell: str) -> str:
    """A cell without its padding, and with ordinary spaces for those that only look so."""
    return cell.replace("\N{NO-BREAK SPACE}", " ").strip().strip("\0")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def number(cell: str) -> float | None:
    """The finite number in a cell, with a decimal point or a decimal comma. None for anything else."""
    cell = normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if not _NUMBER.fullmatch(cell):
        return None
    value = float(cell.replace(",", "."))
    return value if math.isfinite(value) else None


def read_small_table(path: Path, is_header: Callable[[Sequence[str]], bool]) -> SmallTable | None:
    """The table in a CSV, TSV, TXT or .xlsx file. None if no row near its top is the header that is sought.

    `is_header` gets a row's cells, each as its `heading_key`. Titles above the header are skipped.
    """
    if path.suffix.lower() == ".xlsx":
        found = _headers(_sheets(path), is_header)
    else:
        text = read_text(path)
        found = _headers((_split(path, text, separator) for separator in _SEPARATORS), is_header)
        # Headings may have spaces in them, so spaces separate only where nothing else does.
        found = found or _headers([_split(path, text, " ")], is_header)
    if not found:
        return None
    header, rest = max(found, key=lambda reading: sum(map(bool, reading[0].cells)))
    return _table(path, header, rest)


def _headers(
    readings: Iterable[Iterator[Row]], is_header: Callable[[Sequence[str]], bool]
) -> list[tuple[Row, Iterator[Row]]]:
    """Of each reading of the file that has such a header: the fullest one near its top, and the rows after that."""
    found = []
    for rows in readings:
        filled = (row for row in rows if any(row.cells))
        top = list(islice(filled, _MOST_ROWS_ABOVE))
        if headers := [row for row in top if is_header([heading_key(cell) for cell in row.cells])]:
            header = max(headers, key=lambda row: sum(map(bool, row.cells)))
            found.append((header, chain(top[top.index(header) + 1 :], filled)))
    return found


def _table(path: Path, header: Row, rows: Iterable[Row]) -> SmallTable:
    width, fitted = len(header.cells), []
    for row in rows:
        if any(row.cells[width:]):
            raise InionError(
                f"{path} line {row.line}: it has {len(row.cells)} cells, and the header in line {header.line} has "
                f"{width}. Put a cell that holds the separator in quotes."
            )
        if any(swallows_rows(cell, width) for cell in row.cells):
            raise InionError(f"{path} line {row.line}: a quote is left open, and takes in the rows after it.")
        if len(fitted) == _MOST_ROWS:
            raise InionError(f"{path}: it is over the limit of {_MOST_ROWS:,} rows.", "too_large")
        if row.cells[:width] != header.cells:  # Tables that were pasted together repeat their header.
            fitted.append(Row(row.line, (row.cells + ("",) * width)[:width]))
    return SmallTable(path, header.cells, tuple(fitted))


def swallows_rows(cell: str, width: int) -> bool:
    """Whether a quoted cell goes on over a line that has the separators of a whole row, and so is no line of a note."""
    if "\n" not in cell and "\r" not in cell:
        return False
    later_lines = re.split(r"[\r\n]+", cell)[1:]
    # Prose has a space after its commas.
    counts = (len(re.findall(r"[\t|]|[,;](?! [^\W\d])", line)) for line in later_lines)
    return any(count >= max(1, width - 1) for count in counts)


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, tuple(from_text(plain_text(cell)) for cell in cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InionError(f"{path} line {line}: {error}. Is a quote left open?") from error


def _sheets(path: Path) -> list[Iterator[Row]]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            return [iter(list(_sheet_rows(sheet.values))) for sheet in sheets]
    except Exception as error:  # It raises whatever its parsing meets.
        raise InionError(f"{path}: it cannot be read as an Excel workbook ({error}).") from error


def _sheet_rows(values: Iterable[Sequence[object]]) -> Iterator[Row]:
    for line, cells in enumerate(islice(values, _MOST_ROWS + _MOST_ROWS_ABOVE), 1):
        yield Row(line, tuple("" if cell is None else plain_text(str(cell)) for cell in cells))
