"""Which files in a folder are a study's recordings."""

import os
from pathlib import Path

from inion.errors import InionError
from inion.formats.registry import SUFFIXES, recordings_among
from inion.report.folder import RESULTS, TRACE, result_files

MARKER = "study.json"
# Far above any study, and far below a whole disk named by mistake.
MAX_RECORDINGS = 100_000
# Windows hides these at the top of a drive. The first holds deleted recordings.
_SYSTEM = {"$recycle.bin", "system volume information"}
# BIDS keeps what is not to be analysed in these, as a field day does its reports and its repeated runs.
_SET_ASIDE = {"sourcedata", "derivatives"}


def find_recordings(folder: Path, out: Path | None) -> list[str]:
    """Sorted names relative to `folder`, at any depth. A subfolder that cannot be listed is named too, to fail."""
    found: list[Path] = []
    seen = {out.resolve()} if out else set()
    # A BIDS data set keeps its channel, event and participant tables beside the recordings.
    is_bids = (folder / "dataset_description.json").exists()
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for place, subfolders, files in walk:
        real = Path(place).resolve()
        if real in seen or (MARKER in files and "summary.csv" in files):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and name.lower() not in _SYSTEM | _SET_ASIDE
        )
        own = {path.name for path in result_files(Path(place))} if RESULTS in files and TRACE in files else set()
        paths = [Path(place, name) for name in files if name[0] != "." and name not in {*own, "clean_eeg_data.npz"}]
        found += [path for path in recordings_among(paths) if not (is_bids and path.suffix.lower() == ".tsv")]
        if len(found) > MAX_RECORDINGS:
            raise InionError(f"{folder} holds over {MAX_RECORDINGS:,} recordings. Name a part of it.", "too_large")
    if found == [folder]:
        raise InionError(f"{folder} is not a folder that can be read.", "cannot_read")
    if not found and (folder / "sourcedata").is_dir():
        raise InionError(f"{folder} holds no recording outside sourcedata, where runs are set aside and left out.")
    if not found:
        raise InionError(f"{folder} holds no recording. Inion reads {', '.join(SUFFIXES)} files.")
    return sorted(path.relative_to(folder).as_posix() for path in found)
