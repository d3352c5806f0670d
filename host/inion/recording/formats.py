"""The table of file formats. Each format's module is imported when a file of its kind is met."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from inion.errors import InionError
from inion.output import refuse_existing, replacing
from inion.recording.limits import MAX_FILE_BYTES, check_rate
from inion.recording.model import Recording

# Suffix: the module and its function.
_SELF_DESCRIBING = {
    ".inion": ("store", "read_inion"),
    ".edf": ("edf_read", "read_edf"),
    ".bdf": ("edf_read", "read_edf"),
    ".npz": ("arrays", "read_npz"),
}
SUFFIXES = (*_SELF_DESCRIBING, ".npy", ".txt", ".csv", ".tsv")
_FARTHEST_MARKER_S = 31 * 86_400
WRITERS = {
    ".bdf": ("edf_write", "write_bdf"),
    ".edf": ("edf_write", "write_edf"),
    ".csv": ("table", "write_table"),
    ".npz": ("arrays", "write_npz"),
    ".txt": ("neuradock", "write_neuradock"),
}


def read(path: str | os.PathLike[str], *, rate_hz: float | None = None) -> Recording:
    """Open a recording. `rate_hz` is for CSV and NPY files that do not give their own."""
    path = Path(path)
    try:
        return _read(path, rate_hz)
    except InionError as error:
        message = str(error)
        if path.name not in message:
            message = f"{path}{' ' if message.startswith('line ') else ': '}{message}"
        raise InionError(message, error.reason) from error
    except OSError as error:
        raise InionError(f"{path}: {error.strerror or error}.", "cannot_read") from error


def _read(path: Path, rate_hz: float | None) -> Recording:
    size_bytes, suffix = path.stat().st_size, path.suffix.lower()
    if not path.is_file():
        raise InionError("it is not a file.")
    if suffix not in SUFFIXES:
        advice = " Save the sheet as CSV UTF-8." if suffix in (".xlsx", ".xls", ".ods") else ""
        raise InionError(f"Inion reads {', '.join(SUFFIXES)} files, and this is none of them.{advice}")
    if size_bytes == 0:
        raise InionError("the file is empty.")
    if size_bytes > MAX_FILE_BYTES:
        raise InionError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.", "too_large")
    if rate_hz is not None:
        check_rate(rate_hz)

    if suffix in _SELF_DESCRIBING:
        module, function = _SELF_DESCRIBING[suffix]
        recording = getattr(import_module(f"inion.recording.{module}"), function)(path)
    elif suffix == ".npy":
        from inion.recording.arrays import read_npy

        recording = read_npy(path, rate_hz)
    else:
        recording = _read_text(path, rate_hz)
    if rate_hz not in (None, recording.rate_hz):
        note = f"The file's own rate of {recording.rate_hz:g} Hz was used, not the {rate_hz:g} Hz given."
        recording = replace(recording, notes=(*recording.notes, note))
    return _with_sound_markers(recording)


def _with_sound_markers(recording: Recording) -> Recording:
    """A marker's time is no reason to refuse the samples."""
    end_s, notes = recording.duration_s, list(recording.notes)
    possible = tuple(
        marker
        for marker in recording.markers
        if marker.onset_s > -_FARTHEST_MARKER_S and marker.onset_s + abs(marker.duration_s) < end_s + _FARTHEST_MARKER_S
    )
    if count := len(recording.markers) - len(possible):
        notes.append(f"{count:,} marker(s) reach over a month beyond the samples, and were left out as damaged.")
    if count := sum(not -1 <= marker.onset_s <= end_s + 1 for marker in possible):
        notes.append(f"{count:,} marker(s) lie outside the samples.")
    return replace(recording, markers=possible, notes=tuple(dict.fromkeys(notes)))


def _read_text(path: Path, rate_hz: float | None) -> Recording:
    from inion.recording import columns, dialect, neuradock, sites

    found = dialect.sniff(path)
    header = columns.find_header(found)
    names_sites = header is not None and any(sites.site(name) for name in header.names)
    if header is None or (not names_sites and path.suffix.lower() == ".txt" and neuradock.is_neuradock(found)):
        return neuradock.read_neuradock(path, found)
    from inion.recording.table import read_table

    return read_table(path, found, header, rate_hz)


def write(recording: Recording, path: Path, *, overwrite: bool = False) -> list[str]:
    """Write the format that the suffix names. Returns what that format could not keep."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise InionError(f"{path}: Inion writes {', '.join(WRITERS)} files, and this is none of them.")
    refuse_existing(path, overwrite)
    module, function = WRITERS[suffix]
    with replacing(path) as scratch:
        notes = getattr(import_module(f"inion.recording.{module}"), function)(recording, scratch)
    if suffix != ".npz" and recording.flags.any():
        notes.append("The headset's per-sample flags are kept only in .inion and .npz files.")
    return notes
