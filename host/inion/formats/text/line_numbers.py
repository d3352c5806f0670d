"""The line of a file that each row of samples came from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class LineNumbers:
    """Rows mostly stand on consecutive lines, so only the first of each such run is kept."""

    def __init__(self) -> None:
        self.row_count = 0
        self._first_rows: list[NDArray[np.intp]] = []
        self._first_lines: list[NDArray[np.integer]] = []

    def add(self, lines: NDArray[np.integer]) -> None:
        """The rising lines of the next rows."""
        firsts = np.flatnonzero(np.diff(lines, prepend=-1) != 1)
        self._first_rows.append(self.row_count + firsts)
        self._first_lines.append(lines[firsts])
        self.row_count += len(lines)

    def line_of(self, row: int) -> int:
        rows, lines = np.concatenate(self._first_rows), np.concatenate(self._first_lines)
        run = np.searchsorted(rows, row, "right") - 1
        return int(lines[run] + row - rows[run])

    def rows_above(self, lines: Sequence[int]) -> NDArray[np.intp]:
        """How many rows stand above each of these lines."""
        rows, first_lines = np.concatenate([*self._first_rows, [self.row_count]]), np.concatenate(self._first_lines)
        wanted = np.array(lines, np.intp)
        run = np.maximum(np.searchsorted(first_lines, wanted, "right") - 1, 0)
        return np.clip(rows[run] + wanted - first_lines[run], 0, rows[run + 1])
