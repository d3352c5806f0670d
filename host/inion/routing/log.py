"""The gate's log: JSON lines, each signed together with the signature of the line before.

The last record says that it is the last, so a log whose end was cut off can be told from a whole one.
"""

import errno
import hashlib
import hmac
import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from inion.errors import InionError
from inion.home import home
from inion.output import unused
from inion.plural import counted
from inion.routing.record import VERSION, LogEntry, Record

DEFAULT_LOG = Path("gate-log.jsonl")
_START = "0" * 64
_KEY_BYTES = 32
# A record is a few kB.
_MOST_LINE_BYTES = 1 << 20
# Room for the last record, which takes about 230 bytes.
_RESERVE = b" " * 300
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ENDINGS = {
    "closed": "",
    "disk_full": " The gate stopped there because the disk was full.",
    "write_failed": " The gate stopped there because the log could not be written.",
}


def key_path() -> Path:
    return home() / "gate-log.key"


def free_log_name(wanted: Path = DEFAULT_LOG) -> Path:
    """That name, or the first numbered one like it that does not exist."""
    return unused(wanted.parent, wanted.stem, wanted.suffix)


def read_key(path: Path) -> bytes:
    with path.open("rb") as file:
        key = file.read(_KEY_BYTES + 1)
    if len(key) != _KEY_BYTES:
        raise InionError(f"{path} is not a log's key, which is {_KEY_BYTES} bytes long.")
    return key


def private(name: str, flags: int) -> int:
    """An opener for `open` that makes a file which only its owner can read."""
    return os.open(name, flags, 0o600)


def own_key() -> bytes:
    """This user's key, made on first use."""
    path = key_path()
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), open(path, "xb", opener=private) as file:
            file.write(secrets.token_bytes(_KEY_BYTES))
            file.flush()
            os.fsync(file.fileno())
    # Windows has no such bits. There the user's profile folder keeps others out.
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InionError(f"Other users can open {path}. Run `chmod 600` on it.", "key_exposed")
    return read_key(path)


def _key_id(key: bytes) -> str:
    return hmac.digest(key, b"key id", hashlib.sha256).hex()[:16]


def _mac(key: bytes, fields: dict[str, Any]) -> str:
    return hmac.digest(key, json.dumps(fields, sort_keys=True, separators=(",", ":")).encode(), hashlib.sha256).hex()


class Log:
    """A new file, for its owner's eyes alone, to which any thread may append.

    A failure to write ends it, with a last record that gives the cause.
    """

    def __init__(self, path: Path, *, key: bytes | None = None, durable: bool = True) -> None:
        self.path, self.count, self.last_mac = path, 0, _START
        self._durable, self._size = durable, 0
        self._lock = threading.RLock()
        try:
            self._key = key or own_key()
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = open(path, "xb", buffering=0, opener=private)  # noqa: SIM115
        except OSError as error:
            raise InionError(
                f"The log cannot be started, so nothing will run. {error.filename}: {error.strerror}.", "cannot_write"
            ) from error
        self._key_id = _key_id(self._key)

    def append(self, entry: LogEntry) -> int:
        """Returns the record's number, and only once it is on the disk."""
        try:
            with self._lock:
                self._write(entry, _RESERVE if self._durable else b"")
                return self.count
        except (OSError, ValueError) as error:
            is_full = isinstance(error, OSError) and error.errno in _NO_ROOM
            self._end(LogEntry(end="disk_full" if is_full else "write_failed"))
            cause = "the disk is full" if is_full else error
            raise InionError(f"{self.path} could not be written ({cause}), so nothing runs.", "cannot_write") from error

    def close(self) -> None:
        self._end(LogEntry(end="closed"))

    def _write(self, entry: LogEntry, reserve: bytes) -> None:
        """The reserve is written and taken off again, so no record is accepted that leaves no room for the last."""
        fields = {"version": VERSION, "index": self.count + 1, **entry.model_dump(mode="json", exclude_unset=True)}
        fields |= {"key_id": self._key_id, "previous": self.last_mac}
        mac = _mac(self._key, fields)
        line = json.dumps(fields | {"mac": mac}, separators=(",", ":")).encode() + b"\n"
        if self._file.write(line + reserve) != len(line + reserve):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if reserve:
            self._cut_to(self._size + len(line))
        if self._durable:
            os.fsync(self._file.fileno())
            if os.fstat(self._file.fileno()).st_nlink == 0:
                raise OSError("it was deleted")
        self.count, self.last_mac, self._size = self.count + 1, mac, self._size + len(line)

    def _cut_to(self, size: int) -> None:
        self._file.truncate(size)
        self._file.seek(size)

    def _end(self, last: LogEntry) -> None:
        """Whatever part of a record did not fit is taken off first. If even this fails, the log reads as unfinished."""
        with self._lock:
            if not self._file.closed:
                with suppress(OSError), self._file:
                    self._cut_to(self._size)
                    self._write(last, b"")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two equal names wins, so a signed record may have none."""
    if len(fields := dict(pairs)) != len(pairs):
        raise ValueError("a name is repeated")
    return fields


class Chain:
    """Reads a log once. When `records()` is exhausted, `status` and `message` say what the chain showed."""

    def __init__(self, path: Path, key: bytes | None) -> None:
        self.path, self.count, self.last_mac = path, 0, _START
        self.broken_at: int | None = None
        self._key, self._key_id = key, key and _key_id(key)
        self._fault = ""
        self._is_our_key = False
        self._first_unsigned: int | None = None
        self._version, self._ending, self._is_torn = VERSION, None, False
        # Whether the record that `records()` gave last carries this key's signature.
        self.is_signed = False

    @property
    def status(self) -> Literal["verified", "unverified", "unfinished", "broken"]:
        if self.broken_at:
            return "broken"
        lacks_end = self.count and self._version > 1 and self._ending is None
        return "unfinished" if self._is_torn or lacks_end else "verified" if self._is_our_key else "unverified"

    @property
    def is_authentic(self) -> bool:
        """Whether every whole record is as the gate wrote it, even if some are missing from the end."""
        return self._is_our_key and not self.broken_at

    @property
    def message(self) -> str:
        if self.broken_at:
            return f"The chain is broken at record {self.broken_at}: {self._fault}."
        records = counted(self.count, "record")
        if self.status == "unfinished":
            how = f"part of the way through record {self.count + 1}" if self._is_torn else "with no closing record"
            checked = "verified" if self._is_our_key else "not verified, for lack of the key"
            return (
                f"The log is unfinished: it stops {how}. Records were cut off the end, or the gate is still running, "
                f"was killed, lost power or ran out of disk. What is there, {records}, is {checked}."
            )
        if not self._is_our_key:
            why = "it has no records" if not self.count else "it was signed with a key that is not here (see --key)"
            return f"The chain could not be verified: {why}."
        verified = f"The chain of {records} is verified, and ends in {self.last_mac[:16]}."
        if self._ending is None:
            return (
                f"{verified} In version 1, records cut off the end leave no trace: compare with what the gate printed."
            )
        return f"{verified} Nothing is missing from its end.{_ENDINGS[self._ending]}"

    def records(self) -> Iterator[Record]:
        read_count = 0
        with self.path.open("rb") as file:
            while line := file.readline(_MOST_LINE_BYTES):
                if line.strip():
                    self.count += 1
                    if record := self._parse(line):
                        read_count += 1
                        yield record
                    elif self.count > 10 and not read_count:
                        break
        if self.count and not read_count:
            raise InionError(f"{self.path} is not a gate's log. At record 1, {self._fault}.")
        if self._is_our_key and self._first_unsigned:
            self._break(self._first_unsigned, "its signature is wrong, so it was edited or added")

    def _parse(self, line: bytes) -> Record | None:
        try:
            fields = json.loads(line.decode("utf-8-sig"), object_pairs_hook=_no_repeats)
            version = fields.get("version") if isinstance(fields, dict) else None
            if self.count == 1 and isinstance(version, int) and version > VERSION:
                raise InionError(f"{self.path} is a log of version {version}. Update Inion.", "newer_version")
            record = Record.model_validate(fields)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            return self._break(self.count, f"it does not fit the schema{f' in {place!a}' if place else ''}")
        except (ValueError, RecursionError):
            # Only the file's last line can lack its newline, and that is what a write that failed leaves.
            is_last = not line.endswith(b"\n") and len(line) < _MOST_LINE_BYTES
            if is_last and self.count > 1 and self._ending is None:
                self._is_torn, self.count = True, self.count - 1
                return None
            return self._break(self.count, "it is cut short, or is not JSON")
        if record.index != self.count:
            self._break(self.count, f"record {record.index} is in its place, so one was removed, added or moved")
        elif record.previous != self.last_mac:
            self._break(self.count, "it does not follow the record before it")
        elif self._ending:
            self._break(self.count, "it comes after the closing record")
        self._version, self._ending = record.version, record.end
        del fields["mac"]
        self.is_signed = is_signed = self._key is not None and hmac.compare_digest(record.mac, _mac(self._key, fields))
        self._is_our_key |= is_signed or record.key_id == self._key_id
        if not is_signed:
            self._first_unsigned = self._first_unsigned or self.count
        self.last_mac = record.mac
        return record

    def _break(self, at: int, fault: str) -> None:
        if self.broken_at is None or at < self.broken_at:
            self.broken_at, self._fault = at, fault
