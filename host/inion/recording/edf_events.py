"""The events of an EDF+ or BDF file: time-stamped annotation lists, and the triggers in BioSemi's Status signal."""

import re

import edfio
import numpy as np

from inion.recording.model import Floats, Marker

File = edfio.Edf | edfio.Bdf

# Section 2.2.2 of the EDF+ specification. edfio's own reader refuses a whole file for one byte that is not UTF-8, drops
# a text that has a line break, and does not give the onsets of the data records.
_LIST = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14(.*)", re.DOTALL)


def read_annotations(edf: File) -> tuple[Floats, list[Marker], list[str]]:
    """Each data record's onset (NaN where it has none), the annotations, and notes. Time starts at the first record."""
    onsets_s, found, unread = np.full(edf.num_data_records, np.nan), [], 0
    for number, signal in enumerate(edf._annotation_signals):
        for record, content in enumerate(signal.digital.reshape(edf.num_data_records, -1)):
            for at, part in enumerate(filter(None, content.tobytes().split(b"\0"))):
                if not (match := _LIST.fullmatch(part)):
                    unread += 1
                    continue
                texts = match[3].decode("utf-8", errors="replace").removesuffix("\x14").split("\x14")
                if number == at == 0 and not texts[0]:  # An empty text first gives the record's own time.
                    onsets_s[record], texts = float(match[1]), texts[1:]
                found += [(float(match[1]), float(match[2] or 0), text) for text in texts]
    if not np.isfinite([entry[:2] for entry in found]).all() or np.isinf(onsets_s).any():
        raise ValueError("an annotation's time is too large")
    first_s = float(np.nan_to_num(onsets_s[0]))
    markers = [Marker(round(onset_s - first_s, 12), text, duration_s) for onset_s, duration_s, text in sorted(found)]
    notes = [f"{unread:,} annotation(s) have no readable onset, and were left out."] if unread else []
    if any("\ufffd" in marker.text for marker in markers):
        notes.append("Some annotations are not UTF-8, as EDF+ requires, so a character in them was replaced.")
    return onsets_s - first_s, markers, notes


def read_triggers(edf: File, onsets_s: Floats) -> list[Marker]:
    """A marker wherever the trigger lines, the low 16 bits of Status, change to a code other than zero."""
    status = next((signal for signal in edf.signals if signal.label.strip().lower() == "status"), None)
    if status is None or not isinstance(edf, edfio.Bdf):
        return []
    codes = status.digital & 0xFFFF
    if (codes >= 0xFF00).all():  # With an 8-bit cable, the other lines float high.
        codes = codes & 0xFF
    changes = np.flatnonzero((codes[1:] != codes[:-1]) & (codes[1:] != 0)) + 1
    if len(changes) > len(codes) / 4:  # A signal, not events.
        return []
    records, offsets = np.divmod(changes, status.samples_per_data_record)
    times_s = onsets_s[records] + offsets / status.sampling_frequency
    return [Marker(at_s, str(code)) for at_s, code in zip(times_s.tolist(), codes[changes].tolist(), strict=True)]
