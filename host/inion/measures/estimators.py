"""The choices in which a profile's spectral estimates may differ. These are Inion's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from inion.measures.alpha import AlphaFeatures, peaks_are_usual
from inion.measures.aperiodic import fit_spectrum, outside_band_notices
from inion.measures.bands import BACKGROUND_HZ, Band, alpha_peak, window_peak, within
from inion.measures.uncertainty import Spread, independent_windows, spread
from inion.notice import Notice

if TYPE_CHECKING:
    from inion.analysis.clean_signal import CleanSignal
    from inion.quality.grid import Span
    from inion.quality.seconds import Starts
    from inion.recording.model import Floats

# A peak can be told from the background only with this much of the spectrum on both sides of the alpha band.
_LEAST_FLANK_HZ = 2.0


class WindowReview(NamedTuple):
    """What is left of the windows' peaks and spread once chance has been allowed for."""

    peak_hz: Floats
    spread: Spread | None
    notices: list[Notice]


class Estimators:
    # Unfiltered signal drifts, so each segment's straight line is removed.
    detrend = "linear"
    # The share of a window's samples that must have been kept.
    least_kept_share = 1.0
    # These two are words for Methods.
    spectrum_source = "segments lying wholly in clean signal"
    peak_rule = (
        "A peak is given where the spectrum, smoothed by a Gaussian of 0.6 Hz, stands above a 1/f fit (3-30 Hz) by "
        "more than chance, in a recording whose mean spectrum has one."
    )

    def welch_input(self, signal: CleanSignal) -> tuple[Floats, list[Span]]:
        """The samples that a mean spectrum is taken from, and the spans of them that a segment may lie in."""
        return signal.data_uv, signal.clean_spans

    def envelope_spans(self, signal: CleanSignal) -> list[Span]:
        """The spans that are each filtered alone for an envelope."""
        return signal.clean_spans

    def background_hz(self, pass_band_hz: Band, alpha_hz: Band) -> Band | None:
        """The frequencies that are needed to find an alpha peak, or None if a filter has left too few of them."""
        low_hz, high_hz = max(BACKGROUND_HZ[0], pass_band_hz[0]), min(BACKGROUND_HZ[1], pass_band_hz[1])
        has_flanks = low_hz <= alpha_hz[0] - _LEAST_FLANK_HZ and alpha_hz[1] + _LEAST_FLANK_HZ <= high_hz
        return (low_hz, high_hz) if has_flanks else None

    def window_peaks_hz(self, freqs_hz: Floats, spectra: Floats, channel_count: int, alpha_hz: Band) -> Floats:
        """The alpha peak of each of windows × bins, or NaN."""
        return window_peak(freqs_hz, spectra, channel_count, alpha_hz)

    def spectrum_peak_hz(
        self, freqs_hz: Floats, psd: Floats, segment_count: float, pass_band_hz: Band, alpha_hz: Band
    ) -> float:
        """The alpha peak of a mean of this many independent segments, or NaN."""
        if not (background_hz := self.background_hz(pass_band_hz, alpha_hz)):
            return np.nan
        used = within(freqs_hz, *background_hz)
        return float(alpha_peak(freqs_hz[used], psd[used], segment_count, alpha_hz))

    def outside_band_notices(self, iaf_hz: float | None, alpha_hz: Band) -> list[Notice]:
        return outside_band_notices(iaf_hz, alpha_hz)

    def review_windows(
        self, signal: CleanSignal, starts: Starts, length: int, features: AlphaFeatures, alpha_hz: Band
    ) -> WindowReview:
        """A window keeps its peak only in a recording whose mean spectrum has one."""
        found_spread = spread(signal.data_uv, signal.rate_hz, starts, length, features.log_power, alpha_hz)
        no_peaks = np.full(len(starts), np.nan)
        freqs_hz, mean_psd, count = features.freqs_hz, features.mean_psd, independent_windows(starts, length)
        iaf_hz = fit_spectrum(freqs_hz, mean_psd, count, signal.pass_band_hz).iaf_hz
        if outside := outside_band_notices(iaf_hz, alpha_hz):
            return WindowReview(no_peaks, found_spread, outside)
        if np.isnan(self.spectrum_peak_hz(freqs_hz, mean_psd, count, signal.pass_band_hz, alpha_hz)):
            finding = "No alpha peak stands above the 1/f background, so no peak frequency is given."
            return WindowReview(no_peaks, found_spread, [Notice("no_alpha_peak", finding, in_doubt=False)])
        notices = []
        if not peaks_are_usual(features.peak_hz):
            finding = (
                f"Alpha is weak: it has a peak in only {np.count_nonzero(~np.isnan(features.peak_hz))} of "
                f"{len(starts)} windows, so no peak frequency is given for the recording."
            )
            notices.append(Notice("weak_alpha_peak", finding, in_doubt=False))
        return WindowReview(features.peak_hz, found_spread, notices)
