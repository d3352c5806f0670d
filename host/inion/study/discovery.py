"""Which files in a folder are a study's recordings."""

import os
from pathlib import Path

from inion.errors import InionError
from inion.recording.formats import SUFFIXES

MARKER = "study.json"
# Far above any study, and far below a whole disk named by mistake.
MAX_RECORDINGS = 100_000
# Windows hides these at the top of a drive. The first holds deleted recordings.
_SYSTEM = {"$recycle.bin", "system volume information"}


def find_recordings(folder: Path, out: Path) -> list[str]:
    """Sorted names relative to `folder`, at any depth. A subfolder that cannot be listed is named too, to fail."""
    found: list[Path] = []
    seen = {out.resolve()}
    # A BIDS data set keeps its channel, event and participant tables beside the recordings.
    suffixes = set(SUFFIXES) - ({".tsv"} if (folder / "dataset_description.json").exists() else set())
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for place, subfolders, files in walk:
        real = Path(place).resolve()
        if real in seen or (MARKER in files and "summary.csv" in files):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name.lower() not in _SYSTEM)
        for name in files:
            if Path(name).suffix.lower() in suffixes and not name.startswith(".") and name != "clean_eeg_data.npz":
                found.append(Path(place, name))
        if len(found) > MAX_RECORDINGS:
            raise InionError(f"{folder} holds over {MAX_RECORDINGS:,} recordings. Name a part of it.", "too_large")
    if found == [folder]:
        raise InionError(f"{folder} is not a folder that can be read.", "cannot_read")
    if not found:
        raise InionError(f"{folder} holds no recording. Inion reads {', '.join(SUFFIXES)} files.")
    return sorted(path.relative_to(folder).as_posix() for path in found)
