"""Power in a band, and whether a spectrum has an alpha peak at all."""

import numpy as np

from inion.dsp import BANDS_HZ
from inion.recording.model import Floats

# (low, high) in hertz.
Band = tuple[float, float]

# The 1/f background is fitted on either side of alpha, a hertz clear of it.
BACKGROUND_HZ = (3.0, 30.0)
# Of the twenty or so bins in the band, noise alone lifts one this many standard deviations about once in 100 spectra.
_PEAK_Z = 3.3
_LEAST_PEAK_RATIO = 1.5
# An alpha peak is about 1.5 Hz wide at half its height, and a filter of that shape finds it best.
_PEAK_SD_HZ = 0.6
# Set so that 1/f noise gives a peak in up to 2 windows of 100, however alike the channels are.
_SHAPE_MARGIN = 4
_LEAST_DENSITY = 1e-30
_ALPHA_HZ = BANDS_HZ["alpha"]
# Under a Hann window, the powers of bins one and two apart correlate by 4/9 and 1/36.
HANN_BIN_CORRELATION = (1 / 36, 4 / 9, 1, 4 / 9, 1 / 36)


def within(freqs_hz: Floats, low_hz: float, high_hz: float) -> np.ndarray:
    return (freqs_hz >= low_hz - 1e-9) & (freqs_hz <= high_hz + 1e-9)


def band_power(freqs_hz: Floats, psd: Floats, low_hz: float, high_hz: float) -> Floats:
    """The area under the straight lines between bins, so that neighbouring bands add up exactly."""
    widths = np.diff(freqs_hz)
    start = np.clip((low_hz - freqs_hz[:-1]) / widths, 0, 1)
    stop = np.clip((high_hz - freqs_hz[:-1]) / widths, 0, 1)
    upper = widths * (stop**2 - start**2) / 2
    weights = np.append(widths * (stop - start) - upper, 0) + np.append(0, upper)
    first, last = np.flatnonzero(weights)[[0, -1]]
    return (psd[..., first : last + 1] * weights[first : last + 1]).sum(axis=-1)


def gamma_quantile(shape: float | Floats, z: float) -> float | Floats:
    """How far above its mean an average of `shape` periodogram values lies, as rarely as a normal one lies z up."""
    from scipy.special import gammainccinv, ndtr

    return gammainccinv(shape, ndtr(-z)) / shape


def alpha_peak(freqs_hz: Floats, psd: Floats, independent_segments: float, alpha_hz: Band = _ALPHA_HZ) -> Floats:
    """The alpha bin that stands highest above the 1/f background, or NaN where noise alone could put it there."""
    lift, _ = _lift(freqs_hz, psd, alpha_hz)
    return _highest(freqs_hz, lift, max(1.0, independent_segments), alpha_hz)


def window_peak(freqs_hz: Floats, psd: Floats, channel_count: int, alpha_hz: Band) -> Floats:
    """The same for windows × bins, each the mean of some channels' periodograms, where one bin alone says little."""
    lift, flanks = _lift(freqs_hz, psd, alpha_hz)
    # The more the channels differ, the smoother their mean. Bins three apart are independent, and for gamma variables
    # of shape k the mean of ((a - b) / (a + b))² is 1 / (2 k + 1).
    lower, upper = lift[:, flanks][:, :-3], lift[:, flanks][:, 3:]
    roughness = np.mean(((upper - lower) / (upper + lower)) ** 2, axis=-1)
    shape = (1 / np.maximum(roughness, 1e-3) - 1) / 2
    # That estimate is itself noisy, so it is taken at its lower limit.
    shape = np.clip(shape / (1 + _SHAPE_MARGIN / flanks.sum() ** 0.5), 1, channel_count)

    bin_hz = freqs_hz[1] - freqs_hz[0]
    reach = int(3 * _PEAK_SD_HZ / bin_hz)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) * bin_hz / _PEAK_SD_HZ) ** 2)
    weights /= weights.sum()
    stop = int(np.searchsorted(freqs_hz, alpha_hz[1])) + 2
    smooth = sum(weight * lift[:, at : at + stop - reach] for at, weight in enumerate(weights))
    averaged_bins = 1 / (weights * np.convolve(weights, HANN_BIN_CORRELATION)[2:-2]).sum()
    return _highest(freqs_hz[reach:stop], np.asarray(smooth), shape * averaged_bins, alpha_hz)


def _lift(freqs_hz: Floats, psd: Floats, alpha_hz: Band) -> tuple[Floats, np.ndarray]:
    """The spectrum over its 1/f background, and the bins that this was fitted to."""
    low_hz, high_hz = alpha_hz
    flanks = within(freqs_hz, *BACKGROUND_HZ) & ~within(freqs_hz, low_hz - 0.99, high_hz + 0.99)
    x = np.log(np.clip(freqs_hz, *BACKGROUND_HZ))
    x -= x[flanks].mean()
    psd = np.maximum(psd, _LEAST_DENSITY)
    slope = (np.log(psd[..., flanks]) * x[flanks]).sum(axis=-1, keepdims=True) / (x[flanks] ** 2).sum()
    flattened = psd * np.exp(-slope * x)
    return flattened / flattened[..., flanks].mean(axis=-1, keepdims=True), flanks


def _highest(freqs_hz: Floats, lift: Floats, shape: float | Floats, alpha_hz: Band) -> Floats:
    """The shoulder of a theta or beta peak, still rising at the band's edge, is no alpha peak."""
    first, last = np.flatnonzero(within(freqs_hz, *alpha_hz))[[0, -1]]
    near = lift[..., first - 1 : last + 2]
    ratio = near[..., 1:-1] * (near[..., 1:-1] >= np.maximum(near[..., :-2], near[..., 2:]))
    threshold = np.maximum(_LEAST_PEAK_RATIO, gamma_quantile(shape, _PEAK_Z))
    return np.where(ratio.max(axis=-1) > threshold, freqs_hz[first + ratio.argmax(axis=-1)], np.nan)


def number(value: float | Floats) -> float | None:
    """Missing is null."""
    return float(value) if np.isfinite(value) else None
