"""Welch's method, with the arguments and results of `scipy.signal.welch`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inion.dsp import native
from inion.dsp.arguments import as_floats, as_rows, detrend_code, positive
from inion.dsp.native import Doubles
from inion.dsp.plans import plan_for

# A median needs every segment's spectrum at once, so rows are taken about this many values at a time.
_MEDIAN_VALUES = 1 << 17
# With fewer segments than this, some of the eight lanes would have no pair to take.
_LEAST_PAIRED = 16
# A live view makes the same small call again and again, and checking its arguments takes as long as its transforms.
# So a job of up to this many samples, and no padding, is prepared once. Larger ones would keep large plans alive.
_SMALL_JOB = 1 << 16


def welch(
    x: ArrayLike,
    fs: float = 1.0,
    window: str | tuple | ArrayLike = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: str | Literal[False] | None = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Estimate the power spectrum of real `x` by Welch's method. Returns (frequencies, power).

    The arguments, their defaults and the result's dtype are those of `scipy.signal.welch`. The arithmetic is always
    float64. Complex input and a function as `detrend` are refused. A NaN makes its own channel NaN, and no other.

    Parameters
    ----------
    x, fs
        The samples, with time along `axis`, and their rate in hertz.
    window, nperseg, noverlap, nfft
        The taper, the samples in a segment (256), those that two share (half), and the transform's length.
    detrend
        "constant", "linear" or False: what is removed from each segment.
    return_onesided, scaling, average
        Whether to fold the negative frequencies in, "density" or "spectrum", and "mean" or "median".

    Examples
    --------
    >>> freqs_hz, psd = inion.welch(recording.data_uv, recording.rate_hz, nperseg=500)
    """
    given = np.asarray(x)
    signal = as_floats(given)
    if signal.size == 0:
        return np.empty(signal.shape), np.empty(signal.shape)
    if axis != -1:
        signal = np.moveaxis(signal, int(axis), -1)
    rows = signal if signal.ndim == 2 else as_rows(signal)
    try:
        prepare = _prepare_once if nfft is None and rows.size <= _SMALL_JOB else _prepare
        job = prepare(rows.shape, rows.strides, fs, window, nperseg, noverlap, nfft, detrend, scaling, average)
    except TypeError:  # An array cannot be a key of the cache. Any other cause is raised again.
        job = _prepare(rows.shape, rows.strides, fs, window, nperseg, noverlap, nfft, detrend, scaling, average)
    if job.warning:
        warnings.warn(job.warning, stacklevel=2)

    power = job.estimate(rows)
    if return_onesided:
        freqs = job.freqs.copy()
    else:
        freqs = np.fft.fftfreq(job.nfft, 1 / float(fs))
        shared = power[:, 1 : (job.nfft + 1) // 2]
        shared /= 2
        power = np.concatenate([power, shared[:, ::-1]], axis=1)

    if rows is not signal:
        power = power.reshape(*signal.shape[:-1], -1)
    if given.dtype is not power.dtype:
        power = power.astype(np.result_type(given.dtype, np.float32), copy=False)
    return freqs, power if axis == -1 else np.moveaxis(power, -1, int(axis))


@dataclass(frozen=True, slots=True)
class _WelchJob:
    """All that follows from the arguments and the array's layout, whatever its values."""

    estimate: Callable[[Doubles], Doubles]
    freqs: Doubles
    nfft: int
    warning: str | None


def _prepare(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    fs: float,
    window: Any,
    nperseg: int | None,
    noverlap: int | None,
    nfft: int | None,
    detrend: object,
    scaling: str,
    average: str,
) -> _WelchJob:
    rows, samples = shape
    fs = positive(fs, "fs")
    nperseg, hop, nfft, warning = _lengths(samples, window, nperseg, noverlap, nfft)
    starts = range(0, samples - nperseg + 1, hop)
    may_pair = average == "mean" and detrend_code(detrend) != native.DETREND_LINEAR
    plan = plan_for(window, nperseg, nfft, paired=may_pair and nfft % 2 == 1 and len(starts) >= _LEAST_PAIRED)
    if scaling not in ("density", "spectrum"):
        raise ValueError(f"scaling={scaling!r} must be 'density' or 'spectrum'")
    divisor = fs * plan.window_energy if scaling == "density" else plan.window_sum * plan.window_sum
    if not divisor:
        raise ValueError(f"window has no weight to scale a {scaling} by")

    if average == "mean":
        estimate = native.prepare_mean_spectrum(plan, rows, strides, starts, detrend_code(detrend), 1 / divisor)
    elif average == "median":
        estimate = partial(_median_spectrum, plan, starts, detrend_code(detrend), 1 / divisor)
    else:
        raise ValueError(f"average={average!r} must be 'mean' or 'median'")

    freqs = np.arange(nfft // 2 + 1.0)
    freqs *= 1 / (nfft * (1 / fs))  # rounded as np.fft.rfftfreq does, so that band edges fall as in SciPy
    return _WelchJob(estimate, freqs, nfft, warning)


_prepare_once = lru_cache(maxsize=32)(_prepare)


def _lengths(
    samples: int, window: Any, nperseg: int | None, noverlap: int | None, nfft: int | None
) -> tuple[int, int, int, str | None]:
    """The segment's length, the hop and the transform's length, with SciPy's defaults, and its warning if any."""
    warning = None
    named = isinstance(window, (str, tuple))
    if not named and np.ndim(window) != 1:
        raise ValueError("window must be a name, a (name, parameter) tuple, or one row of weights")
    nperseg = int(nperseg) if nperseg is not None else 256 if named else len(window)
    if nperseg < 1:
        raise ValueError(f"nperseg={nperseg} must be at least 1")
    if nperseg > samples:
        if not named:
            raise ValueError(f"window has {nperseg} weights, but x has only {samples} samples")
        warning = f"nperseg={nperseg} is greater than signal length, using nperseg = {samples}"
        nperseg = samples
    nfft = nperseg if nfft is None else int(nfft)
    if nfft < nperseg:
        raise ValueError(f"nfft={nfft} must be at least nperseg={nperseg}")
    noverlap = nperseg // 2 if noverlap is None else int(noverlap)
    if noverlap >= nperseg:
        raise ValueError(f"noverlap={noverlap} must be less than nperseg={nperseg}")
    return nperseg, min(nperseg - noverlap, samples), nfft, warning


def _median_spectrum(plan: native.FftPlan, starts: range, detrend: int, scale: float, rows: Doubles) -> Doubles:
    count, bins = len(starts), plan.nfft // 2 + 1
    step = min(max(1, _MEDIAN_VALUES // (count * bins)), len(rows))
    scratch = np.empty(bins * step * count)
    # The median of `count` exponential values falls short of their mean by this factor (Allen et al. 2012, FINDCHIRP).
    evens = np.arange(2.0, count, 2)
    bias = 1 + (1 / (evens + 1) - 1 / evens).sum()
    out = np.empty((len(rows), bins))
    for first in range(0, len(rows), step):
        own = rows[first : first + step]
        spectra = scratch[: bins * len(own) * count].reshape(bins, len(own), count)
        native.spectra_by_bin(plan, own, starts, detrend, scale / bias, spectra)
        # NumPy selects one rank with vector instructions, and its median, which asks for several, does not.
        lower = (count - 1) // 2
        spectra.partition(lower)
        # NaN is ranked last, and is the least of any values that it is among.
        next_up = spectra[..., count // 2 :].min(axis=-1)
        out[first : first + step] = ((spectra[..., lower] + next_up) / 2).T
    return out
