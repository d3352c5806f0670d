"""Whose each recording is, and what else is known of it: from its name, its folders, and tables in the study's folder.

A table of files has a column `file`, and at least one of `person`, `condition` and `session`. A table of people, such
as participants.tsv, has a column `person` or `participant_id`. Any further column of either can be a factor.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from inion.errors import InionError
from inion.formats.text.small_table import TABLE_SUFFIXES, SmallTable, heading_key, is_missing, read_small_table
from inion.results.identity import Identity
from inion.study.path_names import identity_from_path, told_apart

_HEADINGS = {
    "file": ("file", "files", "filename", "recording"),
    "person": ("person", "participant", "participantid", "subject", "subjectid", "sub"),
    "condition": ("condition", "task"),
    "session": ("session", "sessionid", "ses"),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
# A recording can have a column of people too, so a table of people is known by its name.
_TABLE_OF_PEOPLE = re.compile(r"(?i).*(?:participants|people|subjects|demographics).*|.*\.xlsx")
# Other spellings of a missing value, such as "none", may be a condition's name.
_EMPTY_CELLS = ("", "n/a", "#n/a")
_MOST_BYTES = 20 << 20
_PERSON_PREFIX = re.compile(r"^(?:subject|subj|sub|participant|person)?[ _-]?(?:0+(?=\d))?")

Cells = dict[str, str]


@dataclass(frozen=True)
class StudyTables:
    """Each table's name, and its rows with the cells that are filled. The known columns have the names above."""

    files_name: str | None = None
    files: Sequence[Cells] = ()
    people_name: str | None = None
    people: Sequence[Cells] = ()


@dataclass(frozen=True)
class StudyRecording:
    """`name` is its path in the study's folder, and `columns` holds the further cells of its rows in the tables."""

    name: str
    path: Path
    identity: Identity
    columns: Mapping[str, str] = field(default_factory=dict)


def _is_header(keys: Sequence[str], wanted: str, least_known: int) -> bool:
    """Inion's own tables of results have a `status` or a `value`, beside a grade."""
    known = {_COLUMN_OF[key] for key in keys if key in _COLUMN_OF}
    is_a_result = "file" in known and not {"status", "value", "valid"}.isdisjoint(keys)
    return wanted in known and len(known) >= least_known and not is_a_result


def _read(path: Path, wanted: str, least_known: int) -> list[Cells] | None:
    table: SmallTable | None = read_small_table(path, lambda keys: _is_header(keys, wanted, least_known))
    if table is None:
        return None
    names: list[str] = []
    for heading in table.headings:
        known = _COLUMN_OF.get(heading_key(heading))
        names.append(known if known and known not in names else heading)
    rows = (zip(names, row.cells, strict=True) for row in table.rows)
    return [{name: cell for name, cell in row if name and cell.lower() not in _EMPTY_CELLS} for row in rows]


def _may_be_a_table(path: Path) -> bool:
    """Most text files here are recordings. Their first lines tell, and reading each whole would be slow."""
    if path.name[0] in ".~" or path.suffix.lower() not in TABLE_SUFFIXES or not path.is_file():
        return False
    if path.stat().st_size > _MOST_BYTES:
        return False
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").lower()
    return bool(_TABLE_OF_PEOPLE.fullmatch(path.name)) or b"file" in start or b"recording" in start


def find_tables(folder: Path) -> StudyTables:
    of_files: dict[str, list[Cells]] = {}
    of_people: dict[str, list[Cells]] = {}
    for path in filter(_may_be_a_table, sorted(folder.iterdir())):
        if (rows := _read(path, "file", 2)) is not None:
            of_files[path.name] = [row for row in rows if "file" in row]
        elif _TABLE_OF_PEOPLE.fullmatch(path.name) and (rows := _read(path, "person", 1)) is not None:
            of_people[path.name] = [row for row in rows if "person" in row]
    for tables, what in ((of_files, "whose the recordings are"), (of_people, "who the people are")):
        if len(tables) > 1:
            raise InionError(f"{' and '.join(tables)} in {folder} each say {what}. Keep one of them.")
    return StudyTables(*next(iter(of_files.items()), (None, ())), *next(iter(of_people.items()), (None, ())))


def find_person(text: str, people: Iterable[str]) -> str | None:
    """The person whom a text means: "3", "03" and "sub-03" all mean sub-03, unless they could also mean another."""
    people = list(people)
    if exact := [person for person in people if person.casefold() == text.casefold()]:
        return exact[0]
    bare = _PERSON_PREFIX.sub("", text.casefold())
    alike = [person for person in people if _PERSON_PREFIX.sub("", person.casefold()) == bare]
    if len(alike) > 1:
        raise InionError(f"{text!r} could be {' or '.join(alike)}. Give the whole name.")
    return alike[0] if alike else None


def describe_recordings(paths: Mapping[str, Path], tables: StudyTables) -> tuple[list[StudyRecording], list[str]]:
    """Each recording with all that is known of it, and the files in the table that are not among them."""
    rows, absent = _rows_of_files(list(paths), tables)
    spellings: dict[str, str] = {}
    identities = {name: identity_from_path(name) for name in paths}
    # A table that lists a file has the last word on what tells it from the others.
    identities |= told_apart({name: identity for name, identity in identities.items() if name not in rows})
    recordings = []
    for name, path in paths.items():
        identity, row = identities[name], rows.get(name, {})
        person = row.get("person", identity.participant)
        identity = replace(
            identity,
            participant=person and spellings.setdefault(person.casefold(), person),
            session=row.get("session", identity.session),
            task=row.get("condition", identity.task),
            task_is_stated="condition" in row,
        )
        recordings.append(StudyRecording(name, path, identity, _further(row, _HEADINGS)))
    of_person: dict[str | None, Cells] = {}
    for row in tables.people:
        if (person := find_person(row["person"], spellings.values())) in of_person:
            raise InionError(f"{tables.people_name} lists {person} twice.")
        if person:
            of_person[person] = _further(row, ["person"])
    described = [
        replace(each, columns={**of_person.get(each.identity.participant, {}), **each.columns}) for each in recordings
    ]
    return described, absent


def _further(row: Cells, known: Iterable[str]) -> Cells:
    return {heading: cell for heading, cell in row.items() if heading not in known and not is_missing(cell)}


def _name_key(name: str) -> str:
    """macOS stores an accent apart from its letter, and a table has them as one character."""
    return normalize("NFC", name).casefold()


def _rows_of_files(names: Sequence[str], tables: StudyTables) -> tuple[dict[str, Cells], list[str]]:
    by_spelling: dict[str, list[str]] = {}
    for name in names:
        path = PurePosixPath(_name_key(name))
        for spelling in {str(path), str(path.with_suffix("")), path.name, path.stem}:
            by_spelling.setdefault(spelling, []).append(name)
    rows, absent = {}, []
    for row in tables.files:
        matches = by_spelling.get(str(PurePosixPath(_name_key(row["file"]).replace("\\", "/"))), [])
        matches = [name for name in matches if _name_key(name) == _name_key(row["file"])] or matches
        if len(matches) > 1:
            raise InionError(
                f"{tables.files_name}: {row['file']} could be {' or '.join(matches)}. Give its whole path."
            )
        if matches and matches[0] in rows:
            raise InionError(f"{tables.files_name} lists {matches[0]} twice.")
        if matches:
            rows[matches[0]] = row
        else:
            absent.append(row["file"])
    return rows, absent
