"""Finds and reads the EEG Motor Movement/Imagery Dataset (Schalk et al. 2004, PhysioNet, ODC-By 1.0)."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from inion.errors import InionError
from inion.formats.registry import read
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.routing.windows import WINDOW_S, unpadded_length

RATE_HZ = 160.0
REST_RUN, CLOSED_RUN = 1, 2
# Each pair is one executed and one imagined run of left against right fist. In every run from 3 on, the eyes are open.
LEFT_RIGHT_FOLDS = ((3, 4), (7, 8), (11, 12))
ACTIONS = ("left", "right")
MONTAGES = {"headset": HEADSET_CHANNELS, "motor": ("C3", "Cz", "C4", "FC3", "FC4", "CP3", "CP4")}
_LABELS = {"T1": 0, "T2": 1}
_NAME = re.compile(r"(S\d{3})R(\d\d)\.edf", re.IGNORECASE)

Runs = dict[int, Path]


def find(folder: Path) -> dict[str, Runs]:
    """By person and run. Of two copies of a run, the one nearer the top is taken."""
    people: dict[str, Runs] = {}
    for path in sorted(folder.rglob("[Ss]???[Rr]??.*"), key=lambda path: (len(path.parts), path)):
        if found := _NAME.fullmatch(path.name):
            people.setdefault(found[1].upper(), {}).setdefault(int(found[2]), path)
    return {person: dict(sorted(runs.items())) for person, runs in sorted(people.items())}


def load(path: Path, montages: Iterable[str] = MONTAGES) -> Recording:
    """The montages' channels at 160 Hz, without the zeros that pad many files. A few people were taken at 128 Hz."""
    recording, channels = read(path), tuple(name for montage in montages for name in MONTAGES[montage])
    if absent := [name for name in channels if name not in recording.channels]:
        raise InionError(f"{path.name} lacks the channels {', '.join(absent)}.")
    data_uv = recording.data_uv[[recording.channels.index(name) for name in channels]]
    data_uv = data_uv[:, : unpadded_length(data_uv)]
    if data_uv.shape[1] < WINDOW_S * recording.rate_hz:
        raise InionError(f"{path.name} holds less than {WINDOW_S:g} s of signal.")
    if recording.rate_hz != RATE_HZ:
        from scipy.signal import resample_poly

        ratio = Fraction(RATE_HZ / recording.rate_hz).limit_denominator(1000)
        data_uv = resample_poly(data_uv, ratio.numerator, ratio.denominator, axis=1, padtype="line")
    return replace(Recording(data_uv, channels, RATE_HZ), markers=recording.markers, synthetic=recording.synthetic)


def events(recording: Recording) -> list[tuple[int, int]]:
    """The first sample and the action's number of each left or right cue that has a whole window after it."""
    length = round(WINDOW_S * RATE_HZ)
    cues = [(round(mark.onset_s * RATE_HZ), _LABELS[mark.text]) for mark in recording.markers if mark.text in _LABELS]
    return [
        (start, label)
        for start, label in cues
        if 0 <= start <= recording.data_uv.shape[1] - length
        and np.isfinite(recording.data_uv[:, start : start + length]).all()
    ]
