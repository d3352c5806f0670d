"""Power in a band, and whether a spectrum has an alpha peak at all."""

import numpy as np

from inion.dsp import BANDS_HZ
from inion.recording.model import Floats

# The 1/f background is fitted on either side of alpha, a hertz clear of it.
BACKGROUND_HZ = (3.0, 30.0)
# Of the twenty or so bins in the band, noise alone lifts one this many standard deviations about once in 100 spectra.
_PEAK_Z = 3.3
_LEAST_PEAK_RATIO = 1.5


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


def gamma_quantile(shape: float, z: float) -> float:
    """How far above its mean an average of `shape` periodogram values lies, z deviations up (Wilson-Hilferty)."""
    return (1 - 1 / (9 * shape) + z / (3 * shape**0.5)) ** 3


def alpha_peak(freqs_hz: Floats, psd: Floats, independent_segments: float) -> Floats:
    """The 8-13 Hz bin that stands highest above the 1/f background, or NaN where noise alone could put it there.

    The shoulder of a theta or beta peak, still rising at the band's edge, is no alpha peak.
    """
    low_hz, high_hz = BANDS_HZ["alpha"]
    first, last = np.flatnonzero(within(freqs_hz, low_hz, high_hz))[[0, -1]]
    near = slice(first - 1, last + 2)
    flanks = within(freqs_hz, *BACKGROUND_HZ) & ~within(freqs_hz, low_hz - 0.99, high_hz + 0.99)
    centre = np.log(freqs_hz[flanks]).mean()
    x_flanks, x_near = np.log(freqs_hz[flanks]) - centre, np.log(freqs_hz[near]) - centre
    around = np.maximum(psd[..., flanks], np.finfo(float).tiny)
    slope = (np.log(around) * x_flanks).sum(axis=-1, keepdims=True) / (x_flanks**2).sum()
    level = (around * np.exp(-slope * x_flanks)).mean(axis=-1, keepdims=True)
    lift = psd[..., near] / (level * np.exp(slope * x_near))
    ratio = lift[..., 1:-1] * (lift[..., 1:-1] >= np.maximum(lift[..., :-2], lift[..., 2:]))
    threshold = max(_LEAST_PEAK_RATIO, gamma_quantile(max(1.0, independent_segments), _PEAK_Z))
    return np.where(ratio.max(axis=-1) > threshold, freqs_hz[first + ratio.argmax(axis=-1)], np.nan)


def number(value: float | Floats) -> float | None:
    """Missing is null."""
    return float(value) if np.isfinite(value) else None
