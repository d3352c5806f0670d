"""A study's folder as the live view fills it: participants, their recordings, and a report on each.

    FOLDER/sub-07_task-eyes_run-2.inion     the recordings that count
    FOLDER/sourcedata/                      those that were aborted, or set aside to be repeated
    FOLDER/derivatives/reports/NAME/        a report on each
    FOLDER/field-day.json                   the notes, the order that each recording had, and the verdicts

Where a file lies says whether it counts, so `inion analyze` and `inion export` need to know nothing else. A protocol is
recorded in sourcedata and moves up when it is complete, so a run that a crash cut short never counts by mistake.

While a participant is chosen, one note is the *present* one. Their first recording takes it as it starts. When that
ends, a new present note begins, which stays with the ended recording. If the operator forgot to choose a newcomer, only
they know whom such a note is about, so it goes to the next recording only if they say so when they change its id.
"""

import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from inion.analysis.edits import edits_path
from inion.errors import InionError
from inion.live.contract import ApiReport
from inion.live.experiment.protocol import AnyProtocol, BlockProtocol
from inion.live.folders import RecordingFolder
from inion.live.reports import ReportPlan, make_report
from inion.live.study.contract import ApiNote, ApiStudy, ApiStudyRecording
from inion.live.study.day_results import DayResult, write_bids_copy, write_group_result
from inion.live.study.ledger import LEDGER_NAME, LedgerEntry, OperatorNote, read_ledger
from inion.output import replacing
from inion.recording.names import RecordingName, parse_name

_SET_ASIDE, _REPORTS = "sourcedata", "derivatives/reports"
_ABORTED = "The protocol was not completed."


class FieldDay(RecordingFolder):
    """`naming` has the session and the task. Any thread may call any method."""

    def __init__(self, path: Path, plan: ReportPlan, naming: RecordingName, protocol: AnyProtocol | None) -> None:
        super().__init__(path, plan)
        self.protocol = protocol
        self.participant: str | None = None
        # It grows with each change, so that a page knows when to ask again.
        self.revision = 0
        self.group = DayResult(path / f"derivatives/group/{naming.task}")
        self.bids = DayResult(path / "derivatives/bids")
        self._naming = naming
        self._note_id: str | None = None
        self._lock = threading.RLock()
        self._ledger = read_ledger(path / LEDGER_NAME, [each.name for each in self._recordings()])
        self._worker = ThreadPoolExecutor(1, "inion-reports")
        # A session may have ended before a report was made, and a file may have been renamed by hand.
        noted = {note.recording for note in self._ledger.notes.values()}
        for recording in self._recordings():
            self._ledger.recordings.setdefault(recording.name, LedgerEntry())
            if recording.name not in noted:
                self._ledger.add_note(_owner(recording.name), recording.name)
        self._save()
        for recording in self._recordings():
            entry = self._ledger.recordings[recording.name]
            if entry.report is None and entry.why_no_report is None:
                self._later(self.report, recording)
        self._keep_bids_copy_current()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def label(self, typed: str) -> str:
        """The id as the study spells it."""
        label = re.sub(r"^sub-", "", typed.strip(), flags=re.IGNORECASE)
        if not re.fullmatch("[A-Za-z0-9]+", label):
            raise InionError(f"An id is letters and digits only, as in 07 or P12, and {typed!r} is not.")
        # 7 and 07, or p1 and P1, are one person. Many file systems could not keep the last two apart anyway.
        with self._lock:
            return next((known for known in self._known() if _plain(known) == _plain(label)), label)

    def choose_participant(self, typed: str, notes: str | None = None, *, corrects: bool = False) -> None:
        """With `corrects`, this is the present participant's right id, and so the present note goes with them."""
        with self._lock:
            label = self.label(typed)
            if corrects and not self._can_correct():
                raise InionError("Only an id with no recording can be corrected. Use Change id.", "recorded")
            if corrects:
                self._present_note().participant = label
            elif label != self.participant:
                own = (key for key, note in self._ledger.notes.items() if note.participant == label)
                waiting = next((key for key in own if self._ledger.notes[key].recording is None), None)
                self._note_id = waiting or self._ledger.add_note(label)
            self.participant = label
            if notes:
                self._present_note().revise(notes, shown="")
            self._save()

    def change_note(self, note_id: str, text: str, shown: str) -> None:
        with self._lock:
            if note_id not in self._ledger.notes:
                raise InionError("This study has no such note.", "no_note")
            self._ledger.notes[note_id].revise(text, shown)
            self._save()

    @property
    def order_number(self) -> int:
        """The order that the present participant last had in this task, or else the first that nobody has had."""
        with self._lock:
            had = {
                _owner(name): entry.order_number
                for name, entry in self._ledger.recordings.items()
                if parse_name(name).task == self._naming.task and entry.order_number is not None
            }
        unused = next(number for number in count() if number not in had.values())
        return had.get(self.participant or "", unused)

    def new_path(self, name: str | None) -> Path:
        if name is not None:
            raise InionError("In a study, a file is named after its participant. Leave the name out.")
        with self._lock:
            if self.participant is None:
                raise InionError("Choose the participant first.", "no_participant")
            name = self._next_run(replace(self._naming, subject=self.participant))
            self._ledger.recordings[name] = LedgerEntry(order_number=self.order_number)
            if self._present_note().recording is not None:
                self._present_note().typed_before = name
                self._note_id = self._ledger.add_note(self.participant)
            self._present_note().recording = name
            self._save()
            return (self.path / _SET_ASIDE if self.protocol else self.path) / name

    def forget(self, path: Path) -> None:
        with self._lock:
            self._ledger.recordings.pop(path.name, None)
            self._present_note().recording = None
            self._save()

    def file(self, path: Path, *, is_complete: bool) -> Path:
        with self._lock:
            self._ledger.recordings.setdefault(path.name, LedgerEntry()).completed = is_complete
            self._note_id = self._ledger.add_note(_owner(path.name), path.name)
            if is_complete:
                path = _move(path, self.path / path.name)
            self._save()
        self._later(self.report, path)
        self._keep_bids_copy_current()
        return path

    def use(self, name: str, used: bool) -> None:
        """Set a recording aside, or bring it back."""
        with self._reporting, self._lock:
            _move(self.find(name), (self.path if used else self.path / _SET_ASIDE) / name)
            self._save()
        self._keep_bids_copy_current()

    def change_id(self, name: str, typed: str, *, takes_note_before: bool = False) -> Path:
        """Make a recording the next run of the participant whose it really is. Returns where it is now."""
        with self._reporting, self._lock:
            path, old, label = self.find(name), parse_name(name), self.label(typed)
            if label == old.subject:
                return path
            target = _move(path, path.with_name(self._next_run(replace(old, subject=label))))
            # The report names its participant, so it is made again, in the old one's place.
            with suppress(OSError):
                (self.path / _REPORTS / path.stem).rename(self.path / _REPORTS / target.stem)
            self._ledger.rename(name, target.name, label, takes_note_before=takes_note_before)
            # If the present note went with it, whoever made that recording is still in the chair.
            if self._note_id is not None:
                self.participant = self._present_note().participant
            self._save()
        self._later(self.report, target)
        self._keep_bids_copy_current()
        return target

    def find(self, name: str) -> Path:
        if found := [path for path in self._recordings() if path.name == name]:
            return found[0]
        raise InionError(f"The study has no recording named {name!r}.", "no_recording")

    def report(self, path: Path) -> ApiReport:
        folder = self.path / _REPORTS / path.stem
        with self._reporting:
            with self._lock:
                path = self.find(path.name)  # It may have been moved while this waited.
                entry = self._ledger.recordings.setdefault(path.name, LedgerEntry())
            if entry.report is not None and (folder / "report.html").exists():
                return entry.report
            try:
                entry.report, entry.why_no_report = make_report(path, folder, self._plan), None
            except InionError as error:
                entry.why_no_report = str(error)
                raise
            finally:
                with self._lock:
                    self._save()
            return entry.report

    def report_folder(self, path: Path) -> Path:
        return self.path / _REPORTS / self.report(path).folder

    def make_group_result(self) -> None:
        """Start analysing the recordings that count, across people."""
        task = self._naming.task
        self._make_later(self.group, lambda: write_group_result(self.path, self.group.folder, self._plan, task))

    def make_bids_copy(self, mains_hz: int) -> None:
        """Start exporting the recordings that count. From now on the copy follows every change."""
        with self._lock:
            self._ledger.mains_hz = mains_hz
            self._save()
        self._make_later(self.bids, lambda: write_bids_copy(self.path, self.bids.folder, mains_hz))

    def describe(self, running: str | None) -> ApiStudy:
        """`running` is the name of the file that is being written, which is not listed yet."""
        with self._lock:
            paths = [path for path in self._recordings() if path.name != running]
            paths.sort(key=lambda path: path.stat().st_mtime, reverse=True)
            naming = replace(self._naming, subject=self.participant)
            counted = [path.name for path in paths if path.parent == self.path]
            notes: dict[str | None, list[ApiNote]] = {None: [], **{path.name: [] for path in paths}}
            for key, note in self._ledger.notes.items():
                if key != self._note_id:
                    listed = notes.get(note.recording, notes[None])
                    listed.append(ApiNote(id=key, participant=note.participant, text=note.text))
            return ApiStudy(
                folder=self.path.resolve().name,
                protocol=self.protocol and self.protocol.title,
                participant=self.participant,
                notes=self._present_note().text if self._note_id else "",
                note_id=self._note_id,
                order=self._order(self.order_number),
                next_id=_next_id(self.participant, self._known()),
                can_correct=self._can_correct(),
                counted_run_count=sum(replace(parse_name(name), run=None) == naming for name in counted),
                recordings=[self._describe(path, notes[path.name]) for path in paths],
                waiting_notes=[note for note in notes[None] if note.text],
                group=self.group.describe(self._counted()),
                bids=self.bids.describe(self._counted()),
                mains_hz=self._ledger.mains_hz,
            )

    def _describe(self, path: Path, notes: list[ApiNote]) -> ApiStudyRecording:
        entry, used = self._ledger.recordings.get(path.name, LedgerEntry()), path.parent == self.path
        is_this_task = parse_name(path.name).task == self._naming.task
        was_aborted = not used and self.protocol is not None and not entry.completed
        return ApiStudyRecording(
            name=path.name,
            participant=_owner(path.name),
            used=used,
            aborted=was_aborted,
            report=entry.report,
            problem=_ABORTED if was_aborted else entry.why_no_report,
            order=self._order(entry.order_number) if is_this_task else [],
            notes=[note for note in notes if note.text] or notes[:1],
            note_before="\n".join(note.text for note in self._ledger.notes.values() if note.typed_before == path.name),
        )

    def _order(self, order_number: int | None) -> list[str]:
        if order_number is None or not isinstance(self.protocol, BlockProtocol):
            return []
        return [block.name for block in self.protocol.blocks_for(order_number)]

    def _present_note(self) -> OperatorNote:
        assert self._note_id is not None
        return self._ledger.notes[self._note_id]

    def _can_correct(self) -> bool:
        return self._note_id is not None and self._present_note().recording is None

    def _recordings(self) -> list[Path]:
        return [path for folder in (self.path, self.path / _SET_ASIDE) for path in sorted(folder.glob("sub-*.inion"))]

    def _counted(self) -> set[tuple[str, float]]:
        """The recordings that count and their edits, each with its time of change."""
        return {(path.name, path.stat().st_mtime) for path in self.path.glob("sub-*.*")}

    def _known(self) -> list[str]:
        noted = [note.participant for note in self._ledger.notes.values() if note.text]
        return [*(_owner(path.name) for path in self._recordings()), *noted]

    def _next_run(self, naming: RecordingName) -> str:
        """The file's name for the next run of that participant, session and task."""
        taken = map(parse_name, [*(path.name for path in self._recordings()), *self._ledger.recordings])
        run = 1 + max((each.run or 0 for each in taken if replace(each, run=naming.run) == naming), default=0)
        return f"{replace(naming, run=run).stem}.inion"

    def _keep_bids_copy_current(self) -> None:
        if self._ledger.mains_hz is not None and self.bids.folder.exists():
            self.make_bids_copy(self._ledger.mains_hz)

    def _make_later(self, result: DayResult, write: Callable[[], list[str]]) -> None:
        def make() -> None:
            try:
                # No recording is renamed or set aside while it is being read.
                with self._reporting:
                    result.make(write, self._counted())
            finally:
                self._count_change()

        result.expect()
        self._count_change()
        self._later(make)

    def _later(self, work: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # The server is closing. The work is done when it next starts.
            self._worker.submit(work, *arguments)

    def _count_change(self) -> None:
        with self._lock:
            self.revision += 1

    def _save(self) -> None:
        self._count_change()
        with replacing(self.path / LEDGER_NAME) as scratch:
            scratch.write_text(self._ledger.model_dump_json(indent=2), "utf-8")


def _owner(name: str) -> str:
    return parse_name(name).subject or ""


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


def _plain(label: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", label.casefold())


def _next_id(present: str | None, known: list[str]) -> str:
    """The first free id that counts on from the present one, or else from the last that has a number: P08 after P07."""
    candidates = [present or "", *sorted(known, reverse=True), "00"]
    prefix, digits = next(match for each in candidates if (match := re.fullmatch(r"(.*?)(\d+)", each))).groups()
    taken, number = set(map(_plain, known)), int(digits) + 1
    while _plain(f"{prefix}{number}") in taken:
        number += 1
    return f"{prefix}{number:0{len(digits)}}"
