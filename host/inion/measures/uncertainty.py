"""How much of what varies between overlapping windows is chance."""

import numpy as np

from inion.measures.bands import HANN_BIN_CORRELATION, Band, gamma_quantile, within
from inion.quality.seconds import Starts
from inion.recording.model import Floats
from inion.results.model import ResultModel

_SAMPLED_WINDOWS = 200
_Z_99_ONE_SIDED = 2.33


class Spread(ResultModel):
    """Standard deviations of log10 alpha power: as seen, and as a steady signal of this spectrum would show."""

    observed_sd: float
    estimation_noise_sd: float
    exceeds_noise: bool


def independent_windows(starts: Starts, length: int) -> float:
    """Hann windows half a length apart are all but independent."""
    return 1 + float(np.minimum(np.diff(starts) / (length / 2), 1).sum()) * 0.95


def spread(data_uv: Floats, rate_hz: float, starts: Starts, length: int, log_power: Floats, alpha_hz: Band) -> Spread:
    """The spread of log alpha power, beside that of a steady Gaussian signal with the same cross-spectrum.

    A window's band power is a sum of squares of correlated Gaussian Fourier terms. With C their covariance over
    channels and bins, it is close to a gamma variable of shape (tr C)² / tr C².
    """
    sampled = starts[:: -(-len(starts) // _SAMPLED_WINDOWS)]
    taper = np.hanning(length + 1)[:-1]
    alpha = within(np.arange(length // 2 + 1) * rate_hz / length, *alpha_hz)
    # Channels × windows × bins. This needs phases, which a Welch estimate does not keep.
    terms = np.array(
        [np.fft.rfft(row_uv[sampled[:, None] + np.arange(length)] * taper)[:, alpha] for row_uv in data_uv]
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
