"""What the samples themselves say of their unit and amplifier, for formats that do not record them."""

from dataclasses import replace

import numpy as np

from inion.errors import InionError
from inion.recording.model import HEADSET_CHANNELS, HEADSET_RATE_HZ, Floats, Hardware, Recording, uv_per_count

# What a second of scalp EEG spreads by, with room for mains and movement.
PLAUSIBLE_SPREAD_UV = (1.0, 1000.0)
# A spread under the first, the microvolts in the unit that it must then have, and that unit.
_SMALL_UNITS = ((1e-3, 1e6, "volts"), (0.15, 1e3, "millivolts"))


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
    counts = _probe(recording.data_uv) / uv_per_count()
    if same_montage and is_whole(counts) and not (np.abs(counts[np.isfinite(counts)]) > 2**23 + 2).any():
        return from_headset(recording, "inion")
    return recording


def typical_spread(data: Floats, rate_hz: float) -> float:
    """The standard deviation of an ordinary second of an ordinary channel, which neither drift nor a fault moves."""
    length = min(data.shape[1], max(2, round(rate_hz)))
    starts = np.unique(np.linspace(0, data.shape[1] - length, 50).astype(int))
    with np.errstate(invalid="ignore", over="ignore"):
        seconds = (data[:, start : start + length] for start in starts)
        spreads = np.concatenate([(second - second[:, :1]).std(axis=1) for second in seconds])
    spreads = spreads[spreads > 0]
    return float(np.median(spreads)) if len(spreads) else 0.0


def infer_unit(data: Floats, rate_hz: float) -> tuple[float, list[str]]:
    """Microvolts in a unit of values that name none, and a note if that is not one."""
    spread = typical_spread(data, rate_hz)
    for below, scale, unit in _SMALL_UNITS:
        # The headset with its inputs shorted is that quiet in µV, but moves by whole counts.
        if 0 < spread < below and not (spread > uv_per_count() and is_whole(_probe(data) / uv_per_count())):
            return scale, [f"The values name no unit and are too small for microvolts, so they were read as {unit}."]
    return 1.0, []


def assumed_rate(channels: tuple[str, ...]) -> tuple[float, str]:
    """The rate of a file that gives none, and the note that says so."""
    if set(channels) != set(HEADSET_CHANNELS):
        raise InionError("it does not give its sampling rate. Pass --rate-hz.")
    return HEADSET_RATE_HZ, "The file gives no sampling rate, so the headset's 250 Hz was assumed (see --rate-hz)."
