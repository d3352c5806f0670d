"""A study's folder as the live view fills it: participants, their recordings, and a report on each.

    FOLDER/sub-07_task-eyes_run-2.inion     the recordings that count
    FOLDER/sourcedata/                      those that were aborted, or set aside to be repeated
    FOLDER/derivatives/reports/NAME/        a report on each
    FOLDER/field-day.json                   participants' notes, their order of arrival, and the verdicts

Where a file lies says whether it counts, so `inion analyze` and `inion export` need to know nothing else. A protocol is
recorded in sourcedata and moves up when it is complete, so a run that a crash cut short never counts by mistake.
"""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from inion.analysis.edits import edits_path
from inion.errors import InionError
from inion.live.contract import ApiReport, ApiStudy, ApiStudyRecording
from inion.live.folders import RecordingFolder
from inion.live.protocol import BlockProtocol
from inion.live.reports import ReportPlan, make_report
from inion.output import replacing
from inion.recording.names import RecordingName, parse_name

LEDGER_NAME = "field-day.json"
_SET_ASIDE, _REPORTS = "sourcedata", "derivatives/reports"
_ABORTED = "The protocol was not completed."


class Ledger(BaseModel):
    version: Literal[1] = 1
    notes: dict[str, str] = {}
    # For each task, the participants in the order that they were first run, which gives each their order of blocks.
    arrivals: dict[str, list[str]] = {}
    # These three go by the file's name.
    reports: dict[str, ApiReport] = {}
    unreportable: dict[str, str] = {}
    completed: list[str] = []

    def arrive(self, task: str | None, participant: str | None) -> None:
        arrivals = self.arrivals.setdefault(task or "", [])
        if participant and participant not in arrivals:
            arrivals.append(participant)

    def rename(self, old: str, new: str) -> None:
        """A recording has a new name, and no verdict until its report is made again."""
        self.reports.pop(old, None)
        self.unreportable.pop(old, None)
        self.completed = [new if name == old else name for name in self.completed]

    def merge_participant(self, wrong: str, right: str) -> None:
        """An id was a slip. Its notes, and its places in the order of arrival, are the right participant's."""
        if notes := self.notes.pop(wrong, ""):
            self.notes[right] = "\n".join(filter(None, [self.notes.get(right), notes]))
        for arrivals in self.arrivals.values():
            # If both have a place, both stay, so that nobody's order of blocks changes.
            if wrong in arrivals and right not in arrivals:
                arrivals[arrivals.index(wrong)] = right


class FieldDay(RecordingFolder):
    """`naming` has the session and the task. Any thread may call any method."""

    def __init__(self, path: Path, plan: ReportPlan, naming: RecordingName, protocol: BlockProtocol | None) -> None:
        super().__init__(path, plan)
        self.protocol = protocol
        self.participant: str | None = None
        # It grows with each change, so that a page knows when to ask again.
        self.revision = 0
        self._naming = naming
        self._lock = threading.RLock()
        self._ledger = _read_ledger(path / LEDGER_NAME)
        self._worker = ThreadPoolExecutor(1, "inion-reports")
        self._save()
        # A session may have ended before a report was made, and a file may have been renamed by hand.
        for recording in self._recordings():
            if recording.name not in self._ledger.reports and recording.name not in self._ledger.unreportable:
                self._report_later(recording)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def choose_participant(self, typed: str, notes: str | None) -> None:
        with self._lock:
            self.participant = label = self._label(typed)
            if notes is not None and notes != self._ledger.notes.get(label, ""):
                self._ledger.notes[label] = notes
            self._save()

    @property
    def participant_number(self) -> int:
        """How many were run in this task before the present participant first was."""
        arrivals = self._ledger.arrivals.get(self._naming.task or "", [])
        return arrivals.index(self.participant) if self.participant in arrivals else len(arrivals)

    def new_path(self, name: str | None) -> Path:
        if name is not None:
            raise InionError("In a study, a file is named after its participant. Leave the name out.")
        with self._lock:
            if self.participant is None:
                raise InionError("Enter the participant's id first.", "no_participant")
            folder = self.path / _SET_ASIDE if self.protocol else self.path
            return folder / self._next_run(replace(self._naming, subject=self.participant))

    def file(self, path: Path, *, is_complete: bool) -> Path:
        with self._lock:
            self._ledger.arrive(self._naming.task, parse_name(path.name).subject)
            if is_complete:
                self._ledger.completed.append(path.name)
                path = _move(path, self.path / path.name)
            self._save()
        self._report_later(path)
        return path

    def use(self, name: str, used: bool) -> None:
        """Set a recording aside, or bring it back."""
        with self._reporting, self._lock:
            _move(self.find(name), (self.path if used else self.path / _SET_ASIDE) / name)
            self._save()

    def change_id(self, name: str, typed: str) -> Path:
        """Make a recording the next run of the participant whose it really is. Returns where it is now."""
        with self._reporting, self._lock:
            path, old, label = self.find(name), parse_name(name), self._label(typed)
            if label == old.subject:
                return path
            target = _move(path, path.with_name(self._next_run(replace(old, subject=label))))
            # The report names its participant, so it is made again, in the old one's place.
            with suppress(OSError):
                (self.path / _REPORTS / path.stem).rename(self.path / _REPORTS / target.stem)
            self._ledger.rename(name, target.name)
            if old.subject and old.subject not in self._recorded():
                self._ledger.merge_participant(old.subject, label)
                self.participant = label if self.participant == old.subject else self.participant
            self._ledger.arrive(old.task, label)
            self._save()
        self._report_later(target)
        return target

    def find(self, name: str) -> Path:
        if found := [path for path in self._recordings() if path.name == name]:
            return found[0]
        raise InionError(f"The study has no recording named {name!r}.", "no_recording")

    def report(self, path: Path) -> ApiReport:
        name, folder = path.name, self.path / _REPORTS / path.stem
        with self._reporting:
            if name in self._ledger.reports and (folder / "report.html").exists():
                return self._ledger.reports[name]
            path = self.find(name)  # It may have been moved while this waited.
            try:
                report = make_report(path, folder, self._plan)
            except InionError as error:
                with self._lock:
                    self._ledger.unreportable[name] = str(error)
                    self._save()
                raise
            with self._lock:
                self._ledger.reports[name] = report
                self._ledger.unreportable.pop(name, None)
                self._save()
            return report

    def report_folder(self, path: Path) -> Path:
        return self.path / _REPORTS / self.report(path).folder

    def describe(self, running: str | None) -> ApiStudy:
        """`running` is the name of the file that is being written, which is not listed yet."""
        with self._lock:
            paths = sorted(self._recordings(), key=lambda path: path.stat().st_mtime, reverse=True)
            blocks = self.protocol.blocks_for(self.participant_number) if self.protocol else []
            naming = replace(self._naming, subject=self.participant)
            counted = [parse_name(path.name) for path in paths if path.parent == self.path and path.name != running]
            is_new = self.participant not in self._recorded()
            return ApiStudy(
                folder=self.path.resolve().name,
                protocol=self.protocol and self.protocol.title,
                participant=self.participant,
                notes=self._ledger.notes.get(self.participant or "", ""),
                order=[block.name for block in blocks],
                # Next never leaves someone who has just been typed in, as people press it to confirm the id.
                next_id=self.participant if is_new and self.participant else _next_id(self.participant, self._known()),
                counted_run_count=sum(replace(each, run=None) == naming for each in counted),
                recordings=[self._describe(path) for path in paths if path.name != running],
            )

    def _describe(self, path: Path) -> ApiStudyRecording:
        ledger, used = self._ledger, path.parent == self.path
        was_aborted = not used and self.protocol is not None and path.name not in ledger.completed
        return ApiStudyRecording(
            name=path.name,
            participant=parse_name(path.name).subject or "",
            used=used,
            report=ledger.reports.get(path.name),
            problem=_ABORTED if was_aborted else ledger.unreportable.get(path.name),
        )

    def _recordings(self) -> list[Path]:
        return [path for folder in (self.path, self.path / _SET_ASIDE) for path in sorted(folder.glob("sub-*.inion"))]

    def _recorded(self) -> list[str]:
        return [subject for path in self._recordings() if (subject := parse_name(path.name).subject)]

    def _known(self) -> list[str]:
        return [*self._recorded(), *self._ledger.notes]

    def _label(self, typed: str) -> str:
        label = re.sub(r"^sub-", "", typed.strip(), flags=re.IGNORECASE)
        if not re.fullmatch("[A-Za-z0-9]+", label):
            raise InionError(f"An id is letters and digits only, as in 07 or P12, and {typed!r} is not.")
        # 7 and 07, or p1 and P1, are one person. Many file systems could not keep the last two apart anyway.
        return next((known for known in self._known() if _plain(known) == _plain(label)), label)

    def _next_run(self, naming: RecordingName) -> str:
        """The file's name for the next run of that participant, session and task."""
        taken = map(parse_name, [*(path.name for path in self._recordings()), *self._ledger.reports])
        run = 1 + max((each.run or 0 for each in taken if replace(each, run=naming.run) == naming), default=0)
        return f"{replace(naming, run=run).stem}.inion"

    def _report_later(self, path: Path) -> None:
        with suppress(RuntimeError):  # The server is closing. The report is made when it next starts.
            self._worker.submit(self.report, path)

    def _save(self) -> None:
        self.revision += 1
        with replacing(self.path / LEDGER_NAME) as scratch:
            scratch.write_text(self._ledger.model_dump_json(indent=2), "utf-8")


def _move(path: Path, target: Path) -> Path:
    """A recording's file of edits goes with it."""
    if target == path:
        return path
    moves = [(path, target), *([(edits_path(path), edits_path(target))] if edits_path(path).exists() else [])]
    if taken := [new for _, new in moves if new.exists()]:
        raise InionError(f"{taken[0]} already exists, so {path} was left where it is.", "exists")
    try:
        target.parent.mkdir(exist_ok=True)
        for old, new in moves:
            old.rename(new)
    except OSError as error:
        raise InionError(f"{path} could not be moved: {error.strerror}.", "cannot_write") from error
    return target


def _read_ledger(path: Path) -> Ledger:
    try:
        return Ledger.model_validate_json(path.read_text("utf-8-sig")) if path.exists() else Ledger()
    except (ValidationError, UnicodeDecodeError) as error:
        if isinstance(error, ValidationError) and error.errors()[0]["loc"] == ("version",):
            raise InionError(f"{path} is from a newer release. Update Inion.", "newer_version") from error
        raise InionError(f"{path} is damaged. Mend it, or move it away to go on without its notes.") from error


def _plain(label: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", label.casefold())


def _next_id(present: str | None, known: list[str]) -> str:
    """The first free id that counts on from the present one: P08 after P07."""
    match = re.fullmatch(r"(.*?)(\d+)", present or max(known, default="00"))
    if match is None:
        return ""
    prefix, digits = match.groups()
    taken, number = set(map(_plain, known)), int(digits) + 1
    while _plain(f"{prefix}{number}") in taken:
        number += 1
    return f"{prefix}{number:0{len(digits)}}"
