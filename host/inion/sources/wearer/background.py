"""The virtual wearer's ongoing EEG: pink noise and alpha, without end, as a function of the seed and the sample.

It is made in pieces of noise that overlap by half. Their windows' squares add up to one, so the power is even.
"""

from functools import lru_cache

import numpy as np

from inion.recording.model import Floats
from inion.recording.montage import POSITIONS
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ

_HOP = 1000
# A density of this over f, with the alpha below, is above the median of real recordings in each band from 1 to 40 Hz.
_PINK_UV2 = 14.0
_ALPHA_UV, _ALPHA_HZ, _ALPHA_WIDTH_HZ = 3.0, 10.0, 0.7
# The noise of two sites correlates by 1/e at this distance, in head radii. O1 and Oz then correlate by 0.7.
_CORRELATION_RADII = 0.9

_PLACES = np.array([POSITIONS[name] for name in HEADSET_CHANNELS])
_MIXING = np.linalg.cholesky(np.exp(-np.linalg.norm(_PLACES[:, None] - _PLACES, axis=2) / _CORRELATION_RADII))


def background_uv(seed: int, start_sample: int, count: int) -> tuple[Floats, Floats]:
    """The pink noise and the alpha with eyes open, each as channels × samples."""
    first, last = start_sample // _HOP, (start_sample + count - 1) // _HOP
    hops = [_piece(seed, at)[..., _HOP:] + _piece(seed, at + 1)[..., :_HOP] for at in range(first, last + 1)]
    pink_uv, alpha_uv = np.concatenate(hops, axis=-1)[..., start_sample % _HOP :][..., :count]
    return pink_uv, alpha_uv


@lru_cache(maxsize=8)
def _piece(seed: int, number: int) -> Floats:
    length = 2 * _HOP
    freqs_hz = np.fft.rfftfreq(length, 1 / HEADSET_RATE_HZ)
    pink = _PINK_UV2 / np.maximum(freqs_hz, 0.5) / (1 + (freqs_hz / 60) ** 8)
    bell = np.exp(-0.5 * ((freqs_hz - _ALPHA_HZ) / _ALPHA_WIDTH_HZ) ** 2) / (_ALPHA_WIDTH_HZ * np.sqrt(2 * np.pi))
    densities = np.array([pink, _ALPHA_UV**2 * bell])[:, None]
    white = np.random.default_rng([seed, number % 2**32]).standard_normal((2, len(HEADSET_CHANNELS), length))
    noise_uv = np.fft.irfft(np.fft.rfft(white) * np.sqrt(densities * HEADSET_RATE_HZ / 2), length)
    return _MIXING @ noise_uv * np.sin(np.pi * (np.arange(length) + 0.5) / length)
