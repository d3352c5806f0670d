"""Welch's average over the segments that lie wholly in clean signal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import TOP_HZ
from inion.dsp import segment_psd
from inion.measures.bands import Band
from inion.notice import Notice
from inion.plural import listed
from inion.recording.model import Floats

SEGMENT_S = 2
_BATCH = 512


class MeanSpectrum(NamedTuple):
    freqs_hz: Floats
    # Sites × frequencies up to 45 Hz. It is NaN if there was no segment.
    psd: Floats
    segment_count: int


def mean_spectrum(signal: CleanSignal) -> MeanSpectrum:
    rate_hz, length = signal.rate_hz, SEGMENT_S * round(signal.rate_hz)
    data_uv, spans = signal.estimators.welch_input(signal)
    starts = np.array([at for start, stop in spans for at in range(start, stop - length + 1, length // 2)], np.int64)
    freqs_hz = np.arange(int(np.ceil(TOP_HZ * length / rate_hz)) + 1) * rate_hz / length
    total = np.zeros((len(data_uv), len(freqs_hz)))
    for at in range(0, len(starts), _BATCH):
        batch, bins = starts[at : at + _BATCH], slice(0, len(freqs_hz))
        total += segment_psd(data_uv, rate_hz, batch, length, detrend=signal.estimators.detrend, bins=bins).sum(axis=1)
    return MeanSpectrum(freqs_hz, total / (len(starts) or np.nan), len(starts))


def filtered_away_notices(signals: Sequence[CleanSignal], bands_hz: Mapping[str, Band]) -> list[Notice]:
    for signal in signals:
        if lost := [name for name, edges in bands_hz.items() if not signal.passes(*edges)]:
            finding = (
                f"No power is given for {listed(lost)}: the signal was filtered, and {signal.pass_band_in_words()}."
            )
            return [Notice("filtered_away", finding, in_doubt=False)]
    return []
