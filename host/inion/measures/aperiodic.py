"""The individual alpha frequency and the 1/f background, by the model of Donoghue et al. (2020).

Log power is a straight line in log frequency plus Gaussian peaks. A first line is fitted to the bins that lie under the
peaks. Peaks are then taken out of what is left, the highest first, and fitted together. The line is fitted again to the
spectrum without them.
"""

from typing import NamedTuple

import numpy as np

from inion.measures.bands import Band, gamma_quantile, within
from inion.notice import Notice
from inion.recording.model import Floats

FIT_HZ = (2.0, 40.0)
# Wider than the alpha band, as the dominant rhythm of children and of the old can lie under 8 Hz.
IAF_HZ = (6.0, 14.0)
FIT_METHODS = (
    f"The mean spectrum from {FIT_HZ[0]:g} to {FIT_HZ[1]:g} Hz, or as much of that as the filters pass, was fitted as "
    "a 1/f line with Gaussian peaks, after "
    f"Donoghue et al. (2020). The individual alpha frequency is the centre of the highest peak from {IAF_HZ[0]:g} to "
    f"{IAF_HZ[1]:g} Hz, if that stands above the line by more than chance."
)
_MOST_PEAKS = 8
# A peak's standard deviation, in hertz.
_WIDTH_HZ = (0.25, 6.0)
# A peak is this many standard deviations of what is left of the spectrum.
_PEAK_DEVIATIONS = 2
_CHANCE_Z = 3.3
_LEAST_PEAK_RATIO = 1.5
_LEAST_BINS = 15
# A filter's skirts would bend the line this far inside its pass band.
_HIGH_PASS_MARGIN, _LOW_PASS_MARGIN = 1.25, 1.5


class SpectrumFit(NamedTuple):
    iaf_hz: float | None = None
    exponent: float | None = None
    # log10 of the line's density at 1 Hz, in µV²/Hz.
    offset: float | None = None


def fit_spectrum(
    freqs_hz: Floats, psd: Floats, independent_segments: float, pass_band_hz: Band = (0, np.inf)
) -> SpectrumFit:
    """The fit is made only where the filters that the signal has been through pass it."""
    low_hz = max(FIT_HZ[0], pass_band_hz[0] * _HIGH_PASS_MARGIN)
    high_hz = min(FIT_HZ[1], pass_band_hz[1] / _LOW_PASS_MARGIN)
    used = within(freqs_hz, low_hz, high_hz)
    if used.sum() < _LEAST_BINS or not (psd[used] > 0).all():
        return SpectrumFit()
    freqs_hz, log_power = freqs_hz[used], np.log10(psd[used], dtype=float)
    log_hz = np.log10(freqs_hz)
    under_peaks = log_power <= np.polyval(np.polyfit(log_hz, log_power, 1), log_hz)
    slope, offset = np.polyfit(log_hz[under_peaks], log_power[under_peaks], 1)
    flat = log_power - (offset + slope * log_hz)
    peaks = _refined(freqs_hz, flat, _guessed_peaks(freqs_hz, flat))
    slope, offset = np.polyfit(log_hz, log_power - _gaussians(freqs_hz, peaks).sum(axis=0), 1)

    lift = log_power - (offset + slope * log_hz)
    least = np.log10(max(_LEAST_PEAK_RATIO, gamma_quantile(max(1.0, independent_segments), _CHANCE_Z)))
    # A tall peak has a flat top in log power, and may be fitted by two Gaussians, so it is their sum that counts.
    fine_hz = np.arange(IAF_HZ[0] - 0.01, IAF_HZ[1] + 0.015, 0.01)
    bumps = _gaussians(fine_hz, peaks).sum(axis=0)
    tops = 1 + np.flatnonzero((bumps[1:-1] > bumps[:-2]) & (bumps[1:-1] >= bumps[2:]))
    iaf_hz = round(float(fine_hz[tops[bumps[tops].argmax()]]), 2) if len(tops) else None
    if iaf_hz is not None and lift[np.abs(freqs_hz - iaf_hz).argmin()] <= least:
        iaf_hz = None
    # Rounded, because the last bits of a matrix product depend on the processor.
    return SpectrumFit(iaf_hz, round(-float(slope), 4), round(float(offset), 4))


def outside_band_notices(iaf_hz: float | None, alpha_hz: Band) -> list[Notice]:
    """Where the rhythm lies outside the band, the highest bin inside it is a shoulder or noise, and no peak."""
    low_hz, high_hz = alpha_hz
    # A rhythm on the band's edge is still in it.
    if iaf_hz is None or low_hz - 0.25 <= iaf_hz <= high_hz + 0.25:
        return []
    finding = (
        f"The dominant rhythm is at {iaf_hz:.1f} Hz, {'below' if iaf_hz < low_hz else 'above'} the alpha band of "
        f"{low_hz:g} to {high_hz:g} Hz, so alpha power misses much of it and no peak is given inside the band."
    )
    remedy = f"move the band, as with --band alpha={max(5, round(iaf_hz) - 2)}-{round(iaf_hz) + 2}"
    return [Notice("alpha_outside_band", finding, remedy=remedy)]


def _gaussians(freqs_hz: Floats, peaks: Floats) -> Floats:
    """Peaks × bins, from rows of centre, height and standard deviation."""
    centres_hz, heights, widths_hz = peaks.T[:, :, None]
    return heights * np.exp(-0.5 * ((freqs_hz - centres_hz) / widths_hz) ** 2)


def _guessed_peaks(freqs_hz: Floats, flat: Floats) -> Floats:
    left, found = flat.copy(), []
    for _ in range(_MOST_PEAKS):
        top = int(left.argmax())
        if left[top] <= _PEAK_DEVIATIONS * left.std():
            break
        # The nearer side that falls to half the height gives the width, as the other may run into another peak.
        half_hz = np.abs(freqs_hz[left <= left[top] / 2] - freqs_hz[top]).min(initial=_WIDTH_HZ[1])
        found.append([freqs_hz[top], left[top], np.clip(half_hz / np.sqrt(2 * np.log(2)), *_WIDTH_HZ)])
        left -= _gaussians(freqs_hz, np.array(found[-1:]))[0]
    peaks: list[list[float]] = []
    for centre_hz, height, width_hz in found:
        # What rises at an end of the range is the background's bend, and what overlaps a higher peak is its flank.
        at_an_end = min(centre_hz - freqs_hz[0], freqs_hz[-1] - centre_hz) <= width_hz
        overlaps = any(abs(centre_hz - other[0]) < 0.75 * (width_hz + other[2]) for other in peaks)
        if not at_an_end and not overlaps:
            peaks.append([centre_hz, height, width_hz])
    return np.array(peaks).reshape(-1, 3)


def _refined(freqs_hz: Floats, flat: Floats, peaks: Floats) -> Floats:
    """All the peaks fitted together, each near where it was guessed."""
    from scipy.optimize import least_squares

    if not len(peaks):
        return peaks
    reach_hz, ones = 3 * peaks[:, 2], np.ones(len(peaks))
    lowest = np.column_stack([np.maximum(peaks[:, 0] - reach_hz, freqs_hz[0]), 0 * ones, _WIDTH_HZ[0] * ones])
    highest = np.column_stack([np.minimum(peaks[:, 0] + reach_hz, freqs_hz[-1]), np.inf * ones, _WIDTH_HZ[1] * ones])

    def residual(values: Floats) -> Floats:
        return _gaussians(freqs_hz, values.reshape(-1, 3)).sum(axis=0) - flat

    def slopes(values: Floats) -> Floats:
        centres_hz, heights, widths_hz = values.reshape(-1, 3).T[:, :, None]
        z = (freqs_hz - centres_hz) / widths_hz
        shape = np.exp(-0.5 * z**2)
        by_value = np.stack([heights * shape * z / widths_hz, shape, heights * shape * z**2 / widths_hz], axis=1)
        return by_value.reshape(len(values), -1).T

    bounds = lowest.ravel(), highest.ravel()
    return least_squares(residual, peaks.ravel(), slopes, bounds).x.reshape(-1, 3)  # pyright: ignore[reportArgumentType]
