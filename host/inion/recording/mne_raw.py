"""The hand-off to MNE."""

from __future__ import annotations

from datetime import UTC
from typing import TYPE_CHECKING

import numpy as np

from inion.errors import InionError
from inion.recording.annotations import annotations
from inion.recording.model import Recording

if TYPE_CHECKING:
    from mne.io import RawArray


def to_mne(recording: Recording) -> RawArray:
    try:
        import mne
    except ImportError as error:
        raise InionError("to_mne() needs MNE: pip install mne", "missing_extra") from error

    info = mne.create_info(list(recording.channels), recording.rate_hz, "eeg")
    volts = np.nan_to_num(recording.data_uv * 1e-6, copy=False, posinf=0.0, neginf=0.0)
    raw = mne.io.RawArray(volts, info, verbose="error")
    if started_at := recording.started_at:
        raw.set_meas_date(started_at.astimezone(UTC) if started_at.tzinfo else started_at.replace(tzinfo=UTC))
    notes = annotations(recording)
    raw.set_annotations(
        mne.Annotations([n.onset_s for n in notes], [n.duration_s for n in notes], [n.text for n in notes])
    )
    raw.set_montage("standard_1005", on_missing="ignore", verbose="error")
    return raw
