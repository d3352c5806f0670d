"""Windows by name or by value, and the cache of their native plans."""

from functools import lru_cache
from typing import Any

import numpy as np

from inion.dsp.arguments import as_floats
from inion.dsp.native import Doubles, FftPlan

# Six days of samples at 250 Hz in one segment. The tables alone then take several gigabytes.
MAX_NFFT = 1 << 27
# Longer plans take megabytes each, and are made anew for each call.
_MAX_CACHED_NFFT = 1 << 16

_HANN = ("hann", "hann_periodic")
# The weights of cos(0), cos(x) and cos(2x) in the other usual windows, which are so spared SciPy's import time.
_COSINE_WINDOWS = {"boxcar": (1.0,), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08)}


def _named_window(name: Any, length: int) -> Doubles:
    if isinstance(name, str) and name in _COSINE_WINDOWS and length > 1:
        angles = np.arange(length) * (2 * np.pi / length)
        return np.sum([weight * np.cos(k * angles) for k, weight in enumerate(_COSINE_WINDOWS[name])], axis=0)
    from scipy.signal import get_window

    return _finite(np.ascontiguousarray(get_window(name, length), dtype=np.float64))


def _finite(weights: Doubles) -> Doubles:
    if not np.isfinite(weights).all():
        raise ValueError("window must hold finite weights")
    return weights


def _new_plan(window: str | tuple | bytes, length: int, nfft: int, paired: bool) -> FftPlan:
    if isinstance(window, bytes):
        return FftPlan(length, nfft, np.frombuffer(window).copy(), paired)
    return FftPlan(length, nfft, None if window in _HANN else _named_window(window, length), paired)


_cached_plan = lru_cache(maxsize=32)(_new_plan)


def plan_for(window: Any, length: int, nfft: int, paired: bool = False) -> FftPlan:
    """`window` is a name, a (name, parameters...) tuple as SciPy's `get_window` takes, or `length` weights."""
    if nfft > MAX_NFFT:
        raise ValueError(f"nfft={nfft} is more than the limit of {MAX_NFFT}")
    is_named = isinstance(window, str) or (isinstance(window, tuple) and all(np.isscalar(part) for part in window))
    if not is_named:
        weights = _named_window(window, length) if isinstance(window, tuple) else as_floats(window, "window")
        if weights.shape != (length,):
            raise ValueError(f"window must be one row of nperseg={length} weights, but has shape {weights.shape}")
        window = _finite(weights).tobytes()
    return (_cached_plan if nfft <= _MAX_CACHED_NFFT else _new_plan)(window, length, nfft, paired)
