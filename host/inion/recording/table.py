"""CSV with a header that names the channels, and optionally a time column and markers."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from inion.dsp import parse_rows
from inion.errors import InionError
from inion.recording.dialect import Dialect
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Gap, Marker, Recording
from inion.recording.origin import assumed_rate, convert_if_volts, identify
from inion.recording.sites import channel_names, is_other_signal, printable, site, uv_per_unit
from inion.recording.spans import Pile, gaps_between_rows, gaps_in
from inion.recording.spreadsheet import as_text, from_text

_TITLE = re.compile(r"(.*?)\s*(?:[(\[](.*)[)\]]|[_ /]([nuµμm]?v|ms|s|sec))?", re.IGNORECASE | re.DOTALL)
_ROLES = {
    "time": re.compile(r"t|times?|time ?stamps?|sec(?:ond)?s?|elapsed"),
    "marker": re.compile(r"(?:marker|event|annotation|label|note|comment)s?"),
    "onset": re.compile(r"marker_onset"),
    "duration": re.compile(r"marker_duration"),
    "index": re.compile(r"|#|n|id|index|row|unnamed.*|samples?.*|counter|packet.*|date"),
}
_SECONDS_PER_UNIT = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}
_BATCH_ROWS = 5000


@dataclass
class _Columns:
    """What each column of the header is for."""

    line: int
    names: list[str]
    units: list[str]
    roles: dict[str, int] = field(default_factory=dict)
    channels: list[int] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def find_header(dialect: Dialect) -> _Columns | None:
    """The line above the numbers that names the most sites, or else the last that is wide enough."""
    found = []
    for line, cells in enumerate(dialect.preamble, 1):
        if sum(bool(cell.strip()) for cell in cells) < max(1, dialect.width - 1) or "HEADER_DEF" in cells[0].upper():
            continue
        titles = [_TITLE.fullmatch(from_text(cell).strip().lstrip("#% ")) for cell in cells]
        columns = _Columns(line, [t[1] for t in titles if t], [t[2] or t[3] or "" for t in titles if t])
        below = [cell.strip(" ()[]") for cell in next(iter(dialect.preamble[line:]), [])]
        if any(map(uv_per_unit, below)):  # The units have a row of their own.
            columns.units = [
                unit or other for unit, other in zip(columns.units, chain(below, repeat("")), strict=False)
            ]
        others = []
        for at, name in enumerate(columns.names):
            role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name.lower())), None)
            if role is None:
                others.append(at)
            else:
                columns.roles.setdefault(role, at)
        sites = [at for at in others if site(columns.names[at])]
        columns.channels = sites or [at for at in others if not is_other_signal(columns.names[at])]
        columns.left_out = [printable(columns.names[at]) for at in others if at not in columns.channels]
        if columns.channels:
            found.append((len(sites), line, columns))
    return max(found, key=lambda entry: entry[:2])[2] if found else None


def read_table(path: Path, dialect: Dialect, columns: _Columns, rate_hz: float | None) -> Recording:
    channels = channel_names(columns.names[at] for at in columns.channels)
    scale = np.array([[_scale(columns, at)] for at in columns.channels])
    notes = [f"Columns that are not EEG were left out: {', '.join(columns.left_out)}."] if columns.left_out else []
    timing = [columns.roles.get(role, -1) for role in ("time", "onset", "duration")]
    marker_at = columns.roles.get("marker", -1)
    pile, times, lines, marked = Pile(len(channels)), [], [], []
    rows = _rows(path, dialect, columns, notes)
    while batch := list(islice(rows, _BATCH_ROWS)):
        values = _numbers(batch, [*timing, *columns.channels], dialect)
        if (text := np.argwhere(np.isinf(values[:, 3:]))).size:
            (line, cells), at = batch[text[0, 0]], columns.channels[text[0, 1]]
            raise InionError(f"line {line}: {cells[at][:40]!r} in column {columns.names[at]!r} is not a number.")
        # A row with a marker's onset and nothing else only lists that marker.
        is_sample = np.isfinite(values[:, 3:]).sum(axis=1) + ~np.isnan(values[:, 0]) > 0
        places = pile.length + np.cumsum(is_sample) - is_sample
        marked += [
            (int(places[at]), from_text(cells[marker_at]), *values[at, 1:3])
            for at, (_, cells) in enumerate(batch)
            if cells[marker_at].strip() not in ("", "0", "0.0") or np.isfinite(values[at, 1])
        ]
        pile.add(values[is_sample, 3:].T * scale)
        times.append(values[is_sample, 0])
        lines.append(np.array([line for line, _ in batch])[is_sample])
    if not pile.length:
        raise InionError("it has no whole row of samples.")

    missing = np.zeros(pile.length - 1, np.int64)
    if timing[0] >= 0:
        try:
            rate_hz, missing = _timing(np.concatenate(times), np.concatenate(lines), columns.units[timing[0]], rate_hz)
        except InionError as error:
            if rate_hz is None or error.reason == "too_large":
                raise
            notes.append(f"The time column was not usable, so the rows were taken as even, at {rate_hz:g} Hz.")
    elif rate_hz is None:
        rate_hz, note = assumed_rate(channels)
        notes.append(note)
    data_uv = pile.lay_out(gaps_between_rows(missing, 1))
    if not any(columns.units[at] for at in columns.channels):
        notes += convert_if_volts(data_uv)
    sample_of_row = np.append(0, np.cumsum(missing + 1))
    markers = tuple(
        Marker(
            float(onset_s if np.isfinite(onset_s) else sample_of_row[min(row, pile.length - 1)] / rate_hz),
            text,
            float(duration_s) if np.isfinite(duration_s) else 0.0,
        )
        for row, text, onset_s, duration_s in marked
    )
    gaps: tuple[Gap, ...] = gaps_in(data_uv)
    return identify(Recording(data_uv, channels, rate_hz, gaps, markers=markers, notes=tuple(notes)))


def _scale(columns: _Columns, at: int) -> float:
    scale = uv_per_unit(columns.units[at] or "uV")
    if scale is None:
        raise InionError(
            f"line {columns.line}: the unit {columns.units[at]!r} of column {columns.names[at]!r} is not V, mV, uV "
            "or nV. If it is µV, save the file as UTF-8 or write uV."
        )
    return scale


def _rows(path: Path, dialect: Dialect, columns: _Columns, notes: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, padded so that every column exists and the last cell is empty."""
    needed, width = max(columns.channels) + 1, len(columns.names)
    cut_row = _cut_inside_last_number(path, dialect) if needed == width else None
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        skipped = sum(1 for _ in islice(file, len(dialect.preamble)))
        reader = csv.reader(file, **dialect.csv_options)
        short = None
        try:
            for cells in reader:
                if not any(cells):
                    continue
                if short:
                    raise InionError(f"{short}.")
                line = skipped + reader.line_num
                if len(cells) < needed or any(cells[width:]):
                    short = f"line {line}: expected {width} columns, found {len(cells)}"
                elif cells == cut_row:
                    short = f"line {line}: its last number stops short"
                else:
                    yield line, cells + [""] * (width + 1 - len(cells))
        except csv.Error as error:
            raise InionError(f"line {skipped + reader.line_num}: {error}.") from error
    if short:
        notes.append(f"The last row is incomplete and was left out ({short}).")


def _cut_inside_last_number(path: Path, dialect: Dialect) -> list[str] | None:
    """The last row, if it has no line end and its last cell is shorter than that of any row near it."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 20_000))
        tail = file.read().decode("utf-8", errors="replace")
    *before, last = [row for row in csv.reader(tail.splitlines(), **dialect.csv_options) if row] or [[""]]
    shortest = min((len(row[-1]) for row in before[1:]), default=0)
    return last if len(before) > 20 and tail[-1] not in "\r\n" and len(last[-1]) < shortest else None


def _numbers(batch: list[tuple[int, list[str]]], wanted: list[int], dialect: Dialect) -> Floats:
    text = "".join("|".join([cells[at] for at in wanted]) + "\n" for _, cells in batch)
    values, counts = parse_rows(text.encode(), separator="|", decimal=dialect.decimal, columns=len(wanted))
    if len(values) != len(batch) or counts.max() > len(wanted):
        line = next(line for line, cells in batch if any(set(cells[at]) & set("|\r\n") for at in wanted))
        raise InionError(f"line {line}: a cell that should be a number holds text. Is a quote left open?")
    return values


def _timing(times: Floats, lines: np.ndarray, unit: str, rate_hz: float | None) -> tuple[float, np.ndarray]:
    """The rate, and the number of samples missing after each row."""
    advice = "Pass --rate-hz to take the rows as evenly spaced."
    if unit.lower() not in _SECONDS_PER_UNIT:
        raise InionError(f"the time column's unit {unit!r} is not s or ms. {advice}")
    if not np.isfinite(times).all():
        raise InionError(f"line {lines[np.isfinite(times).argmin()]}: the time is not seconds or HH:MM:SS. {advice}")
    steps = np.diff(times) * _SECONDS_PER_UNIT[unit.lower()]
    if not len(steps) or (usual := np.median(steps)) <= 0:
        raise InionError(f"its times do not advance from row to row. {advice}")
    if not unit and usual >= 0.5:
        raise InionError(f"its times step by {usual:g} and name no unit. Head the column time_ms. Or: {advice}")
    steps[steps < -43_200] += 86_400  # A clock passing midnight.
    single = steps[(steps > 0) & (steps < 1.5 * usual)]
    fitted_hz = 1 / single.mean()
    # Printed times are rounded: a whole rate is taken if it misplaces no sample by more than half a step.
    whole_hz = round(fitted_hz)
    rate_hz = rate_hz or float(whole_hz if abs(whole_hz - fitted_hz) * single.sum() < 0.5 else round(fitted_hz, 6))
    check_rate(rate_hz)
    samples = steps * rate_hz
    uneven = (samples < 0.5) | (np.abs(samples - np.rint(samples)) > 0.35)
    if uneven.any() or abs(rate_hz / fitted_hz - 1) > 0.05:
        raise InionError(f"line {lines[uneven.argmax() + 1]}: the times are not evenly spaced. {advice}")
    check_size(1, len(times), samples.sum() - len(samples))
    return float(rate_hz), np.rint(samples).astype(np.int64) - 1


def write_table(recording: Recording, path: Path) -> list[str]:
    """One row a sample, with empty cells in gaps. A marker is on its sample's row, or on the next free one."""
    length, rate_hz = recording.data_uv.shape[1], recording.rate_hz
    marker_rows: dict[int, list[object]] = {}
    row = -1
    for marker in sorted(recording.markers, key=lambda marker: marker.onset_s):
        row = max(row + 1, min(round(marker.onset_s * rate_hz), length))
        marker_rows[row] = [as_text(marker.text), float(marker.onset_s), float(marker.duration_s)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        titles = ["marker", "marker_onset_s", "marker_duration_s"] if marker_rows else []
        writer.writerow(["time_s", *map(as_text, recording.channels), *titles])
        for start in range(0, length, _BATCH_ROWS):
            block = recording.data_uv[:, start : start + _BATCH_ROWS].T
            cells = np.where(np.isnan(block), np.array(None), block).tolist()
            writer.writerows(
                [round(row / rate_hz, 9), *values, *marker_rows.pop(row, [None] * len(titles))]
                for row, values in enumerate(cells, start)
            )
        writer.writerows([None] * (1 + len(recording.channels)) + cells for cells in marker_rows.values())
    return []
