"""Spans of samples with what the gate must know of them: quality, provenance and the confirmation score. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.quality.monitor import Monitor
from inion.recording.model import Block, Floats, Recording
from inion.recording.posterior import POSTERIOR
from inion.recording.signal import Signal

WINDOW_S = 2.0
LONGEST_WINDOW_S = 10.0
FrequencyRange = tuple[float, float]
# The band of a new calibration, as benchmarks/gate_confirmation.py chooses it. Each calibration keeps its own.
ALPHA_BAND_HZ = (7.0, 14.0)
# On either side of alpha, so that closing the eyes moves the signature little.
_SIGNATURE_BANDS_HZ = ((2.0, 7.0), (15.0, 35.0))
# Below a converter's own noise. It keeps the score finite when two electrodes are bridged.
_FLOOR_UV2 = 1e-3


@cache
def _taper(length: int) -> Floats:
    """A Tukey window with an eighth tapered at each end. A Hann window would throw away half of a short answer."""
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) / (length - 1)
    return 0.5 - 0.5 * np.cos(np.pi * np.minimum(8 * from_edge, 1))


def band_covariance(data_uv: Floats, rate_hz: float, band_hz: FrequencyRange) -> Floats:
    """Channels × channels in µV², the same at any sampling rate."""
    length = data_uv.shape[1]
    taper = _taper(length)
    low, high = (round(hz * length / rate_hz) for hz in band_hz)
    spectrum = np.fft.rfft((data_uv - data_uv.mean(axis=1, keepdims=True)) * taper)[:, low : high + 1]
    covariance = 2 * (spectrum @ spectrum.conj().T).real / (length * taper @ taper)
    return covariance + _FLOOR_UV2 * np.eye(len(covariance))


def closure_score(data_uv: Floats, rate_hz: float, band_hz: FrequencyRange = ALPHA_BAND_HZ) -> float:
    """The mean log eigenvalue of the alpha covariance of these channels, which should be the posterior ones.

    Closed eyes raise alpha in many spatial directions at once, while one source raises only one. Any fixed mixing of
    the channels only adds a constant, so there is nothing to train.
    """
    return float(np.linalg.slogdet(band_covariance(data_uv, rate_hz, band_hz)).logabsdet / len(data_uv))


def signature_length(site_count: int) -> int:
    return len(_SIGNATURE_BANDS_HZ) * site_count**2


@dataclass(frozen=True, eq=False)
class Window:
    """Only the channels that will be read, so that a fault on another cannot spoil it."""

    start: int
    data_uv: Floats
    rate_hz: float
    authenticated: bool
    # For each channel that failed, the names of the checks.
    faults: Mapping[str, list[str]] = field(default_factory=dict)
    # Shared with the copies that `replace` makes, which may move the window but must keep its samples.
    _scores: dict[FrequencyRange, float] = field(default_factory=dict, repr=False)

    @property
    def stop(self) -> int:
        return self.start + self.data_uv.shape[1]

    @cached_property
    def has_gap(self) -> bool:
        return not np.isfinite(self.data_uv).all()

    @property
    def is_clean(self) -> bool:
        return not (self.faults or self.has_gap)

    def score(self, band_hz: FrequencyRange = ALPHA_BAND_HZ) -> float:
        if band_hz not in self._scores:
            self._scores[band_hz] = closure_score(self.data_uv, self.rate_hz, band_hz)
        return self._scores[band_hz]

    @cached_property
    def signature(self) -> Floats:
        """The matrix logarithms of two bands' covariances, in a row. Distances between these are log-Euclidean."""
        values, vectors = np.linalg.eigh([band_covariance(self.data_uv, self.rate_hz, b) for b in _SIGNATURE_BANDS_HZ])
        return ((vectors * np.log(np.maximum(values, _FLOOR_UV2))[:, None]) @ vectors.mT).ravel()


def _pick(signal: Signal, channels: Sequence[str]) -> tuple[list[int], Signal]:
    """The rows of these channels, and their signal."""
    if absent := [name for name in channels if name not in signal.channels]:
        raise InionError(f"it lacks the channels {', '.join(absent)}.")
    rows = [signal.channels.index(name) for name in channels]
    step_uv = signal.step_uv and tuple(signal.step_uv[row] for row in rows)
    rails_uv = signal.rails_uv and tuple(signal.rails_uv[row] for row in rows)
    return rows, Signal(tuple(channels), signal.rate_hz, signal.hardware, step_uv, rails_uv)


def _faults(monitor: Monitor, data_uv: Floats, flags: NDArray[np.uint8]) -> dict[str, list[str]]:
    return {channel: [check.name for check in checks] for channel, checks in monitor.faults(data_uv, flags).items()}


class RecentSamples:
    """The last `kept_s` seconds of some channels of a stream, from which Windows are cut."""

    def __init__(
        self, first: Block, channels: Sequence[str], kept_s: float, stimulus_hz: tuple[float, ...] = ()
    ) -> None:
        self.position = first.start_sample
        self.rate_hz = first.rate_hz
        self._rows, signal = _pick(first.signal, channels)
        self._monitor = Monitor(signal, stimulus_hz)
        shape = (len(channels), round(kept_s * first.rate_hz) + 1)
        self._data_uv, self._flags = np.full(shape, np.nan), np.zeros(shape, np.uint8)
        self._unsigned_until = -shape[1]

    def push(self, block: Block) -> None:
        """`block` starts at `position`."""
        kept = self._data_uv.shape[1]
        data_uv, flags = block.data_uv[self._rows], block.flags[self._rows]
        self._monitor.learn(Block(block.start_sample, data_uv, flags))
        self._data_uv = np.hstack([self._data_uv, data_uv])[:, -kept:]
        self._flags = np.hstack([self._flags, flags])[:, -kept:]
        self.position = block.end_sample
        if not block.authenticated:
            self._unsigned_until = self.position

    def cut(self, start: int, stop: int) -> Window:
        """The samples from `start` up to `stop`, which must still be kept."""
        oldest = self.position - self._data_uv.shape[1]
        span = slice(start - oldest, stop - oldest)
        data_uv, flags = self._data_uv[:, span].copy(), self._flags[:, span].copy()
        faults = _faults(self._monitor, data_uv, flags)
        return Window(start, data_uv, self.rate_hz, start >= self._unsigned_until, faults)

    def last_uv(self, length_s: float) -> Floats:
        """The samples of `last`, without the cost of judging them."""
        return self._data_uv[:, -round(length_s * self.rate_hz) :]

    def last(self, length_s: float) -> Window:
        return self.cut(self.position - round(length_s * self.rate_hz), self.position)


def unpadded_length(data_uv: Floats) -> int:
    """Many EDF files are padded with zeros to a whole record."""
    return int(np.flatnonzero(data_uv.any(axis=0)).max(initial=-1)) + 1


class RecordedSamples:
    """Some channels of a whole recording, from which Windows are cut. They stand for a headset's signed samples."""

    def __init__(
        self,
        recording: Recording,
        channels: Sequence[str] = POSTERIOR,
        stimulus_hz: tuple[float, ...] = (),
    ) -> None:
        picks, signal = _pick(recording.signal, channels)
        self.rate_hz, self.data_uv, self._flags = recording.rate_hz, recording.data_uv[picks], recording.flags[picks]
        self.length = unpadded_length(self.data_uv)
        self.window_samples = round(WINDOW_S * self.rate_hz)
        self._monitor = Monitor(signal, stimulus_hz)
        self._monitor.learn(Block(0, self.data_uv[:, : self.length], self._flags[:, : self.length]))

    def cut(self, start: int, instead_uv: Floats | None = None) -> Window:
        """With `instead_uv`, those samples take the place of the recording's own, and are judged by its limits."""
        span = slice(start, start + (self.window_samples if instead_uv is None else instead_uv.shape[1]))
        data_uv = np.ascontiguousarray(self.data_uv[:, span] if instead_uv is None else instead_uv, np.float64)
        # Samples from a longer recording may lie past the end of this one, where there are no flags.
        flags = np.zeros(data_uv.shape, np.uint8)
        flags[:, : self._flags[:, span].shape[1]] = self._flags[:, span]
        faults = _faults(self._monitor, data_uv, flags)
        return Window(start, data_uv, self.rate_hz, True, faults)

    def windows(self) -> Iterator[Window]:
        """End to end, with no overlap."""
        return map(self.cut, range(0, self.length - self.window_samples + 1, self.window_samples))
