"""Reads version 1 of the .inion file: an SQLite database, perhaps with the log that a killed recorder left."""

import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from inion.formats.inion.contents import Contents
from inion.formats.inion.records import Ending
from inion.formats.inion.stored_header import parse_header
from inion.recording.model import Gap, Marker

_TABLES = (
    "CREATE TABLE recording (header TEXT, length INTEGER, measured_rate_hz REAL, finished INTEGER)",
    "CREATE TABLE chunks (start INTEGER PRIMARY KEY, count INTEGER, counts BLOB, flags BLOB, crc32 INTEGER)",
    "CREATE TABLE gaps (start INTEGER PRIMARY KEY, count INTEGER, estimated INTEGER)",
    "CREATE TABLE markers (id INTEGER PRIMARY KEY, onset_s REAL, text TEXT, duration_s REAL)",
)
_NO_LOG = (
    "The release that recorded this file kept its last seconds in a side file, whose name ends in -wal. "
    "If that file still exists, put it beside this one."
)
# Python decodes SQLite's message, which can quote a damaged schema.
_SQLITE_ERRORS = (sqlite3.Error, UnicodeError)


def side_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def read_contents(path: Path) -> Contents:
    """All that is intact, in the file alone or with its log, whichever holds more.

    A log can be older than the file beside it, when a folder was copied twice. SQLite would go back to that time.
    """
    path = path.resolve()
    # Calling the file immutable keeps SQLite from reading a log, and from making files beside it.
    alone = _contents(path, "immutable=1")
    logs = [file for file in side_files(path) if file.exists()]
    if alone.ending == Ending.CLOSED and not alone.damage:
        return alone
    if not logs:
        alone.notes += [_NO_LOG] * (alone.ending == Ending.OPEN)
        return alone
    with_log = _contents(path, "mode=ro")
    if with_log.damage:
        # Recovering the log can take a write, which this folder may not allow.
        with tempfile.TemporaryDirectory() as folder:
            for file in (path, *logs):
                with suppress(FileNotFoundError):  # The recorder has just closed.
                    shutil.copyfile(file, Path(folder, file.name))
            with_log = _contents(Path(folder, path.name), "mode=rw")
    return max(with_log, alone, key=lambda contents: (not contents.damage, contents.end_sample))


def _contents(path: Path, access: str) -> Contents:
    contents = Contents()
    # SQLite takes no host in a URI, so a Windows share goes in the path.
    uri = "file://" + path.as_uri().removeprefix("file:").replace("///", "/", 1)
    with _noting_damage(contents), closing(sqlite3.connect(f"{uri}?{access}", uri=True, isolation_level=None)) as db:
        with _noting_damage(contents):
            db.execute("SELECT count(*) FROM sqlite_master")
        # SQLite refuses all of a file that was cut short, unless it is told this. Nothing is written.
        db.execute("PRAGMA writable_schema = ON")
        db.execute("BEGIN")  # One snapshot, however the file grows meanwhile.
        # A view under a table's name could run any query, for ever.
        if not set(_TABLES) <= {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}:
            raise ValueError("its tables are not those of a recording")
        if (progress := db.execute("SELECT * FROM recording").fetchone()) is not None:
            _read_tables(db, progress, contents)
    return contents


def _read_tables(db: sqlite3.Connection, progress: tuple[Any, ...], contents: Contents) -> None:
    header, length, measured_rate_hz, finished = progress
    contents.header = parse_header(header)
    contents.ending = Ending.CLOSED if finished else Ending.OPEN
    with _noting_damage(contents):
        (contents.length,) = _typed([length], int)
        if measured_rate_hz is not None:
            contents.set_rate(measured_rate_hz)
    for row in _rows(db, "markers", contents):
        with _noting_damage(contents):
            number, *marker = _typed(row, int, float, str, float)
            contents.add_marker(number, Marker(*marker))
    for row in sorted([*_rows(db, "gaps", contents), *_rows(db, "chunks", contents)], key=lambda row: row[0]):
        with _noting_damage(contents):
            if len(row) == 3:
                start, count, estimated = _typed(row, int, int, int)
                contents.add_span(Gap(start, count, bool(estimated)))
                continue
            start, count, counts, flags, crc32 = _typed(row, int, int, bytes, bytes, int)
            if zlib.crc32(flags, zlib.crc32(counts)) != crc32:
                raise ValueError(f"the samples from {start:,} on fail their check")
            contents.add_chunk(start, count, memoryview(counts + flags))
    contents.check_length()


def _rows(db: sqlite3.Connection, table: str, contents: Contents) -> list[tuple[Any, ...]]:
    """Every row that can be read. A damaged page ends a scan, so then the rows are sought from both ends, singly."""
    with _noting_damage(contents):
        return db.execute(f"SELECT * FROM {table}").fetchall()
    keys, rows = set(), []
    for order in ("ASC", "DESC"):
        with suppress(*_SQLITE_ERRORS):
            keys.update(db.execute(f"SELECT rowid FROM {table} ORDER BY rowid {order}"))
    for key in keys:
        with suppress(*_SQLITE_ERRORS):
            rows += db.execute(f"SELECT * FROM {table} WHERE rowid = ?", key).fetchall()
    return rows


def _typed(row: Any, *types: type) -> Any:
    if tuple(map(type, row)) != types:
        raise ValueError("a row holds impossible values")
    return row


@contextmanager
def _noting_damage(contents: Contents) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        contents.damage.append(f"its header is impossible: {error.errors()[0]['msg']}")
    except (*_SQLITE_ERRORS, ValueError, TypeError) as error:
        contents.damage.append(str(error))
