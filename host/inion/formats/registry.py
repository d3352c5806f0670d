"""The table of file formats, and reading and writing through it. A format's module is imported when it is needed."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.renaming import apply_layout
from inion.output import claim_file, replacing
from inion.plural import counted
from inion.recording.layout import Layout, split_channels
from inion.recording.limits import MAX_FILE_BYTES
from inion.recording.model import Recording

Reader = Callable[[Path, Layout], Recording]
# A writer returns sentences that say what its format could not keep.
FormatWriter = Callable[[Recording, Path], list[str]]


@dataclass(frozen=True)
class FileFormat:
    """How files with one suffix are read and written.

    `takes` names the fields of Layout that `read` honours. `channels` is applied afterwards for a reader that does not
    take it, and any other stated field gets a note that it was not used. `side_files` gives the other files that may
    belong to a recording. `keeps` names what `write` stores of "flags" and "bad_channels".
    """

    suffix: str
    read: Reader
    write: FormatWriter | None = None
    takes: tuple[str, ...] = ()
    side_files: Callable[[Path], Iterable[Path]] | None = None
    keeps: tuple[str, ...] = ()


FORMATS: dict[str, FileFormat] = {}
WRITERS: dict[str, FormatWriter] = {}
SUFFIXES = FORMATS.keys()


def register_format(file_format: FileFormat) -> None:
    """Give a format to `inion.read`, studies and `export`: `register_format(FileFormat(".toy", read_toy))`."""
    FORMATS[file_format.suffix] = file_format
    if file_format.write:
        WRITERS[file_format.suffix] = file_format.write


def _lazy(name: str) -> Callable[..., Any]:
    module, function = name.rsplit(".", 1)
    return lambda *arguments: getattr(import_module(f"inion.formats.{module}"), function)(*arguments)


_SIGNALS = ("channels", "unit")
_EDF = (*_SIGNALS, "marker_column")
_TEXT = (*_EDF, "time_unit")
_read_text, _read_mne = _lazy("text.read.read_text"), _lazy("mne_files.read_with_mne")
for _format in (
    FileFormat(".inion", lambda path, _: _lazy("inion.store.read_inion")(path)),
    FileFormat(".bdf", _lazy("edf.read.read_edf"), _lazy("edf.write.write_bdf"), _EDF),
    FileFormat(".edf", _lazy("edf.read.read_edf"), _lazy("edf.write.write_edf"), _EDF),
    FileFormat(".csv", _read_text, _lazy("text.write.write_table"), _TEXT),
    FileFormat(".npz", _lazy("arrays.read_npz"), _lazy("arrays.write_npz"), keeps=("flags", "bad_channels")),
    FileFormat(".txt", _read_text, _lazy("text.neuradock.write_neuradock"), _TEXT),
    FileFormat(".tsv", _read_text, takes=_TEXT),
    FileFormat(".npy", _lazy("arrays.read_npy"), takes=_SIGNALS),
    FileFormat(".fif", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.fif_side_files")),
    FileFormat(".fif.gz", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.fif_side_files")),
    FileFormat(".vhdr", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.brainvision_side_files")),
    FileFormat(".set", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.eeglab_side_files")),
    FileFormat(".gdf", _read_mne, takes=_SIGNALS),
    FileFormat(".xdf", _lazy("xdf.read_xdf"), takes=(*_SIGNALS, "xdf_stream")),
):
    register_format(_format)

_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), " Save the sheet as CSV UTF-8."),
    **dict.fromkeys((".eeg", ".vmrk"), " For BrainVision, name the .vhdr file."),
    ".fdt": " For EEGLAB, name the .set file.",
}
# MNE keeps events, epochs, averages and head models in FIF too, under these endings.
_OTHER_FIF = re.compile(r"[-_](?:eve|epo|ave|cov|ica|proj|trans|fwd|inv|src|bem|sol|annot)\.fif(?:\.gz)?$")
_FARTHEST_MARKER_S = 31 * 86_400
# What a checkout without Git LFS leaves in a large file's place. Both are from its specification.
_LFS_POINTER, _MOST_LFS_POINTER_BYTES = b"version https://git-lfs.github.com/spec/", 1024


def format_of(path: Path) -> FileFormat | None:
    """The format that the file's name ends in, in any letter case."""
    return FORMATS.get("".join(path.suffixes[-2:]).lower()) or FORMATS.get(path.suffix.lower())


def side_files(path: Path) -> list[Path]:
    """The other files that exist and that reading `path` depends on, such as BrainVision's .eeg and .vmrk."""
    file_format = format_of(path)
    if file_format is None or file_format.side_files is None:
        return []
    try:
        return sorted({side for side in file_format.side_files(path) if side != path and side.is_file()})
    except OSError:  # Reading the recording will say why.
        return []


def recordings_among(paths: Iterable[Path]) -> list[Path]:
    """The paths that have a format's suffix, less the side files of the others and FIF files of other things."""
    known = [path for path in paths if format_of(path) and not _OTHER_FIF.search(path.name.lower())]
    sides = {side for path in known for side in side_files(path)}
    return [path for path in known if path not in sides]


def read(
    path: str | os.PathLike[str],
    *,
    rate_hz: float | None = None,
    channels: str | Sequence[str] | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    marker_column: str | None = None,
    xdf_stream: str | None = None,
    events: str | os.PathLike[str] | None = None,
) -> Recording:
    """Open a recording. Its values are in µV, its gaps are NaN, and its `notes` say what the reader found and did.

    Most files need only `path`. The keywords state what a file does not say, or says wrongly.

    Args:
        path: An .inion, EDF, BDF, CSV, NeuraDock text, NPY or NPZ file. With the `mne` extra, also FIF, BrainVision
            (.vhdr), EEGLAB (.set) or GDF, and with the `xdf` extra, XDF.
        rate_hz: The sampling rate of a CSV or NPY file that gives none.
        channels: Names for the file's signals in order, as a list or with commas, where "-" leaves one out. Or pairs
            such as "Right AUX=POz", which change those alone. For a table with no header, name every column; "time",
            "index" and "marker" are understood.
        unit: The unit of the stored values, whatever the file says: "V", "mV", "uV" or "nV".
        time_unit: The unit of a CSV's time column: "s", "ms", "us" or "ns".
        marker_column: The heading of the CSV column, or the label of the EDF signal, that holds the markers.
        xdf_stream: The name or number of the stream to read, in an XDF file that has several.
        events: A table with the columns onset, duration and trial_type or text, as in a BIDS events.tsv. Its rows take
            the place of the file's own markers, and its further columns go into each marker's `columns`.

    Raises:
        InionError: If the file cannot be read. The message names the file, the cause and what to do.

    Example:
        >>> recording = inion.read("muse.csv", channels="TP9,AF7,AF8,TP10,POz")
        >>> recording.data_uv[recording.channels.index("POz")]
    """
    path = Path(path)
    try:
        return _read(
            path, Layout(rate_hz, split_channels(channels), unit, time_unit, marker_column, xdf_stream, events)
        )
    except InionError as error:
        message = str(error)
        if str(path) not in message and not message.startswith(path.name):
            message = f"{path}{' ' if message.startswith('line ') else ': '}{message}"
        raise InionError(message, error.reason) from error
    except OSError as error:
        raise InionError(f"{path}: {error.strerror or error}.", "cannot_read") from error


def _read(path: Path, layout: Layout) -> Recording:
    size_bytes, file_format = path.stat().st_size, format_of(path)
    if not path.is_file():
        raise InionError("it is not a file.")
    if file_format is None:
        advice = _ADVICE.get(path.suffix.lower(), "")
        raise InionError(f"Inion reads {', '.join(SUFFIXES)} files, and this is none of them.{advice}")
    if size_bytes == 0:
        raise InionError("the file is empty.")
    if size_bytes < _MOST_LFS_POINTER_BYTES and path.read_bytes().startswith(_LFS_POINTER):
        raise InionError("it is a Git LFS pointer, and not the recording itself. Fetch that with `git lfs pull`.")
    if size_bytes > MAX_FILE_BYTES:
        raise InionError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.", "too_large")
    return _with_sound_markers(apply_layout(file_format.read(path, layout), layout, file_format.takes))


def _with_sound_markers(recording: Recording) -> Recording:
    """A marker's time is no reason to refuse the samples."""
    end_s, notes = recording.duration_s, list(recording.notes)
    possible = tuple(
        marker
        for marker in recording.markers
        if marker.onset_s > -_FARTHEST_MARKER_S and marker.onset_s + abs(marker.duration_s) < end_s + _FARTHEST_MARKER_S
    )
    if count := len(recording.markers) - len(possible):
        notes.append(f"Left out as damaged: {counted(count, 'marker')} over a month beyond the samples.")
    if count := sum(not -1 <= marker.onset_s <= end_s + 1 for marker in possible):
        notes.append(f"{counted(count, 'marker lies', 'markers lie')} outside the samples.")
    return replace(recording, markers=possible, notes=tuple(dict.fromkeys(notes)))


def write(recording: Recording, path: Path, *, overwrite: bool = False) -> list[str]:
    """Write the format that the suffix names. Returns what that format could not keep."""
    file_format = format_of(path)
    if file_format is None or file_format.write is None:
        raise InionError(f"{path}: Inion writes {', '.join(WRITERS)} files, and this is none of them.")
    with claim_file(path, overwrite), replacing(path) as scratch:
        notes = file_format.write(recording, scratch)
    if "flags" not in file_format.keeps and recording.flags.any():
        notes.append("The headset's per-sample flags are kept only in .inion and .npz files.")
    if "bad_channels" not in file_format.keeps and recording.bad_channels:
        notes.append(f"This format cannot mark channels as bad: {', '.join(recording.bad_channels)}.")
    return notes
