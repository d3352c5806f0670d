"""FIF, BrainVision, EEGLAB and GDF files, read by MNE."""

import re
import warnings
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.origin import unit_doubt
from inion.plural import counted
from inion.recording.layout import Layout
from inion.recording.mne_raw import import_mne, recording_fields
from inion.recording.model import Marker, Recording
from inion.recording.sites import printable

_VHDR_SIDE_FILE = re.compile(rb"^(DataFile|MarkerFile)\s*=\s*(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
_FIF = re.compile(r"(.*?)([-_](?:raw|eeg))?(\.fif(?:\.gz)?)", re.IGNORECASE | re.DOTALL)


def recording_from_raw(raw: Any, layout: Layout | None = None) -> Recording:
    """The Recording of an MNE Raw."""
    return Recording(**recording_fields(raw, layout))


def read_with_mne(path: Path, layout: Layout) -> Recording:
    """A file of any of these formats. A FIF's events file is read too, if it lies beside it."""
    mne = import_mne("Reading this format")
    with warnings.catch_warnings(), mne.use_log_level("error"):
        warnings.simplefilter("ignore")
        try:
            raw = mne.io.read_raw(path)
            recording = recording_from_raw(raw, layout)
            if (events_path := _events_file(path)) and not recording.markers:
                recording = _with_events(recording, mne.read_events(events_path), raw.first_samp)
        except (InionError, MemoryError):
            raise
        except Exception as error:  # MNE's readers raise whatever their parsing meets, even a bare Exception.
            why = printable(str(error) or type(error).__name__)[:300].rstrip(". ")
            raise InionError(f"MNE could not read it as a continuous recording: {why}.") from error
    doubt = unit_doubt(recording.data_uv, recording.rate_hz, "State the true unit of its values with --unit.")
    return replace(recording, notes=(*recording.notes, doubt)) if doubt else recording


def _with_events(recording: Recording, events: Any, first_sample: int) -> Recording:
    markers = tuple(Marker((at - first_sample) / recording.rate_hz, str(code)) for at, _, code in events.tolist())
    note = f"{counted(len(markers), 'event')} in the events file beside it became markers."
    return replace(recording, markers=markers, notes=(*recording.notes, note))


def _events_file(path: Path) -> Path | None:
    """MNE names the events of x_raw.fif as x-eve.fif or x_raw-eve.fif."""
    if not (match := _FIF.fullmatch(path.name)):
        return None
    names = (f"{stem}{mark}eve.fif" for stem in (match[1] + (match[2] or ""), match[1]) for mark in "-_")
    return next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)


def fif_side_files(path: Path) -> list[Path]:
    """The later parts of a split file, as MNE and BIDS name them, and the events file."""
    stem, dot, suffix = re.split(r"(\.)(?=fif(?:\.gz)?$)", path.name, maxsplit=1, flags=re.IGNORECASE)
    if "_split-01" in stem:
        names = (stem.replace("_split-01", f"_split-{number:02}") for number in count(2))
    else:
        names = (f"{stem}-{number}" for number in count(1))
    parts = list(takewhile(Path.is_file, (path.with_name(name + dot + suffix) for name in names)))
    events_path = _events_file(path)
    return [*parts, events_path] if events_path else parts


def brainvision_side_files(path: Path) -> list[Path]:
    """The samples and the markers, as the header names them or, after a renaming, under the header's own name."""
    with path.open("rb") as file:
        named = _VHDR_SIDE_FILE.findall(file.read(1 << 16))
    names = [name.decode(errors="replace").replace("$b", path.stem) for _, name in named if b"\0" not in name]
    return [*(path.parent / name for name in names), path.with_suffix(".eeg"), path.with_suffix(".vmrk")]


def eeglab_side_files(path: Path) -> list[Path]:
    """The samples, where they are kept apart: under the name that the .set gives, or under its own."""
    from scipy.io import loadmat, whosmat

    found = [path.with_suffix(".fdt")]
    if found[0].is_file():
        return found
    try:
        kinds = {name: kind for name, _, kind in whosmat(path)}
        if kinds.get("data") == "char":
            found.append(path.parent / loadmat(path, variable_names=["data"], simplify_cells=True)["data"])
        elif "EEG" in kinds and isinstance(name := loadmat(path, simplify_cells=True)["EEG"]["data"], str):
            found.append(path.parent / name)
    except Exception:  # SciPy raises many kinds for a damaged file, and reading it will say what is wrong.
        pass
    return found
