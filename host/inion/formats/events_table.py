"""A table of events, as in a BIDS events.tsv or as a person types it: onset, duration, text and further columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from inion.errors import InionError
from inion.formats.text.small_table import SmallTable, heading_key, is_missing, number, read_small_table
from inion.recording.events import Marker
from inion.recording.exchange.annotations import GAP, from_annotations, unplaced
from inion.recording.model import Recording
from inion.unused import Unused

_SECONDS_PER_UNIT = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3}
# By the key of each heading that the column may have, the seconds in its unit.
_ONSETS = {
    name + unit: seconds
    for name in ("onset", "onsettime", "start", "starttime", "time")
    for unit, seconds in _SECONDS_PER_UNIT.items()
}
_DURATIONS = {"duration" + unit: seconds for unit, seconds in _SECONDS_PER_UNIT.items()}
_ENDS = {name + unit: seconds for name in ("end", "endtime", "stoptime") for unit, seconds in _SECONDS_PER_UNIT.items()}
# The first three are those of MNE-BIDS, in its order.
_TEXTS = ("trialtype", "stimtype", "value", "text", "description", "marker", "event", "eventtype", "label", "condition")
# These name an event only where no column of words does.
_CODES = ("code", "eventcode", "trigger")
_UNNAMED = "event"


def with_events(recording: Recording, path: Path) -> Recording:
    """The recording with the table's events in place of its own markers. An empty table replaces nothing."""
    markers, unused = read_events(path)
    if not markers:
        unused.append(Unused("file", ("of events",), "it has no event"))
        return replace(recording, unused=(*recording.unused, *unused))
    samples = {round(marker.onset_s * recording.rate_hz) + near for marker in markers for near in (-1, 0, 1)}
    absent = [marker for marker in recording.markers if np.rint(marker.onset_s * recording.rate_hz) not in samples]
    unused += unplaced(absent, "of the signal file had no row in the table of events, which wins", in_doubt=False)
    # The samples may be the caller's own, and from_annotations writes over filler.
    has_filler = any(marker.text.startswith(GAP) for marker in markers) and not recording.gaps
    data_uv = recording.data_uv.copy() if has_filler else recording.data_uv
    markers.sort(key=lambda marker: marker.onset_s)
    return from_annotations(replace(recording, data_uv=data_uv, markers=markers, unused=(*recording.unused, *unused)))


def read_events(path: Path) -> tuple[list[Marker], list[Unused]]:
    """A marker for each row that has an onset and a text, and the rows that lack one."""
    table = read_small_table(path, lambda keys: not _ONSETS.keys().isdisjoint(keys))
    if table is None:
        raise InionError(f"{path} has no column headed onset. A table of events has onset, duration and trial_type.")
    onset_at, duration_at = table.column(*_ONSETS), table.column(*_DURATIONS)
    assert onset_at is not None
    end_at = table.column(*_ENDS) if duration_at is None else None
    time_columns = [at for at in (onset_at, duration_at, end_at) if at is not None]
    table = _with_units_row(table, time_columns)
    onsets_s = _seconds(table, onset_at, _ONSETS)
    durations_s = [None] * len(table.rows) if duration_at is None else _seconds(table, duration_at, _DURATIONS)
    if end_at is not None:
        times_s = zip(onsets_s, _seconds(table, end_at, _ENDS), strict=True)
        durations_s = [None if onset_s is None or end_s is None else end_s - onset_s for onset_s, end_s in times_s]
    text_at = _text_column(table)
    further = {
        at: heading or f"column_{at + 1}"
        for at, heading in enumerate(table.headings)
        if at not in time_columns and (at != text_at or heading_key(heading) not in _TEXTS)
    }

    markers, untimed, unnamed = [], [], []
    for row, onset_s, duration_s in zip(table.rows, onsets_s, durations_s, strict=True):
        text = _UNNAMED if text_at is None else row.cells[text_at]
        if onset_s is None:
            untimed.append(str(row.line))
        elif _is_empty(text):
            unnamed.append(str(row.line))
        elif duration_s is not None and duration_s < 0:
            raise InionError(f"{path} line {row.line}: the duration is below zero.")
        else:
            columns = {heading: _cell(row.cells[at]) for at, heading in further.items() if not _is_empty(row.cells[at])}
            markers.append(Marker(onset_s, text, duration_s or 0.0, columns))
    value_at = table.column("value")
    if value_at in further:
        markers = _told_apart(markers, further[value_at])
    unused = [
        Unused("row", tuple(lines), f"the table of events gives no {lacked} there", in_doubt=lacked == "onset")
        for lacked, lines in (("onset", untimed), ("trial_type", unnamed))
        if lines
    ]
    return markers, unused


def _with_units_row(table: SmallTable, time_columns: list[int]) -> SmallTable:
    """The table without a row of units under its header. A unit of time there goes into the column's heading."""
    cells = table.rows[0].cells if table.rows else ()
    if not cells or any(heading_key(cells[at]) not in _SECONDS_PER_UNIT or not cells[at] for at in time_columns):
        return table
    headings = list(table.headings)
    for at in time_columns:
        if heading_key(headings[at] + cells[at]) in _ONSETS | _DURATIONS | _ENDS:
            headings[at] += cells[at]
    return replace(table, headings=tuple(headings), rows=table.rows[1:])


def _is_empty(cell: str) -> bool:
    """Other spellings of a missing number, such as "none", may be a condition's name."""
    return cell.lower() in ("", "n/a", "#n/a")


def _cell(cell: str) -> str:
    """A number gets a decimal point, so that a table reads the same however it was saved."""
    return cell.replace(",", ".") if number(cell) is not None else cell


def _seconds(table: SmallTable, column: int, units: dict[str, float]) -> list[float | None]:
    unit_s = units[heading_key(table.headings[column])]
    return [None if value is None else value * unit_s for value in table.numbers(column)]


def _text_column(table: SmallTable) -> int | None:
    """The first of the usual columns that holds anything, or else the only column of words, or else the codes."""
    usual = (table.column(key) for key in _TEXTS)
    filled = [at for at in usual if at is not None and not all(_is_empty(row.cells[at]) for row in table.rows)]
    if filled:
        return filled[0]
    of_words = [at for at in range(len(table.headings)) if _has_words([row.cells[at] for row in table.rows])]
    return of_words[0] if len(of_words) == 1 else table.column(*_CODES)


def _has_words(cells: Sequence[str]) -> bool:
    return any(number(cell) is None and not is_missing(cell) for cell in cells)


def _told_apart(markers: list[Marker], value_heading: str) -> list[Marker]:
    """A trial type that has several values becomes type/value, as in MNE-BIDS."""
    values = defaultdict(set)
    for marker in markers:
        values[marker.text].add(marker.columns.get(value_heading))
    return [
        replace(marker, text=f"{marker.text}/{marker.columns.get(value_heading, 'na')}")
        if len(values[marker.text]) > 1
        else marker
        for marker in markers
    ]
