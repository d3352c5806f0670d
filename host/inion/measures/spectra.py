"""Welch's average over the segments that lie wholly in clean signal."""

import numpy as np

from inion.analysis.options import TOP_HZ
from inion.dsp import segment_psd
from inion.quality.screening import Screened
from inion.recording.model import Floats

SEGMENT_S = 2
_BATCH = 512


def mean_spectrum(screened: Screened) -> tuple[Floats, Floats, int]:
    """Frequencies to 45 Hz, each channel's density (NaN unless it is a used site), and the number of segments."""
    rate_hz, length = screened.recording.rate_hz, SEGMENT_S * screened.segment_samples
    signal_uv, spans = screened.signal_uv, screened.clean_spans
    if screened.profile.joins_signal:
        signal_uv = signal_uv.compress(screened.kept, axis=1)
        spans = [(0, signal_uv.shape[1])]
    starts = np.array([at for start, stop in spans for at in range(start, stop - length + 1, length // 2)], np.int64)
    freqs_hz = np.arange(int(np.ceil(TOP_HZ * length / rate_hz)) + 1) * rate_hz / length
    total = np.zeros((len(signal_uv), len(freqs_hz)))
    for at in range(0, len(starts), _BATCH):
        batch, bins = starts[at : at + _BATCH], slice(0, len(freqs_hz))
        total += segment_psd(signal_uv, rate_hz, batch, length, detrend=screened.profile.detrend, bins=bins).sum(axis=1)
    total[~np.isin(screened.recording.channels, screened.used_sites) | (len(starts) == 0)] = np.nan
    return freqs_hz, total / max(len(starts), 1), len(starts)
