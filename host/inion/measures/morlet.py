"""Power over time and frequency, by Morlet wavelets as MNE defines them."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inion.recording.model import Floats

# A wavelet is cut off this many standard deviations from its centre.
_REACH_SD = 5
# The frames that are multiplied at once fit in the processor's cache.
_FRAME_VALUES = 1 << 16


@lru_cache(maxsize=4)
def _wavelets(rate_hz: float, freqs_hz: tuple[float, ...], cycles: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The real and the imaginary parts from the centre outwards, as frequencies × taps."""
    widths_s = np.array(cycles) / (2 * np.pi * np.array(freqs_hz))
    counts = [len(np.arange(0, _REACH_SD * width_s, 1 / rate_hz)) for width_s in widths_s]
    times_s = np.arange(max(counts)) / rate_hz
    waves = np.zeros((len(freqs_hz), len(times_s)), complex)
    for wave, hz, width_s, count in zip(waves, freqs_hz, widths_s, counts, strict=True):
        # The constant gives the wavelet a mean of zero.
        oscillation = np.exp(2j * np.pi * hz * times_s[:count]) - np.exp(-2 * (np.pi * hz * width_s) ** 2)
        wave[:count] = oscillation * np.exp(-(times_s[:count] ** 2) / (2 * width_s**2))
        wave /= np.sqrt((np.abs(wave) ** 2).sum() - np.abs(wave[0]) ** 2 / 2)
    waves[:, 0] /= 2  # The centre is met from both sides.
    return np.real(waves).copy(), np.imag(waves).copy()


def morlet_power(
    data: Floats, rate_hz: float, freqs_hz: Floats, cycles: Floats, samples: np.ndarray | None = None
) -> Floats:
    """Rows × samples to rows × frequencies × times, at `samples` or at all. Beyond the ends the signal is zero.

    Wavelets are short and few times are wanted, so this is a matrix product and not a convolution by FFT.
    """
    even, odd = _wavelets(rate_hz, tuple(freqs_hz), tuple(cycles))
    taps, length = even.shape[1], data.shape[1]
    count = length if samples is None else len(samples)
    power = np.empty((len(data), len(freqs_hz), count))
    padded = np.pad(data, ((0, 0), (taps - 1, taps - 1)))
    # Each row of these is the signal moved by one more sample.
    moved = sliding_window_view(padded, length, axis=1)
    later, earlier = moved[:, taps - 1 :], moved[:, taps - 1 :: -1]
    piece = max(1, _FRAME_VALUES // taps)
    rows_at_once = max(1, piece // count)
    for first in range(0, len(data), rows_at_once):
        rows = slice(first, first + rows_at_once)
        for start in range(0, count, piece):
            columns = slice(start, start + piece)
            taken = columns if samples is None else samples[columns]
            after, before = later[rows][..., taken], earlier[rows][..., taken]
            real, imaginary = even @ (after + before), odd @ (after - before)
            real *= real
            imaginary *= imaginary
            np.add(real, imaginary, out=power[rows, :, columns])
    return power
