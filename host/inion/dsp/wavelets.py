"""The power of a bank of wavelets whose real part is even and whose imaginary part is odd."""

import numpy as np
from numpy.typing import ArrayLike

from inion.dsp import native
from inion.dsp.arguments import as_floats
from inion.dsp.native import Doubles


def wavelet_power(x: ArrayLike, halves: np.ndarray, samples: ArrayLike) -> Doubles:
    """Rows × samples to rows × wavelets × `samples`. Beyond the ends of a row the signal is zero.

    `halves` has each complex wavelet from its centre outwards, as wavelets × taps.
    """
    signal, wanted = as_floats(x), np.array(samples, np.int64)
    if signal.ndim != 2 or halves.ndim != 2 or not halves.size:
        raise ValueError(f"x and halves must each have two axes, but have shapes {signal.shape} and {halves.shape}")
    if wanted.ndim != 1 or ((wanted < 0) | (wanted >= signal.shape[1])).any():
        raise ValueError(f"samples must be one row of numbers from 0 to {signal.shape[1] - 1}")
    even, odd = (np.array(part, float, order="C") for part in (np.real(halves), np.imag(halves)))
    even[:, 0] /= 2  # The centre is met from both sides.
    return native.wavelet_power(signal, even, odd, wanted)
