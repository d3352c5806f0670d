"""An EDF or BDF file as a series of short ones, so that edfio never decodes all of a long file at once.

It would take eight times a BDF file's size to do so. Each part is the file's own header, and some of its data records.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import edfio

from inion.errors import InionError
from inion.plural import counted

EdfFile = edfio.Edf | edfio.Bdf
EdfChannel = edfio.EdfSignal | edfio.BdfSignal

# Places in the header, from the EDF specification. After 256 fixed bytes it has 256 for each signal, field by field.
_FIXED_BYTES = 256
_HEADER_BYTES, _RECORD_COUNT, _SIGNAL_COUNT = slice(184, 192), slice(236, 244), slice(252, 256)
_BYTES_BEFORE_SAMPLE_COUNT = 216
_VERSION = b"0       "
_PART_BYTES = 1 << 21


@dataclass(frozen=True)
class DataRecords:
    path: Path
    header: bytes
    value_bytes: int
    record_bytes: int
    # How many whole records the file holds, whatever its header says.
    count: int
    notes: list[str]

    def parts(self) -> Iterator[EdfFile]:
        """At least one, though it may have no record."""
        read = edfio.read_bdf if self.value_bytes == 3 else edfio.read_edf
        most = max(1, _PART_BYTES // self.record_bytes)
        header = bytearray(self.header)
        with self.path.open("rb") as file:
            file.seek(len(header))
            for first in range(0, max(self.count, 1), most):
                count = min(most, self.count - first)
                header[_RECORD_COUNT] = f"{count:<8}".encode()
                # Latin-1, because many writers put a micro sign in the unit.
                yield read(bytes(header) + file.read(count * self.record_bytes), header_encoding="latin-1")


def find_records(path: Path) -> DataRecords:
    """Raises ValueError if the header's own numbers are impossible."""
    with path.open("rb") as file:
        header = _spaced(file.read(_FIXED_BYTES))
        is_bdf = header.startswith(b"\xffBIOSEMI")
        # Emotiv writes a date for the version, so a header is known by the numbers that give its size.
        if len(header) < _FIXED_BYTES or not (
            is_bdf or header.startswith(b"0") or header[_SIGNAL_COUNT].strip().isdigit()
        ):
            raise InionError("it does not start with an EDF or BDF header.")
        signal_count = int(header[_SIGNAL_COUNT])
        if signal_count < 1 or int(header[_HEADER_BYTES]) != _FIXED_BYTES * (signal_count + 1):
            raise ValueError(f"the header's size does not fit its {signal_count} signals")
        header += _spaced(file.read(_FIXED_BYTES * signal_count))
    if len(header) < _FIXED_BYTES * (signal_count + 1):
        raise ValueError("the file ends inside its header")

    fields = header[_FIXED_BYTES + _BYTES_BEFORE_SAMPLE_COUNT * signal_count :]
    sample_counts = [int(fields[8 * at : 8 * at + 8]) for at in range(signal_count)]
    if min(sample_counts) < 0 or not any(sample_counts):
        raise ValueError("its data records have an impossible number of samples")
    value_bytes = 3 if is_bdf else 2
    record_bytes = value_bytes * sum(sample_counts)
    count, left_over = divmod(path.stat().st_size - len(header), record_bytes)
    notes = ["The last data record is incomplete, and was left out."] if left_over else []
    if (stated_count := int(header[_RECORD_COUNT])) != count:
        notes.append(f"The file has {counted(count, 'data record')}, though its header says {stated_count}.")
    header = header if is_bdf else _VERSION + header[len(_VERSION) :]
    return DataRecords(path, header, value_bytes, record_bytes, count, notes)


def _spaced(fields: bytes) -> bytes:
    """Some writers pad with zeros, not spaces."""
    return fields.replace(b"\0", b" ")
