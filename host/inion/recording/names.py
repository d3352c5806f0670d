"""File names that say whose recording it is, in the manner of BIDS: sub-07_ses-2_task-rest_run-1.inion."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from inion.errors import InionError

_LABEL = re.compile(r"[A-Za-z0-9]+")
_KEYS = {"subject": "sub", "session": "ses", "task": "task", "acquisition": "acq"}
_PART = re.compile(r"(?:^|[_ ])(sub|ses|task|acq|run)-([A-Za-z0-9]+)(?=$|[_ .])", re.IGNORECASE)


@dataclass(frozen=True)
class RecordingName:
    """The parts of a name, each None if absent. Labels are letters and digits, and anything else is refused.

    >>> RecordingName("07", task="rest", run=1).stem
    'sub-07_task-rest_run-1'
    """

    subject: str | None = None
    session: str | None = None
    task: str | None = None
    run: int | None = None
    acquisition: str | None = None

    def __post_init__(self) -> None:
        for part in _KEYS:
            if (label := getattr(self, part)) is not None and not _LABEL.fullmatch(label):
                raise InionError(f"A BIDS {part} is letters and digits only, and {label!r} is not.")
        if self.run is not None and self.run < 0:
            raise InionError(f"A run is a whole number from 0 up, and {self.run} is not.")

    @property
    def stem(self) -> str:
        """The file's name without a suffix."""
        parts = {"sub": self.subject, "ses": self.session, "task": self.task, "acq": self.acquisition, "run": self.run}
        return "_".join(f"{key}-{value}" for key, value in parts.items() if value is not None)


def parse_name(path: str | os.PathLike[str]) -> RecordingName:
    """The parts that the file's name gives. Folders named `sub-07` or `ses-2` in `path` give those that it lacks.

    >>> parse_name("day/sub-07_task-rest_run-01.edf")
    RecordingName(subject='07', session=None, task='rest', run=1, acquisition=None)
    """
    path = Path(path)
    folders = (match.groups() for folder in path.parent.parts if (match := _PART.fullmatch(folder)))
    found = {key.lower(): label for key, label in (*folders, *_PART.findall(path.name))}
    run = found.get("run", "")
    labels = {part: found.get(key) for part, key in _KEYS.items()}
    return RecordingName(**labels, run=int(run) if run.isdigit() else None)
