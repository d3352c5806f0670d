"""Which BIDS side files apply to a recording, by their names and the inheritance principle."""

import re
from itertools import combinations, islice
from pathlib import Path

EVENTS, CHANNELS, SIDECAR = "events.tsv", "channels.tsv", "eeg.json"
# The tables that BIDS keeps beside recordings.
_TABLE = re.compile(
    r"(?:.*_)?(?:participants|samples|sessions|scans|events|channels|electrodes|optodes)\.tsv(?:\.gz)?"
    r"|sub-.*_(?:physio|physioevents|stim|beh|motion)\.tsv(?:\.gz)?",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"[a-z]+-[A-Za-z0-9+]+")
# BIDS gives EEG six entities, and derivatives two more.
_MOST_ENTITIES = 8
# From eeg/ up through the session's and the subject's folder to the root.
_MOST_LEVELS = 4


def is_side_table(path: Path) -> bool:
    """Whether the name is that of one of BIDS's own tables, which is no recording."""
    return _TABLE.fullmatch(path.name) is not None or (path.suffix == ".tsv" and path.parent.name == "phenotype")


def applicable(path: Path, ending: str) -> list[Path]:
    """The existing side files with this ending that apply to the recording, from the most general to its own."""
    stem = path.name.removesuffix(".gz").rpartition(".")[0].removesuffix("_eeg")
    entities = stem.split("_")
    if not (stem.startswith("sub-") and len(entities) <= _MOST_ENTITIES and all(map(_ENTITY.fullmatch, entities))):
        return [side for side in [path.with_name(f"{stem}_{ending}")] if side.is_file()]
    names = ["_".join([*some, ending]) for count in range(len(entities) + 1) for some in combinations(entities, count)]
    folders = list(islice(path.absolute().parents, _MOST_LEVELS))
    roots = [at for at, folder in enumerate(folders) if (folder / "dataset_description.json").is_file()]
    if not roots:
        # Outside a data set, a bare events.tsv need not be about every file beside it.
        return [side for name in names[1:] if (side := path.with_name(name)).is_file()]
    folders = [*folders[roots[0] : 0 : -1], path.parent]
    return [side for folder in folders for name in names if (side := folder / name).is_file()]


def bids_side_files(path: Path) -> list[Path]:
    """All that reading uses: the nearest table of events and of channels, and every sidecar."""
    return [*applicable(path, EVENTS)[-1:], *applicable(path, CHANNELS)[-1:], *applicable(path, SIDECAR)]
