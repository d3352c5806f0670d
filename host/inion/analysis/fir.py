"""The band-pass for epochs. It is the FIR filter that MNE chooses by default, so that results agree with MNE's."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.option_values import Range
from inion.quality.grid import spans_within
from inion.quality.seconds import Mask
from inion.recording.model import Floats
from inion.recording.spans import runs

# A Hamming window needs this many periods of the transition band's width.
_HAMMING_PERIODS = 3.3
# A bridge runs between the means of this much signal on its two sides.
_BRIDGE_END_S = 0.1
# These keep what is transformed at once in the processor's cache.
_BATCH_VALUES, _PIECE_FILTER_LENGTHS = 5 << 16, 8


@lru_cache(maxsize=8)
def band_pass_taps(band_hz: Range, rate_hz: float) -> Floats:
    """The difference of two low-passes, each as long as its own transition band needs."""
    from scipy.signal import firwin

    low_hz, high_hz = band_hz
    below_hz = min(max(low_hz / 4, 2), low_hz)
    above_hz = min(max(high_hz / 4, 2), rate_hz / 2 - high_hz)

    def low_pass(cutoff_hz: float, transition_hz: float) -> Floats:
        half = round(_HAMMING_PERIODS * rate_hz / transition_hz) // 2
        return np.asarray(firwin(2 * half + 1, cutoff_hz, fs=rate_hz))

    upper, lower = low_pass(high_hz + above_hz / 2, above_hz), low_pass(low_hz - below_hz / 2, below_hz)
    length = max(len(upper), len(lower))
    return np.pad(upper, (length - len(upper)) // 2) - np.pad(lower, (length - len(lower)) // 2)


@dataclass(frozen=True)
class FirBandPass:
    """A long filter would ring into the epochs beside a fault, so each fault is first replaced by a straight line."""

    band_hz: Range

    @property
    def sentence(self) -> str:
        return (
            "With faults bridged, each stretch between gaps and breaks was band-passed at {:g}-{:g} Hz by a zero-phase "
            "Hamming-window FIR filter.".format(*self.band_hz)
        )

    def apply(self, signal: CleanSignal) -> CleanSignal:
        taps = band_pass_taps(self.band_hz, signal.rate_hz)
        data_uv = signal.writable_uv()
        stretches = spans_within(np.logical_not(np.isnan(data_uv).all(axis=0)), signal.segments)
        for row_uv, name in zip(data_uv, signal.channels, strict=True):
            faults = [span for span in signal.rejected if name in span.channels]
            if faults or not np.isfinite(row_uv).all():
                sound = np.isfinite(row_uv)
                for fault in faults:
                    sound[fault.start : fault.stop] = False
                for start, stop in stretches:
                    _bridge(row_uv[start:stop], sound[start:stop], int(_BRIDGE_END_S * round(signal.rate_hz)))
        for start, stop in stretches:
            batch = max(1, _BATCH_VALUES // (stop - start))
            for first in range(0, len(data_uv), batch):
                _filter_in_place(data_uv[first : first + batch, start:stop], taps)
        return signal.filtered(data_uv, self.band_hz)


def _bridge(row_uv: Floats, sound: Mask, reach: int) -> None:
    """Put a straight line in place of each fault, between the means of `reach` samples on its two sides."""
    ends, levels_uv = [], []
    for start, stop in runs(sound):
        ends += [start, stop - 1]
        levels_uv += [row_uv[start:stop][:reach].mean(), row_uv[start:stop][-reach:].mean()]
    row_uv[~sound] = np.interp(np.flatnonzero(~sound), ends, levels_uv) if ends else 0


def _filter_in_place(samples_uv: Floats, taps: Floats) -> None:
    from scipy.signal import fftconvolve

    half = len(taps) // 2
    samples_uv -= samples_uv.mean(axis=1, keepdims=True)
    padded_uv = np.pad(samples_uv, ((0, 0), (half, half)), "reflect", reflect_type="odd")
    # With its margins a piece is a power of two, which is transformed fastest.
    piece = (1 << (_PIECE_FILTER_LENGTHS * len(taps)).bit_length()) - 4 * half
    for at in range(0, samples_uv.shape[1], piece):
        samples_uv[:, at : at + piece] = fftconvolve(padded_uv[:, at : at + piece + 2 * half], taps[None], "valid", 1)
