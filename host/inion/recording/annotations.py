"""Gaps and markers as the annotations of EDF+, BDF+ and MNE."""

from inion.recording.model import Marker, Recording

# MNE leaves out spans whose text starts with BAD, and does not filter across those that start with BAD_ACQ_SKIP.
GAP = "BAD_ACQ_SKIP"
ESTIMATED_GAP = "BAD_ACQ_SKIP_estimated"
PADDING = "BAD_ACQ_SKIP_padding"


def annotations(recording: Recording) -> list[Marker]:
    rate_hz = recording.rate_hz
    gaps = [
        Marker(gap.start_sample / rate_hz, ESTIMATED_GAP if gap.estimated else GAP, gap.sample_count / rate_hz)
        for gap in recording.gaps
    ]
    return [*gaps, *recording.markers]
