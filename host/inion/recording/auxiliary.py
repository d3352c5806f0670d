"""Channels that are kept beside the EEG and that no estimate uses: eyes, heart, movement and the like."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inion.recording.events import Floats


class Kind(NamedTuple):
    """How labels and streams spell a kind of channel, and its type in MNE and in BIDS."""

    spelling: str
    in_mne: str
    in_bids: str


KINDS = {
    "eog": Kind(r"EOG|\b[LR]OC\b", "eog", "EOG"),
    "ecg": Kind(r"E[CK]G", "ecg", "ECG"),
    "emg": Kind(r"EMG|\bCHIN\d?\b", "emg", "EMG"),
    "accelerometer": Kind(r"ACC", "misc", "MISC"),
    "gyroscope": Kind(r"GYRO", "misc", "MISC"),
    "respiration": Kind(r"RESP(?!ONSE)", "resp", "RESP"),
    "gsr": Kind(r"GSR|\bEDA\b", "gsr", "GSR"),
    "ppg": Kind(r"PPG|PLETH", "bio", "PPG"),
    "temperature": Kind(r"\bTEMP(?:ERATURE)?\b", "temperature", "TEMP"),
    "misc": Kind(r"\bAUX|PHOTIC|S[PA]O2|^(?:DC|MISC|ANALOG|DIGITAL|MOT[._])", "misc", "MISC"),
}


@dataclass(frozen=True)
class AuxiliaryChannel:
    """`kind` is a key of KINDS. `unit` is as the source spells it, and is empty if it names none."""

    name: str
    kind: str
    unit: str

    def holding(self, values: Floats) -> "Auxiliary":
        return Auxiliary(self.name, self.kind, self.unit, values)


@dataclass(frozen=True, eq=False)
class Auxiliary(AuxiliaryChannel):
    """An auxiliary channel with a value, in its own unit, for each sample of the EEG. A missing one is NaN."""

    values: Floats


def auxiliary_kind(label: str) -> str | None:
    """The kind that a label or a stream's type names, if it names one."""
    return next((name for name, kind in KINDS.items() if re.search(kind.spelling, label, re.IGNORECASE)), None)


def at_length(values: Floats, length: int) -> Floats:
    """The same span of time in `length` values. Slower values are held, and faster ones are averaged."""
    starts = np.arange(length) * len(values) // max(length, 1)
    if len(values) <= length:
        return values[starts]
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
