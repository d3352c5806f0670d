"""BrainVision's three files. MNE reads the samples. The markers are read here, since it drops the times of pauses."""

import filecmp
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from inion.errors import InionError
from inion.formats.mne_files import read_opened
from inion.formats.text.decoding import read_text
from inion.recording.events import Gap, Marker
from inion.recording.exchange.annotations import from_annotations
from inion.recording.layout import Layout
from inion.recording.limits import check_size
from inion.recording.model import Recording
from inion.unused import Unused

_NAMED_FILE = re.compile(r"^(DataFile|MarkerFile)[ \t]*=[ \t]*(.*?)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_MARKER = re.compile(r"^(Mk\d+)\s*=(.*)$", re.MULTILINE)
_FIELDS = re.compile(r"([^,]*),([^,]*),\s*(\d{1,15})\s*,\s*(\d{0,15})[^,]*(?:,[^,]*,\s*(\d{20}))?.*")
_NEW_SEGMENT = "New Segment"
# A longer pause is a break, as its gap would take more memory than it is worth.
_LONGEST_GAP_S = 3600


class _Entry(NamedTuple):
    """A line of the marker file."""

    kind: str
    description: str
    sample: int
    sample_count: int
    written_at: datetime | None


def read_brainvision(path: Path, layout: Layout) -> Recording:
    """A pause is a gap where the file gives its times, and otherwise a break."""
    header = read_text(path)
    files = _files(path, header)
    data_file, marker_file = files.get("datafile"), files.get("markerfile")
    if data_file is None or not data_file.is_file():
        raise InionError(f"its samples are in {(data_file or path.with_suffix('.eeg')).name}, which is not beside it.")
    with TemporaryDirectory() as folder:
        # MNE gets a header in UTF-8 that names the samples where they are, and no markers.
        plain = Path(folder, path.name).with_suffix(".vhdr")
        named = {"datafile": f"DataFile={data_file.absolute()}", "markerfile": f"MarkerFile={plain.stem}.vmrk"}
        header = _NAMED_FILE.sub(lambda line: named[line[1].lower()], header)
        plain.write_text(re.sub(r"(?im)^Codepage=.*$", "Codepage=UTF-8", header), encoding="utf-8")
        plain.with_suffix(".vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n", encoding="ascii")
        recording = read_opened(plain, layout, stored_unit="uV")
    recording = replace(recording, unused=(*recording.unused, *_passed_over(path, files.values())))
    if marker_file is None:
        return recording
    if not marker_file.is_file():
        why = "the header names this marker file, and it is missing"
        missing = Unused("file", (marker_file.suffix,), why, in_doubt=layout.events is None)
        return replace(recording, unused=(*recording.unused, missing))
    entries, unread = _entries(marker_file)
    # A table of events counts the stored samples, so with one a pause takes no time.
    pauses = _pauses(entries, recording) if layout.events is None else {}
    return _with_entries(replace(recording, unused=(*recording.unused, *unread)), entries, pauses)


def side_files(path: Path) -> list[Path]:
    try:
        return [*_files(path, read_text(path)).values(), path.with_suffix(".eeg"), path.with_suffix(".vmrk")]
    except InionError:  # Reading the recording will say why.
        return []


def _files(path: Path, header: str) -> dict[str, Path]:
    """The files that the header names or, after a renaming, those beside it under its own name."""
    files = {"markerfile": own} if (own := path.with_suffix(".vmrk")).is_file() else {}
    for key, name in _NAMED_FILE.findall(header):
        if name and "\0" not in name:
            named = path.parent / name.replace("$b", path.stem).replace("\\", "/")
            own = path.with_name(path.stem + named.suffix)
            files[key.lower()] = named if named.is_file() or not own.is_file() else own
    return files


def _passed_over(path: Path, named: Iterable[Path]) -> list[Unused]:
    """After files were renumbered, a header may name another recording's files while its own lie beside it."""
    pairs = ((file, path.with_name(path.stem + file.suffix)) for file in named)
    suffixes = tuple(own.suffix for file, own in pairs if own.is_file() and not filecmp.cmp(file, own, shallow=False))
    why = "the header names other files than those of its own name. Check which are this recording's"
    return [Unused("file", suffixes, why, in_doubt=True)] if suffixes else []


def _entries(path: Path) -> tuple[list[_Entry], list[Unused]]:
    entries, unread = [], []
    for name, line in _MARKER.findall(read_text(path)):
        if fields := _FIELDS.fullmatch(line):
            kind, description = (text.replace(r"\1", ",") for text in fields.group(1, 2))
            entries.append(_Entry(kind, description, int(fields[3]) - 1, int(fields[4] or 0), _date(fields[5])))
        else:
            unread.append(name)
    return entries, [Unused("marker", tuple(unread), "no position can be read", in_doubt=True)] if unread else []


def _date(digits: str | None) -> datetime | None:
    try:
        return datetime.strptime(digits or "", "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)
    except ValueError:  # An anonymised file has zeros.
        return None


def _pauses(entries: list[_Entry], recording: Recording) -> dict[int, int]:
    """By the stored sample that follows it, the samples that each pause took."""
    segments = [entry for entry in entries if entry.kind == _NEW_SEGMENT]
    channel_count, length = recording.data_uv.shape
    pauses = {}
    for before, after in pairwise(segments):
        if before.written_at and after.written_at and 0 <= before.sample < after.sample < length:
            elapsed = round((after.written_at - before.written_at).total_seconds() * recording.rate_hz)
            if 0 < (missing := elapsed - (after.sample - before.sample)) < _LONGEST_GAP_S * recording.rate_hz:
                pauses[after.sample] = missing
    try:
        check_size(channel_count, length, sum(pauses.values()))
    except InionError:
        return {}
    return dict(sorted(pauses.items()))


def _with_entries(recording: Recording, entries: list[_Entry], pauses: dict[int, int]) -> Recording:
    rate_hz, starts = recording.rate_hz, list(pauses)
    shifts = np.cumsum([0, *pauses.values()]).tolist()

    def moved(sample: int) -> int:
        return sample + shifts[np.searchsorted(starts, sample, side="right")]

    markers = [
        Marker(moved(entry.sample) / rate_hz, f"{entry.kind}/{entry.description}", entry.sample_count / rate_hz)
        for entry in sorted(entries, key=lambda entry: entry.sample)
        if not (entry.kind == _NEW_SEGMENT and entry.sample in pauses)
    ]
    if pauses:
        places = np.repeat(starts, list(pauses.values()))
        recording = replace(
            recording,
            data_uv=np.insert(recording.data_uv, places, np.nan, axis=1),
            flags=None,
            auxiliary=[each.holding(np.insert(each.values, places, np.nan)) for each in recording.auxiliary],
            gaps=[Gap(moved(start) - count, count, estimated=True) for start, count in pauses.items()],
        )
    own = [replace(marker, onset_s=moved(round(marker.onset_s * rate_hz)) / rate_hz) for marker in recording.markers]
    started_at = next((entry.written_at for entry in entries if entry.kind == _NEW_SEGMENT), None)
    return from_annotations(replace(recording, markers=markers + own, started_at=started_at))
