"""Two measures of closed eyes: a score for a window of 2 s, and a quick trace that is fitted to one wearer."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict, Field

from inion.recording.model import Floats

FrequencyRange = tuple[float, float]
ALPHA_BAND_HZ = (7.0, 14.0)
TRACE_WINDOW_S = 0.8
STEP_S = 0.1
# Below a converter's own noise. It keeps a logarithm finite when a channel is flat or two are bridged.
_FLOOR_UV2 = 1e-3
_FREQUENCIES_HZ = np.arange(3, 31)
_SLOW, _ALPHA, _FAST = slice(0, 4), slice(3, 12), slice(12, None)


@cache
def _taper(length: int) -> Floats:
    """A Tukey window with an eighth tapered at each end. A Hann window would throw away half of a short answer."""
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) / (length - 1)
    return 0.5 - 0.5 * np.cos(np.pi * np.minimum(8 * from_edge, 1))


def closure_score(data_uv: Floats, rate_hz: float, band_hz: FrequencyRange = ALPHA_BAND_HZ) -> float:
    """The mean log eigenvalue of the alpha covariance of these channels, which should be the posterior ones.

    Closed eyes raise alpha in many spatial directions at once, while one source raises only one. Any fixed mixing of
    the channels only adds a constant, so there is nothing to train.
    """
    length = data_uv.shape[1]
    taper = _taper(length)
    low, high = (round(hz * length / rate_hz) for hz in band_hz)
    spectrum = np.fft.rfft((data_uv - data_uv.mean(axis=1, keepdims=True)) * taper)[:, low : high + 1]
    covariance = 2 * (spectrum @ spectrum.conj().T).real / (length * taper @ taper)
    return float(np.linalg.slogdet(covariance + _FLOOR_UV2 * np.eye(len(covariance))).logabsdet / len(data_uv))


def trace_windows(samples: np.ndarray, rate_hz: float) -> np.ndarray:
    """The last axis as steps × samples: the windows from which a trace is made."""
    windows = sliding_window_view(samples, round(TRACE_WINDOW_S * rate_hz), axis=-1)
    starts = np.arange(0, windows.shape[-2] - 0.5, STEP_S * rate_hz)
    return windows[..., np.rint(starts).astype(int), :]


def _spectra(data_uv: Floats, rate_hz: float) -> Floats:
    """Steps × frequencies, as the mean power over the channels."""
    windows = trace_windows(data_uv, rate_hz)
    length = windows.shape[-1]
    phases = 2 * np.pi * np.outer(np.arange(length) / rate_hz, _FREQUENCIES_HZ)
    waves = np.hanning(length)[:, None] * np.hstack([np.cos(phases), np.sin(phases)]) * 2 / length
    # Waves with no mean take no notice of an electrode's offset.
    power = np.mean((windows @ (waves - waves.mean(axis=0))) ** 2, axis=0)
    return power[:, : len(_FREQUENCIES_HZ)] + power[:, len(_FREQUENCIES_HZ) :] + _FLOOR_UV2


def _log_powers(spectra: Floats, alpha_weights: Sequence[float]) -> Floats:
    bands = [spectra[:, _ALPHA] @ np.array(alpha_weights), spectra[:, _SLOW].sum(axis=1), spectra[:, _FAST].sum(axis=1)]
    return np.log(np.column_stack(bands) + _FLOOR_UV2)


class ClosureTrace(BaseModel):
    """A mix of the log powers of alpha, of slower and of faster waves. `alpha_weights` are for 6 to 14 Hz."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    alpha_weights: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=9, max_length=9)] = (
        0.0,
        *(1.0,) * 8,
    )
    mix: tuple[float, float, float] = (1.0, 0.0, 0.0)

    def of(self, data_uv: Floats, rate_hz: float) -> Floats:
        """A value every STEP_S, which is higher while the eyes are closed."""
        return _log_powers(_spectra(data_uv, rate_hz), self.alpha_weights) @ np.array(self.mix)


def fit_trace(open_spans: Sequence[tuple[Floats, float]], closed_spans: Sequence[tuple[Floats, float]]) -> ClosureTrace:
    """The trace that best tells these (samples, rate) apart, or plain alpha power if closing does not raise alpha."""
    if not (open_spans and closed_spans):
        return ClosureTrace()
    opened, closed = (np.vstack([_spectra(*span) for span in spans]) for spans in (open_spans, closed_spans))
    # These weights make the sum a likelihood ratio between the two spectra.
    weights = np.maximum(1 / opened.mean(axis=0) - 1 / closed.mean(axis=0), 0)[_ALPHA]
    if not weights.any():
        return ClosureTrace()
    alpha_weights = tuple((weights / weights.max()).tolist())
    low, high = _log_powers(opened, alpha_weights), _log_powers(closed, alpha_weights)
    scatter = np.cov(low.T) + np.cov(high.T)
    mix = np.linalg.solve(scatter + np.diag(0.1 * np.diag(scatter) + 1e-9), high.mean(axis=0) - low.mean(axis=0))
    return ClosureTrace(alpha_weights=alpha_weights, mix=tuple(mix / mix[0])) if mix[0] > 0 else ClosureTrace()
