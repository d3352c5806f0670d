"""What is a channel's own in one second: the part that the other channels cannot predict.

The brain's signal spreads over the scalp and an electrode's fault does not, so a fault that hides in a large EEG
stands out here. The prediction is fitted within the second, which therefore needs no history and no positions.
"""

from collections.abc import Sequence

import numpy as np

from inion.dsp import segment_stats
from inion.recording.model import Floats

# Above the brain's own beta rhythms, up to the top of the bands.
TONE_BAND_HZ = (28, 45)
# More predictors than this would start to explain a second's fault by chance. Files list neighbours together.
_MOST_CHANNELS = 16
# Keeps the fit well-posed where channels are copies of each other or add up to zero.
_RIDGE = 1e-3
_LEAST_ENERGY_UV2 = 1e-6
# Flat noise alone lifts a mains frequency this far above the tones' mean about once in 1,400 seconds.
_LINE_RATIO = 7


def own_steps(segments_uv: Floats) -> Floats:
    """From channels × segments × samples to segments × channels × the steps between samples.

    A segment with a missing value gives zeros, and predicts no other.
    """
    with np.errstate(invalid="ignore"):
        # Differences weigh all frequencies about equally, so slow waves do not take over the fit.
        steps_uv = np.diff(segments_uv).transpose(1, 0, 2)
        steps_uv = steps_uv - steps_uv.mean(axis=-1, keepdims=True)
    steps_uv[~(np.abs(steps_uv).max(axis=-1) < 1e100)] = 0
    groups = np.array_split(steps_uv, -(-len(segments_uv) // _MOST_CHANNELS), axis=1)
    return np.concatenate([_unexplained(group) for group in groups], axis=1)


def own_measures(steps_uv: Floats, with_mains_uv: Floats, rate_hz: float, mains_hz: Sequence[int]) -> dict[str, Floats]:
    """Of the own steps after and before strong mains was taken out. Each measure is channels × segments.

    Steady mains is predicted from the other channels, so a burst on one of them stands out even beside it.
    """
    count, channel_count, length = steps_uv.shape
    own_uv = np.cumsum(steps_uv, axis=-1).reshape(-1, length)
    tones_uv2 = _tone_power(steps_uv, np.arange(TONE_BAND_HZ[0], TONE_BAND_HZ[1] + 1.0), rate_hz)
    measures = {
        "own_mains": _tone_power(with_mains_uv, np.array(mains_hz, float), rate_hz).max(axis=-1, initial=0),
        "own_mains_bar": _LINE_RATIO * tones_uv2.mean(axis=-1),
        "own_tone": tones_uv2.max(axis=-1),
        "own_step": np.abs(steps_uv).max(axis=-1),
        "own_amplitude": segment_stats(own_uv, [0], length, 0).peak.reshape(count, channel_count),
    }
    # The last bits of a matrix product depend on the processor.
    return {name: values.T.astype(np.float32).astype(float) for name, values in measures.items()}


def _unexplained(steps_uv: Floats) -> Floats:
    """Each channel's residual on all the others: its row of the inverse covariance, scaled to weigh itself by one."""
    products = steps_uv @ steps_uv.transpose(0, 2, 1)
    each = np.arange(products.shape[1])
    products[:, each, each] = products[:, each, each] * (1 + _RIDGE) + _LEAST_ENERGY_UV2
    inverse = np.linalg.inv(products)
    return (inverse / inverse[:, each, each, None]) @ steps_uv


def _tone_power(steps_uv: Floats, freqs_hz: Floats, rate_hz: float) -> Floats:
    """A sinusoid's power at each frequency, in the worse half of each second. No taper: the steps are nearly white."""
    half = steps_uv.shape[-1] // 2
    phases = 2 * np.pi * np.outer(np.arange(half), freqs_hz) / rate_hz
    gain = 2 * np.sin(np.pi * freqs_hz / rate_hz)  # of taking differences
    waves = np.hstack([np.cos(phases) / gain, np.sin(phases) / gain]) / half
    squares = (np.stack([steps_uv[..., :half], steps_uv[..., -half:]]) @ waves) ** 2
    return 2 * (squares[..., : len(freqs_hz)] + squares[..., len(freqs_hz) :]).max(axis=0)
