"""Where the live view's recordings and their reports go, when there is no study."""

import re
import threading
from datetime import datetime
from pathlib import Path

from inion.errors import InionError
from inion.live.contract import ApiReport
from inion.live.reports import ReportPlan, make_report
from inion.output import unused

# Letters of any script, digits and a few signs: what every system takes in a name, and nothing that leads elsewhere.
_FILE_NAME = re.compile(r"\w[\w .,()+=-]*")
_MOST_NAME_BYTES = 200


class RecordingFolder:
    """Files are named by the clock or by the caller, and each report is a folder beside its file."""

    def __init__(self, path: Path, plan: ReportPlan) -> None:
        self.path = path
        self._plan = plan
        self._reports: dict[Path, ApiReport] = {}
        self._finished: dict[str, Path] = {}
        self._reporting = threading.Lock()

    def new_path(self, name: str | None) -> Path:
        if name is None:
            return unused(self.path, f"session-{datetime.now():%Y%m%d-%H%M%S}", ".inion")
        if not _FILE_NAME.fullmatch(name) or len(name.encode()) > _MOST_NAME_BYTES:
            raise InionError(f"{name!r} cannot name a file. Use letters, digits, spaces and dashes, with no folder.")
        path = self.path / (name if name.lower().endswith(".inion") else f"{name}.inion")
        if path.exists():
            raise InionError(f"{path.name} already exists. Choose another name.", "exists")
        self._reports.pop(path, None)
        return path

    def forget(self, path: Path) -> None:
        """Nothing was saved under a path that `new_path` gave."""

    def find(self, name: str) -> Path:
        """The finished recording of that name."""
        if name not in self._finished:
            raise InionError(f"This session has no recording named {name!r}.", "no_recording")
        return self._finished[name]

    def file(self, path: Path, *, is_complete: bool) -> Path:
        """Take in a recording that has ended. Returns where it is now."""
        self._finished[path.name] = path
        return path

    def report(self, path: Path) -> ApiReport:
        """It is made the first time that it is asked for."""
        with self._reporting:
            if path not in self._reports:
                self._reports[path] = make_report(path, unused(path.parent, f"{path.stem}-report"), self._plan)
            return self._reports[path]

    def report_folder(self, path: Path) -> Path:
        return path.parent / self.report(path).folder
