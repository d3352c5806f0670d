"""How well EEG follows a flashing code (c-VEP). The route gate and the `cvep` workflow share it.

The signal is modelled as noise plus one response to each short flash and another to each long one, as in Thielen et al.
(2021). Calibration finds a filter across channels and time that whitens the noise, and the two responses in the
whitened signal. A code's score is then the matched filter's output summed over that code's flashes, so thousands of
codes cost one matrix product. The time of the first frame is never known exactly, so the score is averaged over a
range of delays.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from inion.recording.model import Floats

Frames = NDArray[np.bool_]

FRAMES_PER_S = 60
LEAST_RATE_HZ = 100.0
# Every signal is brought to this rate, so that a model fitted at one sampling rate serves at another.
_GRID_HZ = 120
_MAINS_HZ = (50.0, 60.0)
# The start of the flashing evokes a large response of its own, which is the same for every code.
_SETTLING_S = 0.2
_DELAYS_S = np.arange(-6, 7) / 240
# The visual response peaks near this time. Lags far from it are shrunk more, because they are mostly noise.
_PEAK_S, _PEAK_WIDTH_S = 0.11, 0.08
# A stretch is weighted by the inverse of its own variance over this long, so a burst of muscle counts for little.
_LOUDNESS_S = 1 / 3


@dataclass(frozen=True)
class FlashSettings:
    """The choices that benchmarks/gate_codes.py varies, with each person left out."""

    low_hz: float = 2.0
    response_s: float = 0.3
    # How many earlier samples predict the noise.
    order: int = 8
    ridge: float = 0.01
    # The standard deviation of the error in a trial's timing that is allowed for.
    timing_s: float = 0.008


@dataclass(frozen=True, eq=False)
class FlashTrial:
    """Channels × samples, with the time of each frame in seconds from the first sample.

    Samples where `kept` is false are no evidence.
    """

    data_uv: Floats
    rate_hz: float
    frame_times_s: Floats
    kept: NDArray[np.bool_]


def modulated(bits: NDArray[np.integer] | Frames) -> Frames:
    """Each bit as two frames, lit then dark or dark then lit. All codes are then equally bright, with no long flash."""
    lit = bits.astype(bool)
    return np.stack([lit, ~lit], axis=-1).reshape(*lit.shape[:-1], -1)


@cache
def standard_codes() -> dict[str, Frames]:
    """Twenty modulated Gold codes of 126 frames, named code1 to code20."""
    from scipy.signal import max_len_seq

    first = max_len_seq(6, taps=[5])[0]
    second = max_len_seq(6, taps=[5, 4, 1])[0]
    return {f"code{shift}": modulated(first ^ np.roll(second, 3 * shift)) for shift in range(1, 21)}


def as_digits(code: Frames) -> str:
    """A code as text, in which 1 is a lit frame."""
    return "".join("1" if lit else "0" for lit in code)


def repeated(codes: Frames, frame_count: int) -> Frames:
    """The codes, repeated or cut to this many frames."""
    return codes[..., np.arange(frame_count) % codes.shape[-1]]


def flash_onsets(codes: Frames) -> NDArray[np.float32]:
    """For codes × frames, gives codes × frames × 2: ones where a short flash starts, and where a long one does."""
    padded = np.pad(codes, ((0, 0), (1, 1)))
    starts = codes & ~padded[:, :-2]
    lasts = padded[:, 2:]
    onsets = np.empty((*codes.shape, 2), np.float32)
    onsets[..., 0] = starts & ~lasts
    onsets[..., 1] = starts & lasts
    return onsets


@cache
def _band_pass(low_hz: float, rate_hz: float) -> Floats:
    from scipy.signal import butter

    return np.asarray(butter(3, (low_hz, min(48.0, 0.45 * rate_hz)), "bandpass", fs=rate_hz, output="sos"))


def _on_grid(trial: FlashTrial, low_hz: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The filtered samples at the grid's rate, and which of them are evidence."""
    from scipy.signal import sosfiltfilt

    times_s = np.arange(trial.data_uv.shape[1]) / trial.rate_hz
    # Drift and mains are fitted and taken off, because a notch filter would ring for much of so short a span.
    phases = 2 * np.pi * np.outer(times_s, _MAINS_HZ)
    nuisance = np.column_stack([np.ones_like(times_s), times_s, np.cos(phases), np.sin(phases)])
    known_uv = np.where(trial.kept, trial.data_uv, 0.0)
    fitted = np.linalg.lstsq(nuisance * trial.kept[:, None], known_uv.T, rcond=1e-6)[0]
    residue_uv = (known_uv - (nuisance @ fitted).T) * trial.kept
    filtered_uv = sosfiltfilt(_band_pass(low_hz, trial.rate_hz), residue_uv)
    grid_s = np.arange(int(times_s[-1] * _GRID_HZ) + 1) / _GRID_HZ
    is_evidence = (np.interp(grid_s, times_s, trial.kept) == 1) & (grid_s >= trial.frame_times_s[0] + _SETTLING_S)
    return np.array([np.interp(grid_s, times_s, row) for row in filtered_uv]), is_evidence


def _lagged(rows: Floats, count: int) -> Floats:
    """Samples × (rows × count): each row now, one sample ago, and so on."""
    windows = sliding_window_view(np.pad(rows, ((0, 0), (count - 1, 0))), count, axis=1)[..., ::-1]
    return windows.transpose(1, 0, 2).reshape(rows.shape[1], -1)


def _design(onsets: NDArray[np.float32], times_s: Floats, length: int, lag_count: int) -> Floats:
    """One code's flashes at every lag. A flash between two samples is shared between them."""
    before, fraction = np.divmod(np.clip(times_s * _GRID_HZ, 0, length), 1)
    events = np.zeros((length + 2, 2))
    np.add.at(events, before.astype(int), onsets[: len(times_s)] * (1 - fraction[:, None]))
    np.add.at(events, before.astype(int) + 1, onsets[: len(times_s)] * fraction[:, None])
    events = events[:length]
    return _lagged((events - events.mean(axis=0)).T, lag_count)


def _whiten(whitening: Floats, data_uv: Floats, is_evidence: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The whitened signal as samples × channels, and the weight of each sample."""
    from scipy.ndimage import uniform_filter1d

    white = _lagged(data_uv, whitening.shape[2]) @ whitening.reshape(len(whitening), -1).T
    loudness = uniform_filter1d(np.mean(white**2, axis=1), round(_LOUDNESS_S * _GRID_HZ))
    return white, is_evidence / (0.3 + 0.7 * loudness)


def _fit_whitening(noises_uv: Sequence[Floats], evidence: Sequence[NDArray[np.bool_]], order: int) -> Floats:
    """Channels × channels × lags: what a vector autoregression cannot predict, scaled to unit covariance."""
    count = len(noises_uv[0])
    lagged = np.vstack([_lagged(noise, order + 1)[mask] for noise, mask in zip(noises_uv, evidence, strict=True)])
    lagged = lagged.reshape(len(lagged), count, order + 1)
    now, past = lagged[..., 0], lagged[..., 1:].reshape(len(lagged), -1)
    gram = past.T @ past
    # The floor keeps a flat or bridged channel from making the matrices singular.
    floor = 1e-6 * np.trace(gram) / len(gram) + 1e-12
    prediction = np.linalg.solve(gram + np.diag(0.003 * np.diag(gram) + floor), past.T @ now)
    unpredicted = now - past @ prediction
    covariance = (unpredicted.T @ unpredicted + floor * np.eye(count)) / len(now)
    taps = np.concatenate([np.eye(count)[..., None], -prediction.T.reshape(count, count, order)], axis=2)
    return np.einsum("oc,cil->oil", np.linalg.inv(np.linalg.cholesky(covariance)), taps)


def _fit_responses(design: Floats, signal: Floats, weights: Floats, ridge: float) -> tuple[Floats, Floats]:
    """A ridge regression's coefficients as (2 × lags) × channels, and its Gram matrix."""
    weighted = design * weights[:, None]
    gram = design.T @ weighted
    lags_s = np.arange(design.shape[1] // 2) / _GRID_HZ
    penalty = ridge / (np.exp(-0.5 * ((lags_s - _PEAK_S) / _PEAK_WIDTH_S) ** 2) + 0.01)
    penalties = np.diag(np.tile(penalty, 2)) * np.trace(gram) / len(gram)
    return np.linalg.solve(gram + penalties, weighted.T @ signal), gram


@dataclass(frozen=True, eq=False)
class FlashModel:
    """One wearer's filter (channels × channels × lags), and whitened responses ((2 × lags) × channels)."""

    whitening: Floats
    responses: Floats
    settings: FlashSettings

    def weigh(self, trial: FlashTrial) -> "FlashEvidence":
        """The evidence in a trial, from which any number of codes can be scored."""
        from scipy.signal import resample_poly

        white, weights = _whiten(self.whitening, *_on_grid(trial, self.settings.low_hz))
        lag_count = len(self.responses) // 2
        ahead = sliding_window_view(np.pad(white * weights[:, None], ((0, lag_count - 1), (0, 0))), lag_count, axis=0)
        kernels = self.responses.reshape(2, lag_count, -1).transpose(2, 1, 0).reshape(-1, 2)
        matched = resample_poly(ahead.reshape(len(white), -1) @ kernels, 4, 1, axis=0)
        fine_s = np.arange(len(matched)) / (4 * _GRID_HZ)
        wanted_s = trial.frame_times_s[:, None] + _DELAYS_S
        support = np.stack([np.interp(wanted_s, fine_s, column, 0, 0) for column in matched.T], axis=1)
        return FlashEvidence(self, trial.frame_times_s, support.reshape(-1, len(_DELAYS_S)).astype(np.float32), weights)


@dataclass(frozen=True, eq=False)
class FlashEvidence:
    """`support` says, for each frame, kind of flash and delay, how much the signal looks as if such a flash came."""

    model: FlashModel
    frame_times_s: Floats
    support: NDArray[np.float32]
    weights: Floats

    def _by_delay(self, onsets: NDArray[np.float32]) -> Floats:
        flat = onsets.reshape(len(onsets), -1)[:, : len(self.support)]
        return flat @ self.support - 0.5 * (_DELAYS_S / self.model.settings.timing_s) ** 2

    def scores(self, onsets: NDArray[np.float32]) -> Floats:
        """Each code's score, from its `flash_onsets`. Less half of its `energy`, that is a log-likelihood ratio."""
        from scipy.special import logsumexp

        return np.asarray(logsumexp(self._by_delay(onsets), axis=1))

    def delay_s(self, onsets: NDArray[np.float32]) -> float:
        """The likeliest error in the frames' times, if this one code was followed."""
        return float(_DELAYS_S[self._by_delay(onsets[None]).argmax()])

    def energy(self, onsets: NDArray[np.float32]) -> float:
        """The score that this one code would get from a response as large as the calibrated one, with no noise."""
        responses = self.model.responses
        expected = _design(onsets, self.frame_times_s, len(self.weights), len(responses) // 2) @ responses
        return float(self.weights @ np.sum(expected**2, axis=1))


def fit_flash_model(
    trials: Sequence[FlashTrial], codes: Sequence[Frames], settings: FlashSettings | None = None
) -> FlashModel:
    """Fit a model to trials in which these codes were looked at, correct each trial's timing by it, and fit again."""
    settings = settings or FlashSettings()
    onsets = [flash_onsets(code[None])[0] for code in codes]
    first = _fit_once(trials, onsets, settings)
    aligned = [
        replace(trial, frame_times_s=trial.frame_times_s + first.weigh(trial).delay_s(flashes))
        for trial, flashes in zip(trials, onsets, strict=True)
    ]
    return _fit_once(aligned, onsets, settings)


def _fit_once(
    trials: Sequence[FlashTrial], onsets: Sequence[NDArray[np.float32]], settings: FlashSettings
) -> FlashModel:
    signals_uv, evidence = zip(*(_on_grid(trial, settings.low_hz) for trial in trials), strict=True)
    lag_count = round(settings.response_s * _GRID_HZ)
    designs = [
        _design(flashes, trial.frame_times_s, len(mask), lag_count)
        for trial, flashes, mask in zip(trials, onsets, evidence, strict=True)
    ]
    design = np.vstack(designs)
    rough, _ = _fit_responses(design, np.hstack(signals_uv).T, np.concatenate(evidence).astype(float), settings.ridge)
    noises_uv = [signal - (flashes @ rough).T for signal, flashes in zip(signals_uv, designs, strict=True)]
    whitening = _fit_whitening(noises_uv, evidence, settings.order)

    whites, weights = zip(*(_whiten(whitening, *pair) for pair in zip(signals_uv, evidence, strict=True)), strict=True)
    responses, gram = _fit_responses(design, np.vstack(whites), np.concatenate(weights), settings.ridge)
    # The weakest spatial component shows what noise alone gives. Each is shrunk by that share of its strength.
    strengths, components = np.linalg.eigh(responses.T @ gram @ responses)
    shrinkage = 1 - strengths[0] / np.maximum(strengths, 1e-12)
    shrinkage[-1] = max(shrinkage[-1], 0.5) if len(strengths) > 1 else 1.0
    return FlashModel(whitening, responses @ (components * np.clip(shrinkage, 0, 1)) @ components.T, settings)
