"""A Recording as an MNE Raw."""

from __future__ import annotations

from datetime import UTC
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, PositiveFloat

from inion.errors import InionError
from inion.recording.auxiliary import KINDS, AuxiliaryChannel
from inion.recording.events import Assumption
from inion.recording.exchange.annotations import to_annotations
from inion.recording.exchange.losses import GAP_ESTIMATES, MARKER_COLUMNS, loss_notes
from inion.recording.signal import Hardware, SampleOrigin
from inion.recording.sites import uv_per_unit

if TYPE_CHECKING:
    from mne.io import RawArray

    from inion.recording.model import Recording

# A RawDescription follows this in info["description"], as JSON.
DESCRIPTION_PREFIX = "Inion 1 "
# The fields of a Recording that are the RawDescription's too.
DESCRIBED = ("hardware", "synthetic", "origin", "assumed", "marker_delay_s", "marker_jitter_s")
# An annotation's extras may not have these names.
_RESERVED = {name: f"marker_{name}" for name in ("onset", "duration", "description", "ch_names")}
KEEPS = (
    *DESCRIBED,
    *("gaps", "breaks", "markers", MARKER_COLUMNS, "auxiliary", "bad_channels", "started_at", "step_uv", "rails_uv"),
    *(GAP_ESTIMATES, "high_pass_hz", "low_pass_hz", "mains_hz"),
)


class RawDescription(BaseModel):
    """What MNE has no field for, and what still holds after a user has cropped the Raw or picked from it."""

    hardware: Hardware = "unknown"
    synthetic: bool = False
    origin: SampleOrigin = "unknown"
    assumed: tuple[Assumption, ...] = ()
    marker_delay_s: float | None = None
    marker_jitter_s: float | None = None
    # By channel, the size of a count and the rails.
    scales: dict[str, tuple[PositiveFloat, tuple[float, float]]] = {}
    auxiliary: tuple[AuxiliaryChannel, ...] = ()
    losses: list[str] = []


def import_mne(purpose: str) -> Any:
    """The `mne` module, or an error that says how to get it."""
    try:
        import mne
    except ImportError as error:
        raise InionError(f"{purpose} needs MNE: pip install mne", "missing_extra") from error
    return mne


def volts_per_unit(unit: str) -> float:
    """The factor to MNE's values. It is 1 for a unit that is no voltage."""
    return (uv_per_unit(unit) or 1e6) * 1e-6


def to_raw(recording: Recording) -> RawArray:
    """See `Recording.to_mne`."""
    mne = import_mne("to_mne()")
    recording = recording.with_delay_applied()
    names = [*recording.channels, *(each.name for each in recording.auxiliary)]
    types = ["eeg"] * len(recording.channels) + [KINDS[each.kind].in_mne for each in recording.auxiliary]
    info = mne.create_info(names, recording.rate_hz, types)
    info["bads"] = list(recording.bad_channels)
    info["line_freq"] = recording.mains_hz
    info["description"] = DESCRIPTION_PREFIX + _description(recording).model_dump_json()
    with info._unlock():  # MNE has no public way to say that data were filtered before it got them.
        info["highpass"] = recording.high_pass_hz or info["highpass"]
        info["lowpass"] = recording.low_pass_hz or info["lowpass"]
    values = np.vstack([recording.data_uv, *(each.values for each in recording.auxiliary)])
    values *= [[1e-6]] * len(recording.channels) + [[volts_per_unit(each.unit)] for each in recording.auxiliary]
    raw = mne.io.RawArray(np.nan_to_num(values, copy=False, posinf=0.0, neginf=0.0), info, verbose="error")
    if started_at := recording.started_at:
        raw.set_meas_date(started_at.astimezone(UTC) if started_at.tzinfo else started_at.replace(tzinfo=UTC))
    found = to_annotations(recording)
    times = [each.onset_s for each in found], [each.duration_s for each in found]
    extras: Any = [{_RESERVED.get(name, name): cell for name, cell in each.columns.items()} for each in found]
    raw.set_annotations(mne.Annotations(*times, [each.text for each in found], extras=extras))
    # MNE 1.13 gave these positions a new name.
    montage = min({"colin27_1005", "standard_1005"} & set(mne.channels.get_builtin_montages()))
    raw.set_montage(montage, on_missing="ignore", verbose="error")
    return raw


def _description(recording: Recording) -> RawDescription:
    scales = zip(recording.step_uv or (), recording.rails_uv or (), strict=False)
    return RawDescription(
        **{name: getattr(recording, name) for name in DESCRIBED},
        scales=dict(zip(recording.channels, scales, strict=False)),
        auxiliary=tuple(AuxiliaryChannel(each.name, each.kind, each.unit) for each in recording.auxiliary),
        losses=loss_notes(recording, KEEPS),
    )
