"""A recording, or a study's folder, exported to a BIDS data set. A second export of a folder brings it up to date."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from inion.errors import InionError
from inion.formats.bids.write import add_recording, already_holds, check_room, names_in, remove_recording
from inion.formats.inion.writer import is_being_recorded
from inion.formats.registry import read
from inion.formats.study_reading import study_readings
from inion.output import claim_folder, replacing
from inion.plural import listed
from inion.recording.model import Recording
from inion.recording.names import RecordingName, parse_name

DEFAULT_SUBJECT, DEFAULT_TASK = "01", "rest"
_MOST_NAMED = 5
# BIDS tools skip a hidden file.
_SOURCES_FILE = ".sources.json"
_BEING_RECORDED = "it is still being recorded. Export again once it has stopped"

NamedFiles = dict[RecordingName, Path]
# It hears of each recording once that is written, with the notes of its export.
OnWritten = Callable[[RecordingName, Recording, list[str]], None]


@dataclass
class BidsExport:
    """What an export did, by the recordings' names in the data set. `skipped` and `failed` say why."""

    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Sources(BaseModel):
    """By each exported recording's name, the size and the SHA-256 of the file that it came from."""

    version: int = 1
    files: dict[str, tuple[int, str]] = {}


def export_file(
    path: Path, root: Path, name: RecordingName, mains_hz: int | None, overwrite: bool, reading: Mapping[str, Any]
) -> tuple[Recording, list[str]]:
    """Add one recording under this name. Returns it, and notes."""
    if is_being_recorded(path):
        raise InionError(f"{path} was skipped: {_BEING_RECORDED}.", "recording")
    with claim_folder(root):
        check_room(root, [name], overwrite)
        return _add(path, root, name, mains_hz, reading)


def export_folder(
    folder: Path,
    root: Path,
    mains_hz: int | None = None,
    *,
    stated: RecordingName | None = None,
    overwrite: bool = False,
    reading: Mapping[str, Any] | None = None,
    on_written: OnWritten | None = None,
) -> BidsExport:
    """Add the folder's recordings that the data set lacks. `stated` gives the parts that their names lack.

    An earlier export's recording is removed if its file is still in the folder, but has another name or was set aside.
    One whose file is gone stays, since it may be the only copy.
    """
    done = BidsExport()
    plan = _plan(folder, root, stated or RecordingName(), done.notes)
    if not plan and not (root / _SOURCES_FILE).exists():
        raise InionError(
            f"{folder} has no recording with a name such as sub-07_task-rest_run-1.inion. Rename them, or put a CSV "
            "table with the columns file, person and condition in it.",
            "no_recordings",
        )
    done.skipped = {name.stem: _BEING_RECORDED for name, path in plan.items() if is_being_recorded(path)}
    plan = {name: path for name, path in plan.items() if name.stem not in done.skipped}
    readings = study_readings(plan.values(), reading or {})
    with claim_folder(root):
        sources = _read_sources(root)
        try:
            for name in _moved(folder, root, plan, sources):
                remove_recording(root, name)
                del sources.files[name.stem]
                done.removed.append(name.stem)
            held = set() if overwrite else _already_exported(root, plan, readings)
            check_room(root, [name for name in plan if name not in held], overwrite)
            for name, path in plan.items():
                if name in held:
                    done.unchanged.append(name.stem)
                else:
                    _add_one_of_many(path, root, name, mains_hz, readings[path], done, on_written)
                if name.stem not in done.failed:
                    sources.files[name.stem] = _fingerprint(path)
        finally:
            if done.written or done.unchanged or done.removed:
                with replacing(root / _SOURCES_FILE) as scratch:
                    scratch.write_bytes(sources.model_dump_json().encode())
    if others := sorted({name.stem for name in names_in(root) - plan.keys()} - done.skipped.keys()):
        shown = listed(others[:_MOST_NAMED] + (["others"] if len(others) > _MOST_NAMED else []))
        done.notes.append(f"{root} also has {shown}, which did not come from {folder} this time.")
    return done


def _add_one_of_many(
    path: Path,
    root: Path,
    name: RecordingName,
    mains_hz: int | None,
    reading: Mapping[str, Any],
    done: BidsExport,
    on_written: OnWritten | None,
) -> None:
    try:
        recording, notes = _add(path, root, name, mains_hz, reading)
    except InionError as error:
        if error.reason == "cannot_write":
            raise
        done.failed[name.stem] = str(error)
        return
    done.written.append(name.stem)
    if on_written:
        on_written(name, recording, notes)


def _add(
    path: Path, root: Path, name: RecordingName, mains_hz: int | None, reading: Mapping[str, Any]
) -> tuple[Recording, list[str]]:
    recording = read(path, **reading)
    faults, notes = _channel_faults(recording, mains_hz)
    return recording, notes + add_recording(recording, root, name, mains_hz, faults)


def _read_sources(root: Path) -> _Sources:
    try:
        return _Sources.model_validate_json((root / _SOURCES_FILE).read_bytes())
    except (OSError, ValidationError):  # Without it nothing is removed.
        return _Sources()


def _fingerprint(path: Path) -> tuple[int, str]:
    with path.open("rb") as file:
        return path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()


def _moved(folder: Path, root: Path, plan: NamedFiles, sources: _Sources) -> list[RecordingName]:
    """The exported recordings whose files are still in the folder, but no longer go by that name."""
    exported = {name: sources.files[name.stem] for name in names_in(root) if name.stem in sources.files}
    stale = {
        name: source for name, source in exported.items() if name not in plan or _fingerprint(plan[name]) != source
    }
    sizes = {size for size, _ in stale.values()}
    files = (path for path in folder.rglob("*") if path.is_file() and not path.resolve().is_relative_to(root.resolve()))
    present = {_fingerprint(path) for path in files if path.stat().st_size in sizes} if stale else set()
    return sorted((name for name, source in stale.items() if source in present), key=lambda name: name.stem)


def _already_exported(root: Path, plan: NamedFiles, readings: Mapping[Path, Mapping[str, Any]]) -> set[RecordingName]:
    """A name is not enough to go by, as two days' folders may each have a sub-01."""
    held = set()
    for name in names_in(root) & plan.keys():
        with suppress(InionError):  # One that cannot be read is not the same.
            if already_holds(root, name, read(plan[name], **readings[plan[name]])):
                held.add(name)
    return held


def _plan(folder: Path, root: Path, stated: RecordingName, notes: list[str]) -> NamedFiles:
    """Each recording by its name in the data set."""
    plan: NamedFiles = {}
    for relative, found in _names(folder, root, notes).items():
        own = {part: value for part, value in vars(found).items() if value is not None}
        name, path = replace(stated, **own), folder / relative
        if name.subject is None:
            notes.append(f"{path} has no sub- in its name, and was left out.")
            continue
        if name.task is None:
            name = replace(name, task=DEFAULT_TASK)
            notes.append(f"Where no task is given, it is called {DEFAULT_TASK}. See --task.")
        if plan.setdefault(name, path) != path:
            raise InionError(f"{plan[name]} and {path} would both be {name.stem}. Put run-1 and run-2 in their names.")
        for part in ("subject", "session", "run"):
            if getattr(stated, part) not in (None, getattr(name, part)):
                notes.append(f"{name.stem} keeps the {part} in its name, and --{part} was not used.")
    notes[:] = dict.fromkeys(notes)
    return plan


def _names(folder: Path, root: Path, notes: list[str]) -> dict[str, RecordingName]:
    """What each file's name and the table of people say of it, by its path in the folder."""
    from inion.study.discovery import find_recordings
    from inion.study.people import describe_recordings, find_tables

    tables = find_tables(folder)
    try:
        relatives = [
            name for name in find_recordings(folder, root) if name not in (tables.files_name, tables.people_name)
        ]
    except InionError:
        if not (root / _SOURCES_FILE).exists():
            raise
        return {}  # Every run may have been set aside.
    recordings, absent = describe_recordings({name: folder / name for name in relatives}, tables)
    whose = {recording.name: recording.identity for recording in recordings}
    if absent:
        notes.append(f"{tables.files_name} lists {listed(absent[:_MOST_NAMED])}, which the folder lacks.")
    subjects = _labels({identity.participant for identity in whose.values()}, "sub-")
    tasks = _labels({identity.task for identity in whose.values()}, "task-")
    sessions = _labels({identity.session for identity in whose.values()}, "ses-")
    return {
        relative: replace(
            parse_name(relative),
            subject=subjects.get(identity.participant),
            session=sessions.get(identity.session),
            task=tasks.get(identity.task),
        )
        for relative, identity in whose.items()
    }


def _labels(texts: set[str | None], prefix: str) -> dict[str | None, str]:
    """BIDS allows only letters and digits, so a table's "P-01" is P01. Two texts must not become one label."""
    labels: dict[str | None, str] = {}
    texts_by_label: dict[str, str] = {}
    for text in sorted(filter(None, texts)):
        bare = text.removeprefix(prefix)
        labels[text] = label = re.sub("[^A-Za-z0-9]", "", bare)
        if not label:
            raise InionError(f"{text!r} cannot be a BIDS label, which needs letters from A to Z or digits.")
        if texts_by_label.setdefault(label, bare) != bare:
            raise InionError(f"{texts_by_label[label]!r} and {text!r} would both be {prefix}{label}. Change one.")
    return labels


def _channel_faults(recording: Recording, mains_hz: int | None) -> tuple[Mapping[str, str] | None, list[str]]:
    """Why the quality checks find each bad channel bad, and notes. None where they cannot be run."""
    from inion import analyze

    try:
        quality = analyze(recording, "quality", mains_hz=mains_hz).quality
    except InionError as error:
        return None, [f"The channels' status is n/a, since their quality could not be checked: {error}"]
    bad = (channel for channel in quality.channels if channel.name in quality.bad_channel_candidates)
    return {one.name: f"Inion's quality checks: {(one.main_issue or 'bad').replace('_', ' ')}" for one in bad}, []
