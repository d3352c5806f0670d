"""What a request can name: a folder's recordings, people and tables, and the channels and markers in its files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

from inion.agent.summary import Masks
from inion.analysis.conditions import event_markers
from inion.errors import InionError
from inion.formats.registry import read
from inion.formats.text.small_table import number
from inion.recording.model import Marker, Recording
from inion.results.identity import Identity
from inion.study.discovery import find_recordings
from inion.study.people import StudyRecording, StudyTables, describe_recordings, find_tables

# A study's files are much alike, so a request is matched against this many of them.
_SAMPLE_SIZE = 8
# Markers that come faster than this leave no room for a block's windows.
_BRIEF_S = 4.0


class FileContents(NamedTuple):
    channels: Sequence[str]
    markers: Sequence[Marker]
    duration_s: float
    # The names of its other signals, and when it was recorded.
    other_texts: Sequence[str | None]
    other_signals: Sequence[str]


@dataclass(frozen=True)
class HeldContents:
    """What some recordings hold between them. It is empty where none could be read."""

    channels: Sequence[str] = ()
    markers: Sequence[str] = ()
    # Each column of the events, with its values.
    event_columns: Mapping[str, set[str]] = field(default_factory=dict)
    # Whether markers, and not only the files' names, tell conditions apart.
    has_events: bool = False
    # Whether they mostly mark moments, as stimuli do, and not blocks.
    has_brief_events: bool = False
    # Known if all are equally long.
    duration_s: float | None = None
    marker_duration_s: float | None = None
    # The signals that are not taken for EEG until they are named after a site.
    other_signals: Sequence[str] = ()


class Holdings:
    """`folder` is None for recordings that were named one by one. Those in `in_memory` have no file."""

    def __init__(
        self,
        folder: Path | None = None,
        recordings: Sequence[StudyRecording] = (),
        in_memory: Sequence[Recording] = (),
    ) -> None:
        self.folder, self.recordings, self.in_memory = folder, list(recordings), list(in_memory)
        self.files_read: dict[tuple[Path, int], FileContents | None] = {}

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        tables = find_tables(folder) if folder.is_dir() else StudyTables()
        names = [name for name in find_recordings(folder, None) if name not in (tables.files_name, tables.people_name)]
        return cls(folder, describe_recordings({name: folder / name for name in names}, tables)[0])

    @classmethod
    def of_sources(cls, sources: Iterable[Path | Recording]) -> Self:
        sources = list(sources)
        paths = [source for source in sources if isinstance(source, Path)]
        if len(paths) < len(sources):
            return cls(in_memory=[read(each) if isinstance(each, Path) else each for each in sources])
        if len(paths) == 1 and paths[0].is_dir():
            return cls.of_folder(paths[0])
        return cls(None, [describe_recordings({path.name: path}, StudyTables())[0][0] for path in paths])

    @property
    def people(self) -> list[str]:
        return self.levels("participant")

    def levels(self, part: str) -> list[str]:
        """Those of one part of the recordings' identity, such as "task"."""
        return sorted({getattr(each.identity, part) for each in self.recordings} - {None})

    @property
    def columns(self) -> dict[str, list[str]]:
        """Each further column of the study's tables, with its values."""
        names = dict.fromkeys(name for each in self.recordings for name in each.columns)
        return {
            name: sorted({each.columns[name] for each in self.recordings if name in each.columns}) for name in names
        }

    def varies_within_people(self, column: str) -> bool:
        pairs = {
            (each.identity.participant, each.columns[column]) for each in self.recordings if column in each.columns
        }
        return len(pairs) > len({person for person, _ in pairs})

    def file_contents(self, path: Path) -> FileContents | None:
        """None for a file that cannot be read. Its analysis will say why."""
        try:
            key = (path, path.stat().st_mtime_ns)
            if key not in self.files_read:
                self.files_read[key] = None
                self.files_read[key] = _contents_of(read(path))
        except (InionError, OSError):
            return None
        return self.files_read[key]

    def markers_of(self, recordings: Iterable[StudyRecording]) -> Iterator[tuple[Sequence[Marker], Identity]]:
        for recording in recordings:
            contents = self.file_contents(recording.path)
            yield (contents.markers if contents else ()), recording.identity

    def masks(self, also: Masks | None = None, salt: bytes = b"", is_complete: bool = False) -> Masks:
        """For every name here. Those inside the files are from a sample of them, unless `is_complete`."""
        contents = self.contents(self.recordings, len(self.recordings) + 1 if is_complete else _SAMPLE_SIZE)
        files = [*map(_contents_of, self.in_memory), *filter(None, self.files_read.values())]
        tables = {**self.columns, **{name: sorted(values) for name, values in contents.event_columns.items()}}
        levels = [level for values in tables.values() for level in values if number(level) is None]
        paths = [path for each in self.recordings for path in (each.path, Path(each.name), Path(each.path.name))]
        folders = {parent for path in paths for parent in path.parents if parent.name and parent.is_absolute()}
        return Masks(
            contents.channels,
            salt,
            person=self.people,
            condition=[*self.levels("task"), *self.levels("session"), *contents.markers, *levels],
            column=tables,
            file=[*map(str, paths), *(path.stem for path in paths), *map(str, folders)],
            name=[*(text for file in files for text in file.other_texts), *(also.texts if also else ())],
        )

    def contents(self, recordings: Sequence[StudyRecording], sample_size: int = _SAMPLE_SIZE) -> HeldContents:
        one_of_each_task = {each.identity.task: each for each in recordings}.values()
        spread = recordings[:: -(-len(recordings) // sample_size) or 1]
        paths = dict.fromkeys(each.path for each in [*spread, *list(one_of_each_task)[:sample_size]])
        files = [*map(_contents_of, self.in_memory), *filter(None, map(self.file_contents, paths))]
        markers = [marker for file in files for marker in file.markers]
        columns: dict[str, set[str]] = {}
        for marker in markers:
            for name, value in marker.columns.items():
                columns.setdefault(name, set()).add(value)
        pauses_s = [later.onset_s - first.onset_s for file in files for first, later in pairwise(file.markers)]
        durations_s = {file.duration_s for file in files}
        marker_durations_s = {marker.duration_s for marker in markers}
        return HeldContents(
            channels=list(dict.fromkeys(name for file in files for name in file.channels)),
            markers=list(dict.fromkeys(marker.text for marker in markers)),
            event_columns=columns,
            has_events=any(len({marker.text for marker in file.markers}) > 1 for file in files),
            has_brief_events=bool(pauses_s)
            and median(pauses_s) < _BRIEF_S
            and median(each.duration_s for each in markers) < 1,
            duration_s=min(durations_s) if len(durations_s) == 1 and len(files) >= len(recordings) else None,
            marker_duration_s=min(marker_durations_s) if len(marker_durations_s) == 1 else None,
            other_signals=list(dict.fromkeys(name for file in files for name in file.other_signals)),
        )


def _contents_of(recording: Recording) -> FileContents:
    unused = [name for each in recording.unused for name in each.names]
    others = [*unused, *(marker.text for marker in recording.markers), str(recording.started_at or "")]
    spare = [*unused, *(each.name for each in recording.auxiliary)]
    return FileContents(recording.channels, event_markers(recording.markers), recording.duration_s, others, spare)
