"""A recording as CSV."""

import csv
import io
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from inion.recording.exchange.annotations import break_annotations, to_marks
from inion.recording.model import Floats, Marker, Recording
from inion.recording.spreadsheet import as_text

_BATCH_VALUES = 2**16


def write_table(recording: Recording, path: Path) -> list[str]:
    """One row a sample, with empty cells in gaps. A marker is on its sample's row, or on the next free one."""
    rows_of_values = [*recording.data_uv, *(each.values for each in recording.auxiliary)]
    count, length = len(rows_of_values), recording.data_uv.shape[1]
    headings = [f"{as_text(name)}_uV" for name in recording.channels]
    headings += [f"{each.kind}:{each.name} ({each.unit})" for each in recording.auxiliary]
    marker_cells = _marker_cells(recording)
    titles = ["marker", "marker_onset_s", "marker_duration_s"] if marker_cells else []
    batch_rows = max(1, _BATCH_VALUES // count)
    with path.open("wb") as file:
        file.write(_line(["time_s", *headings, *titles]))
        for start in range(0, length, batch_rows):
            stop = min(start + batch_rows, length)
            block = np.column_stack(
                [_times_s(start, stop, recording.rate_hz), *(row[start:stop] for row in rows_of_values)]
            )
            rows, no_marker = _number_rows(block), b"," * len(titles) + b"\r\n"
            written = 0
            while marker_cells and marker_cells[-1][0] < stop:
                row, cells = marker_cells.pop()
                file.write(no_marker.join(rows[written : row - start + 1]) + b"," + _line(cells))
                written = row - start + 1
            file.write(no_marker.join([*rows[written:], b""]))
        for _, cells in reversed(marker_cells):
            file.write(_line([None] * (1 + count) + cells))
    return []


def _marker_cells(recording: Recording) -> list[tuple[int, list[object]]]:
    """Each marker's row and cells, the last first. Breaks and what was assumed are markers too."""
    found, row = [], -1
    marks = [Marker(0.0, mark) for mark in to_marks(recording.assumed)]
    for marker in sorted(
        [*recording.markers, *marks, *break_annotations(recording)], key=lambda marker: marker.onset_s
    ):
        row = max(row + 1, min(round(marker.onset_s * recording.rate_hz), recording.data_uv.shape[1]))
        found.append((row, [as_text(marker.text), float(marker.onset_s), float(marker.duration_s)]))
    return found[::-1]


def _line(cells: list[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()


def _times_s(start: int, stop: int, rate_hz: float) -> Floats:
    """To the nanosecond, as `round` gives them. NumPy's own rounding can differ from it near a tie."""
    exact_s = np.arange(start, stop) / rate_hz
    times_s, ticks = exact_s.round(9), exact_s * 1e9
    near_tie = np.abs(ticks - np.floor(ticks) - 0.5) <= np.spacing(ticks)
    times_s[near_tie] = [round(time_s, 9) for time_s in exact_s[near_tie].tolist()]
    return times_s


def _number_rows(block: Floats) -> list[bytes]:
    """Each row's numbers as `repr` spells them, with commas between. A missing value is an empty cell."""
    # A JSON encoder prints the same shortest digits many times faster, but has its own way with exponents.
    text = to_json(block.tolist(), inf_nan_mode="null")
    if np.isnan(block).any():
        text = text.replace(b"null", b"")
    rows = text[2:-2].split(b"],[")
    sizes = np.abs(block)
    for row in np.flatnonzero((((sizes < 1e-4) & (sizes > 0)) | (sizes >= 1e15)).any(axis=1)).tolist():
        rows[row] = ",".join("" if value != value else repr(value) for value in block[row].tolist()).encode()
    return rows
