"""Recordings added to a BIDS data set, as BDF+ with their sidecar files."""

import filecmp
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from inion import __version__
from inion.errors import InionError
from inion.formats.about import About
from inion.formats.bids.read import OWN_FIELDS, OWN_KEY
from inion.formats.edf.write import ascii_unit, at_writable_rate, edf_labels, write_bdf
from inion.formats.registry import FORMATS
from inion.formats.text.decoding import read_text
from inion.formats.text.small_table import number
from inion.output import refuse_existing, replacing, scratch_in
from inion.recording.auxiliary import KINDS
from inion.recording.exchange.annotations import to_annotations
from inion.recording.exchange.losses import MARKER_COLUMNS, loss_notes
from inion.recording.model import Recording
from inion.recording.montage import POSITIONS
from inion.recording.names import RecordingName, parse_name
from inion.recording.sites import printable
from inion.recording.spreadsheet import as_text

_README = """EEG recordings exported by Inion.

Samples that were never received are written as zeros, and are listed in each events file as BAD_ACQ_SKIP.
Electrode positions are those of the 10-10 system on a sphere, and were not measured.
EEG is not anonymous: share these files only with the participants' consent.
"""
KEEPS = (*FORMATS[".bdf"].keeps, *OWN_FIELDS, MARKER_COLUMNS, "bad_channels", "mains_hz")
_EVENT_COLUMNS = ("onset", "duration", "trial_type")
_NEEDED_FILES = ("eeg.bdf", "eeg.json", "channels.tsv")
_OWN_FILES = (*_NEEDED_FILES, "events.tsv")
_DATA_FILE = re.compile(r"_eeg\.(?!json$)\w+$", re.IGNORECASE)
# An adult's, and the one that MNE assumes.
_HEAD_RADIUS_M = 0.095
_COORDINATES = {
    "EEGCoordinateSystem": "CapTrak",
    "EEGCoordinateUnits": "m",
    "EEGCoordinateSystemDescription": "The 10-10 system's sites on a sphere, computed by Inion and not measured.",
    "AnatomicalLandmarkCoordinates": {
        "NAS": [0, _HEAD_RADIUS_M, 0],
        "LPA": [-_HEAD_RADIUS_M, 0, 0],
        "RPA": [_HEAD_RADIUS_M, 0, 0],
    },
    "AnatomicalLandmarkCoordinateSystem": "CapTrak",
    "AnatomicalLandmarkCoordinateUnits": "m",
}


def bids_name(subject: str | None, session: str | None, task: str | None, run: int | None) -> RecordingName:
    """A name from labels as users type them, with or without `sub-`, `ses-` and `task-`."""
    labels = zip((subject, session, task), ("sub-", "ses-", "task-"), strict=True)
    subject, session, task = (label and label.removeprefix(prefix) for label, prefix in labels)
    return RecordingName(subject, session, task, run)


def _folder(root: Path, name: RecordingName) -> Path:
    return root / f"sub-{name.subject}" / (f"ses-{name.session}" if name.session else "") / "eeg"


def names_in(root: Path) -> set[RecordingName]:
    """The EEG recordings that the data set has."""
    return {parse_name(path.name) for path in root.glob("sub-*/**/eeg/sub-*") if _DATA_FILE.search(path.name)}


def already_holds(root: Path, name: RecordingName, recording: Recording) -> bool:
    """Whether the data set has this very recording under this name: the same samples and markers, byte for byte."""
    data_file = _folder(root, name) / f"{name.stem}_eeg.bdf"
    if not all(data_file.with_name(f"{name.stem}_{ending}").is_file() for ending in _NEEDED_FILES):
        return False
    with scratch_in(data_file.parent, ".bdf") as scratch:
        write_bdf(recording.with_delay_applied(), scratch)
        return filecmp.cmp(scratch, data_file, shallow=False)


def check_room(root: Path, names: Sequence[RecordingName], overwrite: bool) -> None:
    """Refuse, before anything is written, if these recordings would harm the data set or make it invalid."""
    if not (root / "dataset_description.json").exists() and any(root.glob("[!.]*")):
        raise InionError(f"{root} holds other files and is not a BIDS data set. Choose a new folder.", "exists")
    by_subject: dict[str, list[RecordingName]] = {}
    for name in names:
        present = [path for path in root.glob(f"sub-{name.subject}/**/eeg/sub-*") if _DATA_FILE.search(path.name)]
        own = [_folder(root, name) / f"{name.stem}_{ending}" for ending in _OWN_FILES]
        for path in present:
            # Even --overwrite replaces only what Inion could have written: these sidecars describe that other file.
            if parse_name(path.name) == name and path not in own:
                advice = "Choose another --task, --session or --run, or remove that recording."
                raise InionError(f"{path} already holds {name.stem}. {advice}", "exists")
        for path in own:
            refuse_existing(path, overwrite)
        planned = by_subject.setdefault(str(name.subject).casefold(), [])
        for other in (*planned, *(parse_name(path.name) for path in present)):
            _check_beside(name, other)
        planned.append(name)


def _check_beside(name: RecordingName, other: RecordingName) -> None:
    if name != other and name.stem.casefold() == other.stem.casefold():
        raise InionError(f"{name.stem} and {other.stem} differ only in letter case, which BIDS does not allow.")
    if (name.session is None) != (other.session is None):
        raise InionError(f"{name.stem} cannot go beside {other.stem}: give both a session, or neither. See --session.")
    # The sidecars of a recording with no run would apply to every run of its task.
    if (name.run is None) != (other.run is None) and replace(name, run=None) == replace(other, run=None):
        raise InionError(f"{name.stem} cannot go beside {other.stem}: give both a run, or neither. See --run.")


def add_recording(
    recording: Recording, root: Path, name: RecordingName, mains_hz: int | None, faults: Mapping[str, str] | None
) -> list[str]:
    """Write a recording for which `check_room` has passed, under a claim on `root`. Returns notes.

    `faults` says why each bad channel is bad, and is None if the channels were not assessed.
    """
    folder = _folder(root, name)
    recording.require_exportable()
    recording, notes = at_writable_rate(recording.with_delay_applied())
    notes += loss_notes(recording, KEEPS)
    labels = [as_text(label) for label in edf_labels([*recording.channels, *(one.name for one in recording.auxiliary)])]
    description = root / "dataset_description.json"
    if not description.exists():
        generated_by = [{"Name": "Inion", "Version": __version__}]
        _json(description, {"Name": "Inion recordings", "BIDSVersion": "1.10.0", "GeneratedBy": generated_by})
        (root / "README").write_text(_README, encoding="utf-8", newline="\n")
    with replacing(folder / f"{name.stem}_eeg.bdf") as scratch:
        notes += write_bdf(recording, scratch)
    _json(folder / f"{name.stem}_eeg.json", _sidecar(recording, name, mains_hz))
    _write_channels(folder / f"{name.stem}_channels.tsv", recording, labels, faults)
    _write_events(folder / f"{name.stem}_events.tsv", recording)
    notes += _list_electrodes(folder, name, labels[: len(recording.channels)])
    _add_rows(root / "participants.tsv", ["participant_id"], [[f"sub-{name.subject}"]])
    return notes


def remove_recording(root: Path, name: RecordingName) -> None:
    """Remove what `add_recording` wrote, with the session's and the subject's own entries if it was their last."""
    folder = _folder(root, name)
    for ending in _OWN_FILES:
        (folder / f"{name.stem}_{ending}").unlink(missing_ok=True)
    stem = RecordingName(name.subject, name.session).stem
    of_session = {folder / f"{stem}_coordsystem.json", folder / f"{stem}_electrodes.tsv"}
    if set(folder.glob("*")) <= of_session:
        for path in of_session:
            path.unlink(missing_ok=True)
    subject_folder = root / f"sub-{name.subject}"
    for emptied in (folder, folder.parent, subject_folder):
        with suppress(OSError):
            emptied.rmdir()
    if not subject_folder.exists() and (table := root / "participants.tsv").exists():
        header, *rows = _rows(table) or [["participant_id"]]
        _tsv(table, header, [row for row in rows if row[0] != subject_folder.name])


def _sidecar(recording: Recording, name: RecordingName, mains_hz: int | None) -> dict[str, object]:
    counts = Counter(KINDS[each.kind].in_bids for each in recording.auxiliary)
    return {
        "TaskName": name.task,
        "SamplingFrequency": recording.rate_hz,
        "PowerLineFrequency": mains_hz or recording.mains_hz or "n/a",
        "EEGReference": "n/a",
        "SoftwareFilters": "n/a",
        "EEGChannelCount": len(recording.channels),
        **{f"{kind}ChannelCount": counts[kind] for kind in ("EOG", "ECG", "EMG", "MISC") if counts[kind]},
        "RecordingType": "discontinuous" if len(recording.segments) > 1 else "continuous",
        "RecordingDuration": math.ceil(recording.duration_s),
        OWN_KEY: About.of(recording).model_dump(mode="json", include=set(OWN_FIELDS), exclude_defaults=True),
    }


def _write_channels(path: Path, recording: Recording, labels: list[str], faults: Mapping[str, str] | None) -> None:
    reasons = dict.fromkeys(recording.bad_channels, "marked as bad in the source file") | dict(faults or {})
    signals = [(name, "EEG", "uV", "n/a" if faults is None else "good") for name in recording.channels]
    signals += [
        (one.name, KINDS[one.kind].in_bids, ascii_unit(one.unit) or "n/a", "n/a") for one in recording.auxiliary
    ]
    header = ["name", "type", "units", "status", "status_description"]
    rows: list[list[object]] = [
        [label, kind, as_text(unit), "bad" if name in reasons else status, reasons.get(name, "n/a")]
        for label, (name, kind, unit, status) in zip(labels, signals, strict=True)
    ]
    cutoffs_hz = {"low_cutoff": recording.high_pass_hz, "high_cutoff": recording.low_pass_hz}
    for heading, cutoff_hz in cutoffs_hz.items():
        if cutoff_hz:
            header.append(heading)
            rows = [[*row, cutoff_hz if row[1] == "EEG" else "n/a"] for row in rows]
    _tsv(path, header, rows)


def _write_events(path: Path, recording: Recording) -> None:
    events = sorted(to_annotations(recording), key=lambda event: event.onset_s)
    if not events:
        path.unlink(missing_ok=True)
        return
    columns = list(dict.fromkeys(column for event in events for column in event.columns))
    headings = [_cell(f"marker_{column}" if column in _EVENT_COLUMNS else column) for column in columns]
    rows = (
        [event.onset_s, event.duration_s, _cell(event.text), *(_cell(event.columns.get(name, "")) for name in columns)]
        for event in events
    )
    _tsv(path, [*_EVENT_COLUMNS, *headings], rows)


def _cell(text: str) -> str:
    return text if number(text) is not None and text == text.strip() else as_text(printable(text)) or "n/a"


def _list_electrodes(folder: Path, name: RecordingName, labels: Sequence[str]) -> list[str]:
    """One table serves every recording of a session, so it is left alone where the session has others' files."""
    if not any(label in POSITIONS for label in labels):
        return []
    stem = RecordingName(name.subject, name.session).stem
    system, content = folder / f"{stem}_coordsystem.json", _json_text(_COORDINATES).encode()
    if not (system.exists() and system.read_bytes() == content):
        others = [path for path in folder.glob("sub-*") if _DATA_FILE.search(path.name) and path.suffix != ".bdf"]
        if others or any(folder.glob("*_electrodes.tsv")) or any(folder.glob("*_coordsystem.json")):
            return ["This session has another program's files, so no electrode positions were added to it."]
        _json(system, _COORDINATES)
    rows = [
        [label, *(f"{_HEAD_RADIUS_M * along:z.5f}" for along in POSITIONS[label])] if label in POSITIONS else [label]
        for label in labels
    ]
    _add_rows(folder / f"{stem}_electrodes.tsv", ["name", "x", "y", "z"], rows)
    return []


def _json_text(content: Mapping[str, object]) -> str:
    return json.dumps(content, indent=2) + "\n"


def _json(path: Path, content: Mapping[str, object]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(_json_text(content), encoding="utf-8", newline="\n")


def _tsv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    # BIDS readers take quotes literally, and no cell holds a tab.
    text = "".join("\t".join(map(str, row)) + "\n" for row in (header, *rows))
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(errors="surrogateescape"))


def _rows(path: Path) -> list[list[str]]:
    """Every cell as it is written, so that the table can be written back unchanged."""
    return [line.split("\t") for line in read_text(path).split("\n") if line] if path.exists() else []


def _add_rows(path: Path, new_header: list[str], new_rows: list[list[str]]) -> None:
    """Add the rows whose first cell the table lacks. Its own rows and columns stay as they are."""
    header, *rows = _rows(path) or [new_header]
    listed = {row[0] for row in rows}
    if added := [row + ["n/a"] * (len(header) - len(row)) for row in new_rows if row[0] not in listed]:
        _tsv(path, header, rows + added)
