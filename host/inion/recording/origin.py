"""What the samples themselves say of their unit and amplifier, for formats that do not record them."""

from dataclasses import replace

import numpy as np

from inion.errors import InionError
from inion.recording.model import HEADSET_CHANNELS, HEADSET_RATE_HZ, Floats, Hardware, Recording, uv_per_count

# Scalp EEG varies by 1 to 1,000 µV, so a spread under this can only be in volts.
_VOLTS_BELOW = 1e-3


def _probe(data: Floats) -> Floats:
    return data[:, :: max(1, data.shape[1] // 2000)]


def is_whole(counts: Floats) -> bool:
    """Whether these are whole numbers, allowing for having been printed as float32."""
    counts = counts[np.isfinite(counts)]
    return bool(np.all(np.abs(counts - np.rint(counts)) <= 0.01 + 2e-7 * np.abs(counts)))


def from_headset(recording: Recording, hardware: Hardware) -> Recording:
    """Mark a recording as an ADS1299's at gain 24."""
    step, count = uv_per_count(), len(recording.channels)
    rails = (-(2**23) * step, (2**23 - 1) * step)
    return replace(recording, hardware=hardware, step_uv=(step,) * count, rails_uv=(rails,) * count)


def identify(recording: Recording) -> Recording:
    """The headset's seven sites at its rate, in whole counts of its converter, are taken as the headset's."""
    same_montage = set(recording.channels) == set(HEADSET_CHANNELS) and recording.rate_hz == HEADSET_RATE_HZ
    if same_montage and is_whole(_probe(recording.data_uv) / uv_per_count()):
        return from_headset(recording, "inion")
    return recording


def convert_if_volts(data: Floats) -> list[str]:
    """Scale unlabelled values to µV in place, and say so."""
    spreads = [np.ptp(row[np.isfinite(row)]) for row in _probe(data) if np.isfinite(row).any()]
    if spreads and 0 < np.median(spreads) < _VOLTS_BELOW:
        data *= 1e6
        return ["The values name no unit and are too small for microvolts, so they were read as volts."]
    return []


def assumed_rate(channels: tuple[str, ...]) -> tuple[float, str]:
    """The rate of a file that gives none, and the note that says so."""
    if set(channels) != set(HEADSET_CHANNELS):
        raise InionError("it does not give its sampling rate. Pass --rate-hz.")
    return HEADSET_RATE_HZ, "The file gives no sampling rate, so the headset's 250 Hz was assumed (see --rate-hz)."
