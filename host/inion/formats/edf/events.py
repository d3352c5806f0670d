"""The events of an EDF+ or BDF file: time-stamped annotation lists, and the codes in a trigger signal."""

import re
from functools import cache

import edfio
import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.edf.records import EdfChannel, EdfFile
from inion.formats.text.decoding import decode
from inion.plural import counted
from inion.recording.events import Floats, Marker
from inion.recording.exchange.triggers import trigger_events
from inion.recording.sites import is_trigger, printable
from inion.unused import Unused

# Section 2.2.2 of the EDF+ specification. edfio's own reader refuses a whole file for one byte that is not UTF-8, drops
# a text that has a line break, and does not give the onsets of the data records.
_LIST = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14(.*)", re.DOTALL)


def label_of(signal: EdfChannel) -> str:
    return header_text(signal.label)


def header_text(field: str) -> str:
    """A field that edfio has read byte for byte. It should be ASCII, and may be UTF-8."""
    try:
        return printable(decode(field.encode("latin-1")) if not field.isascii() else field).strip()
    except InionError:
        return printable(field).strip()


def annotation_bytes(edf: EdfFile) -> list[list[bytes]]:
    """For each data record, what each annotation signal holds."""
    signals = [signal.digital.reshape(edf.num_data_records, -1) for signal in edf._annotation_signals]
    return [[rows[record].tobytes().rstrip(b"\0") for rows in signals] for record in range(edf.num_data_records)]


def read_annotations(records: list[list[bytes]]) -> tuple[Floats, list[Marker], list[Unused]]:
    """Each data record's onset (NaN where it has none), the annotations, and those unread. Time starts at record 1."""
    onsets_s, found, unread = np.full(len(records), np.nan), [], 0
    text_of = cache(decode)
    for record, contents in enumerate(records):
        for number, content in enumerate(contents):
            for at, part in enumerate(filter(None, content.split(b"\0"))):
                if not (match := _LIST.fullmatch(part)):
                    unread += 1
                    continue
                text = match[3].decode() if match[3].isascii() else text_of(match[3])
                texts = text.removesuffix("\x14").split("\x14")
                if number == at == 0 and not texts[0]:  # An empty text first gives the record's own time.
                    onsets_s[record], texts = float(match[1]), texts[1:]
                found += [(float(match[1]), float(match[2] or 0), text) for text in texts]
    if not np.isfinite([entry[:2] for entry in found]).all() or np.isinf(onsets_s).any():
        raise ValueError("an annotation's time is too large")
    first_s = float(np.nan_to_num(onsets_s[0]))
    markers = [Marker(round(at_s - first_s, 12), text, duration_s) for at_s, duration_s, text in sorted(found)]
    why = f"{counted(unread, 'annotation')} had no readable onset"
    return onsets_s - first_s, markers, [Unused("marker", ("(unreadable)",), why, in_doubt=True)] if unread else []


def trigger_signals(edf: EdfFile, stated_label: str | None) -> list[EdfChannel]:
    """The signal of that label, or else all that are labelled as triggers are."""
    if stated_label is None:
        return [signal for signal in edf.signals if is_trigger(label_of(signal))]
    for signal in edf.signals:
        if label_of(signal).casefold() == stated_label.strip().casefold():
            return [signal]
    labels = ", ".join(map(label_of, edf.signals))
    raise InionError(f"--marker-column names {stated_label!r}, which it lacks. It has: {labels}.")


def is_biosemi_status(signal: EdfChannel) -> bool:
    """Its lines are the low 16 bits of the count. The rest is the amplifier's own state."""
    return isinstance(signal, edfio.BdfSignal) and label_of(signal).lower() == "status"


def trigger_codes(signal: EdfChannel) -> NDArray[np.int32]:
    if is_biosemi_status(signal):
        return signal.digital.astype(np.int32, copy=False)
    return np.rint(np.nan_to_num(signal.data).clip(-(2**31), 2**31 - 1)).astype(np.int32)


def read_triggers(signal: EdfChannel, codes: NDArray[np.int32], onsets_s: Floats) -> list[Marker]:
    """A marker wherever the trigger lines change to a code. `onsets_s` are those of the data records."""
    changes, found = trigger_events(codes.astype(np.int64) & (0xFFFF if is_biosemi_status(signal) else -1))
    records, offsets = np.divmod(changes, signal.samples_per_data_record)
    times_s = onsets_s[records] + offsets / signal.sampling_frequency
    return [Marker(at_s, str(code)) for at_s, code in zip(times_s.tolist(), found.tolist(), strict=True)]
