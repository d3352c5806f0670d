"""field-day.json: the operator's notes, and what is known of each recording beside its samples."""

import json
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from inion.errors import InionError
from inion.formats.text.decoding import read_text
from inion.live.contract import ApiReport
from inion.recording.names import parse_name

LEDGER_NAME = "field-day.json"


class OperatorNote(BaseModel):
    """It belongs to a recording, and goes where that goes. Until it has one, it waits under its participant."""

    participant: str
    recording: str | None = None
    # If it was typed between two recordings under one id, the second of them.
    typed_before: str | None = None
    text: str = ""

    def revise(self, text: str, shown: str) -> None:
        """Put `text` in the place of `shown`. A stored line that its writer was not shown is kept."""
        shown_lines = set(shown.splitlines())
        unseen = [line for line in self.text.splitlines() if line not in shown_lines and line not in text]
        self.text = "\n".join([*unseen, text] if text else unseen)


class LedgerEntry(BaseModel):
    # Which of the protocol's orders it had.
    order_number: int | None = None
    completed: bool = False
    report: ApiReport | None = None
    why_no_report: str | None = None


class Ledger(BaseModel):
    version: Literal[2] = 2
    notes: dict[str, OperatorNote] = {}
    # By the file's name, in the order that they were begun.
    recordings: dict[str, LedgerEntry] = {}
    mains_hz: int | None = None

    def add_note(self, participant: str, recording: str | None = None, text: str = "") -> str:
        """Returns the new note's id."""
        note_id = secrets.token_hex(8)
        self.notes[note_id] = OperatorNote(participant=participant, recording=recording, text=text)
        return note_id

    def rename(self, old: str, new: str, participant: str, *, takes_note_before: bool) -> None:
        """A recording has a new name and owner, and no verdict until its report is made again."""
        self.recordings = {new if name == old else name: entry for name, entry in self.recordings.items()}
        entry = self.recordings.setdefault(new, LedgerEntry())
        entry.report = entry.why_no_report = None
        for note in self.notes.values():
            if note.recording == old or (takes_note_before and note.typed_before == old):
                note.recording, note.participant = new, participant
            if note.typed_before == old:
                note.typed_before = None


class _LedgerVersion1(BaseModel):
    """Its notes and orders go by the participant, and the rest by the file's name."""

    notes: dict[str, str] = {}
    # For each task, the participants in the order that they were first run, which is the order number of each.
    arrivals: dict[str, list[str]] = {}
    reports: dict[str, ApiReport] = {}
    unreportable: dict[str, str] = {}
    completed: list[str] = []

    def migrated(self, names: Collection[str]) -> Ledger:
        """A participant's notes go with their first recording."""
        ledger, first_names = Ledger(), {}
        for name in sorted({*names, *self.reports, *self.unreportable, *self.completed}):
            parts = parse_name(name)
            arrivals = self.arrivals.get(parts.task or "", [])
            ledger.recordings[name] = LedgerEntry(
                order_number=arrivals.index(parts.subject) if parts.subject in arrivals else None,
                completed=name in self.completed,
                report=self.reports.get(name),
                why_no_report=self.unreportable.get(name),
            )
            if name in names:
                first_names.setdefault(parts.subject, name)
        for participant, text in self.notes.items():
            ledger.add_note(participant, first_names.get(participant), text)
        return ledger


def read_ledger(path: Path, names: Collection[str]) -> Ledger:
    """The ledger in that file, or an empty one if there is none. `names` are those of the study's recordings."""
    if not path.exists():
        return Ledger()
    try:
        match fields := json.loads(read_text(path)):
            case {"version": 2}:
                return Ledger.model_validate(fields)
            case {"version": int(version)} if version > 2:
                raise InionError(f"{path} is from a newer release. Update Inion.", "newer_version")
            case _:
                return _LedgerVersion1.model_validate(fields).migrated(names)
    except (ValueError, RecursionError) as error:
        raise InionError(f"{path} is damaged. Mend it, or move it away to go on without its notes.") from error
