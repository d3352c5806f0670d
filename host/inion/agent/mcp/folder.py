"""The folder that an assistant may analyse: what is in it, and the masked names by which it knows each thing."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inion.agent.requests.holdings import Holdings
from inion.agent.summary import MAX_LIST_ITEMS
from inion.errors import InionError
from inion.formats.registry import format_of, side_files
from inion.study.people import StudyRecording


class ServedFolder:
    """The folder as it is now. Links are followed first, so none leads out."""

    def __init__(self, root: Path, earlier: "ServedFolder | None" = None) -> None:
        self.root = root.resolve()
        found = Holdings.of_folder(self.root)
        inside = [each for each in found.recordings if self._may_read(each.path)]
        # To analyse the folder by its name would read what leads out of it.
        self.holdings = Holdings(self.root if len(inside) == len(found.recordings) else None, inside)
        if earlier:
            self.holdings.files_read = earlier.holdings.files_read
        self.masks = self.holdings.masks(salt=bytes(self.root), is_complete=True)

    def _is_inside(self, path: Path) -> bool:
        """`isfile` is false where `resolve` would raise, as on a loop."""
        return os.path.isfile(path) and path.resolve().is_relative_to(self.root)

    def _may_read(self, path: Path) -> bool:
        return bool(format_of(path)) and self._is_inside(path) and all(map(self._is_inside, side_files(path)))

    @staticmethod
    def id_of(recording: StudyRecording) -> str:
        return "rec-" + hashlib.sha256(bytes(recording.path)).hexdigest()[:8]

    def recordings(self, names: Sequence[str]) -> list[StudyRecording]:
        """A name is an id, a person or a path. It is only looked up among the folder's own, and never opened."""
        picked: list[StudyRecording] = []
        for name in names:
            revealed = self.masks.reveal(name)
            named = [
                each
                for each in self.holdings.recordings
                if name == self.id_of(each)
                or revealed == each.identity.participant
                or Path(revealed) == Path(each.name)
            ]
            if not named:
                raise InionError("There is no such recording in the folder. Call list_recordings.")
            picked += named
        return picked

    def sources(self, names: Sequence[str]) -> list[Path]:
        """With no names, the whole folder."""
        recordings = self.recordings(names) if names else self.holdings.recordings
        readable = [each for each in recordings if self.holdings.file_contents(each.path)]
        if not readable or (names and len(readable) < len(recordings)):
            # A reader's message holds the path, and may quote the file.
            raise InionError("That file cannot be read as a recording. `inion analyze` tells the user why.")
        is_whole = not names and self.holdings.folder and len(recordings) > 1
        return [self.root] if is_whole else [each.path for each in readable]

    def table(self, name: str) -> Path:
        """A file that an option names, such as the table of codes."""
        path = self.root / self.masks.reveal(name).replace("\0", "")
        if path.suffix.lower() != ".toml" or not self._is_inside(path):
            raise InionError("There is no such TOML file in the folder.")
        return path

    def design(self) -> dict[str, Any]:
        """A table's numbers are left out, since a score or an age can say who somebody is."""
        holdings, hide = self.holdings, self.masks.hide
        contents = holdings.contents(holdings.recordings)

        def some(names: Sequence[str], most: int = MAX_LIST_ITEMS) -> list[str]:
            return [hide(name) for name in names[:most]]

        return {
            "recording_count": len(holdings.recordings),
            "person_count": len(holdings.people),
            "people": sorted(some(holdings.people, 100)),
            "tasks": some(holdings.levels("task")),
            "sessions": some(holdings.levels("session")),
            "columns": {
                hide(name): some(levels) if len(levels) <= 4 else f"{len(levels)} values"
                for name, levels in list(holdings.columns.items())[:MAX_LIST_ITEMS]
            },
            "channels": some(contents.channels, 64),
            "markers": some(contents.markers),
            "event_columns": some(list(contents.event_columns)),
        }
