"""The one value that a workflow is given: the sites' signal after cleaning, and which of its samples may be used."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from inion.quality.grid import Segment, Span, spans_within
from inion.quality.seconds import Mask, Starts
from inion.recording.model import Floats, Marker
from inion.results.identity import Identity

if TYPE_CHECKING:
    from inion.measures.estimators import Estimators


class RejectedSpan(NamedTuple):
    """Samples that may not be used. `reason` is the name of a check, and `channels` are those that failed it."""

    start: int
    stop: int
    reason: str
    channels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CleanSignal:
    """Only the kept samples of `data_uv` may enter an estimate, and no estimate may reach from one segment to the next.

    A segment is a stretch between two breaks, or one trial of a batch.
    """

    data_uv: Floats
    channels: tuple[str, ...]
    rate_hz: float
    kept: Mask
    markers: tuple[Marker, ...]
    segments: tuple[Segment, ...]
    estimators: Estimators
    # The recording's name in the result, which is empty where there is only one.
    name: str
    identity: Identity
    # The sites that were asked for. Those that are not among the channels are bad.
    sites_asked: tuple[str, ...] = ()
    rejected: tuple[RejectedSpan, ...] = ()
    # The researcher wants these samples used, whatever a workflow's own limits say.
    kept_by_hand: tuple[Span, ...] = ()
    # The frequencies that no filter has taken out, whether ours or an earlier one.
    pass_band_hz: tuple[float, float] = (0.0, math.inf)
    # The pass band of our own filter, if there was one.
    filter_hz: tuple[float, float] | None = None
    marker_delay_s: float | None = None
    marker_jitter_s: float | None = None
    # A sentence for Methods from each cleaning step.
    steps: tuple[str, ...] = ()

    @property
    def duration_s(self) -> float:
        return len(self.kept) / self.rate_hz

    @property
    def sites_left_out(self) -> list[str]:
        return [name for name in self.sites_asked if name not in self.channels]

    @cached_property
    def clean_spans(self) -> list[Span]:
        """The (start, stop) of each run of kept samples."""
        return spans_within(self.kept, self.segments)

    def passes(self, low_hz: float, high_hz: float) -> bool:
        """Whether the filters have left a band whole, but for a tenth of it at either edge."""
        slack_hz = (high_hz - low_hz) / 10
        return self.pass_band_hz[0] <= low_hz + slack_hz and high_hz - slack_hz <= self.pass_band_hz[1]

    def pass_band_in_words(self) -> str:
        low_hz, high_hz = self.pass_band_hz
        if math.isinf(high_hz):
            return f"only frequencies above {low_hz:g} Hz are left"
        return f"only {low_hz:g} to {high_hz:g} Hz is left"

    def pick(self, channels: Sequence[str]) -> CleanSignal:
        """These channels alone. Neighbouring ones share their samples with this signal, which spares a copy."""
        rows = [self.channels.index(name) for name in channels]
        are_neighbours = bool(rows) and rows == list(range(rows[0], rows[-1] + 1))
        data_uv = self.data_uv[rows[0] : rows[-1] + 1] if are_neighbours else self.data_uv[rows]
        return replace(self, data_uv=data_uv, channels=tuple(channels))

    def writable_uv(self) -> Floats:
        """The samples, for a cleaning step to change in place. They are copied while they are the recording's own."""
        return self.data_uv if self.data_uv.flags.writeable else self.data_uv.copy()

    def filtered(self, data_uv: Floats, band_hz: tuple[float, float]) -> CleanSignal:
        """This signal with its samples replaced by ones that were band-passed."""
        pass_band_hz = max(self.pass_band_hz[0], band_hz[0]), min(self.pass_band_hz[1], band_hz[1])
        return replace(self, data_uv=data_uv, pass_band_hz=pass_band_hz, filter_hz=band_hz)

    def window_starts(self, length: int, step: int, start: int = 0, stop: int | None = None) -> Starts:
        """The first sample of each window that lies between `start` and `stop`, and within one segment."""
        stop = len(self.kept) if stop is None else stop
        found = [
            np.arange(max(segment.start, start), min(segment.stop, stop) - length + 1, step)
            for segment in self.segments
            if segment.start < stop and start < segment.stop
        ]
        return np.concatenate([np.zeros(0, np.int64), *found])
