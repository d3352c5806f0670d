"""FIF, EEGLAB and GDF files, and BrainVision's samples, read by MNE."""

import re
import warnings
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.origin import unit_doubt
from inion.formats.renaming import finish_layout, refuse_unhonoured
from inion.plural import counted
from inion.recording.events import Assumption
from inion.recording.exchange.annotations import from_annotations
from inion.recording.exchange.to_mne import import_mne
from inion.recording.layout import Layout
from inion.recording.mne_raw import read_raw
from inion.recording.model import Marker, Recording
from inion.recording.sites import printable
from inion.unused import Unused

_OMITTED = re.compile(r"Omitted (\d+) annotation")
# EEGLAB marks a cut so where its events are numbers, and GDF a new segment.
_BOUNDARY_CODES = {".set": ("-99", "-99.0"), ".gdf": ("32766",)}
_FIF = re.compile(r"(.*?)([-_](?:raw|eeg))?(\.fif(?:\.gz)?)", re.IGNORECASE | re.DOTALL)


def recording_from_raw(raw: Any, layout: Layout | None = None) -> Recording:
    """The Recording of an MNE Raw. What the layout states and a Raw cannot take is refused."""
    layout = layout or Layout()
    recording = read_raw(Recording, raw, layout)
    refuse_unhonoured(recording, layout, taken=("unit",))
    return finish_layout(recording, layout, taken=("channels", "unit"))


def read_with_mne(path: Path, layout: Layout) -> Recording:
    """A FIF, EEGLAB or GDF file. A FIF's events file is read too, if it lies beside it."""
    recording = read_opened(path, layout, stored_unit="V" if _FIF.fullmatch(path.name) else "uV")
    codes = _BOUNDARY_CODES.get(path.suffix.lower(), ())
    markers = [replace(marker, text="boundary") if marker.text in codes else marker for marker in recording.markers]
    return from_annotations(replace(recording, markers=markers))


def read_opened(path: Path, layout: Layout, stored_unit: str) -> Recording:
    """What MNE opens at `path`. `stored_unit` is what it takes the file's values to be in, if the file does not say."""
    mne = import_mne("Reading this format")
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always")
        try:
            raw = mne.io.read_raw(path)
            recording = read_raw(Recording, raw, layout, stored_unit)
            if events_path := _events_file(path):
                recording = _with_events(recording, mne.read_events(events_path), raw.first_samp)
        except (InionError, MemoryError):
            raise
        except Exception as error:  # MNE's readers raise whatever their parsing meets, even a bare Exception.
            why = printable(str(error) or type(error).__name__)[:300].rstrip(". ")
            raise InionError(f"MNE could not read it as a continuous recording: {why}.") from error
    # MNE drops the annotations that lie outside the samples, and says so only in a warning.
    omitted = (_OMITTED.match(str(warning.message)) for warning in caught)
    whys = [f"{counted(int(found[1]), 'marker')} lay outside the samples" for found in omitted if found]
    unused = [Unused("marker", ("(unread)",), why, in_doubt=True) for why in whys]
    if layout.unit is None and (doubt := unit_doubt(recording.data_uv, recording.rate_hz)):
        recording = replace(recording, assumed=(*recording.assumed, Assumption("unit", doubt, "analysis")))
    return replace(recording, unused=(*recording.unused, *unused))


def _with_events(recording: Recording, events: Any, first_sample: int) -> Recording:
    markers = tuple(Marker((at - first_sample) / recording.rate_hz, str(code)) for at, _, code in events.tolist())
    onsets = {round(marker.onset_s * recording.rate_hz) for marker in recording.markers}
    # The events file is often made from the annotations, under other names.
    markers = tuple(marker for marker in markers if round(marker.onset_s * recording.rate_hz) not in onsets)
    if not markers:
        return recording
    note = f"{counted(len(markers), 'event')} in the events file beside it became markers."
    every = sorted(recording.markers + markers, key=lambda marker: marker.onset_s)
    return replace(recording, markers=every, notes=(*recording.notes, note))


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
