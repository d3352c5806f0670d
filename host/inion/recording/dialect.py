"""How a text table is written: its separator, its decimal mark, and where its numbers start."""

import codecs
import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inion.dsp import parse_rows
from inion.errors import InionError

_HEAD_BYTES = 1 << 16
# In order of preference, for a file that reads equally well in two ways.
_CANDIDATES = [(separator, decimal) for separator in ",;\t| " for decimal in ".," if separator != decimal]


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    # The lines above the first row of numbers, split into cells.
    preamble: list[list[str]]
    # The usual number of fields in a row of numbers.
    width: int

    @property
    def csv_options(self) -> dict:
        return {"delimiter": self.separator, "skipinitialspace": True}


def sniff(path: Path) -> Dialect:
    """The reading of the file's first lines that finds the most numbers."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    if b"\0" in head:
        raise InionError("it is not UTF-8 text. If it was saved as UTF-16 or as a workbook, save it as CSV UTF-8.")
    tables = {pair: parse_rows(head, separator=pair[0], decimal=pair[1], columns=64) for pair in _CANDIDATES}
    separator, decimal = max(tables, key=lambda pair: np.isfinite(tables[pair][0]).sum())
    values, counts = tables[separator, decimal]
    numbers = np.isfinite(values).sum(axis=1)
    if not numbers.any():
        raise InionError("it has no rows of numbers, so it is not a recording.")
    usual_numbers = np.bincount(numbers[numbers > 0]).argmax()
    # A title may hold a number, but not as many as a row does.
    is_row = numbers > usual_numbers / 2
    first = int(is_row.argmax())
    # A table may open inside a gap, where a row holds its time and nothing else.
    while first and numbers[first - 1] and not np.isinf(values[first - 1]).any():
        first -= 1
    lines = [line.decode("utf-8", errors="replace") for line in head.splitlines()[:first]]
    preamble = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
    return Dialect(separator, decimal, preamble, int(np.bincount(counts[is_row]).argmax()))
