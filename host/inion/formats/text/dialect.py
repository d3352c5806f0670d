"""How a text table is written: its separator, its decimal mark, and where its numbers start."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inion.dsp import parse_rows
from inion.errors import InionError
from inion.formats.text.decoding import open_text
from inion.recording.model import Floats

_HEAD_BYTES = 1 << 16
# In order of preference, for a file that reads equally well in two ways.
_CANDIDATES = [(separator, decimal) for separator in ",;\t| " for decimal in ".," if separator != decimal]
# A spreadsheet that has a decimal comma, and separates by commas too, puts such numbers in quotes.
_QUOTED_DECIMAL = re.compile(rb'"([-+]?[\d:]+),(\d+(?:[eE][-+]?\d+)?)"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    # The lines above the first row of numbers, split into cells.
    preamble: list[list[str]]
    # The usual number of fields in a row of numbers.
    width: int
    # The second field of the first such rows, which tells NeuraDock text from other tables.
    second_column: Floats
    # How many such rows the file has, if the rest are as long as the first.
    expected_rows: int
    encoding: str

    @property
    def csv_options(self) -> dict:
        return {"delimiter": self.separator, "skipinitialspace": True}


def parse(text: bytes | memoryview, separator: str, decimal: str, columns: int) -> tuple[Floats, NDArray[np.int32]]:
    if separator == decimal:
        text, decimal = _QUOTED_DECIMAL.sub(rb"\1.\2", text), "."
    return parse_rows(text, separator=separator, decimal=decimal, columns=columns)


def sniff(path: Path) -> Dialect:
    """The reading of the file's first lines that finds the most numbers."""
    with open_text(path) as file:
        head = file.read(_HEAD_BYTES).replace("\N{MINUS SIGN}", "-").encode()
        encoding = file.encoding
    # A fixed-width export may pad a text with a zero, and binary data is full of them.
    if head.count(b"\0") > len(head) / 20:
        raise InionError("it is not text. If it is a workbook, save it as CSV UTF-8.")
    candidates = [*_CANDIDATES, (",", ",")] if b',"' in head else _CANDIDATES
    tables = {pair: parse(head, *pair, columns=64) for pair in candidates}

    def score(pair: tuple[str, str]) -> tuple[float, int]:
        cells = tables[pair][0]
        # Splitting at spaces also finds the numbers inside another separator's cells, such as the clock after a date.
        number_count = np.isfinite(cells).sum() / (3 if pair[0] == " " else 1)
        # `1,5;2,5` has two numbers either way, but splitting it at commas leaves a cell that is none.
        return number_count, -int(np.isinf(cells[np.isfinite(cells).any(axis=1)]).sum())

    separator, decimal = max(tables, key=score)
    values, counts = tables[separator, decimal]
    numbers = np.isfinite(values).sum(axis=1)
    if not numbers.any():
        raise InionError("it has no rows of numbers, so it is not a recording.")
    usual_numbers = np.bincount(numbers[numbers > 0]).argmax()
    # A title may hold a number, but not as many as a row does.
    is_row = numbers > usual_numbers / 2
    first = int(is_row.argmax())
    lines = [line.decode() for line in head.splitlines()[:first]]
    preamble = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
    width = int(np.bincount(counts[is_row]).argmax())
    expected_rows = int(is_row.sum()) * path.stat().st_size // len(head)
    return Dialect(separator, decimal, preamble, width, values[is_row, 1], expected_rows, encoding)
