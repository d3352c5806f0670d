"""What a writer loses. Each declares the fields of Recording that it keeps, and every other one in use is named."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING

from inion.plural import listed

if TYPE_CHECKING:
    from inion.recording.model import Recording

# The `columns` of the markers, which a format may lack though it keeps `markers`.
MARKER_COLUMNS = "marker_columns"
# Likewise, which of the `gaps` are `estimated`.
GAP_ESTIMATES = "gap_estimates"
# A field that is missing here is named as it is spelled.
TITLES = {
    "flags": "the headset's per-sample flags",
    MARKER_COLUMNS: "the markers' further columns",
    GAP_ESTIMATES: "which gaps have an estimated length",
    "hardware": "which amplifier it was",
    "step_uv": "the size of a count",
    "rails_uv": "the amplifier's range",
    "started_at": "the date and time",
    "measured_rate_hz": "the measured rate",
    "synthetic": "that it is synthetic",
    "malformed_row_share": "the share of malformed rows",
    "trial_sample_count": "that it is a batch of trials",
    "bad_channels": "the mark on bad channels ({bad})",
    "marker_delay_s": "the marker delay",
    "marker_jitter_s": "the markers' jitter",
    "high_pass_hz": "the high-pass filter",
    "low_pass_hz": "the low-pass filter",
    "mains_hz": "the mains frequency",
    "assumed": "what was assumed",
    "unused": "what was left unused",
    "origin": "whether it was live",
    "own_flags": "the names of the headset's own flags",
    "made_by": "which headset and firmware made it",
    "auxiliary": "the auxiliary channels",
}


def lost_fields(recording: Recording, keeps: Collection[str]) -> list[str]:
    """The fields that hold something and are not kept. Every format keeps the samples, channels and rate."""
    optional = [field for field in fields(recording) if field.default is not MISSING and field.name != "flags"]
    in_use = [field.name for field in optional if getattr(recording, field.name) != field.default]
    if recording.flags.any():
        in_use.append("flags")
    if any(marker.columns for marker in recording.markers):
        in_use.append(MARKER_COLUMNS)
    if any(gap.estimated for gap in recording.gaps):
        in_use.append(GAP_ESTIMATES)
    return [name for name in in_use if name not in keeps]


def loss_notes(recording: Recording, keeps: Collection[str]) -> list[str]:
    """A sentence that names all that is lost, if anything is."""
    bad = ", ".join(recording.bad_channels)
    titles = [TITLES.get(name, f"the {name}").format(bad=bad) for name in lost_fields(recording, keeps)]
    return [f"This format has no place for {listed(titles)}."] if titles else []
