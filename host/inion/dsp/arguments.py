"""Checks that the functions of this package share. The C trusts whatever passes them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from inion.dsp.native import DETREND_CONSTANT, DETREND_LINEAR, DETREND_NONE, Doubles

_DETRENDS = {"constant": DETREND_CONSTANT, "c": DETREND_CONSTANT, "linear": DETREND_LINEAR, "l": DETREND_LINEAR}
_FLOAT64 = np.dtype(np.float64)


def as_floats(x: ArrayLike, name: str = "x") -> Doubles:
    """Aligned float64 in the machine's byte order, copied only if it is not that already."""
    array = np.asarray(x)
    if array.ndim == 0:
        raise ValueError(f"{name} must have at least one axis")
    if array.dtype == _FLOAT64 and array.flags.aligned:
        return array
    if array.dtype.kind not in "biuf":
        kind = "complex " if array.dtype.kind == "c" else ""
        raise TypeError(f"{name} must hold real numbers; {kind}input of dtype {array.dtype} is not supported")
    return array.astype(np.float64)


def as_rows(x: Doubles) -> Doubles:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def positive(value: float, name: str) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name}={value!r} must be positive and finite")
    return float(value)


def detrend_code(detrend: object) -> int:
    if detrend is None or (isinstance(detrend, (int, float)) and not detrend):
        return DETREND_NONE
    if isinstance(detrend, str) and detrend in _DETRENDS:
        return _DETRENDS[detrend]
    raise ValueError(f"detrend={detrend!r} is not supported: give 'constant', 'linear' or False")
