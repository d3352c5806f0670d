"""Posterior alpha in a window: the same few lines for a file and for a stream."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inion.dsp import BANDS_HZ, segment_psd
from inion.measures.bands import BACKGROUND_HZ, band_power, window_peak, within
from inion.quality.profiles import PROFILES, Profile
from inion.quality.seconds import Starts
from inion.recording.model import Floats
from inion.recording.posterior import mirror_pairs
from inion.recording.signal import Signal

# The published method's guard against a logarithm of, or a division by, zero.
EPSILON = 1e-12
LEAST_WINDOWS = 3
ALPHA_STATES = ("weak_alpha", "baseline_alpha", "strong_alpha")


class AlphaFeatures(NamedTuple):
    """One value a window; NaN where there is none."""

    power_uv2: Floats
    log_power: Floats
    peak_hz: Floats
    asymmetry: Floats


def window_features(
    data_uv: Floats,
    signal: Signal,
    sites: Sequence[str],
    starts: Starts,
    length: int,
    profile: Profile = PROFILES["default"],
    alpha_hz: tuple[float, float] = BANDS_HZ["alpha"],
) -> tuple[AlphaFeatures, Floats, Floats]:
    """The features over `sites`, and the frequencies and values of each window's mean spectrum there."""
    all_hz = np.arange(length // 2 + 1) * signal.rate_hz / length
    needed_hz = BACKGROUND_HZ if profile.tests_against_chance else alpha_hz
    first, last = np.flatnonzero(within(all_hz, *needed_hz))[[0, -1]].tolist()
    freqs_hz = all_hz[first : last + 1]
    psd = segment_psd(data_uv, signal.rate_hz, starts, length, detrend=profile.detrend, bins=slice(first, last + 1))
    powers = band_power(freqs_hz, psd, *alpha_hz)

    def mean(values: Floats, names: Sequence[str]) -> Floats:
        return np.asarray(sum(values[signal.channels.index(name)] for name in names)) / len(names)

    power, spectra = mean(powers, sites), mean(psd, sites)
    asymmetry = np.full(len(starts), np.nan)
    # A site is used only together with its mirror, or the balance would compare different places.
    if pairs := mirror_pairs(sites):
        left, right = (mean(powers, side) for side in zip(*pairs, strict=True))
        asymmetry = (right - left) / (right + left + EPSILON)
    if profile.tests_against_chance:
        peak_hz = window_peak(freqs_hz, spectra, len(sites), alpha_hz)
    else:
        peak_hz = freqs_hz[spectra.argmax(axis=-1)]
    return AlphaFeatures(power, np.log10(power + EPSILON), peak_hz, asymmetry), freqs_hz, spectra


def alpha_states(log_power: Floats, baseline: Floats) -> tuple[list[str], Floats, tuple[float, float]]:
    """Each value's state and suppression against a baseline, and the two thresholds."""
    weak_max, strong_min = np.quantile(baseline, [1 / 3, 2 / 3]).tolist()
    states = np.where(log_power <= weak_max, 0, np.where(log_power >= strong_min, 2, 1))
    if not np.ptp(baseline):
        states[:] = 1
    return [ALPHA_STATES[at] for at in states.tolist()], np.median(baseline) - log_power, (weak_max, strong_min)
