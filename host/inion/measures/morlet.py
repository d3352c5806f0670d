"""Power over time and frequency, by Morlet wavelets as MNE defines them."""

from functools import lru_cache

import numpy as np

from inion.dsp import wavelet_power
from inion.recording.model import Floats

# A wavelet is cut off this many standard deviations from its centre.
_REACH_SD = 5


@lru_cache(maxsize=4)
def _wavelets(rate_hz: float, freqs_hz: tuple[float, ...], cycles: tuple[float, ...]) -> np.ndarray:
    """Each from its centre outwards, as frequencies × taps."""
    widths_s = np.array(cycles) / (2 * np.pi * np.array(freqs_hz))
    counts = [len(np.arange(0, _REACH_SD * width_s, 1 / rate_hz)) for width_s in widths_s]
    times_s = np.arange(max(counts)) / rate_hz
    waves = np.zeros((len(freqs_hz), len(times_s)), complex)
    for wave, hz, width_s, count in zip(waves, freqs_hz, widths_s, counts, strict=True):
        # The constant gives the wavelet a mean of zero.
        oscillation = np.exp(2j * np.pi * hz * times_s[:count]) - np.exp(-2 * (np.pi * hz * width_s) ** 2)
        wave[:count] = oscillation * np.exp(-(times_s[:count] ** 2) / (2 * width_s**2))
        wave /= np.sqrt((np.abs(wave) ** 2).sum() - np.abs(wave[0]) ** 2 / 2)
    return waves


def morlet_power(
    data: Floats, rate_hz: float, freqs_hz: Floats, cycles: Floats, samples: np.ndarray | None = None
) -> Floats:
    """Rows × samples to rows × frequencies × times, at `samples` or at all. Beyond the ends the signal is zero.

    Wavelets are short and few times are wanted, so each is summed directly, and not as a convolution by FFT.
    """
    halves = _wavelets(rate_hz, tuple(freqs_hz), tuple(cycles))
    return wavelet_power(data, halves, np.arange(data.shape[1]) if samples is None else samples)
