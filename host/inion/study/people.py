"""Whose each recording is, and of which condition: from its name, or from a table in the study's folder.

The table is a CSV or TSV file at the top of the folder, with a column `file` and one or both of `person` and
`condition`.
"""

import csv
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from inion.errors import InionError
from inion.recording.spreadsheet import from_text
from inion.report.request import identity_of
from inion.results.identity import Identity

_HEADINGS = {
    "file": ("file", "files", "filename", "recording"),
    "person": ("person", "participant", "participantid", "subject", "subjectid", "sub"),
    "condition": ("condition", "task"),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
# A title and a few blank rows may stand above the headings.
_MOST_LINES_ABOVE = 20
_MOST_BYTES = 20 << 20


def _columns(cells: Sequence[str]) -> dict[str, int]:
    headings = ("".join(filter(str.isalnum, cell.casefold())) for cell in cells)
    return {_COLUMN_OF[heading]: at for at, heading in enumerate(headings) if heading in _COLUMN_OF}


def _read_table(path: Path) -> list[dict[str, str]] | None:
    """None for a file that is no such table, as Inion's own tables of results, with a `status` or a `value`, are."""
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return None
    for separator in ",;\t|":
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
            try:
                for cells in islice(rows, _MOST_LINES_ABOVE):
                    columns = _columns(cells)
                    if "file" in columns and len(columns) > 1 and {"status", "value"}.isdisjoint(cells):
                        filled = (row + [""] * len(cells) for row in rows if any(map(str.strip, row)))
                        return [{name: from_text(row[at].strip()) for name, at in columns.items()} for row in filled]
            except csv.Error:
                continue
    return None


def find_table(folder: Path) -> tuple[str | None, list[dict[str, str]]]:
    """The name of the folder's table and its rows, if it has one."""
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    tables = {path.name: rows for path in visible if (rows := _read_table(path)) is not None}
    if len(tables) > 1:
        raise InionError(f"{' and '.join(tables)} in {folder} each say whose the recordings are. Keep one of them.")
    return next(iter(tables.items()), (None, []))


def identities(
    names: Sequence[str], table_name: str | None, rows: list[dict[str, str]]
) -> tuple[dict[str, Identity], list[str]]:
    """The identity of each recording by its name, and the files of the table that are not among them."""
    found = {name: identity_of(Path(name)) for name in names}
    by_spelling: dict[str, list[str]] = {}
    for name in names:
        path = PurePosixPath(name.casefold())
        for spelling in {str(path), str(path.with_suffix("")), path.name, path.stem}:
            by_spelling.setdefault(spelling, []).append(name)
    absent, listed, people = [], set(), {}
    for row in rows:
        matches = by_spelling.get(str(PurePosixPath(row["file"].replace("\\", "/").casefold())), [])
        matches = [name for name in matches if name.casefold() == row["file"].casefold()] or matches
        if len(matches) > 1:
            raise InionError(f"{table_name}: {row['file']} could be {' or '.join(matches)}. Give its whole path.")
        if not matches:
            absent.append(row["file"])
            continue
        if (name := matches[0]) in listed:
            raise InionError(f"{table_name} lists {name} twice.")
        listed.add(name)
        if person := row.get("person"):
            found[name] = replace(found[name], participant=people.setdefault(person.casefold(), person))
        if condition := row.get("condition"):
            found[name] = replace(found[name], task=condition, task_is_stated=True)
    return found, absent
