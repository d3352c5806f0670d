"""Spans of samples with what the gate must know of them: quality and provenance. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.quality.monitor import Monitor
from inion.recording.model import Block, Floats, Recording
from inion.recording.posterior import POSTERIOR
from inion.recording.signal import Signal
from inion.routing.closure import closure_score

WINDOW_S = 2.0
LONGEST_WINDOW_S = 10.0


@dataclass(frozen=True, eq=False)
class Window:
    """Only the channels that will be read, so that a fault on another cannot spoil it."""

    start: int
    data_uv: Floats
    rate_hz: float
    authenticated: bool
    # For each channel that failed, the names of the checks.
    faults: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def stop(self) -> int:
        return self.start + self.data_uv.shape[1]

    @cached_property
    def has_gap(self) -> bool:
        return not np.isfinite(self.data_uv).all()

    @property
    def is_clean(self) -> bool:
        return not (self.faults or self.has_gap)

    @cached_property
    def score(self) -> float:
        """How much it looks like closed eyes."""
        return closure_score(self.data_uv, self.rate_hz)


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
        picks, self.signal = _pick(recording.signal, channels)
        self.rate_hz, self.data_uv, self._flags = recording.rate_hz, recording.data_uv[picks], recording.flags[picks]
        self.length = unpadded_length(self.data_uv)
        self.window_samples = round(WINDOW_S * self.rate_hz)
        self._monitor = Monitor(self.signal, stimulus_hz)
        self._monitor.learn(Block(0, self.data_uv[:, : self.length], self._flags[:, : self.length]))

    def cut(self, start: int, instead_uv: Floats | None = None) -> Window:
        """With `instead_uv`, those samples take the place of the recording's own, and are judged by its limits."""
        span = slice(start, start + (self.window_samples if instead_uv is None else instead_uv.shape[1]))
        data_uv = np.ascontiguousarray(self.data_uv[:, span] if instead_uv is None else instead_uv, np.float64)
        faults = _faults(self._monitor, data_uv, self._flags[:, span])
        return Window(start, data_uv, self.rate_hz, True, faults)

    def judge(self, start: int, data_uv: Floats) -> Window:
        """Samples from anywhere, as a window that starts at `start`, judged by this recording's limits."""
        data_uv = np.ascontiguousarray(data_uv, np.float64)
        faults = _faults(self._monitor, data_uv, np.zeros(data_uv.shape, np.uint8))
        return Window(start, data_uv, self.rate_hz, True, faults)

    def windows(self) -> Iterator[Window]:
        """End to end, with no overlap."""
        return map(self.cut, range(0, self.length - self.window_samples + 1, self.window_samples))
