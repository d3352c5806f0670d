"""Tables as lists of rows, and as CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from inion.recording.spreadsheet import as_text

Rows = list[dict[str, Any]]


def with_interval_columns(row: dict[str, Any]) -> dict[str, Any]:
    """A table has one number a cell, so `interval_95` becomes two columns."""
    low, high = row["interval_95"] or (None, None)
    return {name: value for name, value in row.items() if name != "interval_95"} | {"low_95": low, "high_95": high}


def with_event_columns(row: dict[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """A trial's row, followed by the columns of its event. One whose name is taken gets `event_` before it."""
    return row | {f"event_{name}" if name in row else name: value for name, value in columns.items()}


def scored_trial_rows(trials: Iterable[BaseModel]) -> Rows:
    """Of a decoder's trials, which have `scores` by candidate and the `columns` of their events."""
    rows = []
    for trial in trials:
        row = trial.model_dump()
        scores, columns = row.pop("scores") or {}, row.pop("columns")
        rows.append(with_event_columns(row | {f"score[{name}]": score for name, score in scores.items()}, columns))
    return rows


def write_rows(path: Path, rows: Rows, columns: Iterable[str] = ()) -> None:
    """`columns` come first, and then every other that some row has."""
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(map(as_text, names))
        for row in rows:
            cells = map(row.get, names)
            table.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in cells])
