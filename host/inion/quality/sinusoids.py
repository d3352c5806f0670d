"""Taking steady sinusoids out of a second, so that the checks read neither a flicker nor the mains as another fault."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from inion.recording.model import Floats

# The checks look no higher than the mains.
_TOP_HZ = 61.5
# Steady responses reach about 10 µV. No more than this is excused, so strong mains cannot pass as a harmonic.
_MOST_UV = 20.0
_HARMONICS = (1, 2, 3)
_TERMS_IN_A_SECOND, _TERMS_IN_A_SPAN = 4, 2


def without_stimulus(samples_uv: Floats, rate_hz: float, stimulus_hz: Sequence[float]) -> Floats:
    """Channels × seconds × samples, each second less its own sinusoid at every stimulus's frequency and harmonics."""
    lines_hz = sorted({hz * harmonic for hz in stimulus_hz for harmonic in _HARMONICS})
    lines_hz = [hz for hz in lines_hz if hz < min(_TOP_HZ, rate_hz / 2)]
    times_s = np.arange(samples_uv.shape[-1]) / rate_hz
    phases = 2 * np.pi * np.outer(lines_hz, times_s)
    waves = np.vstack([np.cos(phases), np.sin(phases)])
    # The offset and the drift are fitted too, or they would leak into the lines. They stay in the signal.
    # A second cannot tell close lines apart, and the cut-off keeps their amplitudes from growing against each other.
    fit = np.linalg.pinv(np.vstack([waves, np.ones_like(times_s), times_s - times_s.mean()]), rcond=0.05)
    with np.errstate(invalid="ignore"):
        centred_uv = samples_uv - samples_uv.mean(axis=-1, keepdims=True)
        weights_uv = np.nan_to_num(centred_uv @ fit[:, : len(waves)], posinf=0, neginf=0)
    amplitudes_uv = np.hypot(*np.split(weights_uv, 2, axis=-1))
    excused = _MOST_UV / np.maximum(amplitudes_uv, _MOST_UV)
    # The last bits of a matrix product depend on the processor.
    return samples_uv - ((weights_uv * np.tile(excused, 2)) @ waves).astype(np.float32)


@lru_cache(maxsize=16)
def _mains_fit(length: int, rate_hz: float, mains_hz: int, terms: int) -> tuple[Floats, Floats]:
    """The waves of the mains and of the harmonics that can be seen, and the matrix that gives their weights.

    The mains is never at exactly its frequency, nor an amplifier at its rate, so each line's amplitude and phase are
    polynomials with this many terms.
    """
    times_s = (np.arange(length) - (length - 1) / 2) / rate_hz
    lines_hz = [mains_hz * each for each in _HARMONICS if mains_hz * each < rate_hz / 2 - 1]
    phases = 2 * np.pi * np.outer(lines_hz, times_s)
    waves = np.vstack([wave(phases) * times_s**power for wave in (np.cos, np.sin) for power in range(terms)])
    fit = np.linalg.pinv(np.vstack([waves, np.ones_like(times_s), times_s]))
    return np.asarray(waves, float), np.asarray(fit[:, : len(waves)], float)


def without_mains(samples_uv: Floats, rate_hz: float, mains_hz: int) -> Floats:
    """Channels × seconds × samples, each second less its mains."""
    waves, fit = _mains_fit(samples_uv.shape[-1], rate_hz, mains_hz, _TERMS_IN_A_SECOND)
    # The last bits of a matrix product depend on the processor.
    with np.errstate(invalid="ignore", over="ignore"):
        return samples_uv - ((samples_uv - samples_uv[..., :1]) @ fit @ waves).astype(np.float32)


def range_without_mains(spans_uv: Floats, rate_hz: float, mains_hz: int) -> Floats:
    """Of short spans × samples, each one's range once its mains is taken out."""
    waves, fit = _mains_fit(spans_uv.shape[-1], rate_hz, mains_hz, _TERMS_IN_A_SPAN)
    left_uv = (np.eye(len(fit)) - fit @ waves).T @ spans_uv.T
    return np.ptp(left_uv, axis=0).round(6)
