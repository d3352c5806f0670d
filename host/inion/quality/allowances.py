"""What is added to a second's limits for its alpha rhythm, which can grow a hundredfold when the eyes close."""

import numpy as np

from inion.recording.model import Floats

# The limits already leave room for a rhythm of 7 µV.
_ORDINARY_ALPHA_UV2 = 25
# The power of a rhythm of 100 µV. No more than this is excused, so a swing of any size cannot pass as alpha.
_MOST_ALPHA_UV2 = 5000
# Alpha waves are not sinusoids. With eyes closed in EEGMMI, these shares of their power cover their harmonics.
_SECOND_HARMONIC = 0.08
_THIRD_HARMONIC = 0.01


def alpha_allowances(psd: Floats, rate_hz: float) -> dict[str, Floats]:
    """For each limit that alpha can break. `psd` is channels × segments × bins of one hertz, from 0 Hz."""
    # Movement and pops have more power below alpha than in it.
    alpha_uv2 = np.fmax(psd[..., 8:14].sum(axis=-1) - psd[..., 3:8].sum(axis=-1) - _ORDINARY_ALPHA_UV2, 0)
    # The brain's rhythm is on more than one channel.
    shared_uv2 = 4 * np.sort(alpha_uv2, axis=0)[-2:][0]
    alpha_uv2 = np.minimum(alpha_uv2, np.minimum(shared_uv2, _MOST_ALPHA_UV2))
    amplitude_uv = np.sqrt(2 * alpha_uv2)
    return {
        "extreme_amplitude": amplitude_uv,
        "sudden_step": amplitude_uv * 2 * np.pi * 10 / rate_hz,
        "emg_or_high_frequency": np.minimum(_SECOND_HARMONIC * alpha_uv2, psd[..., 20:27].sum(axis=-1)),
        "own_tone": _THIRD_HARMONIC * alpha_uv2,
    }
