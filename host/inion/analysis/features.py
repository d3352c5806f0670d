"""Posterior alpha in a window: the same few lines for a file and for a stream."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from inion.analysis.bands import BACKGROUND_HZ, band_power, window_peak, within
from inion.analysis.montage import MIRRORS, POSTERIOR
from inion.analysis.quality_gate import Starts
from inion.dsp import BANDS_HZ, segment_psd
from inion.recording.model import Floats

# The published method's guard against a logarithm of, or a division by, zero.
EPSILON = 1e-12


class Features(NamedTuple):
    """One value a window; NaN where there is none."""

    power_uv2: Floats
    log_power: Floats
    peak_hz: Floats
    asymmetry: Floats


def posterior_sites(left_out: Collection[str]) -> list[str]:
    return [name for name in POSTERIOR if name not in left_out]


def window_features(
    signal_uv: Floats,
    channels: Sequence[str],
    rate_hz: float,
    starts: Starts,
    length: int,
    *,
    left_out: Collection[str] = (),
    published: bool = False,
) -> tuple[Features, Floats, Floats]:
    """The features, and the frequencies and values of each window's posterior mean spectrum."""
    alpha_hz = BANDS_HZ["alpha"]
    all_hz = np.arange(length // 2 + 1) * rate_hz / length
    first, last = np.flatnonzero(within(all_hz, *(alpha_hz if published else BACKGROUND_HZ)))[[0, -1]].tolist()
    freqs_hz = all_hz[first : last + 1]
    detrend = "constant" if published else "linear"
    psd = segment_psd(signal_uv, rate_hz, starts, length, detrend=detrend, bins=slice(first, last + 1))
    powers = band_power(freqs_hz, psd, *alpha_hz)

    def mean(values: Floats, sites: Sequence[str]) -> Floats:
        return np.asarray(sum(values[channels.index(name)] for name in sites)) / len(sites)

    sites = posterior_sites(left_out)
    power, spectra = mean(powers, sites), mean(psd, sites)
    asymmetry = np.full(len(starts), np.nan)
    # A site is used only together with its mirror, or the balance would compare different places.
    if pairs := [pair for pair in MIRRORS if set(pair) <= set(sites)]:
        left, right = (mean(powers, side) for side in zip(*pairs, strict=True))
        asymmetry = (right - left) / (right + left + EPSILON)
    peak_hz = freqs_hz[spectra.argmax(axis=-1)] if published else window_peak(freqs_hz, spectra)
    return Features(power, np.log10(power + EPSILON), peak_hz, asymmetry), freqs_hz, spectra
