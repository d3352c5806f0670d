"""The table of file formats, and reading and writing through it. A format's module is imported when it is needed."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.bids.side_files import bids_side_files, is_side_table
from inion.output import claim_file, replacing
from inion.recording.exchange.losses import GAP_ESTIMATES, MARKER_COLUMNS, loss_notes
from inion.recording.layout import Layout, split_channels
from inion.recording.limits import MAX_FILE_BYTES
from inion.recording.model import Recording

Reader = Callable[[Path, Layout], Recording]
# A writer returns sentences that say what its format could not keep.
FormatWriter = Callable[[Recording, Path], list[str]]


@dataclass(frozen=True)
class FileFormat:
    """How files with one suffix are read and written.

    `takes` names the fields of Layout that `read` honours. `channels` and `events` are applied afterwards, and any
    other stated field is listed as unused. `side_files` gives the other files that may belong to a recording. `keeps`
    names the fields of Recording that `write` stores, and the user is told of every other that held something.
    """

    suffix: str
    read: Reader
    write: FormatWriter | None = None
    takes: tuple[str, ...] = ()
    side_files: Callable[[Path], Iterable[Path]] | None = None
    keeps: tuple[str, ...] = ()
    # Whether it stores a marker delay as a number. Otherwise `write` gets markers that have been moved by it.
    holds_delay: bool = False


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
_TEXT = (*_EDF, "time_unit", "rate_hz")
# A marker delay is kept by being applied.
_CSV_KEEPS = ("gaps", "breaks", "markers", "marker_delay_s", "auxiliary", "assumed")
_EDF_HEADER = ("hardware", "step_uv", "rails_uv", "started_at", "synthetic", "high_pass_hz", "low_pass_hz")
_EDF_KEEPS = (*_CSV_KEEPS, *_EDF_HEADER, GAP_ESTIMATES)
_EVERYTHING = (*(field.name for field in fields(Recording)), MARKER_COLUMNS, GAP_ESTIMATES)
_read_text, _read_mne = _lazy("text.read.read_text_file"), _lazy("mne_files.read_with_mne")
_read_edf, _read_xdf = _lazy("edf.read.read_edf"), _lazy("xdf.read_xdf")
for _format in (
    FileFormat(".inion", _lazy("inion.store.read_with_unit"), takes=("unit",)),
    FileFormat(".bdf", _read_edf, _lazy("edf.write.write_bdf"), _EDF, keeps=_EDF_KEEPS),
    FileFormat(".edf", _read_edf, _lazy("edf.write.write_edf"), _EDF, keeps=_EDF_KEEPS),
    FileFormat(".csv", _read_text, _lazy("text.write.write_table"), _TEXT, keeps=_CSV_KEEPS),
    FileFormat(".npz", _lazy("arrays.read_npz"), _lazy("arrays.write_npz"), keeps=_EVERYTHING, holds_delay=True),
    FileFormat(".txt", _read_text, _lazy("text.neuradock.write_neuradock"), _TEXT, keeps=("gaps",)),
    *(FileFormat(suffix, _read_text, takes=_TEXT) for suffix in (".tsv", ".csv.gz", ".tsv.gz", ".txt.gz")),
    FileFormat(".npy", _lazy("arrays.read_npy"), takes=(*_SIGNALS, "rate_hz")),
    FileFormat(".fif", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.fif_side_files")),
    FileFormat(".fif.gz", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.fif_side_files")),
    FileFormat(".vhdr", _lazy("brainvision.read_brainvision"), None, _SIGNALS, _lazy("brainvision.side_files")),
    FileFormat(".set", _read_mne, takes=_SIGNALS, side_files=_lazy("mne_files.eeglab_side_files")),
    FileFormat(".gdf", _read_mne, takes=_SIGNALS),
    *(FileFormat(suffix, _read_xdf, takes=(*_SIGNALS, "xdf_stream")) for suffix in (".xdf", ".xdf.gz", ".xdfz")),
):
    register_format(_format)

_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), " Save the sheet as CSV UTF-8."),
    **dict.fromkeys((".eeg", ".vmrk"), " For BrainVision, name the .vhdr file."),
    ".fdt": " For EEGLAB, name the .set file.",
}
# MNE keeps events, epochs, averages and head models in FIF too, under these endings.
_OTHER_FIF = re.compile(r"[-_](?:eve|epo|ave|cov|ica|proj|trans|fwd|inv|src|bem|sol|annot)\.fif(?:\.gz)?$")
# What a checkout without Git LFS leaves in a large file's place. Both are from its specification.
_LFS_POINTER, _MOST_LFS_POINTER_BYTES = b"version https://git-lfs.github.com/spec/", 1024
_CAPTURE_FIRST_BYTES = b'{"inion_capture_version":'


def is_capture(path: Path) -> bool:
    """Whether the file holds a headset's link, as `--capture` keeps it. It may have any name."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_CAPTURE_FIRST_BYTES)) == _CAPTURE_FIRST_BYTES
    return False


def format_of(path: Path) -> FileFormat | None:
    """The format that the file's name ends in, in any letter case."""
    return FORMATS.get("".join(path.suffixes[-2:]).lower()) or FORMATS.get(path.suffix.lower())


def side_files(path: Path) -> list[Path]:
    """The other files that exist and that reading `path` depends on, such as BrainVision's .eeg or an events.tsv."""
    file_format = format_of(path)
    if file_format is None:
        return []
    try:
        own = file_format.side_files(path) if file_format.side_files else []
        return sorted({side for side in (*own, *bids_side_files(path)) if side != path and side.is_file()})
    except OSError:  # Reading the recording will say why.
        return []


def recordings_among(paths: Iterable[Path]) -> list[Path]:
    """The paths that have a format's suffix, less side files, BIDS's own tables and FIF files of other things."""
    known = [
        path
        for path in paths
        if format_of(path) and not _OTHER_FIF.search(path.name.lower()) and not is_side_table(path)
    ]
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
    neuradock_order: str | None = None,
) -> Recording:
    """Open a recording. Its values are in µV, its gaps are NaN, and its `notes` say what the reader found and did.

    Most files need only `path`. BIDS side files are read with it. The keywords state what a file does not say, or
    says wrongly. What the file holds and Inion leaves out is in `unused`.

    Parameters
    ----------
    path
        An .inion, EDF, BDF, CSV, NeuraDock text, NPY or NPZ file. With the `mne` extra, also FIF, BrainVision (.vhdr),
        EEGLAB (.set) or GDF, and with the `xdf` extra, XDF.
    rate_hz
        The sampling rate of a CSV or NPY file that gives none.
    channels
        Names for the file's signals in order, as a list or with commas, where "-" leaves one out. Or pairs such as
        "Right AUX=POz", which change those alone. For a table with no header, name every column; "time", "index" and
        "marker" are understood.
    unit
        The unit of the stored values, whatever the file says: "V", "mV", "uV" or "nV".
    time_unit
        The unit of a CSV's time column: "s", "ms", "us" or "ns".
    marker_column
        The heading of the CSV column, or the label of the EDF signal, that holds the markers.
    xdf_stream
        The name or number of the stream to read, in an XDF file that has several.
    events
        A table with the columns onset, duration and trial_type or text, as in a BIDS events.tsv. Its rows take the
        place of the file's own markers, and its further columns go into each marker's `columns`.
    neuradock_order
        Which of NeuraDock's orders its columns are in: "current", "earlier" or "manual". By default it is the one that
        the signal clearly fits.

    Examples
    --------
    >>> recording = inion.read("muse.csv", channels="TP9,AF7,AF8,TP10,POz")
    >>> recording.data_uv[recording.channels.index("POz")]
    """
    path = Path(path)
    try:
        stated = (rate_hz, split_channels(channels), unit, time_unit, marker_column, xdf_stream, events)
        return _read(path, Layout(*stated, neuradock_order))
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
    if is_capture(path):
        remedy = "Make one from it with `inion record NEW.inion --replay THIS_FILE --fast`."
        raise InionError(f"it is a capture of a headset's link, and not a recording. {remedy}")
    if file_format is None:
        advice = _ADVICE.get(path.suffix.lower(), "")
        raise InionError(f"Inion reads {', '.join(SUFFIXES)} files, and this is none of them.{advice}")
    if size_bytes == 0:
        raise InionError("the file is empty.")
    if size_bytes < _MOST_LFS_POINTER_BYTES and path.read_bytes().startswith(_LFS_POINTER):
        raise InionError("it is a Git LFS pointer, and not the recording itself. Fetch that with `git lfs pull`.")
    if size_bytes > MAX_FILE_BYTES:
        raise InionError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.", "too_large")
    recording = _lazy("bids.read.read_with_side_files")(path, layout, file_format.read, file_format.takes)
    # For a person to read, the notes also say what was assumed and left out.
    sentences = (*recording.notes, *(each.sentence for each in recording.assumed), *map(str, recording.unused))
    return replace(recording, notes=tuple(dict.fromkeys(sentences)))


def write(recording: Recording, path: Path, *, overwrite: bool = False) -> list[str]:
    """Write the format that the suffix names. Returns what that format could not keep."""
    file_format = format_of(path)
    if file_format is None or file_format.write is None:
        raise InionError(f"{path}: Inion writes {', '.join(WRITERS)} files, and this is none of them.")
    recording.require_exportable()
    notes = loss_notes(recording, file_format.keeps)
    if recording.marker_delay_s and recording.markers and not file_format.holds_delay:
        notes.append(f"Markers were moved by their measured delay of {recording.marker_delay_s * 1000:g} ms.")
        recording = recording.with_delay_applied()
    with claim_file(path, overwrite), replacing(path) as scratch:
        return file_format.write(recording, scratch) + notes
