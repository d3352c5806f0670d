"""How much of what varies between overlapping windows is chance."""

import numpy as np

from inion.measures.bands import HANN_BIN_CORRELATION, Band, gamma_quantile, within
from inion.quality.seconds import Starts
from inion.recording.model import Floats
from inion.results.model import ResultModel

_SAMPLED_WINDOWS = 200
_RESAMPLES = 1000
_AT_ONCE = 50
_Z_99_ONE_SIDED = 2.33
_Z_95 = 1.96


class Spread(ResultModel):
    """Standard deviations of log10 alpha power: as seen, and as a steady signal of this spectrum would show."""

    observed_sd: float
    estimation_noise_sd: float
    exceeds_noise: bool


def independent_windows(starts: Starts, length: int) -> float:
    """Hann windows half a length apart are all but independent."""
    return 1 + float(np.minimum(np.diff(starts) / (length / 2), 1).sum()) * 0.95


def spread(
    signal_uv: Floats, rows: list[int], rate_hz: float, starts: Starts, length: int, log_power: Floats, alpha_hz: Band
) -> Spread:
    """The spread of log alpha power, beside that of a steady Gaussian signal with the same cross-spectrum.

    A window's band power is a sum of squares of correlated Gaussian Fourier terms. With C their covariance over
    channels and bins, it is close to a gamma variable of shape (tr C)² / tr C².
    """
    sampled = starts[:: -(-len(starts) // _SAMPLED_WINDOWS)]
    taper = np.hanning(length + 1)[:-1]
    alpha = within(np.arange(length // 2 + 1) * rate_hz / length, *alpha_hz)
    # Channels × windows × bins. This needs phases, which a Welch estimate does not keep.
    terms = np.array(
        [np.fft.rfft(signal_uv[row, sampled[:, None] + np.arange(length)] * taper)[:, alpha] for row in rows]
    )
    covariance = np.einsum("cwk,dwk->cd", terms, terms.conj())
    channel_shape = np.trace(covariance).real ** 2 / (np.abs(covariance) ** 2).sum()
    # Each window counts equally, so that a few strong ones do not pass for a narrow, noisy peak.
    power = (np.abs(terms) ** 2).sum(axis=0)
    profile = (power / power.sum(axis=1, keepdims=True)).mean(axis=0)
    overlap = np.convolve(profile, HANN_BIN_CORRELATION)[2:-2]
    shape = channel_shape / (profile * overlap).sum()
    noise_sd = float(np.sqrt(1 / shape + 1 / (2 * shape**2)) / np.log(10))
    observed_sd = float(log_power.std(ddof=1))
    chance = gamma_quantile(max(independent_windows(starts, length) - 1, 1) / 2, _Z_99_ONE_SIDED)
    # The gamma shape is an approximation, good to about a tenth in the deviation.
    exceeds = bool(observed_sd > 1.1 * noise_sd * chance**0.5)
    return Spread(observed_sd=observed_sd, estimation_noise_sd=round(noise_sd, 9), exceeds_noise=exceeds)


def median_error(values: Floats, block: int) -> tuple[float, float] | None:
    """The variance of the median by a seeded circular block bootstrap, and its degrees of freedom."""
    block = max(block, round(len(values) ** 0.5))
    blocks = len(values) / block
    if blocks < 2:
        return None
    random, medians = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // _AT_ONCE):
        firsts = random.integers(len(values), size=(_AT_ONCE, int(np.ceil(blocks)), 1))
        picks = (firsts + np.arange(block)).reshape(_AT_ONCE, -1)[:, : len(values)]
        medians.append(np.median(values.take(picks, mode="wrap"), axis=1))
    return float(np.var(medians)) * blocks / (blocks - 1), blocks - 1


def difference_interval(before: Floats, after: Floats, block: int) -> tuple[float, float] | None:
    """95 % limits for the difference of medians. A block of windows is long enough to span their overlap."""
    first, second = median_error(before, block), median_error(after, block)
    if first is None or second is None or (variance := first[0] + second[0]) == 0:
        return None
    freedom = variance**2 / (first[0] ** 2 / first[1] + second[0] ** 2 / second[1])
    # Student's quantile by its expansion in 1 / freedom (Abramowitz and Stegun 26.7.5).
    z = _Z_95
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    centre = float(np.median(after) - np.median(before))
    return centre - t * variance**0.5, centre + t * variance**0.5
