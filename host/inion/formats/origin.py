"""What the samples themselves say of their unit and amplifier, for formats that do not record them."""

from dataclasses import replace

import numpy as np

from inion.errors import InionError
from inion.recording.events import Assumption
from inion.recording.model import Floats, Recording
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ, Hardware, uv_per_count

# What a second of scalp EEG can spread by: from the quality gate's least, to room for mains and movement.
_LEAST_SPREAD_UV, _MOST_SPREAD_UV = 0.5, 1000.0
# DC-coupled amplifiers take offsets of up to about 0.4 V.
_MOST_LEVEL_V = 0.5
_PROBED_SECONDS = 50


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
    probe_uv = _probe(recording.data_uv)
    probe_uv = probe_uv[np.isfinite(probe_uv)]
    # Values in too large a unit all round to zero counts.
    in_range = uv_per_count() / 2 < np.abs(probe_uv).max(initial=0) <= (2**23 + 2) * uv_per_count()
    if same_montage and in_range and is_whole(probe_uv / uv_per_count()):
        return from_headset(recording, "inion")
    return recording


def _spreads(data: Floats, rate_hz: float) -> Floats:
    """The standard deviation of each channel in seconds from all over the recording. Flat ones are left out."""
    length = max(2, round(rate_hz))
    starts = length * np.flatnonzero(np.isfinite(data[:, ::length]).any(axis=0))
    spreads = [np.zeros(0)]
    with np.errstate(invalid="ignore", over="ignore"):
        for start in starts[:: len(starts) // _PROBED_SECONDS + 1]:
            second = data[:, start : start + length]
            second = second - second[:, :1]  # A constant's deviation is then exactly zero.
            known = np.isfinite(second)
            rows = known.any(axis=1)
            spreads.append(second[rows].std(axis=1, where=known[rows]))
    found = np.concatenate(spreads)
    return found[(found > 0) & (found < np.inf)]


def unit_doubt(data_uv: Floats, rate_hz: float) -> str | None:
    """Why these values do not look like microvolts, if they do not."""
    spreads = _spreads(data_uv, rate_hz)
    if not len(spreads) or _LEAST_SPREAD_UV <= (spread_uv := np.median(spreads)) <= _MOST_SPREAD_UV:
        return None
    cause = "the inputs were shorted" if spread_uv < _LEAST_SPREAD_UV else "the electrodes were off"
    return (
        f"A typical second varies by {spread_uv:.2g} µV, and scalp EEG by 5 to 50, so the unit is probably wrong, "
        f"unless {cause}. State it with --unit."
    )


def infer_unit(data: Floats, rate_hz: float) -> tuple[float, list[Assumption]]:
    """Microvolts in a unit of values that name none, and what was assumed unless they are plainly microvolts.

    Volts can be told: no amplifier is that quiet in µV. Millivolts cannot: a shorted one is, and so is scaled data.
    """
    if (doubt := unit_doubt(data, rate_hz)) is None:
        return 1.0, []
    spread_uv = 1e6 * float(np.median(_spreads(data, rate_hz)))
    beyond_an_amplifier = np.abs(_probe(data)) > _MOST_LEVEL_V
    # A few may be, such as the trigger codes that MNE keeps beside the signal.
    if _LEAST_SPREAD_UV <= spread_uv <= _MOST_SPREAD_UV and beyond_an_amplifier.mean() < 0.25:
        sentence = "The values name no unit and are too small for microvolts, so they were read as volts."
        return 1e6, [Assumption("unit", sentence)]
    return 1.0, [Assumption("unit", f"The values name no unit, and were read as microvolts. {doubt}", "analysis")]


def no_rate() -> InionError:
    return InionError("it does not give its sampling rate. Pass --rate-hz.", "needs_rate")
