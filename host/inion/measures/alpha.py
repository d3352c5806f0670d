"""Posterior alpha in windows: the same few lines for a file and for a stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from inion.dsp import BANDS_HZ, segment_psd
from inion.measures.bands import Band, band_power, within
from inion.quality.seconds import Starts
from inion.recording.model import Floats
from inion.recording.posterior import mirror_pairs

if TYPE_CHECKING:
    from inion.measures.estimators import Estimators

# The published method's guard against a logarithm of, or a division by, zero.
EPSILON = 1e-12
LEAST_WINDOWS = 3
ALPHA_STATES = ("weak_alpha", "baseline_alpha", "strong_alpha")
# Fewer peaks than this say more about chance than about the recording.
_LEAST_PEAK_SHARE = 0.25
_BATCH = 256


class AlphaFeatures(NamedTuple):
    """The first four have a value for each window, which is NaN where there is none."""

    power_uv2: Floats
    log_power: Floats
    peak_hz: Floats
    asymmetry: Floats
    # Sites × windows.
    site_power_uv2: Floats
    # The mean spectrum over the sites and windows.
    freqs_hz: Floats
    mean_psd: Floats


def window_features(
    data_uv: Floats,
    sites: Sequence[str],
    rate_hz: float,
    starts: Starts,
    length: int,
    estimators: Estimators,
    alpha_hz: Band = BANDS_HZ["alpha"],
    pass_band_hz: Band = (0, np.inf),
) -> AlphaFeatures:
    """`data_uv` has a row for each of `sites`."""
    all_hz = np.arange(length // 2 + 1) * rate_hz / length
    background_hz = estimators.background_hz(pass_band_hz, alpha_hz)
    first, last = np.flatnonzero(within(all_hz, *(background_hz or (alpha_hz[0] - 1, alpha_hz[1] + 1))))[[0, -1]]
    bins = slice(int(first), int(last) + 1)
    freqs_hz = all_hz[bins]
    site_power_uv2, peak_hz = np.empty((len(sites), len(starts))), np.full(len(starts), np.nan)
    total_psd = np.zeros(len(freqs_hz))
    for at in range(0, len(starts), _BATCH):
        batch = slice(at, at + _BATCH)
        psd = segment_psd(data_uv, rate_hz, starts[batch], length, detrend=estimators.detrend, bins=bins)
        site_power_uv2[:, batch] = band_power(freqs_hz, psd, *alpha_hz)
        spectra = psd.mean(axis=0)
        total_psd += spectra.sum(axis=0)
        if background_hz:
            peak_hz[batch] = estimators.window_peaks_hz(freqs_hz, spectra, len(sites), alpha_hz)

    power_uv2 = site_power_uv2.mean(axis=0)
    asymmetry = np.full(len(starts), np.nan)
    # A site is used only together with its mirror, or the balance would compare different places.
    if pairs := mirror_pairs(sites):
        left, right = (site_power_uv2[list(map(sites.index, side))].mean(axis=0) for side in zip(*pairs, strict=True))
        asymmetry = (right - left) / (right + left + EPSILON)
    log_power = np.log10(power_uv2 + EPSILON)
    return AlphaFeatures(power_uv2, log_power, peak_hz, asymmetry, site_power_uv2, freqs_hz, total_psd / len(starts))


def peaks_are_usual(peak_hz: Floats) -> bool:
    """Whether enough windows have a peak for their peaks to enter a score or a comparison."""
    return int(np.count_nonzero(~np.isnan(peak_hz))) >= max(LEAST_WINDOWS, _LEAST_PEAK_SHARE * len(peak_hz))


def alpha_states(log_power: Floats, baseline: Floats) -> tuple[list[str], Floats, tuple[float, float]]:
    """Each value's state and suppression against a baseline, and the two thresholds."""
    weak_max, strong_min = np.quantile(baseline, [1 / 3, 2 / 3]).tolist()
    states = np.where(log_power <= weak_max, 0, np.where(log_power >= strong_min, 2, 1))
    if not np.ptp(baseline):
        states[:] = 1
    return [ALPHA_STATES[at] for at in states.tolist()], np.median(baseline) - log_power, (weak_max, strong_min)
