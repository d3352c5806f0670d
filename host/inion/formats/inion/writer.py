"""Writes a .inion file, so that what is on the disk can be read and copied at every moment."""

import errno
import json
import os
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.inion import records
from inion.formats.inion.contents import value_type
from inion.formats.inion.header import Header
from inion.formats.inion.records import Ending, RecordKind
from inion.formats.inion.store_v1 import side_files
from inion.output import refuse_existing, unused
from inion.recording.model import Floats, Impedance, Marker
from inion.unused import Unused

# Damage costs the whole record that it is in, so records are short. Many short ones are slow to read, so where
# samples come in bulk, a record may hold up to this share of all that came before it.
_CHUNK_S, _CHUNK_SHARE = 0.25, 0.005
_MOST_BUFFERED_BYTES = 1 << 18
# Without the header nothing can be read, so it is repeated after this many chunks.
_HEADER_EVERY = 240
# A killed process loses nothing that it has written. A power cut loses what was not yet synced.
_SYNC_EVERY_S = 2.0
_REMOVED_NOTE = "The file was deleted, moved or renamed while it was being recorded, and was written again whole."


class Writer:
    """Appends to a new file. What `commit` has returned from survives the death of the process.

    It may pass between threads, but is for one at a time. After an error it can only be closed. A file that is to be
    overwritten stays as it is until there is a sample to store, so a source that never answers costs nothing.
    """

    def __init__(self, path: Path, *, overwrite: bool = False) -> None:
        if path.suffix.lower() != ".inion":
            raise InionError(f"{path}: a recording's name must end in .inion. `inion export` writes the other formats.")
        self.path = path
        # In samples, gaps counted.
        self.length = 0
        # How often the file was taken from under the recorder, and written again.
        self.rescues = 0
        # Whether a file with samples was left, once it is closed.
        self.has_samples = False
        self._place = path.absolute()
        self._file: FileIO | None = None
        self._header: Header | None = None
        self._buffer = bytearray()
        self._pending: list[tuple[NDArray[Any], NDArray[np.uint8]]] = []
        self._pending_from = self._chunk_count = self._stored_count = 0
        self._markers: dict[int, Marker] = {}
        self._rate_hz: float | None = None
        self._synced_s = time.monotonic()
        self._sync: Future[None] = Future()
        self._sync.set_result(None)
        # The size at which the file holds its first samples.
        self._least_size: int | None = None
        self._failed = self._closed = False
        # The system frees the lock when its process dies, so a killed recorder leaves no claim in force.
        self._claim = _claim_on(self._place)
        try:
            with self._writing():
                self._place.parent.mkdir(parents=True, exist_ok=True)
                self._claim.acquire()
                refuse_existing(path, overwrite)
                if not self._place.exists():
                    self._create()
        except InionError:
            self.close()
            raise

    def begin(self, header: Header) -> None:
        """Call once, before anything else is written."""
        self._header = header
        self._put_header()

    def add(self, values: NDArray[Any], flags: NDArray[np.uint8]) -> None:
        """Both are channels × samples. `values` are counts if the signal has a step, and µV otherwise."""
        self._pending.append((values, flags))
        self.length += values.shape[1]
        if (self.length - self._pending_from) * len(values) * 4 >= _MOST_BUFFERED_BYTES:
            self._flush()

    def add_gap(self, sample_count: int, estimated: bool = False) -> None:
        self._put_pending()
        self._put(RecordKind.GAP, records.GAP.pack(self.length, sample_count, estimated))
        self.length = self._pending_from = self.length + sample_count

    def put_marker(self, number: int, marker: Marker) -> None:
        """The same number again moves the marker."""
        self._markers[number] = marker
        times = records.MARKER.pack(number, marker.onset_s, marker.duration_s)
        self._put(RecordKind.MARKER, times + marker.text.encode())
        if marker.columns:
            columns = json.dumps(dict(marker.columns)).encode()
            self._put(RecordKind.MARKER_COLUMNS, records.MARKER_COLUMNS.pack(number) + columns)

    def put_auxiliary(self, start_sample: int, values: Floats) -> None:
        """The header's auxiliary channels × samples."""
        head = records.SAMPLES.pack(start_sample, values.shape[1])
        self._put(RecordKind.AUXILIARY, head + values.T.astype("<f8").tobytes())

    def add_unused(self, left_out: Unused) -> None:
        """A later one of the same kind and names takes its place, as when a count has grown."""
        self._put(RecordKind.UNUSED, json.dumps(vars(left_out)).encode())

    def add_note(self, text: str) -> None:
        self._put(RecordKind.NOTE, text.encode(errors="replace"))

    def add_impedance(self, impedance: Impedance) -> None:
        self._put(RecordKind.IMPEDANCE, np.array([impedance.onset_s, *impedance.kohm], "<f8").tobytes())

    def commit(self, measured_rate_hz: float | None = None) -> None:
        if measured_rate_hz not in (None, self._rate_hz):
            self._rate_hz = measured_rate_hz
            self._put(RecordKind.RATE, records.RATE.pack(measured_rate_hz))
        self._flush()
        if self._file is not None and self._sync.done() and time.monotonic() - self._synced_s >= _SYNC_EVERY_S:
            with self._writing():
                self._sync.result()
                self._sync = _sync_meanwhile(self._file)
            self._synced_s = time.monotonic()

    def close(self, measured_rate_hz: float | None = None) -> bool:
        """Leaves one file. If no sample was stored it leaves none of its own, and returns False."""
        if self._closed:
            return False
        self._closed = True
        try:
            if not self._failed:
                self._finish(measured_rate_hz)
        finally:
            wait([self._sync])
            self.has_samples = self._has_samples()
            if self._file is not None:
                with suppress(OSError):
                    if self._failed:
                        self._seal(records.seal(Ending.WRITE_FAILED))
                is_ours = self._is_in_place()
                self._file.close()
                if is_ours and not self.has_samples:
                    self._place.unlink()
            if self._claim.is_locked:
                with suppress(OSError):  # Windows refuses, and there the lock removes its own file.
                    os.unlink(self._claim.lock_file)
                self._claim.release()
        return self.has_samples

    def _finish(self, measured_rate_hz: float | None) -> None:
        self._put_pending()
        if self._least_size is None:
            return
        # A second copy of the header and of each marker, far from the first, for a repair.
        self._put_header()
        for number, marker in self._markers.items():
            self.put_marker(number, marker)
        self.commit(measured_rate_hz)
        assert self._file is not None
        with self._writing():
            self._sync.result()
            # The seal must not reach the disk before what it vouches for.
            os.fsync(self._file.fileno())
            self._seal(records.seal(Ending.CLOSED, self._file.tell(), self.length))
            os.fsync(self._file.fileno())

    def _seal(self, seal: bytes) -> None:
        assert self._file is not None
        self._file.seek(len(records.PREAMBLE))
        self._file.write(seal)

    def _put(self, kind: RecordKind, payload: bytes) -> None:
        self._buffer += records.encode(kind, payload)

    def _put_header(self) -> None:
        assert self._header is not None
        self._put(RecordKind.HEADER, self._header.model_dump_json().encode())

    def _put_pending(self) -> None:
        if not self._pending:
            return
        assert self._header is not None
        signal = self._header.signal
        values, flags = (np.concatenate(parts, axis=1).T for parts in zip(*self._pending, strict=True))
        values = values.astype(value_type(signal), copy=False)
        size = round(max(16, _CHUNK_S * signal.rate_hz, _CHUNK_SHARE * self._stored_count))
        self._stored_count += len(values)
        for at in range(0, len(values), size):
            some_values, some_flags = values[at : at + size], flags[at : at + size]
            head = records.SAMPLES.pack(self._pending_from + at, len(some_values))
            self._put(RecordKind.SAMPLES, head + some_values.tobytes() + some_flags.tobytes() * bool(some_flags.any()))
            if self._least_size is None:
                self._least_size = len(_EMPTY_FILE) + len(self._buffer)
            if self._chunk_count % _HEADER_EVERY == 0:
                self._put_header()
            self._chunk_count += 1
        self._pending, self._pending_from = [], self.length

    def _flush(self) -> None:
        self._put_pending()
        with self._writing():
            if self._file is not None and not self._is_in_place():
                self._rescue(self._file)
            if self._least_size is not None:
                _write_all(self._file or self._create(), self._buffer)
                self._buffer = bytearray()

    def _create(self) -> FileIO:
        for file in (self._place, *side_files(self._place)):
            file.unlink(missing_ok=True)
        self._file = FileIO(self._place, "x+")
        _write_all(self._file, _EMPTY_FILE)
        return self._file

    def _is_in_place(self) -> bool:
        assert self._file is not None
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._place.stat())
        except OSError:
            return False

    def _rescue(self, lost: FileIO) -> None:
        """The name no longer leads to the open file, which can still be read. Whatever took the name is left alone."""
        self._place.parent.mkdir(parents=True, exist_ok=True)
        self._place = unused(self._place.parent, self._place.stem, self._place.suffix)
        self.path = self.path.with_name(self._place.name)
        self._file = FileIO(self._place, "x+")
        with lost, open(self._file.fileno(), "wb", closefd=False) as copy:
            lost.seek(0)
            shutil.copyfileobj(lost, copy)
        self.rescues += 1
        if self._least_size is not None:
            self.add_note(_REMOVED_NOTE)

    def _has_samples(self) -> bool:
        if self._file is None or self._least_size is None:
            return False
        try:
            return os.fstat(self._file.fileno()).st_size >= self._least_size
        except OSError:  # The disk is gone, and may hold them.
            return True

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise InionError(f"{self.path} is in use by another recorder. Choose another name.", "in_use") from None
        except OSError as error:
            self._failed = True
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            cause = "the disk is full" if is_full else error.strerror or error
            kept = " What was recorded until now is kept, and the file opens." if self._has_samples() else ""
            remedy = "Free some space, or record to another disk." if is_full else "Record to another folder or disk."
            message = f"{self.path} could not be written: {cause}.{kept} {remedy}"
            raise InionError(message, "disk_full" if is_full else "cannot_write") from error


_EMPTY_FILE = records.PREAMBLE + records.seal(Ending.OPEN)


def _claim_on(path: Path) -> BaseFileLock:
    return FileLock(path.with_name(f".{path.name}.lock"), blocking=False, thread_local=False)


def is_being_recorded(path: Path) -> bool:
    """Whether a recorder on this computer is writing the file now."""
    claim = _claim_on(path)
    if not os.path.exists(claim.lock_file):
        return False
    try:
        with claim:
            return False
    except Timeout:
        return True
    except OSError:  # A folder that cannot be written to has no recorder.
        return False


def _sync_meanwhile(file: FileIO) -> Future[None]:
    """A slow disk can take seconds over this, and the source must be read in the meantime."""
    descriptor, done = os.dup(file.fileno()), Future[None]()

    def sync() -> None:
        try:
            with FileIO(descriptor, "r+"):
                os.fsync(descriptor)
        except OSError as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    try:
        threading.Thread(target=sync, name="inion-sync", daemon=True).start()
    except RuntimeError:  # Python is exiting, which is when a stream that was left open is closed.
        sync()
    return done


def _write_all(file: FileIO, data: bytes | bytearray) -> None:
    """A disk that is nearly full takes a part, and refuses only the next write."""
    written = 0
    while written < len(data):
        written += file.write(data[written:])
