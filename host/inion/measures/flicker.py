"""Which flicker a stretch of EEG follows, with no training: canonical correlation after whitening.

EEG is far stronger at low frequencies, and shared between channels, so plain CCA favours a stimulus near alpha. Here
each channel is first predicted from the last few samples of all, and only what is left is used. That is nearly white,
and a steady sinusoid is still in it. The squared canonical correlations of that residual with a sine and a cosine then
have a known distribution when there is no response, so frequencies can be compared, and tested, on one scale.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from inion.quality.seconds import Mask, Starts
from inion.recording.model import Floats

# The predictor looks this far back: six samples at 256 Hz. benchmarks/ssvep.py chooses it with each person left out.
MEMORY_S = 0.024
HARMONICS = 2
# One-sided, for a false alarm in 100 where the residual is white.
CLEAR_Z = 2.33
_MOST_LAGS = 24
# With more predictors than this share of the samples, the predictor would learn the response itself.
_MOST_PREDICTOR_SHARE = 0.1
_NEAR_HZ = 0.4
# These keep the fit well-posed where channels copy each other or add up to zero.
_RIDGE, _LEAST_SHARE = 1e-10, 1e-10
_MAINS_HZ = (50, 60)
_MOST_KEPT_SAMPLES = 10_000


def usable_harmonics(hz: float, all_hz: Sequence[float], rate_hz: float, count: int = HARMONICS) -> list[int]:
    """The fundamental, and each harmonic that can be seen and is neither the mains nor another stimulus."""
    taken_hz = [*_MAINS_HZ, *all_hz]
    return [1] + [
        harmonic
        for harmonic in range(2, count + 1)
        if harmonic * hz < rate_hz / 2 - 1 and all(abs(harmonic * hz - other) > _NEAR_HZ for other in taken_hz)
    ]


def flicker_scores(
    data_uv: Floats,
    kept: Mask,
    rate_hz: float,
    stimulus_hz: Sequence[float],
    *,
    memory_s: float = MEMORY_S,
    harmonics: int = HARMONICS,
) -> Floats:
    """For each stimulus, the evidence for it as a z score. `data_uv` is channels × samples; only `kept` are read."""
    lags = min(round(memory_s * rate_hz), _MOST_LAGS, int(_MOST_PREDICTOR_SHARE * kept.sum() / len(data_uv)))
    # A sample is used if it and all that predict it were kept.
    used = np.flatnonzero(np.convolve(kept, np.ones(lags + 1), "valid") == lags + 1) + lags
    centred_uv = data_uv - data_uv[:, kept].mean(axis=1, keepdims=True)
    present, *past = (centred_uv.take(used - lag, axis=1) for lag in range(lags + 1))
    predictors = np.vstack([np.ones(len(used)), *past])
    products = predictors @ predictors.T
    products += np.diag(_RIDGE * np.diag(products) + _RIDGE)
    residual = _orthonormal(present - np.linalg.solve(products, predictors @ present.T).T @ predictors)
    scores = []
    for hz in stimulus_hz:
        lines_hz = tuple(harmonic * hz for harmonic in usable_harmonics(hz, stimulus_hz, rate_hz, harmonics))
        squares = float(((residual @ _waves(lines_hz, rate_hz, used).T) ** 2).sum())
        # With no response this is chi-square, which the cube root makes normal (Wilson and Hilferty).
        freedom = 2 * len(lines_hz) * max(len(residual), 1)
        spread = 2 / (9 * freedom)
        scores.append(((len(used) * squares / freedom) ** (1 / 3) - 1 + spread) / spread**0.5)
    # Rounded, because the last bits of a matrix product depend on the processor.
    return np.array(scores, float).round(5)


def _waves(lines_hz: tuple[float, ...], rate_hz: float, samples: Starts) -> Floats:
    """An orthonormal cosine and sine for each line. Most trials are whole and of one length, so theirs are kept."""
    is_whole = 0 < len(samples) <= _MOST_KEPT_SAMPLES and samples[-1] - samples[0] == len(samples) - 1
    if is_whole:
        return _waves_over_range(lines_hz, rate_hz, range(samples[0], samples[-1] + 1))
    return _waves_at(lines_hz, rate_hz, samples)


def _waves_at(lines_hz: tuple[float, ...], rate_hz: float, samples: Starts | range) -> Floats:
    phases = 2 * np.pi * np.outer(lines_hz, samples) / rate_hz
    return np.vstack([_orthonormal(np.array([np.cos(each), np.sin(each)])) for each in phases])


_waves_over_range = lru_cache(maxsize=64)(_waves_at)


def _orthonormal(rows: Floats) -> Floats:
    """Orthonormal rows with the same span. Channels that add up to zero, or copy each other, give fewer."""
    sizes, vectors = np.linalg.eigh(rows @ rows.T)
    present = sizes > _LEAST_SHARE * sizes.max(initial=0)
    return (vectors[:, present] / np.sqrt(sizes[present])).T @ rows
