"""What lasts throughout a recording, and so stands out in no second: an earlier filter, and broadband noise.

Both show in the typical spectrum. EEG falls smoothly with frequency. A filter makes it fall off a cliff, or rise from
the lowest frequencies, and noise puts a level floor under it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inion.dsp import segment_psd
from inion.dsp.medians import medians
from inion.measures.bands import Band, within
from inion.quality.grid import Segment, spans_within
from inion.quality.seconds import Mask
from inion.recording.model import Floats, Recording

_PIECE_S = 2
_LEAST_PIECES, _MOST_PIECES = 4, 60
_TOP_HZ = 58.0
_NEAR_MAINS_HZ = (46.5, 53.5)
# A median over this many hertz takes out lines, such as a flicker's.
_SMOOTHED_HZ = 7
# A low-pass shows as a fall by this factor from one frequency to 1.5 times it. EEG falls by under 5.
_CLIFF, _CLIFF_SPAN, _LOWEST_CLIFF_HZ = 20, 1.5, 14
# Lower down, the far side of a strong rhythm falls as fast, so a low-pass must show as a far steeper fall, from
# a plateau that is wider than a line.
_LOW_CLIFF, _LOWEST_LOW_CLIFF_HZ, _PLATEAU_HZ = 100, 4, 3
# A high-pass leaves under this share of beta's density at 1 Hz, where EEG has many times as much.
_HIGH_PASSED_SHARE = 0.25
_BETA_HZ = (15.0, 20.0)
# Noise is a floor that is level from the first of these bands to the second: 1/f falls by 1.4. It must be above that
# of quiet amplifiers, which is 14 µV RMS at 250 Hz, and be a part of the rhythms that would change their estimate.
_FLOOR_BANDS_HZ = ((30.0, 40.0), (42.0, _TOP_HZ))
_LEVEL_RATIO, _LEAST_FLOOR_UV2_PER_HZ, _LEAST_SHARE = 1.25, 1.5, 0.2
# A floor of this much is noise beside rhythms of any size.
_HIGH_FLOOR_UV2_PER_HZ = 5.0
_RHYTHMS_HZ = (4.0, 20.0)
# A floor this high, with the rhythms under twice it, leaves nothing of the brain's.
_DROWNING_UV2_PER_HZ = 50.0
# Neighbours' noise that correlates by more than this comes from one place.
SHARED_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class SpectrumShape:
    """The arrays have a value for each channel."""

    pass_band_hz: Band
    is_noisy: Mask
    is_drowned: Mask
    # The noise's RMS from 1 to 45 Hz.
    noise_uv: Floats
    # In the floor's band, the highest correlation with another channel.
    noise_correlation: Floats

    @classmethod
    def unknown(cls, channel_count: int, pass_band_hz: Band = (0.0, math.inf)) -> "SpectrumShape":
        nowhere, zeros = np.zeros(channel_count, bool), np.zeros(channel_count)
        return cls(pass_band_hz, nowhere, nowhere, zeros, zeros)


def spectrum_shape(recording: Recording, segments: Sequence[Segment], sound: Mask, is_good: Mask) -> SpectrumShape:
    """`sound` marks the samples to look at, and `is_good` the channels. The pass band is also what the file states."""
    stated_hz = (recording.high_pass_hz or 0.0, recording.low_pass_hz or math.inf)
    length = _PIECE_S * round(recording.rate_hz)
    starts = [at for start, stop in spans_within(sound, segments) for at in range(start, stop - length + 1, length)]
    if len(starts) < _LEAST_PIECES or not is_good.any():
        return SpectrumShape.unknown(len(is_good), stated_hz)
    starts = np.array(starts[:: -(-len(starts) // _MOST_PIECES)])
    freqs_hz = np.arange(length // 2) * recording.rate_hz / length
    freqs_hz = freqs_hz[freqs_hz <= _TOP_HZ]
    psd = segment_psd(
        recording.data_uv, recording.rate_hz, starts, length, detrend="linear", bins=slice(0, len(freqs_hz))
    )
    # The median of a periodogram is ln 2 times its mean.
    typical = medians(np.where(np.isfinite(psd), psd, 0), axis=1) / math.log(2)
    away = ~within(freqs_hz, *_NEAR_MAINS_HZ)
    freqs_hz, typical = freqs_hz[away], np.maximum(typical[:, away], 1e-30)
    of_all = np.median(typical[is_good], axis=0)
    low_pass_hz = min(stated_hz[1], _low_pass_hz(freqs_hz, of_all))
    pass_band_hz = max(stated_hz[0], _high_pass_hz(freqs_hz, of_all, low_pass_hz)), low_pass_hz

    lower, floor, rhythms = (
        np.median(typical[:, within(freqs_hz, *band)], axis=1) for band in (*_FLOOR_BANDS_HZ, _RHYTHMS_HZ)
    )
    least_floor = np.clip(_LEAST_SHARE * rhythms, _LEAST_FLOOR_UV2_PER_HZ, _HIGH_FLOOR_UV2_PER_HZ)
    is_noisy = is_good & (lower < _LEVEL_RATIO * floor) & (floor > least_floor)
    is_drowned = is_noisy & (floor > _DROWNING_UV2_PER_HZ) & (rhythms < 2 * floor)
    correlation = _floor_correlation(recording, starts, length, is_good) if is_noisy.any() else np.zeros(len(floor))
    return SpectrumShape(pass_band_hz, is_noisy, is_drowned, np.sqrt(44 * floor), correlation)


def _low_pass_hz(freqs_hz: Floats, psd: Floats) -> float:
    """Where a cliff has taken the spectrum to a quarter of what a steep 1/f would leave."""
    reach = _SMOOTHED_HZ * _PIECE_S // 2
    smooth = np.median(sliding_window_view(np.pad(psd, reach, "edge"), 2 * reach + 1), axis=1)
    # The highest value from each frequency up: a notch is no cliff.
    above = np.maximum.accumulate(smooth[::-1])[::-1]
    beyond = np.interp(_CLIFF_SPAN * freqs_hz, freqs_hz, above)
    width = _PLATEAU_HZ * _PIECE_S
    plateau = sliding_window_view(np.pad(psd, (width, 0), "edge"), width + 1).min(axis=1)
    is_low_cliff = (freqs_hz >= _LOWEST_LOW_CLIFF_HZ) & (np.minimum(plateau, smooth) > _LOW_CLIFF * beyond)
    cliffs = np.flatnonzero(is_low_cliff | (freqs_hz >= _LOWEST_CLIFF_HZ) & (smooth > _CLIFF * beyond))
    if not len(cliffs):
        return math.inf
    start = cliffs[0]
    fallen = above[start:] < smooth[start] * (freqs_hz[start] / freqs_hz[start:]) ** 2 / 4
    return float(np.rint(freqs_hz[start + fallen.argmax()]))


def _high_pass_hz(freqs_hz: Floats, psd: Floats, low_pass_hz: float) -> float:
    """Where the spectrum has risen to half of what 1/f would give from its level in beta, or in what is left below."""
    level_hz = _BETA_HZ if low_pass_hz >= _BETA_HZ[1] else (1.0, max(low_pass_hz, _LOWEST_LOW_CLIFF_HZ))
    level = float(np.median(psd[within(freqs_hz, *level_hz)]))
    freqs_hz, psd = freqs_hz[freqs_hz > 0.9], psd[freqs_hz > 0.9]
    if psd[0] > _HIGH_PASSED_SHARE * level:
        return 0.0
    risen = psd > level * np.mean(level_hz) / freqs_hz / 2
    return round(float(freqs_hz[risen.argmax()]), 1) if risen.any() else 0.0


def _floor_correlation(recording: Recording, starts: np.ndarray, length: int, is_good: Mask) -> Floats:
    pieces_uv = np.stack([recording.data_uv[:, start : start + length] for start in starts[:20]], axis=1)
    pieces_uv[~np.isfinite(pieces_uv)] = 0
    in_band = within(np.fft.rfftfreq(length, 1 / recording.rate_hz).astype(float), *_FLOOR_BANDS_HZ[0])
    terms = np.fft.rfft(np.diff(pieces_uv, prepend=pieces_uv[..., :1]) * np.hanning(length))[..., in_band]
    terms = terms.reshape(len(terms), -1)
    terms /= np.maximum(np.linalg.norm(terms, axis=1, keepdims=True), 1e-30)
    return ((terms @ terms.conj().T).real * (1 - np.eye(len(terms))))[:, is_good].max(axis=1)
